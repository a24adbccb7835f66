"""ReLU and LeakyReLU, with gradients that read only what is kept anyway.

Below 0, the result is `slope` times the input. A GPU does that in the launch of whatever makes the
input, and the gradient in the launch of what makes that, but only for some ways to write them.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax.lax import optimization_barrier as barrier
from jaxtyping import Array

from gaitjax.kernels import device
from gaitjax.kernels.moments import Channels, Rows, sums

Saved = tuple[Rows, Channels, Channels, Rows | None]
_TINY = 2.0**-50
# Up to this size, XLA would find the signs in a launch of their own, and reading them costs less.
_CACHED_VALUES = 1 << 22


def _rectified(x: Array, slope: float) -> Array:
    return jnp.maximum(x, slope * x if slope else 0)


def _passed(change: Array, x: Array, slope: float) -> Array:
    """At 0, JAX's ReLU passes no gradient, and its LeakyReLU all. `x` may also be the result."""
    return jnp.where(x >= 0, change, slope * change) if slope else jnp.where(x > 0, change, 0)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def alone(x: Array, slope: float) -> Array:
    return device.kept(_rectified(x, slope))


@alone.defjvp
def _alone_tangent(
    slope: float, inputs: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    result = alone(inputs[0], slope)
    return result, _passed(device.kept(tangents[0]), result, slope)


def _in_one_batch(function: Callable[..., Array], *arrays: Array) -> Array:
    """Under `vmap`, it takes one long batch, as the convolution beside it does."""
    joined = jax.custom_batching.custom_vmap(function)

    @joined.def_vmap
    def _(size: int, mapped: list[bool], *arrays: Array) -> tuple[Array, bool]:
        shape = (size, *arrays[0].shape[mapped[0] :])
        result = function(*(jnp.broadcast_to(x, shape).reshape(-1, *shape[2:]) for x in arrays))
        return result.reshape(shape), True

    return joined(*arrays)


@partial(jax.custom_vjp, nondiff_argnums=(1,))
def after_product(x: Array, slope: float) -> Array:
    """For a GPU. A matrix product must give `x` as a matrix."""
    return _in_one_batch(lambda x: barrier(_rectified(x, slope)), x)


def _passed_in_a_product(slope: float, result: Array, gradient: Array) -> Array:
    """`_passed`, without the `where` that XLA takes into no product."""
    result = barrier(result)
    if slope:
        return barrier(gradient * jnp.maximum(jnp.minimum(result * _TINY**-2 + 1, 1), slope))
    # Scaled down exactly, the gradient passes a clip to ± the result unless that is 0.
    return barrier(jnp.minimum(-jnp.minimum(gradient * _TINY, result), result) * (-1 / _TINY))


after_product.defvjp(
    lambda x, slope: (after_product(x, slope),) * 2,
    lambda slope, *arrays: (_in_one_batch(partial(_passed_in_a_product, slope), *arrays),),
)


@partial(jax.custom_vjp, nondiff_argnums=(3,))
def after_norm(rows: Rows, scale: Channels, shift: Channels, slope: float) -> Rows:
    """Of `rows * scale + shift`, for a GPU."""
    return _rectified(rows * scale + shift, slope).astype(rows.dtype)


def _after_norm_forward(
    rows: Rows, scale: Channels, shift: Channels, slope: float
) -> tuple[Rows, Saved]:
    result = after_norm(rows, scale, shift, slope)
    return result, (rows, scale, shift, result if rows.size <= _CACHED_VALUES else None)


def _after_norm_backward(
    slope: float, saved: Saved, gradient: Rows
) -> tuple[Rows, Channels, Channels]:
    # Behind a barrier, each of the two passes finds the signs again. XLA would store them.
    rows, (gradient, scale, shift, result) = saved[0], barrier((gradient, *saved[1:]))
    signs = rows * scale + shift if result is None else result
    by_shift, by_scale = sums(_passed(gradient.astype(jnp.float32), signs, slope), rows)
    gradient, scale, shift = barrier((gradient, scale, shift))
    by_rows = _passed(gradient.astype(jnp.float32), rows * scale + shift, slope) * scale
    return by_rows.astype(rows.dtype), by_scale, by_shift


after_norm.defvjp(_after_norm_forward, _after_norm_backward)
