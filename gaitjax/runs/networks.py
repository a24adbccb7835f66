"""Config → Flax module."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import numpy as np
from jax.typing import DTypeLike
from ml_collections import ConfigDict

from gaitjax.data.walk import Kind
from gaitjax.kernels.device import compute_dtype
from gaitjax.layers.blocks import Norms
from gaitjax.layers.normalisation import BatchNorm, GroupNorm, Norm
from gaitjax.modalities import MODALITIES
from gaitjax.models.gan import Generator
from gaitjax.models.part_cnn import PartCNN
from gaitjax.models.resgcn import ResGCN
from gaitjax.models.skeleton_mixer import SkeletonMixer
from gaitjax.runs.settings import Factory, Settings

Variables = dict[str, Any]

NORMS: dict[str, Factory] = {
    "batch": BatchNorm,
    "group": GroupNorm,
    "layer": partial(GroupNorm, groups=1),
    "instance": partial(GroupNorm, groups=None),
}


def _norm(settings: Settings, place: str) -> Norm:
    path = f"model.norm.{place}"
    groups = "model.input_groups" if place == "input" else "model.groups"
    offered = {}
    if settings.peek(path) in ("group", "layer", "instance"):
        fields = {"groups": groups, "epsilon": "model.group_epsilon"}
        offered = {name: partial(settings.get, field) for name, field in fields.items()}
    return settings.resolve(path, NORMS, "batch", **offered)


def _resgcn(settings: Settings, dtype: DTypeLike) -> nn.Module:
    norms = Norms(*(_norm(settings, place) for place in Norms._fields))
    return settings.bound(ResGCN, "model")(_norm(settings, "input"), norms, dtype=dtype)


class Network(NamedTuple):
    kind: Kind
    build: Factory


NETWORKS = {
    "resgcn": Network("keypoints", _resgcn),
    "generator": Network("gei", Generator),
    "part_cnn": Network("gei", PartCNN),
    "skeleton_mixer": Network("keypoints", SkeletonMixer),
}


def input_kind(config: ConfigDict | Mapping[str, Any]) -> Kind:
    """A model of the user's own takes clips if the config says how to choose them."""
    if (name := config["model"]["name"]) in NETWORKS:
        return NETWORKS[name].kind
    return next(kind for kind, m in MODALITIES.items() if m.has_clips == ("clips" in config))


def build_network(settings: Settings) -> nn.Module:
    return settings.resolve(
        "model",
        {name: network.build for name, network in NETWORKS.items()},
        settings=lambda: settings,
        dtype=lambda: compute_dtype(settings.get("precision")),
    )()


def example_input(config: ConfigDict) -> np.ndarray:
    return MODALITIES[input_kind(config)].example(config.get("clips", {}))
