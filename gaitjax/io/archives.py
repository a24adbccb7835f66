"""Unpacking zip and tar archives, inside one folder and up to a stated size."""

import errno
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import IO

from gaitjax.errors import GaitjaxError
from gaitjax.io import limits
from gaitjax.io.storage import naming
from gaitjax.progress import progress

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
# zipfile raises RuntimeError for a password or an unknown compression, and gzip raises OSError.
_UNREADABLE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    RuntimeError,
    ValueError,
    OSError,
)
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS, errno.EIO)


def archive_stem(file_name: str) -> str | None:
    """The name without .zip, .tar.gz or the like; None if the file is no archive."""
    for suffix in ARCHIVE_SUFFIXES:
        if file_name.lower().endswith(suffix):
            return file_name[: -len(suffix)]
    return None


def unpack(archive: Path, target: Path) -> None:
    """Writes the plain files of an archive, and of the archives in it, below `target`.

    Links and devices are left out. A name that leads out of `target` refuses the whole archive.
    """
    room = limits.EXPANSION_ALLOWANCE + limits.MAX_EXPANSION * archive.stat().st_size
    files_left = limits.MAX_ARCHIVE_FILES
    pending = [(archive, target, 1)]
    with progress(None, f"Unpacking {archive.name}", unit=" files") as bar:
        while pending:
            source, folder, depth = pending.pop()
            label = archive if depth == 1 else f"{source.name} in {archive}"
            try:
                for name, size, content in _files(source):
                    room, files_left = room - max(size, 0), files_left - 1
                    if room < 0 or files_left < 0 or depth > limits.MAX_ARCHIVE_DEPTH:
                        raise _too_large(archive)
                    path = _write(content, folder, name, archive)
                    if (
                        content
                        and (stem := archive_stem(path.name))
                        and not path.name.startswith(".")
                    ):
                        pending.append((path, path.with_name(stem), depth + 1))
                    bar.update()
            except _UNREADABLE as error:
                if getattr(error, "errno", None) in _DISK_FAULTS:
                    raise
                raise GaitjaxError(
                    f"{label} is cut off, damaged or has a password ({error}). Download it again, "
                    "or unpack it yourself and give the folder."
                ) from error
            if depth > 1:
                source.unlink()


def _files(archive: Path) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    """Name, size and content. A folder has no content."""
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if entry.is_dir():
                    yield entry.filename, 0, None
                elif not stat.S_ISLNK(entry.external_attr >> 16):
                    with zipped.open(entry) as content:
                        yield entry.filename, entry.file_size, content
    else:
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.isfile() or member.isdir():
                    yield member.name, member.size, tar.extractfile(member)


def _write(content: IO[bytes] | None, folder: Path, name: str, archive: Path) -> Path:
    # Windows' rules are the stricter ones: both slashes separate, and C: is a root.
    inside = PureWindowsPath(name)
    if inside.anchor or ".." in inside.parts:
        raise GaitjaxError(
            f"{archive} holds {name!r}, which leads out of its folder. Do not use it."
        )
    path = folder.joinpath(*inside.parts)
    (path.parent if content else path).mkdir(parents=True, exist_ok=True)
    if content:
        with naming(path), open(path, "wb") as file:
            shutil.copyfileobj(content, file)
    return path


def _too_large(archive: Path) -> GaitjaxError:
    return GaitjaxError(
        f"{archive} unpacks to over {limits.MAX_EXPANSION} times its size, to over "
        f"{limits.MAX_ARCHIVE_FILES:,} files, or through over {limits.MAX_ARCHIVE_DEPTH} archives. "
        "If you trust it, unpack it yourself and give the folder."
    )
