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
Weights = Float[Array, "36 a b"]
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
    pairs = zip(columns, parts, strict=True)
    return stored(jnp.asarray(sum(column * jnp.expand_dims(part, axis) for column, part in pairs)))


def _to_points(matrix: Float[np.ndarray, "6 span"], x: Images) -> Values:
    """Tiles of inputs span one more pixel on each side than those of results."""
    span = matrix.shape[1]
    border = (span - _TILE) // 2

    def by_place(x: Array, axis: int) -> list[Array]:
        last = x.shape[axis] - span + 1
        return [jax.lax.slice_in_dim(x, n, n + last, _TILE, axis) for n in range(span)]

    x = stored(bordered(x, [(border, border + -side % _TILE) for side in x.shape[1:3]]))
    values = _mixed(matrix, by_place(_mixed(matrix, by_place(x, 1), 0), 3), 1)
    return values.reshape(len(matrix) ** 2, -1, x.shape[-1])


def _to_pixels(matrix: Float[np.ndarray, "6 span"], values: Values, like: Images) -> Images:
    """The transpose of `_to_points`."""
    (points, span), (batch, height, width, _) = matrix.shape, like.shape
    border = (span - _TILE) // 2

    def merged(parts: list[Array], axis: int) -> Array:
        y = _mixed(matrix.T, parts, axis + 1)
        if border:  # Each tile also adds to the start of the next.
            before, after = [(0, 0, 0)] * axis, [(0, 0, 0)] * (y.ndim - axis - 2)
            own = jax.lax.pad(y, 0.0, [*before, (0, 1, 0), (0, _TILE - span, 0), *after])
            last = jax.lax.pad(y, 0.0, [*before, (1, 0, 0), (-_TILE, 2 * _TILE - span, 0), *after])
            y = stored(own + last)
        return y.reshape(*y.shape[:axis], -1, *y.shape[axis + 2 :])

    by_column = values.reshape(points, points, batch, -(-height // _TILE), -1, values.shape[-1])
    y = merged(list(merged([by_column[:, n] for n in range(points)], 3)), 1)
    return y[:, border : border + height, border : border + width]


def _forward(x: Images, weights: Weights) -> tuple[Images, tuple[Values, Weights]]:
    values = _to_points(_OF_INPUTS, x)
    return _to_pixels(_OF_RESULTS, values @ weights, x), (values, weights)


def _backward(saved: tuple[Values, Weights], gradient: Images) -> tuple[Images, Weights]:
    (values, weights), change = saved, _to_points(_OF_RESULTS, gradient)
    by_values = jnp.einsum("ptb,pab->pta", change, weights)
    return _to_pixels(_OF_INPUTS, by_values, gradient), jnp.einsum("pta,ptb->pab", values, change)


_convolution = jax.custom_vjp(lambda x, weights: _forward(x, weights)[0])
_convolution.defvjp(_forward, _backward)


def convolution(x: Images, kernel: Kernel) -> Images:
    weights = jnp.matmul(_OF_TAPS, kernel.reshape(9, -1))
    return _convolution(x, weights.reshape(-1, *kernel.shape[2:]))
