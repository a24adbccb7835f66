"""Normalisations. Any Flax module that maps an array to one of the same shape can serve as one."""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from gaitjax import devices

# Called as `norm(name=...)`, and with `scale_init=...` too if it takes that.
Norm = Callable[..., nn.Module]
# For small products whose rounding matters: a GPU's default keeps only 10 bits.
EXACT = jax.lax.Precision.HIGHEST
_MIN_CPU_ROW = 32


class Moments(NamedTuple):
    """Per channel, over the `size` values that all devices hold."""

    mean: Float[Array, " channels"]
    variance: Float[Array, " channels"]
    size: int


def unit_length(x: Float[Array, "... features"]) -> Float[Array, "... features"]:
    return x / jnp.sqrt(jnp.maximum(jnp.square(x).sum(-1, keepdims=True), 1e-24))


def _rows(x: Float[Array, "... channels"]) -> Float[Array, "rows columns"]:
    """In float32. Few channels would not fill a CPU's vectors, so a row then is a whole frame."""
    narrow = devices.on_cpu() and x.ndim > 2 and x.shape[-1] < _MIN_CPU_ROW
    return x.reshape(-1, x.shape[-1] * (x.shape[-2] if narrow else 1)).astype(jnp.float32)


def _by_column(values: Float[Array, " channels"], rows: Array) -> Float[Array, " columns"]:
    repeats = rows.shape[1] // len(values)
    return devices.kept(jnp.tile(values, repeats)) if repeats > 1 else values


def _by_channel(means: Float[Array, " columns"], x: Array) -> Float[Array, " channels"]:
    """Over the columns of each channel, and over all devices."""
    return devices.mean(means.reshape(-1, x.shape[-1]).mean(0))


def batch_mean(x: Float[Array, "... channels"]) -> Float[Array, " channels"]:
    return _by_channel(_rows(x).mean(0), x)


def values_per_channel(x: Float[Array, "... channels"]) -> int:
    """On all devices together."""
    return x.size // x.shape[-1] * devices.sharing_the_batch()


def scaled_and_shifted(
    x: Float[Array, "... c"], scale: Float[Array, " c"], shift: Float[Array, " c"]
) -> Float[Array, "... c"]:
    # As rows, the gradients' sums are over one axis, which XLA does faster.
    rows = _rows(x)
    rows = rows * _by_column(scale, rows) + _by_column(shift, rows)
    return rows.astype(x.dtype).reshape(x.shape)


@jax.custom_jvp
def _variance(rows: Float[Array, "rows c"], mean: Float[Array, " c"]) -> Float[Array, " c"]:
    return jnp.square(rows - mean).mean(0)


@_variance.defjvp
def _variance_tangent(
    inputs: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    # A variance is flat in the mean. The rest is multiplied out, so that no centred copy is kept.
    (rows, mean), change = inputs, tangents[0]
    return _variance(rows, mean), 2 * ((rows * change).mean(0) - mean * change.mean(0))


def batch_moments(x: Float[Array, "... channels"]) -> Moments:
    rows, mean = _rows(x), batch_mean(x)
    variance = _by_channel(_variance(rows, _by_column(mean, rows)), x)
    return Moments(mean, variance, values_per_channel(x))


class BatchNorm(nn.Module):
    """PyTorch's BatchNorm, over all devices. It trains when `batch_stats` is mutable."""

    momentum: float = 0.1
    epsilon: float = 1e-5
    scale_init: nn.initializers.Initializer = nn.initializers.ones

    def __call__(self, x: Float[Array, "... channels"]) -> Float[Array, "... channels"]:
        scale, shift = self.coefficients(x.shape[-1], lambda: batch_moments(x))
        return scaled_and_shifted(x, scale, shift)

    @nn.compact
    def coefficients(
        self, channels: int, measure: Callable[[], Moments]
    ) -> tuple[Float[Array, " channels"], Float[Array, " channels"]]:
        """The scale and shift that this layer amounts to. Only training calls `measure`."""
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, channels)
        running_variance = self.variable("batch_stats", "var", jnp.ones, channels)
        mean, variance = running_mean.value, running_variance.value
        if self.is_mutable_collection("batch_stats") and not self.is_initializing():
            mean, variance, count = measure()
            unbiased = variance * (count / max(count - 1, 1))
            running_mean.value += self.momentum * (mean - running_mean.value)
            running_variance.value += self.momentum * (unbiased - running_variance.value)
        scale = self.param("scale", self.scale_init, (channels,))
        scale = scale * jax.lax.rsqrt(variance + self.epsilon)
        return scale, self.param("bias", nn.initializers.zeros, (channels,)) - mean * scale


class GroupNorm(nn.Module):
    """Normalises each clip by itself, in as many groups up to `groups` as divide its channels.

    One group is layer normalisation. One channel per group (`None`) is instance normalisation.
    """

    groups: int | None = 32
    epsilon: float = 1e-8
    scale_init: nn.initializers.Initializer = nn.initializers.ones

    @nn.compact
    def __call__(self, x: Float[Array, "batch ... channels"]) -> Float[Array, "batch ... channels"]:
        channels = x.shape[-1]
        groups = max(g for g in range(1, (self.groups or channels) + 1) if channels % g == 0)

        def group_mean(values: Float[Array, "batch rows channels"]) -> Array:
            means = values.mean(1).reshape(len(x), 1, groups, -1).mean(-1)
            return jnp.repeat(means, channels // groups, axis=-1)

        rows = x.reshape(len(x), -1, channels).astype(jnp.float32)
        mean = group_mean(rows)
        variance = group_mean(jnp.square(rows - jax.lax.stop_gradient(mean)))
        scale = self.param("scale", self.scale_init, (channels,))
        scale = scale * jax.lax.rsqrt(variance + self.epsilon)
        bias = self.param("bias", nn.initializers.zeros, (channels,))
        return ((rows - mean) * scale + bias).reshape(x.shape).astype(x.dtype)


class RunningWhitening(nn.Module):
    """Decorrelates features by the mean and covariance of all training batches so far.

    Nothing is differentiated through the statistics, so it suits inputs that no weight moves.
    `ridge` is added to the correlation matrix's diagonal.
    """

    ridge: float = 1e-3

    @nn.compact
    def __call__(self, x: Float[Array, "batch features"]) -> Float[Array, "batch features"]:
        size = x.shape[-1]
        batches = self.variable("batch_stats", "batches", jnp.zeros, ())
        mean = self.variable("batch_stats", "mean", jnp.zeros, size)
        covariance = self.variable("batch_stats", "covariance", jnp.eye, size)
        if self.is_mutable_collection("batch_stats") and not self.is_initializing():
            rows = jax.lax.stop_gradient(x)
            own_mean = batch_mean(rows)
            centred = rows - own_mean
            own = devices.mean(jnp.matmul(centred.T, centred, precision=EXACT) / len(centred))
            batches.value += 1
            share, moved = 1 / batches.value, own_mean - mean.value
            mean.value += share * moved
            own += (1 - share) * jnp.outer(moved, moved)
            covariance.value = (1 - share) * covariance.value + share * own
        scale = jax.lax.rsqrt(jnp.diag(covariance.value) + 1e-5)
        correlation = scale[:, None] * covariance.value * scale + self.ridge * jnp.eye(size)
        factor = jnp.linalg.cholesky(correlation)
        standard = (x - mean.value) * scale
        return jax.scipy.linalg.solve_triangular(factor, standard.T, lower=True).T
