"""Convolutions of few channels as one matrix product, for a GPU, whose own pad them to many."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from gaitjax.kernels.pixels import Geometry, Images, Kernel, padded_blocks, taps_of_blocks
from gaitjax.kernels.products import project
from gaitjax.layers.convolution import CHANNELS_LAST

# Up to this many values under the kernel. A GPU loads channels fastest in multiples of 8.
MAX_PATCH, _ALIGNED = 64, 8


def suits(kernel: Kernel) -> bool:
    return kernel[..., 0].size <= MAX_PATCH


def _aligned(x: Array, axis: int) -> Array:
    return jnp.pad(x, [(0, -size % _ALIGNED * (n == axis)) for n, size in enumerate(x.shape)])


def _patches(geometry: Geometry, size: int, x: Images) -> Images:
    blocks, taps = padded_blocks(geometry, x, size), geometry.taps(size)
    height, width = (side - taps + 1 for side in blocks.shape[1:3])
    shifted = [blocks[:, a : a + height, b : b + width] for a in range(taps) for b in range(taps)]
    return _aligned(jnp.concatenate(shifted, -1), 3)


def _matrix(geometry: Geometry, kernel: Kernel) -> Float[Array, "patch wide"]:
    return _aligned(taps_of_blocks(geometry, kernel).reshape(-1, kernel.shape[-1]), 0)


def convolution(geometry: Geometry, x: Images, kernel: Kernel) -> Images:
    """As a 1×1 convolution, it takes a LeakyReLU into its launch."""
    operands = _patches(geometry, len(kernel), x), _matrix(geometry, kernel)[None, None]
    return jax.lax.conv_general_dilated(*operands, (1, 1), "VALID", None, None, CHANNELS_LAST)


def transposed(geometry: Geometry, y: Images, kernel: Kernel) -> Images:
    image = jax.ShapeDtypeStruct((len(y), *geometry.image, kernel.shape[2]), y.dtype)
    overlaid = jax.linear_transpose(partial(_patches, geometry, len(kernel)), image)
    return overlaid(project(y, _matrix(geometry, kernel).T))[0]
