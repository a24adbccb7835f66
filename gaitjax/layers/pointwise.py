"""A 1×1 convolution and the normalisation that follows it."""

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
    batch_moments,
    rows_and_mean,
)
from gaitjax.layers.products import gram, project

he_normal = nn.initializers.variance_scaling(2.0, "fan_out", "normal")
# From this much widening on, the input's covariance is cheaper than the output's variance.
FOLD_FROM_RATIO = 4


def projected_moments(x: Float[Array, "... a"], kernel: Float[Array, "a b"]) -> Moments:
    """The moments of `x @ kernel` without computing it: μW and diag(WᵀΣW)."""
    rows, mean, count = rows_and_mean(x)
    # A covariance is flat in the mean, so its gradient needs no second pass over the batch.
    centred = rows - jax.lax.stop_gradient(mean)
    covariance = devices.mean(gram(centred.astype(x.dtype)) / len(centred))
    variance = (jnp.matmul(covariance, kernel, precision=EXACT) * kernel).sum(0)
    return Moments(jnp.matmul(mean, kernel, precision=EXACT), jnp.maximum(variance, 0), count)


def normalised_projection(
    x: Float[Array, "... a"], kernel: Float[Array, "a b"], bias: Float[Array, " b"], norm: nn.Module
) -> Float[Array, "... b"]:
    """`norm(x @ kernel + bias)`. A BatchNorm is folded into the weights where that saves work."""
    if type(norm) is not BatchNorm:
        return norm(project(x, kernel.astype(x.dtype)) + bias.astype(x.dtype)).astype(x.dtype)

    channels, features = kernel.shape
    folded = features >= FOLD_FROM_RATIO * channels or not norm.is_mutable_collection("batch_stats")
    y = None if folded else project(x, kernel.astype(x.dtype))

    def measure() -> Moments:
        moments = projected_moments(x, kernel) if y is None else batch_moments(y)
        return moments._replace(mean=moments.mean + bias)

    scale, shift = norm.coefficients(features, measure)
    scaled = project(x, (kernel * scale).astype(x.dtype)) if y is None else y * scale
    return (scaled + (bias * scale + shift)).astype(x.dtype)


class Pointwise(nn.Module):
    features: int
    norm: Norm = BatchNorm

    @nn.compact
    def __call__(self, x: Float[Array, "... channels"]) -> Float[Array, "... features"]:
        kernel = self.param("kernel", he_normal, (x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        return normalised_projection(x, kernel, bias, self.norm(name="norm"))
