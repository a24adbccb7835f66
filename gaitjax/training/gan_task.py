"""The three-player game of GaitGAN and Slack-GAN."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, PRNGKeyArray

from gaitjax import devices, kernels
from gaitjax.data.dataset import Dataset
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.protocols import Selection
from gaitjax.models.gan import Images
from gaitjax.runs.networks import Variables, in_mode
from gaitjax.sampling.batches import Groups
from gaitjax.sampling.gei_augmentation import to_grey_levels, to_unit_range
from gaitjax.training.heads import PixelRecognitionHead, spread
from gaitjax.training.inputs import TrainingWalks
from gaitjax.training.losses import Scalar, judged
from gaitjax.training.optimizers import Optimizer
from gaitjax.training.schedules import slack_factor
from gaitjax.training.task import (
    Draw,
    History,
    Metrics,
    State,
    Task,
    apply_training,
    call_in_training,
    initialised,
    layer_key,
)

logger = logging.getLogger(__name__)
# Discriminators whose losses stay this low for this long leave the generator no gradient to use.
WON_BELOW = {"real_fake_loss": 0.01, "identity_loss": 0.05}
WON_FOR_STEPS = 200
PICTURE_COLUMNS = 10
# What a discriminator takes in one call.
Shown = tuple[Images, ...]


class Batch(NamedTuple):
    source: Images
    target: Images
    other_target: Images
    people: Array


class Pairs(NamedTuple):
    walks: TrainingWalks
    is_target: Bool[np.ndarray, " walks"]


class GanLoss(NamedTuple):
    """The weights of the generator's losses. The last two are from beyond the paper."""

    steps: int
    slack: bool
    slack_gamma: float
    pixel_weight: float
    recognition_weight: float


@dataclass(eq=False)
class GanTask(Task):
    """`network` is the generator. Each player has its own state of the one `optimizer`."""

    pairs: Pairs
    network: nn.Module
    discriminator: nn.Module
    gan_loss: GanLoss
    optimizer: Optimizer

    def __post_init__(self) -> None:
        self.walks, is_target = self.pairs
        self.store = self.walks.store
        self.targets = Groups.of(np.flatnonzero(is_target), self.walks.people[is_target])
        apply = partial(self.network.apply, **in_mode(self.network, training=False))
        self._generate = kernels.compiled(kernels.fast(apply))
        self.head: nn.Module | None = None
        if self.gan_loss.recognition_weight:
            self.head = PixelRecognitionHead(self.walks.people_count)

    def slack(self, step: Array) -> Any:
        loss = self.gan_loss
        return slack_factor(loss.steps, loss.slack_gamma)(step) if loss.slack else 1.0

    def init(self, key: PRNGKeyArray) -> State:
        keys, image = jax.random.split(key, 4), self.walks.example
        _, network = initialised(self.network, keys[0], image)
        trainer: dict[str, Any] = {
            "real_fake": self.discriminator.init(keys[1], image),
            "identity": self.discriminator.init(keys[2], image, image),
            "head": self.head.init(keys[3], image, jnp.zeros(2, int)) if self.head else {},
        }
        trainer["optimizer"] = {
            "generator": self.optimizer.init((network["params"], trainer["head"])),
            **{
                name: self.optimizer.init(trainer[name]["params"])
                for name in ("real_fake", "identity")
            },
        }
        return {"network": network, "trainer": trainer}

    def draw(self, key: PRNGKeyArray, step: Array) -> Draw:
        walk_key, other_keys = jax.random.split(key)
        keys = jax.random.split(jax.random.fold_in(other_keys, step), 3)
        walks = self.walks.choose(walk_key, step)
        people, count = jnp.asarray(self.walks.people)[walks], self.walks.people_count
        others = (people + jax.random.randint(keys[0], people.shape, 1, count)) % count
        rows = [walks, self.targets.pick(keys[1], people), self.targets.pick(keys[2], others)]
        return Draw(jnp.stack(rows, axis=1), people)

    def _judge(
        self, player: Variables, true: Sequence[Shown], false: Sequence[Shown] = ()
    ) -> Scalar:
        """The mean loss over batches that are true and false, each with its own statistics."""

        def logits(*images: Images) -> Array:
            return call_in_training(self.discriminator, player, *images)[0]

        found = kernels.for_each(logits, [*true, *false])
        losses = [judged(values, as_true=n < len(true)) for n, values in enumerate(found)]
        return devices.mean(jnp.stack(losses).mean())

    def real_fake_loss(self, player: Variables, batch: Batch, fake: Images) -> Scalar:
        return self._judge(player, true=[(batch.target,)], false=[(fake,)])

    def identity_loss(self, player: Variables, batch: Batch, fake: Images) -> Scalar:
        false = [(batch.source, batch.other_target), (batch.source, fake)]
        return self._judge(player, true=[(batch.source, batch.target)], false=false)

    def generator_loss(
        self, fake: Images, head: Variables, judges: dict[str, Variables], batch: Batch, slack: Any
    ) -> tuple[Scalar, Metrics]:
        """`real_fake + λ · identity`, non-saturating; then terms from beyond the paper."""
        settings = self.gan_loss
        real_fake = self._judge(judges["real_fake"], true=[(fake,)])
        identity = self._judge(judges["identity"], true=[(batch.source, fake)])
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

    def _descend(self, params: Any, gradients: Any, optimizer: Any, step: Array) -> tuple[Any, Any]:
        return self.optimizer.update(params, devices.mean(gradients), optimizer, step)

    def update(
        self, state: State, values: Array, people: Array, key: PRNGKeyArray, step: Array
    ) -> tuple[State, Metrics]:
        source, targets = self.walks.augmented(key, values[:, 0]), to_unit_range(values[:, 1:])
        batch = Batch(source, targets[:, 0], targets[:, 1], people)
        trainer, optimizer = dict(state["trainer"]), dict(state["trainer"]["optimizer"])
        metrics: dict[str, Any] = {
            "slack": self.slack(step),
            "learning_rate": self.optimizer.learning_rate(step),
        }

        # The generator runs once: its gradient is pulled back after the discriminators have moved.
        fake, pull_back, network = jax.vjp(
            lambda params: apply_training(
                self.network, state["network"], params, source, key=layer_key(key)
            ),
            state["network"]["params"],
            has_aux=True,
        )
        for name, loss in (("real_fake", self.real_fake_loss), ("identity", self.identity_loss)):
            player = trainer[name]
            metrics[f"{name}_loss"], gradients = jax.value_and_grad(loss)(player, batch, fake)
            params, optimizer[name] = self._descend(
                player["params"], gradients["params"], optimizer[name], step
            )
            trainer[name] = player | {"params": params}

        (by_pixel, by_head), terms = jax.grad(self.generator_loss, (0, 1), has_aux=True)(
            fake, trainer["head"], trainer, batch, metrics["slack"]
        )
        (params, trainer["head"]), optimizer["generator"] = self._descend(
            (network["params"], trainer["head"]),
            (*pull_back(by_pixel), by_head),
            optimizer["generator"],
            step,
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
        generated = self._generate(state["network"], to_unit_range(self.store[walks]))
        rows = (self.store[walks], to_grey_levels(generated), self.store[targets])
        return np.block([list(row) for row in rows])


def with_targets(dataset: Dataset, condition: str, view: int) -> tuple[Dataset, np.ndarray]:
    """The walks of the people who have a target image, and which of them are targets."""
    labels = dataset.labels
    is_target = Selection((condition,), views=(view,)).matches(labels)
    usable = np.isin(labels.person, labels.person[is_target])
    wanted = f"a {condition} walk at {view}° as the generator's target"
    if len(set(labels.person[usable])) < 2:
        raise GaitjaxError(
            f"Fewer than two training subjects of {dataset.name} have {wanted}. "
            "Set config.target.condition and config.target.view."
        )
    if lacking := sorted(set(labels.person[~usable])):
        logger.warning("Not training on %s, who lack %s.", ", ".join(lacking), wanted)
    return dataset.select(usable), is_target[usable]
