"""Writing files so that a crash, a full disk or a second writer loses nothing."""

import contextlib
import json
import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any

import filelock
import numpy as np

from gaitjax.errors import GaitjaxError

MAX_ARRAY_BYTES = 2 << 30
_MARK_WITHIN = 1024


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """A write that fails, as on a full disk, does not say which file it was to."""
    try:
        yield
    except OSError as error:
        if error.errno is None or error.filename is not None:
            raise
        raise type(error)(error.errno, error.strerror, str(path)) from error


def mark_of(command: str) -> bytes:
    """Stands near the start or the end of each file that this command writes."""
    return f"written by gaitjax {command}".encode()


def check_replaceable(path: Path, command: str, *older_marks: bytes) -> None:
    """Refuses a file that this command did not write."""
    if not path.is_file() or not path.stat().st_size:
        return
    with path.open("rb") as file:
        ends = file.read(_MARK_WITHIN)
        file.seek(max(path.stat().st_size - _MARK_WITHIN, 0))
        ends += file.read()
    if not any(mark in ends for mark in (mark_of(command), *older_marks)):
        raise GaitjaxError(
            f"{path} exists, and gaitjax {command} did not write it. Choose another name, or "
            "remove it yourself."
        )


def mark_zip(file: IO[bytes], command: str) -> None:
    with zipfile.ZipFile(file, "a") as archive:
        archive.comment = mark_of(command)


@contextlib.contextmanager
def atomic_write(path: Path, *, private: bool = False) -> Iterator[IO[bytes]]:
    """Yields a binary file that replaces `path` only once it is whole and on disk.

    A `private` file is readable by its owner alone, from its first byte.
    """
    if path.is_dir():
        raise GaitjaxError(f"{path} is a folder. Give a file name.")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    mode = 0o600 if private else 0o666
    try:
        with naming(path), open(draft, "xb+", opener=partial(os.open, mode=mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(value, indent=1, allow_nan=False).encode() + b"\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise GaitjaxError(f"{path} is cut off or is not JSON ({error}).") from error


@contextlib.contextmanager
def exclusive(lock_file: Path, busy: str, *, wait_seconds: float = 0) -> Iterator[None]:
    """Holds a lock that ends with the process, or fails with the message `busy`."""
    lock = filelock.FileLock(lock_file, timeout=wait_seconds)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise GaitjaxError(busy) from None
    try:
        yield
    finally:
        lock.release()


def check_format(path: Path, found: Any, newest: int) -> None:
    """Refuses stored data that a later release wrote."""
    if not isinstance(found, int) or found < 1:
        raise GaitjaxError(f"{path} has no format version: gaitjax did not write it.")
    if found > newest:
        raise GaitjaxError(
            f"{path} has format version {found}, and this gaitjax reads up to {newest}. "
            "Upgrade gaitjax."
        )


def write_arrays(
    path: Path, arrays: Mapping[str, Any], *, private: bool = False, command: str = ""
) -> None:
    """With a `command`, the file gets its mark."""
    with atomic_write(path, private=private) as file:
        np.savez(file, allow_pickle=False, **arrays)
        if command:
            mark_zip(file, command)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """An .npz file, without unpickling."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_ARRAY_BYTES:
                raise GaitjaxError(f"{path} expands past {MAX_ARRAY_BYTES >> 30} GB.")
        with np.load(path, allow_pickle=False) as stored:
            return dict(stored)
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise GaitjaxError(f"{path} is cut off or is not a plain .npz file ({error}).") from error
