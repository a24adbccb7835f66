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
def maximum(x: Array, axis: int) -> Array:
    """`x.max(axis)`. As in PyTorch, the first of equal values gets the gradient.

    JAX's own gradient looks for the maximum again by equality, and misses it where XLA has
    recomputed x with other rounding.
    """
    return x.max(axis)


@maximum.defjvp
def _maximum_tangent(
    axis: int, inputs: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    (x,), (change,) = inputs, tangents
    largest = x.max(axis)
    first = nn.one_hot(jnp.argmax(x, axis), x.shape[axis], dtype=bool, axis=axis)
    return largest, jnp.where(first, change, 0).sum(axis)


def max_pool(x: Images, rows: int = 2, columns: int = 2) -> Images:
    batch, height, width, _ = x.shape
    x = maximum(x.reshape(batch, height, width // columns, columns, -1), 3)
    return maximum(x.reshape(batch, height // rows, rows, *x.shape[2:]), 2)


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
