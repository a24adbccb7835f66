"""Config → task. Each of its parts is a name from a table here, or the user's own."""

from functools import cached_property, partial
from typing import Any

import flax.linen as nn
import optax
from ml_collections import ConfigDict

from gaitjax.data.dataset import Dataset
from gaitjax.errors import GaitjaxError
from gaitjax.kernels.device import compute_dtype
from gaitjax.modalities import MODALITIES
from gaitjax.models.gan import Discriminator
from gaitjax.runs.networks import build_network
from gaitjax.runs.settings import Factory, Settings
from gaitjax.training.embedding_task import EmbeddingTask
from gaitjax.training.gan_task import GanLoss, GanTask, Pairs, with_targets
from gaitjax.training.heads import ContrastiveHead, TripletHead
from gaitjax.training.inputs import TrainingWalks
from gaitjax.training.optimizers import OneCycleAdam, Optimizer
from gaitjax.training.schedules import OneCycle, decaying_rate
from gaitjax.training.task import Task

TASKS: dict[str, Factory] = {
    "supcon": partial(EmbeddingTask, views=2),
    "triplet": partial(EmbeddingTask, views=1),
    "gan": GanTask,
}
LOSSES: dict[str, Factory] = {"supcon": ContrastiveHead, "triplet": TripletHead}
SCHEDULES: dict[str, Factory] = {"one_cycle": OneCycle, "decaying": decaying_rate}
OPTIMIZERS: dict[str, Factory] = {"adam": optax.adam, "adamw": optax.adamw}


class Parts:
    """What a task can ask for, by naming a parameter so. Only that is built."""

    NAMES = ("walks", "pairs", "network", "discriminator", "loss", "gan_loss", "optimizer")

    def __init__(self, settings: Settings, dataset: Dataset) -> None:
        self._settings, self._dataset = settings, dataset
        self._steps: Factory = partial(settings.get, "steps")

    def _walks_of(self, dataset: Dataset, per_person: int | None) -> TrainingWalks:
        settings, modality = self._settings, MODALITIES[dataset.kind]
        augment = settings.resolve("augment", {"standard": modality.augment}, "standard")
        clips = settings.get("clips") if modality.has_clips else {}
        return TrainingWalks(dataset, settings.get("batch_size"), per_person, clips, augment)

    @cached_property
    def walks(self) -> TrainingWalks:
        return self._walks_of(self._dataset, self._settings.get("loss.walks_per_person"))

    @property
    def pairs(self) -> Pairs:
        settings = self._settings
        dataset, is_target = settings.bound(with_targets, "target")(self._dataset)
        by_person = settings.peek("loss.recognition_weight")
        per_person = settings.get("loss.walks_per_person") if by_person else None
        return Pairs(self._walks_of(dataset, per_person), is_target)

    @property
    def network(self) -> nn.Module:
        return build_network(self._settings)

    @property
    def discriminator(self) -> nn.Module:
        width, precision = map(self._settings.get, ("loss.discriminator_width", "precision"))
        return Discriminator(width, compute_dtype(precision))

    @property
    def loss(self) -> nn.Module:
        default = self._settings.peek("task")
        return self._settings.resolve("loss", LOSSES, default, classes=self._classes)()

    def _classes(self) -> int:
        return self.walks.people_count

    @property
    def gan_loss(self) -> GanLoss:
        return self._settings.bound(GanLoss, "loss", steps=self._steps)()

    @property
    def optimizer(self) -> Optimizer:
        settings = self._settings
        usual = "one_cycle" if settings.peek("optimizer.decay") is None else "decaying"
        chosen = settings.resolve("optimizer.schedule", SCHEDULES, usual, steps=self._steps)
        schedule = settings.bound(chosen, "optimizer")()
        rule: Any = settings.resolve("optimizer", OPTIMIZERS, "adam")
        if isinstance(schedule, OneCycle):
            decay = settings.get("optimizer.weight_decay")
            return OneCycleAdam(schedule, rule.func is optax.adamw, decay)
        return Optimizer(rule(learning_rate=schedule, b1=settings.get("optimizer.beta1")), schedule)


def make_task(config: ConfigDict, training: Dataset) -> Task:
    if (config.task == "gan") != (config.model.name == "generator") and not callable(
        config.model.name
    ):
        raise GaitjaxError(f"The task {config.task} cannot train the model {config.model.name}.")
    settings = Settings(config)
    parts = Parts(settings, training)
    try:
        offered = {name: partial(getattr, parts, name) for name in Parts.NAMES}
        return settings.resolve("task", TASKS, "", **offered)()
    except (AttributeError, TypeError) as error:
        raise GaitjaxError(f"The config does not fit its task and model: {error}") from error
