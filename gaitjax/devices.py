"""A batch spread over devices and hosts. Outside a training step, the collectives do nothing."""

import os
import re
from collections.abc import Mapping

import jax
import numpy as np
from jax.experimental import multihost_utils
from jaxtyping import Array, PRNGKeyArray, Shaped

from gaitjax.errors import GaitjaxError

AXIS = "devices"


def sharing_the_batch() -> int:
    """How many devices hold a part of the batch that is being traced."""
    try:
        return jax.lax.axis_size(AXIS)
    except NameError:
        return 1


def mean[Tree](tree: Tree) -> Tree:
    return jax.lax.pmean(tree, AXIS) if sharing_the_batch() > 1 else tree


def gather(part: Shaped[Array, "part ..."]) -> Shaped[Array, "batch ..."]:
    return jax.lax.all_gather(part, AXIS, tiled=True) if sharing_the_batch() > 1 else part


def own_part(batch: Shaped[Array, "batch ..."]) -> Shaped[Array, "part ..."]:
    count = sharing_the_batch()
    if count == 1:
        return batch
    return batch.reshape(count, -1, *batch.shape[1:])[jax.lax.axis_index(AXIS)]


def own_key(key: PRNGKeyArray) -> PRNGKeyArray:
    """Another one on each device."""
    return jax.random.fold_in(key, jax.lax.axis_index(AXIS) if sharing_the_batch() > 1 else 0)


def local_parts(batch: Shaped[np.ndarray, "batch ..."]) -> Shaped[np.ndarray, "local part ..."]:
    """What `own_part` gives on each device of this host."""
    parts = batch.reshape(jax.device_count(), -1, *batch.shape[1:])
    first = jax.process_index() * jax.local_device_count()
    return parts[first : first + jax.local_device_count()]


def for_each(value: np.ndarray | np.generic) -> Shaped[np.ndarray, "local ..."]:
    """A small argument that is the same on every device."""
    return np.broadcast_to(value, (jax.local_device_count(), *np.shape(value)))


def one_part_each() -> jax.NamedSharding:
    return jax.NamedSharding(jax.sharding.Mesh(np.array(jax.local_devices()), AXIS), jax.P(AXIS))


def distribute[Tree](tree: Tree) -> Tree:
    """Puts one entry of each leading axis on each device of this host."""
    # A CPU runs a call in the caller's thread only if its arguments have arrived: see
    # kernels/process.py.
    return jax.block_until_ready(jax.device_put(tree, one_part_each()))


def replicate[Tree](tree: Tree) -> Tree:
    return distribute(jax.tree.map(lambda leaf: for_each(leaf).copy(), tree))


def one_replica[Tree](tree: Tree) -> Tree:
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


def join_hosts(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """Makes this process one of several. What is None is taken from Slurm, MPI or the cloud."""
    jax.distributed.initialize(coordinator, processes, process_id, slurm_gpus(os.environ))


def slurm_gpus(environment: Mapping[str, str]) -> list[int] | None:
    """This task's share of the GPUs that it sees. JAX would take one, however many there are."""
    visible = [name for name in environment.get("CUDA_VISIBLE_DEVICES", "").split(",") if name]
    layout = environment.get("SLURM_STEP_TASKS_PER_NODE")
    if not (visible and layout) or environment.get("JAX_LOCAL_DEVICE_IDS"):
        return None
    # As in 2(x3),1: two tasks on each of three nodes, and one on the fourth.
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", layout)
    by_node = [int(count) for count, nodes in runs for _ in range(int(nodes or 1))]
    tasks = by_node[int(environment["SLURM_NODEID"])]
    is_bound = "SLURM_GPUS_PER_TASK" in environment or len(visible) == 1
    if is_bound or len(visible) < int(environment.get("SLURM_GPUS_ON_NODE", 0)):
        return list(range(len(visible)))
    if len(visible) % tasks:
        raise GaitjaxError(
            f"{tasks} tasks on this node cannot share its {len(visible)} GPUs evenly. Use "
            "--ntasks-per-node=1."
        )
    share = len(visible) // tasks
    return [share * int(environment["SLURM_LOCALID"]) + n for n in range(share)]


def is_first_host() -> bool:
    return jax.process_index() == 0


def from_all_hosts(number: float) -> Shaped[np.ndarray, " hosts"]:
    """Each host's number. It also waits for them all."""
    if jax.process_count() == 1:
        return np.array([number])
    return np.asarray(multihost_utils.process_allgather(np.float32(number)))
