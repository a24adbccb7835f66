"""BatchNorm's passes over a batch, and as few as its gradient needs."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gaitjax.kernels import device
from gaitjax.kernels.products import gram

Rows = Float[Array, "rows channels"]
Channels = Float[Array, " channels"]


def in_one_pass(x: Array) -> bool:
    """Squares that are not centred cancel less in float32 than bfloat16 has lost already."""
    return x.dtype == "bfloat16" and not device.on_cpu()


def mean_and_variance(rows: Rows) -> tuple[Channels, Channels]:
    if in_one_pass(rows):
        mean, square = _mean_and_mean_square(rows)
        return mean, jnp.maximum(square - jnp.square(mean), 0)
    mean = rows.mean(0, dtype=jnp.float32)
    return mean, _variance(rows.astype(jnp.float32), mean)


def mean_and_covariance(rows: Rows) -> tuple[Channels, Float[Array, "channels channels"]]:
    mean = rows.astype(jnp.float32).mean(0)
    if in_one_pass(rows):
        return mean, gram(rows) / len(rows) - jnp.outer(mean, mean)
    # A covariance is flat in the mean, so its gradient needs no second pass over the batch.
    return mean, gram((rows - jax.lax.stop_gradient(mean)).astype(rows.dtype)) / len(rows)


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
