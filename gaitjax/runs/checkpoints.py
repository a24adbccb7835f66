"""Orbax, behind `save` and `restore`.

A checkpoint has two items: `network`, the Flax variables that embed a walk, and `trainer`, all else
that resuming needs. A digest of each file shows damage before Orbax reads it.
"""

import contextlib
import hashlib
import logging
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from gaitjax.errors import GaitjaxError
from gaitjax.io.storage import read_arrays, read_json, write_arrays, write_json

logger = logging.getLogger(__name__)
_DIGESTS, _PROBE, _DRAFT = "digests.json", "probe.npz", "unfinished"


class Checkpoint(NamedTuple):
    step: int
    items: dict[str, Any]
    # An input, and what the network made of it when this was saved.
    probe: dict[str, Any] | None = None


def digest(tree: Any) -> str:
    """Of the names and values in nested dicts of arrays."""
    hashed = hashlib.sha256()
    for path, leaf in jax.tree.leaves_with_path(tree):
        hashed.update("/".join(str(entry.key) for entry in path).encode())
        hashed.update(np.ascontiguousarray(leaf).data)
    return hashed.hexdigest()


def steps(folder: Path) -> list[int]:
    """Oldest first. A checkpoint gets its number as a name only once it is whole."""
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdecimal())


@contextlib.contextmanager
def _checkpointer() -> Iterator[Any]:
    import orbax.checkpoint as ocp  # Slow to import, and shipped models do without it.

    # Every host holds the whole state, so each uses Orbax by itself.
    host = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(
        primary_host=host, active_processes={host} if jax.process_count() > 1 else None
    )
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    # Orbax logs a traceback for each error that it then raises.
    its_log = logging.getLogger("absl")
    level = its_log.level
    its_log.setLevel(logging.CRITICAL)
    try:
        with ocp.Checkpointer(handler, multiprocessing_options=alone) as checkpointer:
            yield checkpointer
    finally:
        its_log.setLevel(level)


def _file_digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def save(folder: Path, checkpoint: Checkpoint) -> None:
    """Takes nested dicts of NumPy arrays."""
    draft = folder.resolve() / _DRAFT
    shutil.rmtree(draft, ignore_errors=True)
    try:
        draft.mkdir(parents=True, exist_ok=True)
        with _checkpointer() as checkpointer:
            for name, tree in checkpoint.items.items():
                checkpointer.save(draft / name, tree)
        if checkpoint.probe:
            write_arrays(draft / _PROBE, checkpoint.probe)
        files = sorted(path for path in draft.rglob("*") if path.is_file())
        write_json(
            draft / _DIGESTS, {f.relative_to(draft).as_posix(): _file_digest(f) for f in files}
        )
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
        shutil.rmtree(draft, ignore_errors=True)
        raise GaitjaxError(
            f"Could not write a checkpoint to {folder}: {str(error)[:200]}. "
            "Earlier ones are intact: make room, and run the same command again."
        ) from error
    draft.rename(folder / str(checkpoint.step))


def remove(folder: Path, step: int) -> None:
    # Renamed first, so that a kill leaves no half of it under its number.
    shutil.rmtree((folder / str(step)).rename(folder / _DRAFT))


def _damage(folder: Path, names: Sequence[str]) -> str | None:
    try:
        for file, expected in read_json(folder / _DIGESTS).items():
            if file.split("/")[0] in (*names, _PROBE) and _file_digest(folder / file) != expected:
                return f"{file} is not as it was saved"
    except (OSError, GaitjaxError) as error:
        return str(error)
    return None


def restore(folder: Path, names: Sequence[str], step: int | None = None) -> Checkpoint:
    """The named items of the newest checkpoint that is intact, or of `step`."""
    stored = steps(folder)
    candidates = [found for found in reversed(stored) if step in (None, found)]
    if not candidates:
        held = f"It has steps {stored}." if stored else "Let the training reach its first one."
        raise GaitjaxError(f"{folder} has no such checkpoint. {held}")
    damaged = []
    for candidate in candidates:
        path = folder.resolve() / str(candidate)
        if damage := _damage(path, names):
            damaged.append(f"{path} is damaged ({damage})")
            continue
        for message in damaged:
            logger.warning("%s. Using the checkpoint of step %d.", message, candidate)
        with _checkpointer() as checkpointer:
            items = {name: checkpointer.restore(path / name) for name in names}
        probe = read_arrays(path / _PROBE) if (path / _PROBE).exists() else None
        return Checkpoint(candidate, items, probe)
    raise GaitjaxError(f"{damaged[0]}, and no intact checkpoint is left. Train in a new workdir.")


def set_aside_after(folder: Path, step: int) -> None:
    """Frees the numbers of damaged checkpoints that a resumed run will reach again."""
    for later in steps(folder):
        if later > step:
            aside = folder / f"damaged-{later}"
            shutil.rmtree(aside, ignore_errors=True)
            (folder / str(later)).rename(aside)
