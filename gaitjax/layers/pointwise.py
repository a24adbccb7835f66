"""A 1×1 convolution and the normalisation that follows it."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from gaitjax import devices
from gaitjax.layers.normalisation import (
    EXACT,
    BatchNorm,
    Moments,
    Norm,
    batch_mean,
    batch_moments,
    scaled_and_shifted,
    values_per_channel,
)
from gaitjax.layers.products import gram, project

he_normal = nn.initializers.variance_scaling(2.0, "fan_out", "normal")
# From this much widening on, the input's covariance is cheaper than the output's variance.
FOLD_FROM_RATIO = 4


class Affine(NamedTuple):
    """`x @ weights + shift`, not yet computed. A vector of `weights` scales each channel."""

    x: Float[Array, "... a"]
    weights: Float[Array, "a b"] | Float[Array, " b"]
    shift: Float[Array, " b"]


def total(*terms: Affine) -> Float[Array, "... b"]:
    """Their sum. One product makes all of theirs, so that only one wide array is written."""
    shift = jnp.asarray(sum(term.shift for term in terms))
    parts = []
    if products := [term[:2] for term in terms if term.weights.ndim == 2]:
        inputs, kernels = zip(*products, strict=True)
        parts.append(project(jnp.concatenate(inputs, -1), jnp.concatenate(kernels), shift))
    for x, scale, _ in (term for term in terms if term.weights.ndim == 1):
        parts.append(scaled_and_shifted(x, scale, jnp.zeros_like(shift) if parts else shift))
    return sum(parts[1:], parts[0])


def projected_moments(x: Float[Array, "... a"], kernel: Float[Array, "a b"]) -> Moments:
    """The moments of `x @ kernel` without computing it: μW and diag(WᵀΣW)."""
    mean = batch_mean(x)
    # A covariance is flat in the mean, so its gradient needs no second pass over the batch.
    centred = x.reshape(-1, len(mean)) - jax.lax.stop_gradient(mean)
    covariance = devices.mean(gram(centred.astype(x.dtype)) / len(centred))
    variance = (jnp.matmul(covariance, kernel, precision=EXACT) * kernel).sum(0)
    mean = jnp.matmul(mean, kernel, precision=EXACT)
    return Moments(mean, jnp.maximum(variance, 0), values_per_channel(x))


def normalised_projection(
    x: Float[Array, "... a"], kernel: Float[Array, "a b"], bias: Float[Array, " b"], norm: nn.Module
) -> Affine:
    """`norm(x @ kernel + bias)`. A BatchNorm is folded into the weights where that saves work."""
    channels, features = kernel.shape
    if type(norm) is not BatchNorm:
        y = norm(devices.kept(project(x, kernel) + bias.astype(x.dtype))).astype(x.dtype)
        return Affine(y, jnp.ones(features), jnp.zeros(features))

    folded = features >= FOLD_FROM_RATIO * channels or not norm.is_mutable_collection("batch_stats")
    y = None if folded else project(x, kernel)

    def measure() -> Moments:
        moments = projected_moments(x, kernel) if y is None else batch_moments(y)
        return moments._replace(mean=moments.mean + bias)

    scale, shift = norm.coefficients(features, measure)
    shift += bias * scale
    return Affine(x, kernel * scale, shift) if y is None else Affine(y, scale, shift)


class Pointwise(nn.Module):
    """`total` computes its result."""

    features: int
    norm: Norm = BatchNorm

    @nn.compact
    def __call__(self, x: Float[Array, "... channels"]) -> Affine:
        kernel = self.param("kernel", he_normal, (x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        return normalised_projection(x, kernel, bias, self.norm(name="norm"))
