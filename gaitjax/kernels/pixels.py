"""Images as blocks of stride × stride pixels, on which a strided convolution has stride 1."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Images = Float[Array, "batch height width channels"]
Kernel = Float[Array, "size size narrow wide"]


class Geometry(NamedTuple):
    """Of a convolution. `image` is its input's height and width; `padding` is for each."""

    stride: int
    padding: tuple[tuple[int, int], ...]
    image: tuple[int, ...]

    def taps(self, size: int) -> int:
        """How many blocks a kernel spans."""
        return -(-size // self.stride)

    def borders(self, size: int) -> list[tuple[int, int]]:
        """What makes the image a whole number of blocks. Pixels that nothing reads are cut off."""
        borders = []
        for length, (before, after) in zip(self.image, self.padding, strict=True):
            blocks = (before + length + after - size) // self.stride + self.taps(size)
            borders.append((before, blocks * self.stride - before - length))
        return borders


def regroup(x: Array, shape: tuple[int, ...], result: tuple[int, ...], axis: int) -> Array:
    """Moves between pixels and blocks."""
    return x.reshape(shape).swapaxes(axis, axis + 1).reshape(result)


def bordered(x: Images, borders: list[tuple[int, int]]) -> Images:
    pads = [(*border, 0) for border in ((0, 0), *borders, (0, 0))]
    return jax.lax.pad(x, jnp.zeros((), x.dtype), pads)


def padded_blocks(geometry: Geometry, x: Images, size: int) -> Images:
    """The padded image, with each block's pixels as channels."""
    padded, stride = bordered(x, geometry.borders(size)), geometry.stride
    batch, rows, columns = len(x), padded.shape[1] // stride, padded.shape[2] // stride
    return regroup(padded, (batch, rows, stride, columns, -1), (batch, rows, columns, -1), 2)


def taps_of_blocks(geometry: Geometry, kernel: Kernel) -> Float[Array, "taps taps block wide"]:
    """The kernel for `padded_blocks`."""
    taps, stride = geometry.taps(len(kernel)), geometry.stride
    whole = jnp.pad(kernel, [(0, taps * stride - len(kernel))] * 2 + [(0, 0)] * 2)
    return regroup(whole, (taps, stride, taps, -1), (taps, taps, -1, kernel.shape[-1]), 1)
