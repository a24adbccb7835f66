"""A task's step under pmap, many steps at a time."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from gaitjax import devices
from gaitjax.kernels import device, process
from gaitjax.training.reading_ahead import ReadAhead
from gaitjax.training.task import Draw, History, Metrics, State, Task

MAX_STEPS_PER_CALL = 500
_INIT, _DRAW, _UPDATE = range(3)
# The values, the people, the seed and the step, for each device of this host.
_Batch = tuple[np.ndarray, ...]


def _key(seed: Any, purpose: int) -> PRNGKeyArray:
    return jax.random.fold_in(jax.random.key(seed), purpose)


def initial_state(task: Task, seed: int) -> State:
    # It runs once, so optimising it would cost more than it saves.
    quick = {"xla_backend_optimization_level": 0}
    init = jax.jit(lambda seed: task.init(_key(seed, _INIT)), compiler_options=quick)
    return jax.device_get(init(seed))


def one_step(
    task: Task, state: State, values: Array, people: Array, seed: Array, step: Array
) -> tuple[State, Metrics]:
    key = jax.random.fold_in(_key(seed, _UPDATE), step)
    state, metrics = task.update(state, values, people, key, step)
    return state, {name: jnp.asarray(value, jnp.float32) for name, value in metrics.items()}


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
    ) -> None:
        in_memory = isinstance(task.store, np.ndarray)
        if resident is None:
            resident = isinstance(task.store, np.ndarray) and device.should_hold(task.store.nbytes)
        self._ahead = None if in_memory else ReadAhead(self._batch)
        self._task, self._seed = task, np.int32(seed)
        self._state = devices.replicate(state)
        self._store = devices.replicate(task.store) if resident else None
        self._memory = process.MemoryGuard()
        self._draw_on_host = jax.jit(self._draw)
        call: Any = self._steps if resident else partial(one_step, task)
        self._call = device.on_each(call, deterministic, donate_argnums=0)

    def state(self) -> State:
        return devices.one_replica(self._state)

    def run(self, first: int, count: int) -> History:
        """Takes up to MAX_STEPS_PER_CALL steps, and returns the metrics of each."""
        if self._store is not None:
            arguments = map(devices.for_each, (self._seed, np.int32(first), np.int32(count)))
            self._state, metrics = self._call(self._state, self._store, *arguments)
            return {name: values[:count] for name, values in devices.one_replica(metrics).items()}

        history: list[Metrics] = []
        for batch in self._batches(first, count):
            self._state, metrics = self._call(self._state, *devices.distribute(batch))
            history.append(devices.one_replica(metrics))
            self._memory.after_step()
        return jax.tree.map(lambda *values: np.stack(values), *history)

    def close(self) -> None:
        """Ends the threads that read ahead."""
        if self._ahead:
            self._ahead.close()

    def _batches(self, first: int, count: int) -> Iterator[_Batch]:
        if self._ahead:
            return self._ahead.take(first, count)
        steps = np.arange(first, first + count, dtype=np.int32)
        draws = jax.device_get([self._draw_on_host(self._seed, step) for step in steps])
        return map(self._batch, steps.tolist(), draws)

    def _batch(self, step: int, draw: Draw | None = None) -> _Batch:
        number = np.int32(step)
        rows, people = map(np.asarray, draw or self._draw_on_host(self._seed, number))
        values = self._task.store[devices.local_parts(rows)]
        return values, *(devices.for_each(np.asarray(x)) for x in (people, self._seed, number))

    def _draw(self, seed: Array, step: Array) -> Draw:
        return self._task.draw(_key(seed, _DRAW), step)

    def _steps(
        self, state: State, store: Array, seed: Array, first: Array, count: Array
    ) -> tuple[State, Metrics]:
        @jax.jit  # Traced once, for both its shapes and the loop.
        def advance(state: State, store: Array, step: Array) -> tuple[State, Metrics]:
            rows, people = self._draw(seed, step)
            return one_step(self._task, state, store[devices.own_part(rows)], people, seed, step)

        def body(index: Array, carried: tuple[State, Metrics]) -> tuple[State, Metrics]:
            state, metrics = advance(carried[0], store, first + index)
            return state, {name: carried[1][name].at[index].set(metrics[name]) for name in metrics}

        # A count that is a value, not a shape, needs one compilation for calls of any length.
        names = jax.eval_shape(advance, state, store, first)[1]
        empty = {name: jnp.zeros(MAX_STEPS_PER_CALL) for name in names}
        return jax.lax.fori_loop(0, count, body, (state, empty))
