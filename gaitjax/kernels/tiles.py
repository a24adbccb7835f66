"""The 3×3 convolution of small, wide maps in a quarter of the multiplications (Winograd).

Along one axis, m results take m + 2 products of polynomials' values. With the pixels' axes in
front, going to those values and back are plain matrix products, and so is all of the gradient.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gaitjax.kernels.device import stored
from gaitjax.kernels.pixels import Geometry, Images, Kernel

_POINTS = (0, 1, -1, 2, -1 / 2, 1 / 2, -2)
# Longer tiles lose a digit, which only training can spare.
_LONGEST_TILE = {False: 4, True: 6}
# The share of the multiplications that must be saved, to pay for the passes over memory.
_SAVING = 0.4


class _Axis(NamedTuple):
    to_points: Float[np.ndarray, "points pixels"]
    kernel_to_points: Float[np.ndarray, "tile_points 3"]
    to_pixels: Float[np.ndarray, "pixels points"]


@functools.cache
def _axis(length: int, training: bool, by_tile: bool = False) -> _Axis:
    """The values are ordered by point and then by tile, or the other way round."""
    size = min(range(1, _LONGEST_TILE[training] + 1), key=lambda m: -(-length // m) * (m + 2))
    tiles, span = -(-length // size), size + 2

    def values(terms: int) -> np.ndarray:
        """Of a polynomial, at the finite points and at infinity."""
        return np.vstack([np.vander(_POINTS[: span - 1], terms, True), np.eye(terms)[-1]])

    to_points = np.zeros((span, tiles, tiles * size + 2))
    to_pixels = np.zeros((tiles * size, span, tiles))
    for tile, start in enumerate(range(0, length, size)):
        to_points[:, tile, start : start + span] = np.linalg.inv(values(span)).T
        to_pixels[start : start + size, :, tile] = values(size).T
    to_points, to_pixels = to_points[..., 1 : length + 1], to_pixels[:length]
    if by_tile:
        to_points, to_pixels = to_points.swapaxes(0, 1), to_pixels.swapaxes(1, 2)
    matrices = to_points.reshape(-1, length), values(3), to_pixels.reshape(length, -1)
    return _Axis(*(matrix.astype(np.float32) for matrix in matrices))


def suits(geometry: Geometry, x: Images, kernel: Kernel, training: bool) -> bool:
    size, _, narrow, wide = kernel.shape
    if (size, geometry.stride, geometry.padding, x.dtype) != (3, 1, ((1, 1), (1, 1)), "float32"):
        return False
    batch, height, width, _ = x.shape
    rows, columns = (len(_axis(length, training).to_points) for length in (height, width))
    transforms = (rows + width) * height * columns * (narrow + wide)
    # Writing and packing one weight at each point costs about as much as 48 products with it.
    products = (
        rows * columns * narrow * wide * (1 + 48 / (batch * -(-width // _LONGEST_TILE[training])))
    )
    return transforms + products < (1 - _SAVING) * 9 * height * width * narrow * wide


def _along_both(rows: np.ndarray, columns: np.ndarray, x: Array, rows_first: bool) -> Array:
    if rows_first:
        x = rows @ x.reshape(rows.shape[1], -1)
    count = len(rows) if rows_first else rows.shape[1]
    x = jnp.broadcast_to(columns, (count, *columns.shape)) @ x.reshape(count, columns.shape[1], -1)
    return x if rows_first else rows @ x.reshape(count, -1)


def convolution(x: Images, kernel: Kernel, training: bool) -> Images:
    batch, height, width, narrow = x.shape
    # In this order, a row of tiles shares each product, so the weights repeat only down the rows.
    rows, columns = _axis(height, training, by_tile=True), _axis(width, training)
    by_point = jnp.einsum(
        "ai,bj,ijco->abco", rows.kernel_to_points, columns.kernel_to_points, kernel
    )
    tiles_down = len(rows.to_points) // len(rows.kernel_to_points)
    weights = jnp.tile(by_point.reshape(-1, *kernel.shape[2:]), (tiles_down, 1, 1))
    points = _along_both(rows.to_points, columns.to_points, stored(x.transpose(1, 2, 0, 3)), False)
    products = points.reshape(len(weights), -1, narrow) @ weights
    y = _along_both(rows.to_pixels, columns.to_pixels, products, True)
    return stored(y.reshape(height, width, batch, -1)).transpose(2, 0, 1, 3)
