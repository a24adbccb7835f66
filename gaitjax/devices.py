"""All that knows about devices. Outside a training step, the collectives do nothing."""

import os
import platform
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array, Shaped

from gaitjax.errors import GaitjaxError

AXIS = "devices"
Tree = TypeVar("Tree")
_MAX_CPU_BATCHES = 8
_CPU_OPTIONS = {
    # Every large operation uses all cores, so running several at once only crowds the cache.
    "xla_cpu_enable_concurrency_optimized_scheduler": False,
    # This pass would remove the barriers of `kept` before operations are fused.
    "xla_disable_hlo_passes": "cse_barrier_expander",
}
if platform.machine() == "x86_64":
    # Products then go to Eigen, which is as fast there and lets other operations run meanwhile.
    _CPU_OPTIONS["xla_cpu_experimental_ynn_fusion_type"] = "LIBRARY_FUSION_TYPE_REDUCE"


def sharing_the_batch() -> int:
    """How many devices hold a part of the batch that is being traced."""
    try:
        return jax.lax.axis_size(AXIS)
    except NameError:
        return 1


def mean(tree: Tree) -> Tree:
    return jax.lax.pmean(tree, AXIS) if sharing_the_batch() > 1 else tree


def gather(part: Shaped[Array, "part ..."]) -> Shaped[Array, "batch ..."]:
    return jax.lax.all_gather(part, AXIS, tiled=True) if sharing_the_batch() > 1 else part


def own_part(batch: Shaped[Array, "batch ..."]) -> Shaped[Array, "part ..."]:
    count = sharing_the_batch()
    if count == 1:
        return batch
    return batch.reshape(count, -1, *batch.shape[1:])[jax.lax.axis_index(AXIS)]


def local_parts(batch: Shaped[np.ndarray, "batch ..."]) -> Shaped[np.ndarray, "local part ..."]:
    """What `own_part` gives on each device of this host."""
    parts = batch.reshape(jax.device_count(), -1, *batch.shape[1:])
    first = jax.process_index() * jax.local_device_count()
    return parts[first : first + jax.local_device_count()]


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    return jax.jit(function, compiler_options=_CPU_OPTIONS if on_cpu() else None, **options)


def on_each(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    mapped = jax.pmap(function, AXIS, **options)
    # pmap takes no compiler options, and jit does not take one host's part of an array.
    if on_cpu() and jax.process_count() == 1:
        return compiled(mapped, out_shardings=_one_part_each(), **options)
    return mapped


def overlapped(function: Callable[[Any], Array], batches: Sequence[Any]) -> Iterator[Array]:
    """`map`. A CPU takes several batches at once, as one small batch leaves cores waiting."""
    # The first call compiles, so it goes alone.
    alone = 1 if on_cpu() else len(batches)
    yield from map(function, batches[:alone])
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_CPU_BATCHES)) as pool:
        yield from pool.map(function, batches[alone:])


def kept(tree: Tree) -> Tree:
    """On a CPU, computes this once and stores it. XLA would compute it again for each reader."""
    return jax.lax.optimization_barrier(tree) if on_cpu() else tree


def row_major(x: Shaped[Array, "*shape"]) -> Shaped[Array, "*shape"]:
    """On a CPU, fixes the order in memory. XLA would choose one that avoids a copy."""
    return with_layout_constraint(x, Layout(tuple(range(x.ndim)))) if on_cpu() else x


def stored(x: Shaped[Array, "*shape"]) -> Shaped[Array, "*shape"]:
    return kept(row_major(x))


def for_each(value: np.ndarray | np.generic) -> Shaped[np.ndarray, "local ..."]:
    """A small argument that is the same on every device."""
    return np.broadcast_to(value, (jax.local_device_count(), *np.shape(value)))


def _one_part_each() -> jax.NamedSharding:
    return jax.NamedSharding(jax.sharding.Mesh(np.array(jax.local_devices()), AXIS), jax.P(AXIS))


def distribute(tree: Tree) -> Tree:
    """Puts one entry of each leading axis on each device of this host."""
    # A CPU runs a call in the caller's thread only if its arguments have arrived: see runtime.py.
    return jax.block_until_ready(jax.device_put(tree, _one_part_each()))


def replicate(tree: Tree) -> Tree:
    return distribute(jax.tree.map(lambda leaf: for_each(leaf).copy(), tree))


def one_replica(tree: Tree) -> Tree:
    """A NumPy copy, from this host's first device."""
    return jax.tree.map(
        lambda leaf: np.array(leaf.addressable_data(0)).reshape(leaf.shape[1:]), tree
    )


def check_batch_size(batch_size: int) -> None:
    count = jax.device_count()
    if batch_size % count:
        raise GaitjaxError(
            f"batch_size={batch_size} is not divisible by the {count} devices. "
            f"Use --config.batch_size={batch_size + -batch_size % count}."
        )


def fits(size_bytes: int) -> bool:
    """Whether data of this size leaves a device enough memory to train."""
    limit = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
    return limit is None or size_bytes < limit / 4


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def compute_dtype(precision: str) -> jnp.dtype:
    """ "auto" is bfloat16 on an accelerator, and float32 on a CPU, where bfloat16 is slower."""
    if precision == "auto":
        precision = "float32" if on_cpu() else "bfloat16"
    return jnp.dtype(precision)


def join_hosts(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """Makes this process one of several. What is None is taken from Slurm, MPI or the cloud."""
    jax.distributed.initialize(coordinator, processes, process_id)


def is_first_host() -> bool:
    return jax.process_index() == 0


def from_all_hosts(number: float) -> Shaped[np.ndarray, " hosts"]:
    """Each host's number. It also waits for them all."""
    if jax.process_count() == 1:
        return np.array([number])
    return np.asarray(multihost_utils.process_allgather(np.float32(number)))
