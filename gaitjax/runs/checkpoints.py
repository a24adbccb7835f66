"""Orbax, behind `save` and `restore`.

A checkpoint has two items: `network`, the Flax variables that embed a walk, and `trainer`, all else
that resuming needs. A digest of each shows damage.
"""

import contextlib
import hashlib
import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from gaitjax.errors import GaitjaxError
from gaitjax.storage import read_json

logger = logging.getLogger(__name__)
KEEP = 2


class Checkpoint(NamedTuple):
    step: int
    items: dict[str, Any]


def digest(tree: Any) -> str:
    hashed = hashlib.sha256()
    for path, leaf in jax.tree.leaves_with_path(tree):
        hashed.update("/".join(str(entry.key) for entry in path).encode())
        hashed.update(np.ascontiguousarray(leaf).data)
    return hashed.hexdigest()


def steps(folder: Path) -> list[int]:
    """Oldest first. A checkpoint that is being written does not have its number as a name yet."""
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdecimal())


@contextlib.contextmanager
def _manager(folder: Path, **options: Any) -> Iterator[Any]:
    import orbax.checkpoint as ocp  # Slow to import, and shipped models do without it.

    # Every host holds the whole state, so each uses Orbax by itself.
    host = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(
        primary_host=host, active_processes={host} if jax.process_count() > 1 else None
    )
    settings = ocp.CheckpointManagerOptions(
        create=False, enable_async_checkpointing=False, multiprocessing_options=alone, **options
    )
    with ocp.CheckpointManager(folder.resolve(), options=settings) as manager:
        yield manager


def save(folder: Path, checkpoint: Checkpoint) -> None:
    """Takes nested dicts of NumPy arrays, and keeps the newest two checkpoints."""
    import orbax.checkpoint as ocp

    folder.mkdir(parents=True, exist_ok=True)
    items: dict[str, Any] = {
        name: ocp.args.PyTreeSave(tree) for name, tree in checkpoint.items.items()
    }
    digests = ocp.args.JsonSave({name: digest(tree) for name, tree in checkpoint.items.items()})
    try:
        with _manager(folder, cleanup_tmp_directories=True) as manager:
            manager.save(
                checkpoint.step, args=ocp.args.Composite(**items, digests=digests), force=True
            )
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
        raise GaitjaxError(
            f"Could not write a checkpoint to {folder}: {str(error)[:200]}. "
            "Earlier ones are intact: make room, and run the same command again."
        ) from error
    for step in steps(folder)[:-KEEP]:
        _remove(folder, step)


def _remove(folder: Path, step: int) -> None:
    """Renames it first, so that a kill leaves no half of it under its number."""
    doomed = folder / "removed"
    shutil.rmtree(doomed, ignore_errors=True)
    shutil.rmtree((folder / str(step)).rename(doomed))


def _read(folder: Path, names: Sequence[str]) -> dict[str, Any]:
    import orbax.checkpoint as ocp

    expected: Mapping[str, str] = read_json(folder / "digests" / "metadata")
    handler = ocp.PyTreeCheckpointHandler()
    items = {
        name: handler.restore(ocp.path.step.epath.Path(folder.resolve() / name)) for name in names
    }
    if any(digest(tree) != expected[name] for name, tree in items.items()):
        raise ValueError("its values are not those that were saved")
    return items


def restore(folder: Path, names: Sequence[str], step: int | None = None) -> Checkpoint:
    """The named items of the newest checkpoint that is intact, or of `step`."""
    stored = steps(folder)
    candidates = [found for found in reversed(stored) if step in (None, found)]
    if not candidates:
        held = f"It has steps {stored}." if stored else "Let the training reach its first one."
        raise GaitjaxError(f"{folder} has no such checkpoint. {held}")
    damaged = []
    for candidate in candidates:
        try:
            items = _read(folder / str(candidate), names)
        except Exception as error:  # Orbax and TensorStore raise many types for a damaged file.
            damaged.append(f"{folder / str(candidate)} is damaged ({str(error)[:120]})")
            continue
        for message in damaged:
            logger.warning("%s. Using the checkpoint of step %d.", message, candidate)
        return Checkpoint(candidate, items)
    raise GaitjaxError(f"{damaged[0]}, and no intact checkpoint is left. Train in a new workdir.")


def set_aside_after(folder: Path, step: int) -> None:
    """Frees the numbers of damaged checkpoints that a resumed run will reach again."""
    for later in steps(folder):
        if later > step:
            aside = folder / f"damaged-{later}"
            shutil.rmtree(aside, ignore_errors=True)
            (folder / str(later)).rename(aside)
