"""What YOLOv3 and HRNet share: their basic layer, and the shapes of their weights."""

import jax
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float

from gaitjax.io.torch_tensors import Variables

Maps = Float[Array, "batch height width channels"]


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


def variable_shapes(network: nn.Module) -> Variables:
    image = jax.ShapeDtypeStruct((1, 32, 32, 3), np.float32)
    return dict(jax.eval_shape(network.init, jax.random.key(0), image))
