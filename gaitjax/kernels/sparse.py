"""A small sparse matrix times each of many matrices, as sums that XLA fuses into one pass."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from gaitjax.kernels import device

Pattern = Bool[np.ndarray, "b a"]
_SUMMED_IN_PASS = 8


def sparse_sums(
    pattern: Pattern, matrix: Float[Array | np.ndarray, "b a"], x: Float[Array, "n a ..."]
) -> Float[Array, "n b ..."]:
    """`matrix @ x` along the second axis, for a `matrix` that is 0 outside `pattern`."""
    columns = np.argsort(~pattern, axis=1, kind="stable")[:, : pattern.sum(1).max()].T
    weights, x = device.kept((matrix[np.arange(len(matrix)), columns], x))
    weights = weights.reshape(*weights.shape, *(1,) * (x.ndim - 2))
    terms = (weight * x[:, column] for weight, column in zip(weights, columns, strict=True))
    return jnp.asarray(sum(terms), x.dtype)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def sparse_product(
    pattern: Pattern, matrix: Float[Array, "b a"], x: Float[Array, "n a c"]
) -> Float[Array, "n b c"]:
    """`sparse_sums`, with gradients that gather too. Only entries in `pattern` have one."""
    return device.row_major(sparse_sums(pattern, matrix, x))


def _backward(
    pattern: Pattern, inputs: tuple[Array, Array], gradient: Float[Array, "n b c"]
) -> tuple[Float[Array, "b a"], Float[Array, "n a c"]]:
    matrix, x, gradient = device.kept((*inputs, gradient))
    rows, columns = np.nonzero(pattern)
    # Every entry's products would fill twice as much memory as the gradient.
    parts = math.gcd(len(x), _SUMMED_IN_PASS)
    products = sum(
        a[:, rows].astype(matrix.dtype) * b[:, columns]
        for a, b in zip(jnp.split(gradient, parts), jnp.split(x, parts), strict=True)
    )
    products = device.stored(jnp.asarray(products))
    entries = products.reshape(len(products), -1).sum(0).reshape(len(rows), -1).sum(1)
    by_matrix = jnp.zeros_like(matrix).at[rows, columns].set(entries)
    return by_matrix, sparse_product(pattern.T, matrix.T, gradient)


sparse_product.defvjp(
    lambda pattern, matrix, x: (sparse_product(pattern, matrix, x), (matrix, x)), _backward
)
