"""Normalisations. Any Flax module that maps an array to one of the same shape can serve as one."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from gaitjax import devices

# Called as `norm(name=...)`, and with `scale_init=...` too if it takes that.
Norm = Callable[..., nn.Module]
# For small products whose rounding matters: a GPU's default keeps only 10 bits.
EXACT = jax.lax.Precision.HIGHEST


def is_training(module: nn.Module) -> bool:
    """Whether this call is a training step: only then may `batch_stats` change."""
    return module.is_mutable_collection("batch_stats") and not module.is_initializing()


def unit_length(x: Float[Array, "... features"]) -> Float[Array, "... features"]:
    return x / jnp.sqrt(jnp.maximum(jnp.square(x).sum(-1, keepdims=True), 1e-24))


def batch_mean(x: Float[Array, "... channels"]) -> Float[Array, " channels"]:
    """Over all other axes, and over all devices."""
    return devices.mean(x.mean(tuple(range(x.ndim - 1))))


def near_one(key: Array, shape: Any, dtype: Any = jnp.float32, out_sharding: Any = None) -> Array:
    """How OpenGait starts a normalisation's scales."""
    return 1 + 0.02 * jax.random.normal(key, shape, dtype)


class NoNorm(nn.Module):
    def __call__(self, x: Float[Array, "... channels"]) -> Float[Array, "... channels"]:
        return x


class BatchNorm(nn.Module):
    """PyTorch's BatchNorm, over all devices, in float32."""

    momentum: float = 0.1
    epsilon: float = 1e-5
    scale_init: nn.initializers.Initializer = nn.initializers.ones

    @nn.compact
    def __call__(self, x: Float[Array, "... channels"]) -> Float[Array, "... channels"]:
        channels, y = x.shape[-1], x.astype(jnp.float32)
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, channels)
        running_variance = self.variable("batch_stats", "var", jnp.ones, channels)
        mean, variance = running_mean.value, running_variance.value
        if is_training(self):
            mean = batch_mean(y)
            variance = batch_mean(jnp.square(y - mean))
            count = x.size // channels * devices.sharing_the_batch()
            unbiased = variance * (count / max(count - 1, 1))
            running_mean.value += self.momentum * (mean - running_mean.value)
            running_variance.value += self.momentum * (unbiased - running_variance.value)
        scale = self.param("scale", self.scale_init, (channels,))
        bias = self.param("bias", nn.initializers.zeros, (channels,))
        y = (y - mean) * (scale * jax.lax.rsqrt(variance + self.epsilon)) + bias
        return y.astype(x.dtype)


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
        if is_training(self):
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
