"""Refusing a config that cannot run, before anything is written."""

import math
from collections.abc import Collection
from typing import Any

from ml_collections import ConfigDict

from gaitjax.errors import GaitjaxError
from gaitjax.runs.config import flatten
from gaitjax.runs.networks import NETWORKS
from gaitjax.sampling.frames import SAMPLINGS

MAX_CLIP_FRAMES = 1000
_REQUIRED = ("task", "seed", "steps", "batch_size", "checkpoint_every", "dataset", "model.name")
# Fields that are not listed take any number from 0 up.
_RANGES: dict[str, tuple[float, float]] = {
    "seed": (0, 2**31 - 1),
    "steps": (1, 2**31 - 1),
    "checkpoint_every": (1, math.inf),
    "batch_size": (2, math.inf),
    "clips.frames": (1, MAX_CLIP_FRAMES),
    "test.frames": (1, MAX_CLIP_FRAMES),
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
        )
    },
    **{f"augment.{name}": (0, 1) for name in ("mirror_probability", "reverse_probability", "coat")},
    **{f"optimizer.{name}": (0, 1) for name in ("warmup_share", "second_phase_share", "beta1")},
}
_CHOICES: dict[str, Collection[str]] = {
    "precision": ("auto", "float32", "bfloat16"),
    "model.name": NETWORKS,
    "model.graph": ("column", "symmetric"),
    "clips.sampling": SAMPLINGS,
    "test.sampling": SAMPLINGS,
}


def check_config(config: ConfigDict) -> None:
    fields: dict[str, Any] = flatten(config.to_dict())
    if missing := [path for path in _REQUIRED if path not in fields]:
        raise GaitjaxError(
            f"The config has no {missing[0]}. Start from one of gaitjax.configs, and change it."
        )
    for path, value in fields.items():
        if path in _CHOICES and not callable(value) and value not in _CHOICES[path]:
            choices = ", ".join(_CHOICES[path])
            raise GaitjaxError(f"config.{path} is {value!r}. Use one of {choices}.")
        low, high = _RANGES.get(path, (0, math.inf))
        if isinstance(value, int | float) and not (low <= value <= high and math.isfinite(value)):
            allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
            raise GaitjaxError(f"config.{path} is {value}. It must be {allowed}.")
    if "model.reduction" in fields and config.model.width // 2 < max(config.model.reduction, 2):
        raise GaitjaxError("config.model.width must be at least twice config.model.reduction.")
