"""Dense matrix products, in the forms that are fastest for their shapes."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from gaitjax.kernels import background, device

Matrix = Float[Array, "rows columns"]
Shift = Float[Array, " b"] | None
# Up to this many terms, a CPU sums a widening product inside the pass that reads it.
MAX_FUSED_TERMS = 16
# From this width on, a weight gradient takes long enough to be worth its operands' memory.
BACKGROUND_FROM = 128
# A GPU sums a weight's gradient in up to this many parts, which hold up to this many values.
_MOST_PARTS, _PARTIAL_SUMS = 512, 1 << 21


def project(
    x: Float[Array, "... a"], kernel: Float[Array, "a b"], shift: Shift = None
) -> Float[Array, "... b"]:
    """`x @ kernel + shift`, in the dtype of `x`."""
    rows = _project(x.reshape(-1, x.shape[-1]), kernel.astype(x.dtype), shift)
    return rows.reshape(*x.shape[:-1], -1)


def _product(rows: Matrix, kernel: Matrix) -> Matrix:
    terms, features = kernel.shape
    if not (device.on_cpu() and terms <= min(MAX_FUSED_TERMS, features // 4)):
        return rows @ kernel
    parts = list(
        map(jnp.multiply, jnp.split(rows, terms, 1), jnp.split(kernel, terms), strict=True)
    )
    # Two sums, as each addition waits for the one before it.
    return jnp.asarray(sum(parts[::2]) + sum(parts[1::2]))


def _in_parts(a: Matrix, b: Matrix) -> Matrix:
    """`a.T @ b` in float32, shared among a GPU's cores. XLA would pad copies of both to do so."""
    most = min(_MOST_PARTS, _PARTIAL_SUMS // (a.shape[1] * b.shape[1]), len(a) // 256)
    parts = max(n for n in range(1, max(most, 1) + 1) if len(a) % n == 0)
    a, b = (x.reshape(parts, -1, x.shape[1]) for x in (a, b))
    return jnp.einsum("pra,prb->pab", a, b, preferred_element_type=jnp.float32).sum(0)


def _summed_over_rows(a: Matrix, b: Matrix) -> Matrix:
    """`a.T @ b`. A CPU transposes the narrower of the two."""
    if not device.on_cpu():
        return _in_parts(a, b).astype(a.dtype)
    if a.shape[1] > b.shape[1]:
        # Without the barrier, XLA folds the last transpose back into the product.
        return jax.lax.optimization_barrier(_summed_over_rows(b, a)).T
    if a.shape[1] >= BACKGROUND_FROM:
        background.hold(a, b)
    return a.T @ b


def _forward(
    rows: Matrix, kernel: Matrix, shift: Shift
) -> tuple[Matrix, tuple[Matrix, Matrix, Shift]]:
    rows = device.kept(rows)
    y = _product(rows, kernel)
    if shift is not None:
        # Stored in the product's own type, a GPU adds it in the same launch.
        y += jax.lax.optimization_barrier(shift.astype(y.dtype))
    return y, (rows, kernel, shift)


def _backward(
    inputs: tuple[Matrix, Matrix, Shift], gradient: Matrix
) -> tuple[Matrix, Matrix, Shift]:
    (rows, kernel, shift), gradient = inputs, device.kept(gradient)
    by_rows = _product(gradient, device.row_major(jnp.transpose(kernel)))
    by_shift = None if shift is None else gradient.sum(0, dtype=shift.dtype)
    return by_rows, _summed_over_rows(rows, gradient), by_shift


_project = jax.custom_vjp(lambda rows, kernel, shift: _forward(rows, kernel, shift)[0])
_project.defvjp(_forward, _backward)


def gram(rows: Float[Array, "rows a"]) -> Float[Array, "a a"]:
    """`rows.T @ rows`."""
    if not device.on_cpu():
        return _in_parts(rows, rows)
    return jnp.matmul(rows.T, rows, preferred_element_type=jnp.float32)
