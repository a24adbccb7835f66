"""All that a training needs, built and checked before anything is written."""

import contextlib
import functools
import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict
from optax.contrib import ScheduleFreeState

from gaitjax import devices
from gaitjax.data.dataset import Dataset
from gaitjax.datasets import load_dataset
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.choosing import protocol_for
from gaitjax.evaluation.protocols import Protocol
from gaitjax.evaluation.scoring import check_scorable
from gaitjax.io import tfds_files
from gaitjax.kernels.device import check_can_be_deterministic
from gaitjax.runs.config import (
    ConfigSource,
    Loaded,
    NoSuchField,
    flatten,
    nearest_shipped,
    open_config,
    parts_first,
)
from gaitjax.runs.folder import RunRecord
from gaitjax.runs.networks import Variables, build_network, example_input, in_mode, input_kind
from gaitjax.runs.own_code import explained
from gaitjax.runs.programs import check_can_embed
from gaitjax.runs.settings import Settings
from gaitjax.runs.stored_config import code_fields, later_fields, stored_form
from gaitjax.runs.validation import check_config, check_own_parts, idle_fields
from gaitjax.training.gan_task import GanTask
from gaitjax.training.objectives import make_task
from gaitjax.training.task import Task

logger = logging.getLogger(__name__)
Overrides = Mapping[str, Any]


@dataclass
class Plan:
    """`stated` is the run's protocol; `protocol` holds out the validation people, if any.

    `idle` are the fields that nothing reads.
    """

    loaded: Loaded
    dataset: Dataset
    stated: Protocol
    protocol: Protocol
    training: Dataset
    task: Task
    idle: set[str]

    @property
    def config(self) -> ConfigDict:
        return self.loaded.config

    @property
    def used(self) -> set[str]:
        return flatten(self.config.to_dict()).keys() - self.idle

    @property
    def wasted(self) -> set[str]:
        """The idle fields, but for what a shipped config sets for a part that is not chosen."""
        fields, usual = flatten(self.config.to_dict()), nearest_shipped(self.config)
        of_model = {path for path in usual.keys() - later_fields(usual) if path[:6] == "model."}
        replaced = of_model if callable(self.config.model.name) else ()
        return {p for p in self.idle if usual.get(p, ...) != fields[p] or p in replaced}

    @property
    def made_from(self) -> str:
        """All that decides the task's programs, beside code. The seed is their argument."""
        labels = {name: column.tolist() for name, column in vars(self.training.labels).items()}
        return repr((stored_form(self.config) | {"seed": 0}, self.training.fingerprint, labels))

    def check_traceable(self) -> Variables:
        """Traces what a bad setting or a user's code can break. Returns the network's shapes."""
        key, task, step = jax.random.key(0), self.task, np.int32(0)
        with explained("The config cannot be trained"):
            rows, people = jax.eval_shape(task.draw, key, step)
            state = jax.eval_shape(task.init, key)
            if code_fields(stored_form(self.config)):
                values = jax.ShapeDtypeStruct(
                    (*rows.shape, *task.store.shape[1:]), task.store.dtype
                )
                jax.eval_shape(task.update, state, values, people, key, step)
        if code_fields(stored_form(self.config)):
            with explained("The model cannot embed, which it does with no random key"):
                network = build_network(Settings(self.config))
                embed = functools.partial(network.apply, **in_mode(network, training=False))
                jax.eval_shape(embed, state["network"], example_input(self.config))
        check_can_embed(build_network(Settings(self.config)), self.config)
        nodes = jax.tree.leaves(state, lambda node: isinstance(node, ScheduleFreeState))
        if any(isinstance(node, ScheduleFreeState) for node in nodes):
            raise GaitjaxError(
                "A schedule-free optimiser is evaluated at other weights than it trains, which "
                "gaitjax does not do. Use another optimiser."
            )
        return state["network"]


def refuse_unused(paths: Collection[str]) -> None:
    if paths:
        raise GaitjaxError(
            f"Nothing in this run reads config.{min(paths)}, so it would have no effect. Remove "
            "it, or choose the part that takes it. A setting of your own part is one of its "
            "parameters, changed as in --config.model.norm.middle.NAME=VALUE."
        )


class Planner:
    """Plans runs, and loads each dataset once."""

    def __init__(self, data_dir: str | Path | None) -> None:
        self._data_dir = data_dir
        self.load: Callable[..., Dataset] = functools.cache(
            functools.partial(load_dataset, data_dir=data_dir)
        )

    def plan(
        self, source: ConfigSource, overrides: Overrides, begun: RunRecord | None = None
    ) -> Plan:
        """`begun` is the record of the run that this is to resume."""
        loaded = open_config(source, overrides)
        config = loaded.config
        check_config(config)
        check_own_parts(config)
        devices.check_batch_size(config.batch_size)
        if config.get("deterministic"):
            check_can_be_deterministic()
        dataset = self.load(self._dataset_name(config, begun), kind=input_kind(config))
        config.dataset = dataset.name

        stated = protocol = _protocol(config, dataset, "protocol" in overrides, begun)
        if config.validation_people:
            protocol = stated.for_validation(dataset.labels, config.validation_people)
        training = _training_walks(config, dataset, protocol)
        check_scorable(dataset.labels, protocol)
        _check_task_suits_model(config)
        settings = Settings(config)
        task = make_task(settings, training)
        return Plan(
            loaded, dataset, stated, protocol, training, task, idle_fields(config, settings)
        )

    def effective(self, source: ConfigSource, overrides: Overrides) -> tuple[dict[str, Any], Plan]:
        """Without the changes that mean nothing here, such as a setting of a part not chosen."""
        loaded, known = open_config(source), {}
        for path, value in parts_first(overrides):
            try:
                loaded.override(path, value)
            except NoSuchField:
                continue
            known[path] = value
        plan = self.plan(source, known)
        return {path: known[path] for path in overrides if path in known.keys() - plan.idle}, plan

    def _dataset_name(self, config: ConfigDict, begun: RunRecord | None) -> str:
        if config.dataset:
            return config.dataset
        if begun and begun.dataset:
            return begun.dataset["name"].split("/")[0]
        kind = input_kind(config)
        if tfds_files.versions(tfds_files.data_root(self._data_dir) / "casia_b" / kind):
            return "casia_b"
        logger.warning(
            "casia_b/%s is not prepared, so this run uses the synthetic walkers. "
            "--config.dataset=NAME picks another dataset.",
            kind,
        )
        return "synthetic"


def _protocol(
    config: ConfigDict, dataset: Dataset, typed: bool, begun: RunRecord | None
) -> Protocol:
    """A shipped config's split gives way to the dataset's own protocol. The user's never does."""
    if begun and begun.dataset:
        with contextlib.suppress(GaitjaxError):
            usual = protocol_for(dataset, config.protocol)
            if Protocol.from_dict(begun.dataset["protocol"]) == usual:
                return usual
    asked = typed or config.protocol != nearest_shipped(config)["protocol"]
    return protocol_for(dataset, config.protocol, asked=asked).checked(dataset)


def _training_walks(config: ConfigDict, dataset: Dataset, protocol: Protocol) -> Dataset:
    long_enough = dataset.labels.long_enough(config.min_training_frames)
    training = dataset.select(protocol.is_training(dataset.labels) & long_enough)
    if len(set(training.labels.person)) < 2:
        raise GaitjaxError(
            f"Under protocol {protocol.name}, {dataset.name} has fewer than two training subjects. "
            'State a protocol whose "train" lists them, or evaluate a trained model on it.'
        )
    return training


def _check_task_suits_model(config: ConfigDict) -> None:
    task = Settings(config).peek("task.name", config.task)
    is_gan = task == "gan" or (isinstance(task, type) and issubclass(task, GanTask))
    generates = is_gan if callable(config.model.name) else config.model.name == "generator"
    if is_gan != generates and (isinstance(task, str) or is_gan):
        raise GaitjaxError(f"The task {task} cannot train the model {config.model.name}.")
