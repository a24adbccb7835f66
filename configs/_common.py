"""The fields that every config has."""

from ml_collections import ConfigDict, FieldReference


def part(name: str) -> FieldReference:
    """A field that takes a name, or a class or a function of your own: see docs/extending.md."""
    return FieldReference(name, field_type=object)


def add_norms(model: ConfigDict, *places: str, norm: str = "batch") -> None:
    """Each is "batch", "group", "layer", "instance", "none", or a Flax module class of your own."""
    model.norm = ConfigDict(dict.fromkeys(places, norm), type_safe=False)
    model.update(groups=32, group_epsilon=1e-8)


def run_config(*, task: str, steps: int, batch_size: int, protocol: str) -> ConfigDict:
    config = ConfigDict()
    config.task = part(task)
    config.seed = 0
    config.steps = steps
    config.batch_size = batch_size  # Over all devices.
    config.checkpoint_every = 1000
    # The newest ones; those at a multiple of `every` steps; the best on the validation people.
    config.keep = ConfigDict({"newest": 2, "every": 0, "best": False})
    config.deterministic = False  # Makes a GPU repeat a run bit for bit, at some cost in speed.
    config.precision = "auto"  # Trains in bfloat16 on an accelerator, float32 on a CPU.
    config.dataset = ""  # CASIA-B if it is prepared, else the synthetic walkers.
    config.protocol = protocol
    config.validation_people = 0  # Training subjects to hold out and score instead of the test set.
    config.min_training_frames = 0
    config.init_from = ""  # A model to fine-tune.
    return config


def metric_learning_config(*, steps: int, batch_size: int) -> ConfigDict:
    """P × K batches, triplet and cosine-softmax losses, and AdamW on one cycle."""
    config = run_config(task="triplet", steps=steps, batch_size=batch_size, protocol="74/50")
    config.loss = ConfigDict({"name": part(""), "walks_per_person": 4, "margin": 0.2})
    config.loss.softmax_scale = 16.0
    config.loss.softmax_weight = 0.3
    config.optimizer = ConfigDict(
        {"name": part("adamw"), "learning_rate": 6e-3, "weight_decay": 0.1}
    )
    config.optimizer.schedule = part("one_cycle")
    config.optimizer.warmup_share = 0.15
    config.optimizer.second_phase_share = 0.0
    config.optimizer.second_phase_learning_rate = 0.0
    return config


def opengait_config(*, steps: int, norm: str, sampling: str) -> ConfigDict:
    """What OpenGait's recipes for CASIA-B share: 8 people × 16 walks × 30 frames, and SGD."""
    config = run_config(task="triplet", steps=steps, batch_size=128, protocol="74/50")
    config.kind = "silhouettes"
    config.model = ConfigDict()
    add_norms(config.model, "middle", "up", norm=norm)  # After a block's two convolutions.
    config.clips = ConfigDict({"frames": 30, "sampling": sampling})
    # With "whole", `frames` limits a walk to its first ones, unless it is 0.
    config.test = ConfigDict({"frames": 0, "sampling": "whole", "mirror": False})
    config.test.distance = "parts"
    config.augment = ConfigDict({"name": part("standard"), "rotation": 10.0})
    config.augment.rotation_probability = config.augment.erase_probability = 0.0
    config.augment.mirror_probability = 0.0
    config.loss = ConfigDict({"name": part("strips"), "margin": 0.2})
    config.loss.update(walks_per_person=16, walk_choice="distinct")
    config.loss.update(softmax_scale=16.0, softmax_weight=0.0)
    config.optimizer = ConfigDict({"name": part("sgd"), "schedule": part("stepped")})
    config.optimizer.update(learning_rate=0.1, momentum=0.9, weight_decay=5e-4)
    return config
