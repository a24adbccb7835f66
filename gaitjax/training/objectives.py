"""Config → task. Each of its parts is a name from a table here, or the user's own."""

import inspect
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
from gaitjax.runs.own_code import explained
from gaitjax.runs.settings import Factory, Settings
from gaitjax.training.embedding_task import EmbeddingTask
from gaitjax.training.gan_task import GanLoss, GanTask, Pairs, with_targets
from gaitjax.training.heads import ContrastiveHead, FunctionHead, JointHead, StripHead, TripletHead
from gaitjax.training.inputs import TrainingWalks
from gaitjax.training.optimizers import OneCycleAdam, Optimizer, muon, with_weight_decay
from gaitjax.training.schedules import OneCycle, decaying_rate, linear_rate, stepped_rate
from gaitjax.training.task import Task

TASKS: dict[str, Factory] = {
    "supcon": partial(EmbeddingTask, views=2),
    "triplet": partial(EmbeddingTask, views=1),
    "gan": GanTask,
}
LOSSES: dict[str, Factory] = {
    "supcon": ContrastiveHead,
    "triplet": TripletHead,
    "strips": StripHead,
    "joint": JointHead,
}
SCHEDULES: dict[str, Factory] = {
    "one_cycle": OneCycle,
    "decaying": decaying_rate,
    "linear": linear_rate,
    "stepped": stepped_rate,
    "constant": lambda learning_rate: optax.constant_schedule(learning_rate),
}
OPTIMIZERS: dict[str, Factory] = {
    "adam": optax.adam,
    "adamw": optax.adamw,
    "sgd": optax.sgd,
    "muon": muon,
}


class Parts:
    """What a task can ask for, by naming a parameter so. Only that is built."""

    NAMES: tuple[str, ...] = ("walks", "pairs", "network", "discriminator", "loss", "gan_loss")
    NAMES += ("optimizer", "views", "dataset", "steps", "batch_size")

    def __init__(self, settings: Settings, dataset: Dataset) -> None:
        self._settings, self.dataset = settings, dataset
        self.steps = settings.get("steps")

    @property
    def batch_size(self) -> int:
        return self._settings.get("batch_size")

    def _walks_of(self, dataset: Dataset, per_person: int | None) -> TrainingWalks:
        settings, modality = self._settings, MODALITIES[dataset.kind]
        augment = settings.resolve("augment", {"standard": modality.augment}, "standard")
        inspect.signature(augment).bind("key", "example")  # Fails now if it lacks a setting.
        fields = ("frames", "sampling") if modality.has_clips else ()
        clips = {name: settings.get(f"clips.{name}") for name in fields}
        choice = settings.get("loss.walk_choice", "any") if per_person else "any"
        return TrainingWalks(dataset, self.batch_size, per_person, clips, augment, choice)

    @cached_property
    def walks(self) -> TrainingWalks:
        return self._walks_of(self.dataset, self._settings.get("loss.walks_per_person"))

    @property
    def pairs(self) -> Pairs:
        settings = self._settings
        dataset, is_target = settings.bound(with_targets, "target")(self.dataset)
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
    def views(self) -> int:
        return 1 if self.walks.per_person else 2

    @property
    def loss(self) -> nn.Module:
        settings = self._settings
        usual = "triplet" if settings.peek("loss.temperature") is None else "supcon"
        usual = task if (task := settings.peek("task")) in tuple(LOSSES) else usual
        loss: Any = settings.resolve("loss", LOSSES, usual, classes=lambda: self.walks.people_count)
        return loss() if isinstance(loss.func, type) else FunctionHead(loss)

    @property
    def gan_loss(self) -> GanLoss:
        return self._settings.bound(GanLoss, "loss")(steps=self.steps)

    def _schedule(self) -> optax.Schedule:
        settings, path = self._settings, "optimizer.schedule"
        usual = "one_cycle" if settings.peek("optimizer.decay") is None else "decaying"
        chosen = settings.resolve(path, SCHEDULES, usual, steps=lambda: self.steps)
        chosen = settings.bound(chosen, "optimizer")
        # Optax's schedules are functions of the step, so this may be one already.
        is_schedule = next(iter(inspect.signature(chosen).parameters), "") in ("count", "step")
        return chosen if is_schedule else chosen()

    @property
    def optimizer(self) -> Optimizer:
        settings, schedule = self._settings, self._schedule()
        name, decay = settings.get("optimizer.name"), settings.get("optimizer.weight_decay", 0.0)
        if isinstance(schedule, OneCycle) and name in ("adam", "adamw"):
            return OneCycleAdam(schedule, name == "adamw", decay)
        # The schedule decides whether that field is used.
        rate_is_read = "optimizer.learning_rate" in settings.read
        beta1 = {"b1": partial(settings.get, "optimizer.beta1")}
        offered = {} if settings.peek("optimizer.beta1") is None else beta1
        rule: Any = settings.resolve("optimizer", OPTIMIZERS, "adam", **offered)
        settings.read -= set() if rate_is_read else {"optimizer.learning_rate"}
        decay = 0.0 if "weight_decay" in rule.keywords else decay

        def rule_at(step: Any) -> optax.GradientTransformation:
            rate = schedule if name in ("adam", "adamw") else schedule(step)
            return with_weight_decay(rule(learning_rate=rate), decay)

        return Optimizer(rule_at, schedule)


def make_task(config: ConfigDict | Settings, training: Dataset) -> Task:
    settings = config if isinstance(config, Settings) else Settings(config)
    parts = Parts(settings, training)
    offered = {name: partial(getattr, parts, name) for name in Parts.NAMES}
    with explained("The config does not fit its task and model"):
        task = settings.resolve("task", TASKS, "", **offered)()
    if not isinstance(task, Task):
        raise GaitjaxError("config.task must make a subclass of gaitjax.training.task.Task.")
    return task
