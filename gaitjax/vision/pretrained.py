"""What YOLOv3 and HRNet share: their basic layer, and weights under PyTorch's names."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float

Maps = Float[Array, "batch height width channels"]
Variables = dict[str, dict[str, dict[str, Any]]]

_FLAX_NAMES = {
    "weight": ("params", "scale"),
    "bias": ("params", "bias"),
    "running_mean": ("batch_stats", "mean"),
    "running_var": ("batch_stats", "var"),
}


def conv(x: Maps, name: str, width: int, size: int, stride: int = 1, *, bias: bool = False) -> Maps:
    """Pads as PyTorch does: both sides alike, whatever the stride."""
    layer = nn.Conv(
        width, (size, size), stride, size // 2, use_bias=bias, precision="highest", name=name
    )
    return layer(x)


def norm(x: Maps, name: str) -> Maps:
    return nn.BatchNorm(use_running_average=True, epsilon=1e-5, name=name)(x)


def upsample(x: Maps, factor: int) -> Maps:
    return x.repeat(factor, axis=1).repeat(factor, axis=2)


def from_state_dict(state: Mapping[str, np.ndarray]) -> Variables:
    """Flax variables for a network whose layers are named as the state dict names them."""
    variables: Variables = {"params": {}, "batch_stats": {}}
    for key, tensor in state.items():
        layer, _, kind = key.removeprefix("module.").rpartition(".")
        if kind not in _FLAX_NAMES:
            continue
        collection, name = _FLAX_NAMES[kind]
        if tensor.ndim == 4:
            name, tensor = "kernel", tensor.transpose(2, 3, 1, 0)
        variables[collection].setdefault(layer, {})[name] = np.asarray(tensor, np.float32)
    return variables


def variable_shapes(network: nn.Module) -> Variables:
    image = jax.ShapeDtypeStruct((1, 32, 32, 3), np.float32)
    return jax.tree.map(np.shape, dict(jax.eval_shape(network.init, jax.random.key(0), image)))
