"""A task's step under pmap, many steps at a time."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from gaitjax import devices
from gaitjax.kernels import device, process, traces
from gaitjax.kernels.packing import Packed, Packing
from gaitjax.training.reading_ahead import ReadAhead
from gaitjax.training.task import Draw, History, Metrics, State, Task

MAX_STEPS_PER_CALL = 500
# Devices that hold the data draw this many batches at once, and then loop over them.
_STEPS_PER_LOOP = 50
_INIT, _DRAW, _UPDATE = range(3)
# The values, the people, the seed and the step, for each device of this host.
_Batch = tuple[np.ndarray, ...]


def _key(seed: Any, purpose: int) -> PRNGKeyArray:
    return jax.random.fold_in(jax.random.key(seed), purpose)


def _about(run: str | None, program: str) -> str | None:
    return run and f"{program} of {run}"


def initial_state(task: Task, seed: int, run: str | None = None) -> State:
    """`run` is all that the task was made from, if its traces may be kept."""

    def leaves(seed: Array) -> list[Array]:
        return jax.tree.leaves(task.init(_key(seed, _INIT)))

    # It runs once, so optimising it would cost more than it saves.
    quick = {"xla_backend_optimization_level": 0}
    kept = traces.remembered(leaves, _about(run, "init"), always_alike=True)
    init = jax.jit(kept, compiler_options=quick)
    structure = jax.tree.structure(jax.eval_shape(task.init, jax.random.key(0)))
    return jax.tree.unflatten(structure, jax.device_get(init(seed)))


def one_step(task: Task, packing: Packing, packed: Packed, *batch: Array) -> tuple[Packed, Metrics]:
    values, people, seed, step = batch
    key = jax.random.fold_in(_key(seed, _UPDATE), step)
    state, metrics = task.update(packing.unpack(packed), values, people, key, step)
    return packing.pack(state), {name: jnp.asarray(metrics[name], jnp.float32) for name in metrics}


class Stepper:
    """Holds the state on all devices, and advances it. A step depends on its number alone.

    With `resident` data, the devices hold the dataset and run many steps in one call. Otherwise the
    host gathers each batch and calls once per step. Batches from a disk are read ahead.
    """

    def __init__(
        self,
        task: Task,
        state: State,
        seed: int,
        resident: bool | None = None,
        deterministic: bool = False,
        run: str | None = None,
    ) -> None:
        in_memory = isinstance(task.store, np.ndarray)
        if resident is None:
            resident = isinstance(task.store, np.ndarray) and device.should_hold(task.store.nbytes)
        self._ahead = None if in_memory else ReadAhead(self._batch)
        self._task, self._seed = task, np.int32(seed)
        self._packing = Packing(state)
        self._state = devices.replicate(self._packing.pack(state, np))
        self._step = partial(one_step, task, self._packing)
        self._store = devices.replicate(task.store) if resident else None
        self._memory = process.MemoryGuard()
        self._draw_on_host = jax.jit(
            traces.remembered(lambda *numbers: tuple(self._draw(*numbers)), _about(run, "draw"))
        )
        call: Any = self._steps if resident else self._step
        self._call = device.on_each(call, deterministic, _about(run, "step"), donate_argnums=0)

    def state(self) -> State:
        return self._packing.unpack(devices.one_replica(self._state))

    def run(self, first: int, count: int) -> History:
        """Takes up to MAX_STEPS_PER_CALL steps, and returns the metrics of each."""
        history = (self._streamed if self._store is None else self._looped)(first, count)
        return jax.tree.map(
            lambda *values: np.hstack(values)[:count], *devices.one_replica(history)
        )

    def close(self) -> None:
        """Ends the threads that read ahead."""
        if self._ahead:
            self._ahead.close()

    def _looped(self, first: int, count: int) -> list[Metrics]:
        history = []
        for start in range(first, first + count, _STEPS_PER_LOOP):
            numbers = self._seed, start, min(first + count - start, _STEPS_PER_LOOP)
            arguments = (devices.for_each(np.int32(number)) for number in numbers)
            self._state, metrics = self._call(self._state, self._store, *arguments)
            history.append(metrics)
        return history

    def _streamed(self, first: int, count: int) -> list[Metrics]:
        history = []
        for batch in self._batches(first, count):
            self._state, metrics = self._call(self._state, *devices.distribute(batch))
            history.append(metrics)
            # One step stays in flight while the next batch travels.
            jax.block_until_ready(history[-1 if device.on_cpu() else -2 :][0])
            self._memory.after_step()
        return history

    def _batches(self, first: int, count: int) -> Iterator[_Batch]:
        if self._ahead:
            return self._ahead.take(first, count)
        steps = np.arange(first, first + count, dtype=np.int32)
        draws = jax.device_get([self._draw_on_host(self._seed, step) for step in steps])
        return map(self._batch, steps.tolist(), draws, strict=True)

    def _batch(self, step: int, draw: Draw | None = None) -> _Batch:
        number = np.int32(step)
        rows, people = map(np.asarray, draw or self._draw_on_host(self._seed, number))
        values = self._task.store[devices.local_parts(rows)]
        return values, *(devices.for_each(np.asarray(x)) for x in (people, self._seed, number))

    def _draw(self, seed: Array, step: Array) -> Draw:
        return self._task.draw(_key(seed, _DRAW), step)

    def _steps(
        self, state: Packed, store: Array, seed: Array, first: Array, count: Array
    ) -> tuple[Packed, Metrics]:
        draws = jax.vmap(partial(self._draw, seed))(first + jnp.arange(_STEPS_PER_LOOP))

        @jax.jit  # Traced once, for both its shapes and the loop.
        def advance(state: Packed, index: Array) -> tuple[Packed, Metrics]:
            values = store[devices.own_part(draws.rows[index])]
            return self._step(state, values, draws.people[index], seed, first + index)

        def body(index: Array, carried: tuple[Packed, Array]) -> tuple[Packed, Array]:
            state, metrics = advance(carried[0], index)
            return state, carried[1].at[index].set(jnp.stack([metrics[name] for name in names]))

        # A count that is a value, not a shape, needs one compilation for calls of any length.
        names = list(jax.eval_shape(advance, state, first)[1])
        empty = jnp.zeros((_STEPS_PER_LOOP, len(names)))
        state, table = jax.lax.fori_loop(0, count, body, (state, empty))
        return state, dict(zip(names, table.T, strict=True))
