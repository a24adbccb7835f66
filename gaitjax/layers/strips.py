"""Pooling silhouettes' feature maps: over frames, over pixels, and into horizontal strips."""

from collections.abc import Callable
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from gaitjax.layers.convolution import Images

Strips = Float[Array, "batch strips channels"]


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def maximum(x: Array, axis: int | tuple[int, ...]) -> Array:
    """`x.max(axis)`, whose own gradient is NaN where XLA recomputes x with other rounding."""
    return x.max(axis)


@maximum.defjvp
def _maximum_tangent(
    axis: int | tuple[int, ...], inputs: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    (x,), (change,) = inputs, tangents
    largest = maximum(x, axis)
    least = largest - jnp.abs(largest) * max(float(jnp.finfo(x.dtype).eps), 1e-6)
    reached = x >= jnp.expand_dims(least, axis)
    count = jnp.maximum(reached.sum(axis, dtype=x.dtype), 1)
    return largest, jnp.where(reached, change, 0).sum(axis) / count


def max_pool(x: Images, rows: int = 2, columns: int = 2) -> Images:
    batch, height, width, _ = x.shape
    return maximum(x.reshape(batch, height // rows, rows, width // columns, columns, -1), (2, 4))


def strips(x: Images, count: int) -> Strips:
    """The mean plus the maximum of each of `count` bands of rows, from the top."""
    bands = x.reshape(len(x), count, -1, x.shape[-1])
    return bands.mean(2, dtype=jnp.float32) + maximum(bands, 2)


def xavier_as_one_tensor(key: Array, shape: tuple[int, int, int]) -> Array:
    """PyTorch takes the fans of (strips, in, out) as in × out and strips × out."""
    count, inputs, outputs = shape
    limit = (6 / ((inputs + count) * outputs)) ** 0.5
    return jax.random.uniform(key, shape, minval=-limit, maxval=limit)


class StripDense(nn.Module):
    """One matrix per strip, without bias."""

    features: int
    kernel_init: Callable[..., Array] = xavier_as_one_tensor

    @nn.compact
    def __call__(self, x: Strips) -> Float[Array, "batch strips features"]:
        matrices = self.param("matrices", self.kernel_init, (*x.shape[1:], self.features))
        return jnp.einsum("bsc,scf->bsf", x, matrices)
