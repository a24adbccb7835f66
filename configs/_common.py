"""The fields that every config has."""

from ml_collections import ConfigDict


def run_config(*, task: str, steps: int, batch_size: int, protocol: str) -> ConfigDict:
    config = ConfigDict()
    config.task = task
    config.seed = 0
    config.steps = steps
    config.batch_size = batch_size  # Over all devices.
    config.checkpoint_every = 1000
    config.precision = "auto"  # bfloat16 on an accelerator, float32 on a CPU.
    config.dataset = ""  # CASIA-B if it is prepared, else the synthetic walkers.
    config.protocol = protocol
    config.validation_people = 0  # Training subjects to hold out and score instead of the test set.
    config.min_training_frames = 0
    config.init_from = ""  # A model to fine-tune.
    return config
