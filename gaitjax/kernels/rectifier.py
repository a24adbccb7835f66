"""ReLU, with a gradient that reads its result, which the next layer keeps anyway."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from gaitjax.kernels import device

Rows = Float[Array, "rows channels"]
_TINY = 2.0**-50


def relu(x: Float[Array, "*shape"], after_product: bool) -> Float[Array, "*shape"]:
    if device.on_cpu() or not after_product or not device.tries("ending"):
        return _relu(x)
    return _ending_a_product(x.reshape(-1, x.shape[-1])).reshape(x.shape)


@jax.custom_jvp
def _relu(x: Array) -> Array:
    return device.kept(jnp.maximum(x, 0))


_relu.defjvps(lambda change, result, _: jnp.where(result > 0, device.kept(change), 0))


@jax.custom_vjp
def _ending_a_product(rows: Rows) -> Rows:
    """A GPU does this in the launch of the product before it, and likewise its gradient."""
    return jax.lax.optimization_barrier(jnp.maximum(rows, 0))


def _masked(result: Rows, gradient: Rows) -> tuple[Rows]:
    # XLA takes no `where` into a product's launch. Scaled down exactly, the gradient passes a
    # clip to ± the result unless that is 0.
    clipped = jnp.minimum(-jnp.minimum(gradient * _TINY, result), result)
    return (jax.lax.optimization_barrier(clipped * (-1 / _TINY)),)


_ending_a_product.defvjp(lambda rows: (_ending_a_product(rows),) * 2, _masked)
