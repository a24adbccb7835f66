"""A maximum over a short axis. XLA's `argmax` is slow on a CPU, and stores 32 bits on a GPU."""

from functools import partial, reduce

import jax
import jax.numpy as jnp
from jaxtyping import Array

from gaitjax.kernels.device import kept

LONGEST_AXIS = 32


def _along(x: Array, axis: int) -> list[Array]:
    return [jax.lax.index_in_dim(x, place, axis, False) for place in range(x.shape[axis])]


@partial(jax.custom_vjp, nondiff_argnums=(1,))
def maximum(x: Array, axis: int) -> Array:
    return kept(reduce(jnp.maximum, _along(x, axis)))


def _forward(x: Array, axis: int) -> tuple[Array, tuple[Array, Array]]:
    # A stored x cannot be recomputed with other rounding, so equality finds the maximum.
    x = jax.lax.optimization_barrier(x)
    largest, first = maximum(x, axis), jnp.zeros((), jnp.int8)
    for place, values in reversed(list(enumerate(_along(x, axis)))):
        first = jnp.where(values == largest, place, first)
    return largest, (jax.lax.optimization_barrier(first), jnp.arange(x.shape[axis], dtype=jnp.int8))


def _backward(axis: int, saved: tuple[Array, Array], gradient: Array) -> tuple[Array]:
    first, gradient = (jnp.expand_dims(x, axis) for x in (saved[0], kept(gradient)))
    places = saved[1].reshape(-1, *[1] * (first.ndim - axis - 1))
    return (jnp.where(first == places, gradient, 0),)


maximum.defvjp(_forward, _backward)
