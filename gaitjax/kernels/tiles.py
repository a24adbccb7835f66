"""The 3×3 convolution in a quarter of the multiplications (Winograd), on a CPU.

Along one axis, a tile of 4 results takes 6 products of polynomials' values. Going to those values
and back are short sums, and all else is one batched matrix product.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gaitjax.kernels.device import kept, stored
from gaitjax.kernels.pixels import Geometry, Images, Kernel, bordered

Values = Float[Array, "36 tiles channels"]
# Longer tiles lose a digit, and are no faster.
_TILE, _POINTS = 4, (0, 1, -1, 2, -1 / 2)
# With fewer, the sums cost more than the products save; or the kernel's transform does.
FROM_CHANNELS, FROM_TILES = 16, 32


def _values(terms: int) -> Float[np.ndarray, "6 terms"]:
    """Of a polynomial, at the finite points and at infinity."""
    return np.vstack([np.vander(_POINTS, terms, True), np.eye(terms)[-1]])


_OF_INPUTS, _OF_RESULTS = np.linalg.inv(_values(_TILE + 2)).T, _values(_TILE)
_OF_TAPS = np.kron(_values(3), _values(3)).astype(np.float32)


def suits(geometry: Geometry, x: Images, kernel: Kernel) -> bool:
    usual = (len(kernel), geometry.stride, geometry.padding) == (3, 1, ((1, 1), (1, 1)))
    large = min(kernel.shape[2:]) >= FROM_CHANNELS and x.size // x.shape[3] >= FROM_TILES * _TILE**2
    return usual and large and x.dtype == "float32"


def _mixed(matrix: np.ndarray, parts: list[Array], axis: int) -> Array:
    """`matrix @ parts`, along a new axis. As a stack of sums, XLA would not vectorise it."""
    columns = kept(jnp.asarray(matrix.T, jnp.float32))
    columns = columns.reshape(*columns.shape, *[1] * (parts[0].ndim - axis))
    terms = (column * jnp.expand_dims(part, axis) for column, part in zip(columns, parts, strict=True))
    return stored(jnp.asarray(sum(terms)))


def _to_points(matrix: Float[np.ndarray, "6 span"], x: Images) -> Values:
    span = matrix.shape[1]
    border = (span - _TILE) // 2

    def by_place(x: Array, axis: int) -> list[Array]:
        last = x.shape[axis] - span + 1
        return [jax.lax.slice_in_dim(x, n, n + last, _TILE, axis) for n in range(span)]

    x = stored(bordered(x, [(border, border + -side % _TILE) for side in x.shape[1:3]]))
    values = _mixed(matrix, by_place(_mixed(matrix, by_place(x, 1), 0), 3), 1)
    return values.reshape(len(matrix) ** 2, -1, x.shape[-1])


def _to_pixels(values: Values, like: Images) -> Images:
    (batch, height, width, _), features = like.shape, values.shape[-1]
    points, down = len(_OF_RESULTS), -(-height // _TILE)
    by_column = values.reshape(points, points, -1, features)
    by_row = _mixed(_OF_RESULTS.T, [by_column[:, n] for n in range(points)], 2)
    y = _mixed(_OF_RESULTS.T, list(by_row.reshape(points, batch * down, -1)), 1)
    return y.reshape(batch, down * _TILE, -1, features)[:, :height, :width]


def _forward(x: Images, kernel: Kernel) -> tuple[Images, tuple[Values, Kernel]]:
    weights = (_OF_TAPS @ kernel.reshape(9, -1)).reshape(-1, *kernel.shape[2:])
    values = _to_points(_OF_INPUTS, x)
    return _to_pixels(values @ weights, x), (values, kernel)


def _backward(saved: tuple[Values, Kernel], gradient: Images) -> tuple[Images, Kernel]:
    (values, kernel), gradient = saved, kept(gradient)
    by_point = jnp.einsum("pta,ptb->pab", values, _to_points(_OF_RESULTS, gradient))
    by_tap = _OF_TAPS.T @ by_point.reshape(len(by_point), -1)
    return convolution(gradient, kernel[::-1, ::-1].swapaxes(2, 3)), by_tap.reshape(kernel.shape)


@jax.custom_vjp
def convolution(x: Images, kernel: Kernel) -> Images:
    return _forward(x, kernel)[0]


convolution.defvjp(_forward, _backward)
