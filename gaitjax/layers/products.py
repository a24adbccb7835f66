"""Matrix products with gradients that are cheaper than those JAX derives."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from gaitjax import devices


@jax.custom_vjp
def project(x: Float[Array, "... a"], kernel: Float[Array, "a b"]) -> Float[Array, "... b"]:
    """`x @ kernel`, with a weight gradient that transposes the narrower of its two operands."""
    return (x.reshape(-1, x.shape[-1]) @ kernel).reshape(*x.shape[:-1], -1)


def _project_backward(inputs: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    x, kernel = inputs
    rows, gradient_rows = x.reshape(-1, x.shape[-1]), gradient.reshape(-1, gradient.shape[-1])
    if kernel.shape[0] <= kernel.shape[1]:
        kernel_gradient = rows.T @ gradient_rows
    else:
        # Without the barrier, XLA folds the last transpose back into the product.
        kernel_gradient = jax.lax.optimization_barrier(gradient_rows.T @ rows).T
    return (gradient_rows @ kernel.T).reshape(x.shape), kernel_gradient


project.defvjp(lambda x, kernel: (project(x, kernel), (x, kernel)), _project_backward)


@jax.custom_vjp
def gram(rows: Float[Array, "rows a"]) -> Float[Array, "a a"]:
    """`rows.T @ rows`. It is symmetric, so its gradient takes one product and not two."""
    return jnp.matmul(rows.T, rows, preferred_element_type=jnp.float32)


gram.defvjp(
    lambda rows: (gram(rows), rows),
    lambda rows, gradient: (rows @ (gradient + gradient.T).astype(rows.dtype),),
)


@jax.custom_vjp
def mix(small: Float[Array, "b a"], x: Float[Array, "a n"]) -> Float[Array, "b n"]:
    """`small @ x`. Its gradient transposes `small` beforehand, which on a CPU is twice as fast."""
    return jnp.matmul(small, x)


mix.defvjp(
    lambda small, x: (mix(small, x), (small, x)),
    lambda saved, gradient: (gradient @ saved[1].T, devices.kept(saved[0].T) @ gradient),
)
