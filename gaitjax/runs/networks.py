"""Config → Flax module."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array
from ml_collections import ConfigDict

from gaitjax import devices
from gaitjax.data.skeleton import JOINTS
from gaitjax.data.walk import GEI_SIZE, Kind
from gaitjax.layers.blocks import BottleneckNorms
from gaitjax.layers.normalisation import BatchNorm, GroupNorm, Norm
from gaitjax.models.gan import Generator
from gaitjax.models.part_cnn import PartCNN
from gaitjax.models.resgcn import ResGCN
from gaitjax.models.skeleton_mixer import SkeletonMixer

Variables = dict[str, Any]

NORMS: dict[str, Callable[[int, float], Norm]] = {
    "batch": lambda groups, epsilon: BatchNorm,
    "group": lambda groups, epsilon: partial(GroupNorm, groups, epsilon),
    "layer": lambda groups, epsilon: partial(GroupNorm, 1, epsilon),
    "instance": lambda groups, epsilon: partial(GroupNorm, None, epsilon),
}


def _resgcn(model: ConfigDict, dtype: DTypeLike) -> nn.Module:
    def norm(place: str, groups: int = model.groups) -> Norm:
        chosen = model.norm[place]
        return chosen if callable(chosen) else NORMS[chosen](groups, model.group_epsilon)

    return ResGCN(
        input_norm=norm("input", model.input_groups),
        norms=BottleneckNorms(norm("down"), norm("middle"), norm("up")),
        csp=model.csp,
        graph=model.graph,
        width=model.width,
        reduction=model.reduction,
        embedding_size=model.embedding_size,
        dtype=dtype,
    )


def _from_fields(
    module: Callable[..., nn.Module], model: ConfigDict, dtype: DTypeLike
) -> nn.Module:
    return module(**{key: value for key, value in model.items() if key != "name"}, dtype=dtype)


class Network(NamedTuple):
    kind: Kind
    build: Callable[[ConfigDict, DTypeLike], nn.Module]


NETWORKS = {
    "resgcn": Network("keypoints", _resgcn),
    "generator": Network("gei", partial(_from_fields, Generator)),
    "part_cnn": Network("gei", partial(_from_fields, PartCNN)),
    "skeleton_mixer": Network("keypoints", partial(_from_fields, SkeletonMixer)),
}


def _network(config: ConfigDict) -> Network:
    name = config.model.name
    if callable(name):
        return Network("keypoints" if "clips" in config else "gei", partial(_from_fields, name))
    return NETWORKS[name]


def input_kind(config: ConfigDict) -> Kind:
    return _network(config).kind


def build_network(config: ConfigDict) -> nn.Module:
    """`config.model.name` is one of NETWORKS, or a module class that takes the other fields."""
    return _network(config).build(config.model, devices.compute_dtype(config.precision))


def example_input(config: ConfigDict) -> Array:
    if input_kind(config) == "gei":
        return jnp.zeros((2, GEI_SIZE, GEI_SIZE))
    return jnp.zeros((2, config.clips.frames, len(JOINTS), 3))
