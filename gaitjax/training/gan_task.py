"""The three-player game of GaitGAN and Slack-GAN."""

import logging
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from gaitjax import devices
from gaitjax.data.dataset import Dataset
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.protocols import Selection
from gaitjax.models.gan import Discriminator, Images
from gaitjax.runs.networks import Variables, build_network, example_input
from gaitjax.sampling.batches import Groups
from gaitjax.sampling.gei_augmentation import to_grey_levels, to_unit_range
from gaitjax.training.heads import PixelRecognitionHead, spread
from gaitjax.training.inputs import TrainingWalks
from gaitjax.training.losses import Scalar, judged
from gaitjax.training.schedules import decaying_rate, slack_factor
from gaitjax.training.task import Draw, History, Metrics, State, Task, apply_training

logger = logging.getLogger(__name__)
# Discriminators whose losses stay this low for this long leave the generator no gradient to use.
WON_BELOW = {"real_fake_loss": 0.01, "identity_loss": 0.05}
WON_FOR_STEPS = 200
PICTURE_COLUMNS = 10


class Batch(NamedTuple):
    source: Images
    target: Images
    other_target: Images
    people: Array


class GanTask(Task):
    def __init__(self, config: ConfigDict, dataset: Dataset) -> None:
        self.config = config
        dataset, is_target = _with_targets(config.target, dataset)
        self.walks = TrainingWalks(config, dataset)
        self.store = self.walks.store
        self.targets = Groups.of(np.flatnonzero(is_target), self.walks.people[is_target])

        loss, settings = config.loss, config.optimizer
        self.generator = build_network(config)
        dtype = devices.compute_dtype(config.precision)
        self.discriminator = Discriminator(loss.discriminator_width, dtype)
        self.head: nn.Module | None = None
        if loss.recognition_weight:
            self.head = PixelRecognitionHead(self.walks.people_count)

        self.slack = optax.constant_schedule(1.0)
        if loss.slack:
            self.slack = slack_factor(config.steps, loss.slack_gamma)
        self.learning_rate = optax.constant_schedule(settings.learning_rate)
        if settings.decay:
            self.learning_rate = decaying_rate(
                settings.learning_rate, config.steps, settings.decay_alpha, settings.decay_beta
            )
        self.adam = optax.adam(self.learning_rate, b1=settings.beta1)

    def init(self, key: PRNGKeyArray) -> State:
        keys, image = jax.random.split(key, 4), example_input(self.config)
        network = self.generator.init(keys[0], image)
        trainer: dict[str, Any] = {
            "real_fake": self.discriminator.init(keys[1], image),
            "identity": self.discriminator.init(keys[2], image, image),
            "head": self.head.init(keys[3], image, jnp.zeros(2, int)) if self.head else {},
        }
        trainer["optimizer"] = {
            "generator": self.adam.init((network["params"], trainer["head"])),
            **{name: self.adam.init(trainer[name]["params"]) for name in ("real_fake", "identity")},
        }
        return {"network": network, "trainer": trainer}

    def draw(self, key: PRNGKeyArray, step: Array) -> Draw:
        walk_key, other_keys = jax.random.split(key)
        keys = jax.random.split(jax.random.fold_in(other_keys, step), 3)
        per_person = self.config.loss.walks_per_person if self.head else None
        walks = self.walks.choose(walk_key, step, per_person)
        people, count = jnp.asarray(self.walks.people)[walks], self.walks.people_count
        others = (people + jax.random.randint(keys[0], people.shape, 1, count)) % count
        rows = [walks, self.targets.pick(keys[1], people), self.targets.pick(keys[2], others)]
        return Draw(jnp.stack(rows, axis=1), people)

    def _judge(self, player: Variables, *images: Images, as_true: bool) -> Scalar:
        """Each batch goes through a discriminator on its own, with its own batch statistics."""
        logits, _ = apply_training(self.discriminator, player, player["params"], *images)
        return devices.mean(judged(logits, as_true=as_true))

    def real_fake_loss(self, player: Variables, batch: Batch, fake: Images) -> Scalar:
        real = self._judge(player, batch.target, as_true=True)
        return (real + self._judge(player, fake, as_true=False)) / 2

    def identity_loss(self, player: Variables, batch: Batch, fake: Images) -> Scalar:
        same = self._judge(player, batch.source, batch.target, as_true=True)
        other = self._judge(player, batch.source, batch.other_target, as_true=False)
        return (same + other + self._judge(player, batch.source, fake, as_true=False)) / 3

    def generator_loss(
        self, fake: Images, head: Variables, judges: dict[str, Variables], batch: Batch, slack: Any
    ) -> tuple[Scalar, Metrics]:
        """`real_fake + λ · identity`, non-saturating; then terms from beyond the paper."""
        settings = self.config.loss
        real_fake = self._judge(judges["real_fake"], fake, as_true=True)
        identity = self._judge(judges["identity"], batch.source, fake, as_true=True)
        pixel = devices.mean(jnp.abs(fake - batch.target).mean())
        loss = real_fake + slack * identity + settings.pixel_weight * pixel
        terms = {
            "generator_real_fake": real_fake,
            "generator_identity": identity,
            "pixel_l1": pixel,
        }
        if self.head:
            recognition: Any = self.head.apply(head, devices.gather(fake).clip(0, 1), batch.people)
            terms["generator_recognition"] = recognition["loss"]
            loss += settings.recognition_weight * recognition["loss"]
        return loss, terms | {"generator_loss": loss}

    def _descend(self, params: Any, gradients: Any, optimizer: Any) -> tuple[Any, Any]:
        updates, optimizer = self.adam.update(devices.mean(gradients), optimizer)
        return optax.apply_updates(params, updates), optimizer

    def update(
        self, state: State, values: Array, people: Array, key: PRNGKeyArray, step: Array
    ) -> tuple[State, Metrics]:
        source, targets = self.walks.augmented(key, values[:, 0]), to_unit_range(values[:, 1:])
        batch = Batch(source, targets[:, 0], targets[:, 1], people)
        trainer, optimizer = dict(state["trainer"]), dict(state["trainer"]["optimizer"])
        metrics: dict[str, Any] = {
            "slack": self.slack(step),
            "learning_rate": self.learning_rate(step),
        }

        # The generator runs once: its gradient is pulled back after the discriminators have moved.
        fake, pull_back, network = jax.vjp(
            lambda params: apply_training(self.generator, state["network"], params, source),
            state["network"]["params"],
            has_aux=True,
        )
        for name, loss in (("real_fake", self.real_fake_loss), ("identity", self.identity_loss)):
            player = trainer[name]
            metrics[f"{name}_loss"], gradients = jax.value_and_grad(loss)(player, batch, fake)
            params, optimizer[name] = self._descend(
                player["params"], gradients["params"], optimizer[name]
            )
            trainer[name] = player | {"params": params}

        (by_pixel, by_head), terms = jax.grad(self.generator_loss, (0, 1), has_aux=True)(
            fake, trainer["head"], trainer, batch, metrics["slack"]
        )
        (params, trainer["head"]), optimizer["generator"] = self._descend(
            (network["params"], trainer["head"]),
            (*pull_back(by_pixel), by_head),
            optimizer["generator"],
        )
        state = {
            "network": network | {"params": params},
            "trainer": trainer | {"optimizer": optimizer},
        }
        return state, metrics | terms | {"spread": spread(devices.gather(fake))}

    def warning(self, history: History) -> str | None:
        if len(history["slack"]) < WON_FOR_STEPS or any(
            np.median(history[name][-WON_FOR_STEPS:]) > limit for name, limit in WON_BELOW.items()
        ):
            return None
        return (
            "The discriminators have won outright: their losses are near 0, so the generator "
            "learns little. Try a wider model.width, a narrower loss.discriminator_width, "
            "or loss.pixel_weight=50."
        )

    def picture(self, state: State) -> np.ndarray:
        """Rows: input, generated, target."""
        walks = np.random.default_rng(0).choice(len(self.store), PICTURE_COLUMNS)
        targets = self.targets.walks[self.targets.first[self.walks.people[walks]]]
        generate = jax.jit(self.generator.apply)
        generated = generate(state["network"], to_unit_range(self.store[walks]))
        rows = (self.store[walks], to_grey_levels(generated), self.store[targets])
        return np.block([list(row) for row in rows])


def _with_targets(target: ConfigDict, dataset: Dataset) -> tuple[Dataset, np.ndarray]:
    """The walks of the people who have a target image, and which of them are targets."""
    labels = dataset.labels
    is_target = Selection((target.condition,), views=(target.view,)).matches(labels)
    usable = np.isin(labels.person, labels.person[is_target])
    wanted = f"a {target.condition} walk at {target.view}° as the generator's target"
    if len(set(labels.person[usable])) < 2:
        raise GaitjaxError(
            f"Fewer than two training subjects of {dataset.name} have {wanted}. "
            "Set config.target.condition and config.target.view."
        )
    if lacking := sorted(set(labels.person[~usable])):
        logger.warning("Not training on %s, who lack %s.", ", ".join(lacking), wanted)
    return dataset.select(usable), is_target[usable]
