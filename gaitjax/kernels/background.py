"""Lets a CPU compute large weight gradients while the backward pass goes on.

XLA reuses the memory of a product's operands as soon as it can, so the next layer must wait for
the product. With the operands held until the last gradient, the product fills the cores' pauses.
"""

import contextvars
from collections.abc import Callable
from typing import Any

from jax.extend.core import get_opaque_trace_state
from jaxtyping import Array

from gaitjax.kernels import device

_open: contextvars.ContextVar[tuple[Any, list[Array]]] = contextvars.ContextVar("held")


def hold(*operands: Array) -> None:
    """Keeps these until the enclosing `overlapping` call ends, if there is one."""
    trace, held = _open.get((None, []))
    # What an inner jit, scan or remat computes cannot leave it.
    if trace == get_opaque_trace_state():
        held.extend(operands)


def overlapping[Tree](gradients: Callable[[], Tree]) -> Tree:
    held: list[Array] = []
    token = _open.set((get_opaque_trace_state(), held))
    try:
        return device.kept((gradients(), held))[0]
    finally:
        _open.reset(token)
