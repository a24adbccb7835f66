"""BatchNorm's passes over a batch, and as few as its gradient needs."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gaitjax.kernels import device
from gaitjax.kernels.products import Matrix, gram, project

Rows = Float[Array, "rows channels"]
Channels = Float[Array, " channels"]
Saved = tuple[Rows, Matrix, Channels, Channels, Matrix]
_MOST_FUSED_PRODUCTS = 1 << 20


def in_one_pass(x: Array) -> bool:
    """Squares that are not centred cancel less in float32 than bfloat16 has lost already."""
    return x.dtype == "bfloat16" and not device.on_cpu()


def mean_and_variance(rows: Rows) -> tuple[Channels, Channels]:
    if in_one_pass(rows):
        mean, square = _mean_and_mean_square(rows)
        return mean, jnp.maximum(square - jnp.square(mean), 0)
    mean = rows.mean(0, dtype=jnp.float32)
    return mean, _variance(rows.astype(jnp.float32), mean)


def _exact(a: Array, b: Matrix, transposed: bool = False) -> Array:
    """`a @ b`, or `a @ b.T`, in float32."""
    if device.on_cpu() or a.size // a.shape[-1] * b.size > _MOST_FUSED_PRODUCTS:
        return jnp.matmul(a, b.T if transposed else b, precision=jax.lax.Precision.HIGHEST)
    # As sums, it joins its neighbours' launch.
    return (a[..., None, :] * b).sum(-1) if transposed else (a[..., None] * b).sum(-2)


def _product_forward(rows: Rows, kernel: Matrix) -> tuple[tuple[Channels, Channels], Saved]:
    mean = rows.astype(jnp.float32).mean(0)
    if in_one_pass(rows):
        covariance = gram(rows) / len(rows) - jnp.outer(mean, mean)
    else:
        rows = (rows - mean).astype(rows.dtype)
        covariance = gram(rows) / len(rows)
    # The variance of a product is diag(WᵀΣW).
    projected, spread = _exact(mean, kernel), _exact(covariance, kernel)
    variance = jnp.maximum((spread * kernel).sum(0), 0)
    return (projected, variance), (rows, kernel, mean, projected, spread)


def _product_backward(saved: Saved, gradients: tuple[Channels, Channels]) -> tuple[Rows, Matrix]:
    """The rows get one product, with a symmetric matrix."""
    (rows, kernel, mean, projected, spread), (by_mean, by_variance) = saved, gradients
    by_kernel = jnp.outer(mean, by_mean) + 2 * by_variance * spread
    if in_one_pass(rows):  # These rows are not centred.
        by_mean -= 2 * by_variance * projected
    matrix = _exact(2 / len(rows) * by_variance * kernel, kernel, transposed=True)
    return project(rows, matrix, _exact(by_mean / len(rows), kernel, transposed=True)), by_kernel


@jax.custom_vjp
def of_product(rows: Rows, kernel: Matrix) -> tuple[Channels, Channels]:
    """`mean_and_variance(rows @ kernel)`, from the mean and the covariance of `rows`."""
    return _product_forward(rows, kernel)[0]


of_product.defvjp(_product_forward, _product_backward)


@jax.custom_jvp
def _variance(rows: Rows, mean: Channels) -> Channels:
    return jnp.square(rows - mean).mean(0)


@_variance.defjvp
def _variance_tangent(
    inputs: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    # A variance is flat in the mean. The rest is multiplied out, so that no centred copy is kept.
    (rows, mean), change = inputs, tangents[0]
    return _variance(rows, mean), 2 * ((rows * change).mean(0) - mean * change.mean(0))


def sums(a: Rows, b: Rows) -> tuple[Channels, Channels]:
    """Of `a` and of `a * b`, in float32 and in one launch."""
    a, zero = a.astype(jnp.float32), np.float32(0)
    return jax.lax.reduce((a, a * b), (zero, zero), lambda p, q: (p[0] + q[0], p[1] + q[1]), (0,))


@jax.custom_vjp
def _mean_and_mean_square(rows: Rows) -> tuple[Channels, Channels]:
    total, squares = sums(rows, rows)
    return total / len(rows), squares / len(rows)


def _spread_back(rows: Rows, gradients: tuple[Channels, Channels]) -> tuple[Rows]:
    by_mean, by_square = (gradient / len(rows) for gradient in gradients)
    return ((by_mean + 2 * by_square * rows).astype(rows.dtype),)


_mean_and_mean_square.defvjp(lambda rows: (_mean_and_mean_square(rows), rows), _spread_back)


@jax.custom_vjp
def scaled_and_shifted(rows: Rows, scale: Channels, shift: Channels) -> Rows:
    return (rows * scale + shift).astype(rows.dtype)


def _scaled_back(inputs: tuple[Rows, Channels], gradient: Rows) -> tuple[Rows, Channels, Channels]:
    rows, scale = inputs
    by_shift, by_scale = sums(gradient, rows)
    return (gradient * scale).astype(rows.dtype), by_scale, by_shift


scaled_and_shifted.defvjp(
    lambda rows, scale, shift: (scaled_and_shifted(rows, scale, shift), (rows, scale)), _scaled_back
)
