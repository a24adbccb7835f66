"""Images as blocks of stride × stride pixels, on which a strided convolution has stride 1."""

import jax.numpy as jnp
from jaxtyping import Array, Float

Images = Float[Array, "batch height width channels"]
Kernel = Float[Array, "size size narrow wide"]


def regroup(x: Array, shape: tuple[int, ...], result: tuple[int, ...], axis: int) -> Array:
    """Moves between pixels and blocks."""
    return x.reshape(shape).swapaxes(axis, axis + 1).reshape(result)


def padded_blocks(x: Images, stride: int) -> Images:
    """The image with a border of one pixel, and each block's pixels as channels."""
    padded = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    batch, rows, columns = len(x), padded.shape[1] // stride, padded.shape[2] // stride
    return regroup(padded, (batch, rows, stride, columns, -1), (batch, rows, columns, -1), 2)


def taps_of_blocks(kernel: Kernel) -> Float[Array, "2 2 4*narrow wide"]:
    """A 4×4 kernel of stride 2, for `padded_blocks`."""
    return regroup(kernel, (2, 2, 2, -1), (2, 2, -1, kernel.shape[-1]), 1)
