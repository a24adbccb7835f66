"""Refusing a config that cannot run, before anything is written."""

import inspect
import math
from collections.abc import Collection
from typing import Any

from ml_collections import ConfigDict

from gaitjax.errors import GaitjaxError
from gaitjax.modalities import MODALITIES
from gaitjax.runs.config import flatten, nearest_shipped
from gaitjax.runs.networks import (
    MODE_ARGUMENTS,
    NETWORKS,
    build_network,
    generates_images,
    input_kind,
)
from gaitjax.runs.settings import Settings
from gaitjax.sampling.batches import WALK_CHOICES
from gaitjax.sampling.frames import SAMPLINGS

MAX_CLIP_FRAMES = 1000
_REQUIRED: tuple[str, ...] = (
    "task",
    "seed",
    "steps",
    "batch_size",
    "checkpoint_every",
    "dataset",
    "model.name",
)
_REQUIRED += ("precision", "protocol", "validation_people", "min_training_frames", "init_from")
# Shipped fields that are not listed take any number from 0 up.
_RANGES: dict[str, tuple[float, float]] = {
    "seed": (0, 2**31 - 1),
    "steps": (1, 2**31 - 1),
    "checkpoint_every": (1, math.inf),
    "keep.newest": (1, math.inf),
    "batch_size": (2, math.inf),
    "clips.frames": (1, MAX_CLIP_FRAMES),
    "test.frames": (0, MAX_CLIP_FRAMES),
    "loss.temperature": (1e-6, math.inf),
    "loss.base_temperature": (1e-6, math.inf),
    "loss.walks_per_person": (2, math.inf),
    "loss.discriminator_width": (1, math.inf),
    "matching.pca_components": (1, math.inf),
    "target.view": (-math.inf, math.inf),
    **{
        f"model.{name}": (1, math.inf)
        for name in (
            "width",
            "reduction",
            "embedding_size",
            "groups",
            "input_groups",
            "heads",
            "taps",
            "exposure",
        )
    },
    **{
        f"augment.{name}_probability": (0, 1) for name in ("mirror", "reverse", "rotation", "erase")
    },
    "augment.coat": (0, 1),
    "augment.build": (0, 3),
    "augment.distortion": (0, 0.5),
    **{f"optimizer.{name}": (0, 1) for name in ("warmup_share", "second_phase_share", "beta1")},
    "optimizer.momentum": (0, 1),
}
_CHOICES: dict[str, Collection[str]] = {
    "precision": ("auto", "float32", "bfloat16"),
    "model.name": NETWORKS,
    "model.graph": ("column", "symmetric"),
    "clips.sampling": SAMPLINGS,
    "test.distance": ("euclidean", "parts"),
    "model.strip_order": ("opengait", "original"),
    "loss.walk_choice": WALK_CHOICES,
    "kind": MODALITIES,
}
# The field that switches each of these off when it is 0 or false.
_SWITCHED_BY = {
    "augment.rotation": "augment.rotation_probability",
    "loss.slack_gamma": "loss.slack",
    "loss.softmax_scale": "loss.softmax_weight",
    "model.heads": "model.depth",
    "model.taps": "model.depth",
    "optimizer.decay_alpha": "optimizer.decay",
    "optimizer.decay_beta": "optimizer.decay",
    "optimizer.second_phase_learning_rate": "optimizer.second_phase_share",
}
_READ_BY_THE_LOOP = (
    *("seed", "checkpoint_every", "keep.newest", "keep.every", "keep.best", "deterministic"),
    *("dataset", "protocol", "validation_people", "min_training_frames", "init_from", "kind"),
)


def check_config(config: ConfigDict) -> None:
    fields: dict[str, Any] = flatten(config.to_dict())
    if missing := [path for path in _REQUIRED if path not in fields and path not in config]:
        raise GaitjaxError(
            f"The config has no {missing[0]}. Start from one of gaitjax.configs, and change it."
        )
    shipped = nearest_shipped(config)
    for path, value in fields.items():
        if (
            path in _CHOICES
            and not (callable(value) and path == "model.name")
            and value not in _CHOICES[path]
        ):
            choices = ", ".join(_CHOICES[path])
            raise GaitjaxError(f"config.{path} is {value!r}. Use one of {choices}.")
        if callable(value) and isinstance(shipped.get(path), int | float):
            raise GaitjaxError(
                f"config.{path} takes a number. For a schedule, set optimizer.schedule."
            )
        low, high = _RANGES.get(path, (0, math.inf)) if path in shipped else (-math.inf, math.inf)
        if isinstance(value, int | float) and not (low <= value <= high and math.isfinite(value)):
            allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
            raise GaitjaxError(f"config.{path} is {value}. It must be finite, and {allowed}.")
    _check_suits_kind(config, fields)
    reduction = fields.get("model.reduction")
    if config.model.name == "resgcn" and reduction and config.model.width // 2 < max(reduction, 2):
        raise GaitjaxError("config.model.width must be at least twice config.model.reduction.")
    if fields.get("keep.every", 0) % config.checkpoint_every:
        raise GaitjaxError("config.keep.every is in steps, and a multiple of checkpoint_every.")
    if fields.get("keep.best") and not config.validation_people:
        raise GaitjaxError(
            "config.keep.best chooses on held-out training subjects. Set config.validation_people."
        )


def _check_suits_kind(config: ConfigDict, fields: dict[str, Any]) -> None:
    kind, sampling = input_kind(config), fields.get("test.sampling")
    if fields.get("kind", kind) != kind:
        raise GaitjaxError(f"The model {config.model.name} takes {kind}, not {config.kind}.")
    if sampling not in (None, *(choices := [*SAMPLINGS, *MODALITIES[kind].test_samplings])):
        raise GaitjaxError(
            f"config.test.sampling is {sampling!r}. Use one of {', '.join(choices)}."
        )
    if fields.get("test.frames") == 0 and sampling != "whole":
        raise GaitjaxError(f"config.test.frames is 0. It must be at least 1 for {sampling} clips.")
    bands = fields.get("model.bands", (1, 1)) if config.model.name == "gaitpart" else (1, 1)
    if len(bands) < 2 or not all(isinstance(n, int) and n in (1, 2, 4, 8, 16) for n in bands):
        raise GaitjaxError(
            "config.model.bands has 1, 2, 4, 8 or 16 for each of two or more blocks."
        )


def check_own_parts(config: ConfigDict) -> None:
    """Refuses what would train, but not as its author meant."""
    fields, shipped = flatten(config.to_dict()), nearest_shipped(config)
    for path, part in fields.items():
        layer = getattr(part, "func", part)
        if path.startswith(("model.norm.", "model.block")) and isinstance(layer, type):
            taken = inspect.signature(layer.__call__).parameters
            if modes := taken.keys() & {*MODE_ARGUMENTS, "use_running_average"}:
                raise GaitjaxError(
                    f"config.{path} is called without {min(modes)}, so it would never know that it "
                    "trains. Use gaitjax.layers.normalisation.is_training(self) in its place."
                )
        for name, value in getattr(part, "keywords", {}).items():
            field = f"{path.partition('.')[0]}.{name}"
            beside = path.endswith((".name", ".schedule")) and path.count(".") == 1
            if beside and field in fields and value != fields[field] == shipped.get(field):
                raise GaitjaxError(
                    f"config.{path} sets {name}={value!r}, which config.{field}={fields[field]!r} "
                    "would overrule. Set that field instead."
                )


def fields_for_testing(config: ConfigDict) -> list[str]:
    """Those that a trained model reads when it embeds."""
    paths = [f"test.{name}" for name in MODALITIES[input_kind(config)].test_fields]
    paths += ["matching.l2_normalise"] * generates_images(config)
    return [path for path in paths if path in flatten(config.to_dict())]


def idle_fields(config: ConfigDict, settings: Settings) -> set[str]:
    """Those with no effect on a run whose task was made from these `settings`."""
    build_network(settings)
    fields = flatten(config.to_dict())
    read = {*settings.read, *_READ_BY_THE_LOOP, *fields_for_testing(config)}
    read |= {"matching.pca_components"} if generates_images(config) else set()
    for path, switch in _SWITCHED_BY.items():
        is_own = callable(fields.get(f"{path.partition('.')[0]}.name")) and "optimizer" not in path
        read -= set() if is_own or fields.get(switch, True) else {path}
    sections = tuple(f"{path}." for path in read)
    return {path for path in fields.keys() - read if not path.startswith(sections)}
