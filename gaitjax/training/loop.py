"""The training loop, for every task."""

import contextlib
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from flax import serialization

from gaitjax import devices
from gaitjax.errors import Interrupted, TrainingFailed
from gaitjax.progress import progress
from gaitjax.runs import checkpoints
from gaitjax.runs.folder import RunFolder
from gaitjax.runs.networks import Variables
from gaitjax.training.logbook import Logbook
from gaitjax.training.steps import MAX_STEPS_PER_CALL, Stepper, initial_state
from gaitjax.training.task import History, State, Task

logger = logging.getLogger(__name__)
SECONDS_PER_CALL = 2.0
COLLAPSED_BELOW = 1e-3
_REMEMBERED_STEPS = 1000


class Course(NamedTuple):
    """How far a run goes, and which checkpoints it keeps. See docs/training.md."""

    steps: int
    seed: int
    deterministic: bool
    checkpoint_every: int
    newest: int = 2
    every: int = 0
    best: bool = False
    extended_at: Sequence[int] = ()
    # All that the task was made from, under which its traced programs may be kept.
    made_from: str | None = None

    def unwanted(self, folder: RunFolder) -> set[int]:
        stored = checkpoints.steps(folder.checkpoints)
        wanted = {*stored[-self.newest :], *self.extended_at, self.best and folder.best_step()}
        return {step for step in stored if not self.every or step % self.every} - wanted


class Inspector(Protocol):
    """What a checkpoint's weights make of held-out people, and of one fixed input."""

    def validate(self, variables: Variables, step: int) -> Mapping[str, float]: ...

    def probe(self, variables: Variables) -> dict[str, Any]: ...


def fit(
    task: Task,
    course: Course,
    folder: RunFolder,
    inspector: Inspector,
    start_from: Variables | None = None,
) -> None:
    """Trains from the folder's newest checkpoint, or from the start, up to `course.steps`."""
    done, state = _starting_point(task, course, folder, start_from)
    if done >= course.steps:
        return
    # No host writes before all have read.
    devices.from_all_hosts(done)
    stepper = Stepper(task, state, course.seed, None, course.deterministic, course.made_from)
    saved, stop = done, 0
    with contextlib.ExitStack() as stack:
        stack.callback(stepper.close)
        signals = stack.enter_context(_caught_signals())
        logbook = None
        if devices.is_first_host():
            logbook = stack.enter_context(Logbook(folder, done, course.unwanted))
        watch = stack.enter_context(_watched(task, done, course.steps))
        count = 1
        while done < course.steps and not stop:
            next_save = min(
                (done // course.checkpoint_every + 1) * course.checkpoint_every, course.steps
            )
            count, started = min(count, next_save - done), time.monotonic()
            history = stepper.run(done, count)
            _check_health(history, done, saved)
            watch(history)
            if logbook:
                logbook.steps(done, history)
            done += count

            # All hosts must agree on the length of the next call, and on stopping.
            pace = devices.from_all_hosts(time.monotonic() - started).max() / count
            count = int(np.clip(SECONDS_PER_CALL / pace, 1, MAX_STEPS_PER_CALL))
            stop = int(devices.from_all_hosts(max(signals, default=0)).max())
            if done == next_save or stop:
                state = stepper.state()
                if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state)):
                    raise _failed("A weight became NaN or infinite", done, saved)
                if logbook:
                    _record(task, state, done, logbook, inspector, validate=done == next_save)
                saved = done
    devices.from_all_hosts(done)
    if stop := stop or max(signals, default=0):
        message = f"Stopped, with a checkpoint at step {done}. The same command resumes."
        raise Interrupted(message, stop)


def _starting_point(
    task: Task, course: Course, folder: RunFolder, start_from: Variables | None
) -> tuple[int, State]:
    if not checkpoints.steps(folder.checkpoints):
        state = initial_state(task, course.seed, course.made_from)
        return 0, state | ({"network": start_from} if start_from else {})
    step, items, _ = checkpoints.restore(folder.checkpoints, ["network", "trainer"])
    logger.info("Resuming from step %d", step)
    return step, serialization.from_state_dict(jax.eval_shape(task.init, jax.random.key(0)), items)


def _record(
    task: Task, state: State, step: int, log: Logbook, inspector: Inspector, validate: bool
) -> None:
    # The checkpoint comes last: once it exists, a resumed run does not return to this step.
    if (picture := task.picture(state)) is not None:
        log.picture(step, picture)
    if validate and (scores := inspector.validate(state["network"], step)):
        log.scores(step, scores)
    items = serialization.to_state_dict(state)
    log.checkpoint(checkpoints.Checkpoint(step, items, inspector.probe(state["network"])))


@contextlib.contextmanager
def _watched(task: Task, done: int, steps: int) -> Iterator[Callable[[History], None]]:
    """Yields a function that shows new steps on a progress bar, and the task's warning once."""
    recent: dict[str, np.ndarray] = {}
    warned = False

    def watch(history: History) -> None:
        nonlocal warned
        losses = {name: values.mean() for name, values in history.items() if name.endswith("loss")}
        bar.set_postfix(losses, refresh=False)
        bar.update(len(next(iter(history.values()))))
        for name, values in history.items():
            recent[name] = np.append(recent.get(name, []), values)[-_REMEMBERED_STEPS:]
        if not warned and (warning := task.warning(recent)):
            logger.warning("%s", warning)
            warned = True

    hidden = not devices.is_first_host()
    with progress(None, "Training", total=steps, initial=done, disable=hidden) as bar:
        yield watch


def _check_health(history: History, done: int, saved: int) -> None:
    for name, values in history.items():
        if not (finite := np.isfinite(values)).all():
            raise _failed(f"The {name} became NaN or infinite", done + 1 + finite.argmin(), saved)
    if (collapsed := history.get("spread", np.ones(1)) < COLLAPSED_BELOW).any():
        reason = "The embeddings collapsed: the network gives every walk the same output"
        raise _failed(reason, done + 1 + collapsed.argmax(), saved)


def _failed(reason: str, step: int | np.integer, saved: int) -> TrainingFailed:
    kept = f"The checkpoint of step {saved} is kept" if saved else "There is no checkpoint yet"
    return TrainingFailed(
        f"{reason} at step {step}. {kept}. Check the data, or try a lower "
        "config.optimizer.learning_rate in a new workdir."
    )


@contextlib.contextmanager
def _caught_signals() -> Iterator[list[int]]:
    """Holds back the first Ctrl-C or SIGTERM, to save a checkpoint. A second one acts."""
    caught: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    before = {number: signal.getsignal(number) for number in numbers}

    def note(number: int, frame: object) -> None:
        caught.append(number)
        signal.signal(number, before[signal.Signals(number)])

    for number in numbers:
        signal.signal(number, note)
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
