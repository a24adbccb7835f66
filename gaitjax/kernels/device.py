"""How programs are compiled and called on a CPU, and on an accelerator."""

import contextlib
import contextvars
import itertools
import os
import platform
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array, Shaped

from gaitjax import devices
from gaitjax.errors import GaitjaxError
from gaitjax.kernels import traces

SWITCH = "GAITJAX_KERNELS"
_FOR_A_GPU = contextvars.ContextVar("for_a_gpu", default=False)
_MAX_CPU_BATCHES = 32
_DETERMINISTIC = "xla_gpu_deterministic_ops"
_SKIPPED = "xla_disable_hlo_passes"
# This pass would remove the barriers of `kept` before operations are fused.
_CPU_OPTIONS: dict[str, Any] = {_SKIPPED: "cse_barrier_expander"}
if platform.machine() == "x86_64":
    # Products then go to Eigen, which is as fast there and lets other operations run meanwhile.
    _CPU_OPTIONS["xla_cpu_experimental_ynn_fusion_type"] = "LIBRARY_FUSION_TYPE_REDUCE"
# Merged products would be sliced apart again, in copies of wide arrays.
_GPU_OPTIONS: dict[str, Any] = {"xla_gpu_dot_merger_threshold_mb": 0}


def switched_on() -> bool:
    setting = os.environ.get(SWITCH) or "on"
    if setting not in ("on", "off"):
        raise GaitjaxError(f"{SWITCH} is {setting!r}. Set it to on or off.")
    return setting == "on"


def on_cpu() -> bool:
    return jax.default_backend() == "cpu" and not _FOR_A_GPU.get()


@contextlib.contextmanager
def as_on_a_gpu() -> Iterator[None]:
    """Programs are built as a GPU would get them, to be compiled and not run."""
    token = _FOR_A_GPU.set(True)
    try:
        yield
    finally:
        _FOR_A_GPU.reset(token)


def _tuned_for_cpu() -> bool:
    return on_cpu() and switched_on()


def tuned_for_accelerator() -> bool:
    return not on_cpu() and switched_on()


def compute_dtype(precision: str) -> jnp.dtype:
    """ "auto" is bfloat16 on an accelerator, and float32 on a CPU, where bfloat16 is slower."""
    if precision == "auto":
        precision = "float32" if on_cpu() else "bfloat16"
    return jnp.dtype(precision)


def embedding_batch(values: int = 1) -> int:
    """Inputs of this many values per call. A CPU is fastest while its cache holds the work."""
    most, most_values = (8, 1 << 19) if on_cpu() else (256, 1 << 23)
    return max(min(most, most_values // values), 1)


def whole_walks(shortest_piece: int) -> tuple[int, int, int]:
    """Likewise for silhouettes: the frames of a piece, and the pieces and the walks in one call."""
    usual, frames, walks = (2, 8, 8) if on_cpu() else (8, 1024, 32)
    piece = max(usual, shortest_piece)
    return piece, max(frames // piece, 1), walks


def should_hold(size_bytes: int) -> bool:
    """Whether the devices should hold a dataset of this size, and loop over steps themselves.

    On a CPU, XLA runs convolution gradients up to 100 times slower inside a loop.
    """
    limit = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
    return not on_cpu() and (limit is None or size_bytes < limit / 4)


def compiled(
    function: Callable[..., Any],
    deterministic: bool = False,
    one_core: bool = False,
    **options: Any,
) -> Callable[..., Any]:
    """`jax.jit`, with the compiler options that the fast paths need.

    `one_core` is for calls that are `overlapped`. A CPU then splits no pass over an array among its
    cores, whose caches would have to exchange the parts.
    """
    wanted = (_CPU_OPTIONS if on_cpu() else _GPU_OPTIONS) if switched_on() else {}
    if one_core and _tuned_for_cpu():
        wanted = wanted | {_SKIPPED: wanted[_SKIPPED] + ",cpu-parallel-task-assigner"}
    wanted = wanted | {_DETERMINISTIC: True} if deterministic else wanted
    return jax.jit(function, compiler_options=wanted or None, **options)


def on_each(
    function: Callable[..., Any], deterministic: bool, about: str | None, **options: Any
) -> Callable[..., Any]:
    """`jax.pmap`, likewise. See `traces.remembered` for `about`."""
    mapped = jax.pmap(function, devices.AXIS, **options)
    # pmap takes no compiler options, and jit does not take one host's part of an array.
    if jax.process_count() > 1:
        return mapped
    mapped = traces.remembered(mapped, about, always_alike=True)
    return compiled(mapped, deterministic, out_shardings=devices.one_part_each(), **options)


def check_can_be_deterministic() -> None:
    set_for_all = re.search(rf"--{_DETERMINISTIC}(=true)?(\s|$)", os.environ.get("XLA_FLAGS", ""))
    if jax.process_count() > 1 and not on_cpu() and not set_for_all:
        raise GaitjaxError(
            f"On several hosts, config.deterministic needs XLA_FLAGS=--{_DETERMINISTIC}=true."
        )


def overlapped(function: Callable[[Any], Any], batches: Iterable[Any]) -> Iterator[Any]:
    """`map`. A CPU takes several batches at once, as one small batch leaves cores waiting."""
    batches, threads = iter(batches), min(os.process_cpu_count() or 1, _MAX_CPU_BATCHES)
    # The first call compiles, so it goes alone.
    yield from map(function, itertools.islice(batches, 1 if _tuned_for_cpu() else None))
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(function, batches, buffersize=4 * threads)


def kept[Tree](tree: Tree) -> Tree:
    """On a CPU, computes this once and stores it. XLA would compute it again for each reader."""
    return jax.lax.optimization_barrier(tree) if _tuned_for_cpu() else tree


def row_major(x: Shaped[Array, "*shape"]) -> Shaped[Array, "*shape"]:
    """On a CPU, fixes the order in memory. XLA would choose one that avoids a copy."""
    return with_layout_constraint(x, Layout(tuple(range(x.ndim)))) if on_cpu() else x


def stored(x: Shaped[Array, "*shape"]) -> Shaped[Array, "*shape"]:
    return kept(row_major(x))
