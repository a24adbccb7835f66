"""The training loop, for every task."""

import contextlib
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping

import jax
import numpy as np
from flax import serialization
from ml_collections import ConfigDict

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
Validate = Callable[[Variables, int], Mapping[str, float]]


def fit(
    task: Task,
    config: ConfigDict,
    folder: RunFolder,
    start_from: Variables | None = None,
    validate: Validate | None = None,
) -> None:
    """Trains from the folder's newest checkpoint, or from the start, up to `config.steps`."""
    done, state = _starting_point(task, config, folder, start_from)
    if done >= config.steps:
        return
    # No host writes before all have read.
    devices.from_all_hosts(done)
    stepper, stop = Stepper(task, state, config.seed), 0
    saved = done
    with contextlib.ExitStack() as stack:
        signals = stack.enter_context(_caught_signals())
        logbook = stack.enter_context(Logbook(folder, done)) if devices.is_first_host() else None
        watch = stack.enter_context(_watched(task, done, config.steps))
        count = 1
        while done < config.steps and not stop:
            next_save = min(
                (done // config.checkpoint_every + 1) * config.checkpoint_every, config.steps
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
                    _record(task, state, done, logbook, None if stop else validate)
                saved = done
    devices.from_all_hosts(done)
    if stop := stop or max(signals, default=0):
        message = f"Stopped, with a checkpoint at step {done}. The same command resumes."
        raise Interrupted(message, stop)


def _starting_point(
    task: Task, config: ConfigDict, folder: RunFolder, start_from: Variables | None
) -> tuple[int, State]:
    if not checkpoints.steps(folder.checkpoints):
        state = initial_state(task, config.seed)
        return 0, state | ({"network": start_from} if start_from else {})
    step, items = checkpoints.restore(folder.checkpoints, ["network", "trainer"])
    logger.info("Resuming from step %d", step)
    return step, serialization.from_state_dict(jax.eval_shape(task.init, jax.random.key(0)), items)


def _record(task: Task, state: State, step: int, log: Logbook, validate: Validate | None) -> None:
    # The checkpoint comes last: once it exists, a resumed run does not return to this step.
    if (picture := task.picture(state)) is not None:
        log.picture(step, picture)
    if validate:
        log.scores(step, validate(state["network"], step))
    log.checkpoint(checkpoints.Checkpoint(step, serialization.to_state_dict(state)))


@contextlib.contextmanager
def _watched(task: Task, done: int, steps: int) -> Iterator[Callable[[History], None]]:
    """Yields a function that shows new steps on a progress bar, and the task's warning once."""
    recent: dict[str, np.ndarray] = {}
    warned = False

    def watch(history: History) -> None:
        nonlocal warned
        losses = {name: values.mean() for name, values in history.items() if name.endswith("loss")}
        bar.set_postfix(losses, refresh=False)
        bar.update(len(history["spread"]))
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
    if (collapsed := history["spread"] < COLLAPSED_BELOW).any():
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
