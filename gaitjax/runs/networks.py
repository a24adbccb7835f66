"""Config → Flax module."""

import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import numpy as np
from jax.typing import DTypeLike
from ml_collections import ConfigDict

from gaitjax.data.walk import Kind
from gaitjax.kernels.device import compute_dtype
from gaitjax.layers.blocks import Bottleneck, Norms
from gaitjax.layers.normalisation import BatchNorm, GroupNorm, NoNorm, Norm
from gaitjax.modalities import MODALITIES
from gaitjax.models.blur_set import BlurSet
from gaitjax.models.gaitbase import GaitBase
from gaitjax.models.gaitpart import GaitPart
from gaitjax.models.gaitset import GaitSet
from gaitjax.models.gan import Generator
from gaitjax.models.part_cnn import PartCNN
from gaitjax.models.resgcn import ResGCN
from gaitjax.models.skeleton_mixer import SkeletonMixer
from gaitjax.runs.settings import Factory, Settings

Variables = dict[str, Any]
_RESGCN_FIELDS = ("csp", "graph", "width", "reduction", "embedding_size")
# How Flax modules name the argument that tells a training step, and its value in one.
MODE_ARGUMENTS = {"train": True, "training": True, "is_training": True, "deterministic": False}

NORMS: dict[str, Factory] = {
    "batch": BatchNorm,
    "group": GroupNorm,
    "layer": partial(GroupNorm, groups=1),
    "instance": partial(GroupNorm, groups=None),
    "none": NoNorm,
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
    block = settings.resolve("model.block", {"bottleneck": Bottleneck}, "bottleneck")
    sizes = {name: settings.get(f"model.{name}", getattr(ResGCN, name)) for name in _RESGCN_FIELDS}
    return ResGCN(_norm(settings, "input"), norms, block, **sizes, dtype=dtype)


def _with_norms(network: type[nn.Module], *places: str) -> Factory:
    def build(settings: Settings, dtype: DTypeLike) -> nn.Module:
        norms = Norms(**{place: _norm(settings, place) for place in places})
        return settings.bound(network, "model")(norms=norms, dtype=dtype)

    return build


class Network(NamedTuple):
    kind: Kind
    build: Factory


NETWORKS = {
    "resgcn": Network("keypoints", _resgcn),
    "generator": Network("gei", _with_norms(Generator, "down", "middle", "up")),
    "part_cnn": Network("gei", _with_norms(PartCNN, "down", "middle", "other")),
    "skeleton_mixer": Network("keypoints", _with_norms(SkeletonMixer, "down", "middle", "other")),
    "gaitset": Network("silhouettes", _with_norms(GaitSet, "middle", "up")),
    "gaitpart": Network("silhouettes", _with_norms(GaitPart, "middle", "up")),
    "gaitbase": Network("silhouettes", _with_norms(GaitBase, "middle", "up", "other")),
    "blur_set": Network("silhouettes", _with_norms(BlurSet, "middle", "up", "other")),
}


def input_kind(config: ConfigDict | Mapping[str, Any]) -> Kind:
    """Unless `kind` says, a model of the user's own takes keypoints if the config has `clips`."""
    if (name := config["model"]["name"]) in NETWORKS:
        return NETWORKS[name].kind
    alike = (kind for kind, m in MODALITIES.items() if m.has_clips == ("clips" in config))
    return config.get("kind") or next(alike)


def generates_images(config: ConfigDict) -> bool:
    """Its outputs are then matched by PCA + LDA."""
    return "matching" in config and config.task not in ("supcon", "triplet")


def build_network(settings: Settings, precision: str | None = None) -> nn.Module:
    """By default, in the precision of its training."""
    return settings.resolve(
        "model",
        {name: network.build for name, network in NETWORKS.items()},
        settings=lambda: settings,
        dtype=lambda: compute_dtype(precision or settings.get("precision")),
    )()


def in_mode(module: nn.Module, training: bool) -> dict[str, Any]:
    """The arguments that tell this module whether it trains, if it takes any."""
    taken = inspect.signature(type(module).__call__).parameters
    return {name: value == training for name, value in MODE_ARGUMENTS.items() if name in taken}


def example_input(config: ConfigDict) -> np.ndarray:
    return MODALITIES[input_kind(config)].example(config.get("clips", {}))
