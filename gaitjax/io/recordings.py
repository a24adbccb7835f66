"""Finding the recordings in files, folders and archives, by their names alone."""

import itertools
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gaitjax.data.names import layout_name, split_frame_number
from gaitjax.data.trees import tree_name
from gaitjax.data.walk import Skipped
from gaitjax.errors import GaitjaxError
from gaitjax.io.archives import archive_stem, unpack
from gaitjax.io.arrays import ARRAY_SUFFIXES
from gaitjax.io.camera_notes import NOTES_SUFFIX
from gaitjax.io.images import IMAGE_SUFFIXES

Format = Literal["table", "json", "array", "images", "video", "unknown"]
Inputs = str | Path | Iterable[str | Path]

_VIDEO_SUFFIXES = (
    ".avi",
    ".mp4",
    ".m4v",
    ".mov",
    ".mkv",
    ".webm",
    ".mpg",
    ".mpeg",
    ".wmv",
    ".mts",
    ".m2ts",
    ".ts",
    ".h264",
    ".asf",
    ".flv",
    ".3gp",
    ".ogv",
)
_FORMATS: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv"), "table"),
    ".json": "json",
    **dict.fromkeys(ARRAY_SUFFIXES, "array"),
    **dict.fromkeys(IMAGE_SUFFIXES, "images"),
    **dict.fromkeys(_VIDEO_SUFFIXES, "video"),
}
# What OpenGait calls two of the several files in one walk's folder.
ALIGNED_MASKS = re.compile(r"(aligned-sils|sils_aligned)\.pkl$", re.I)
POSES = re.compile("pose", re.I)
OVERLAY_SUFFIX = ".overlay.mp4"
_NOT_RECORDINGS = (NOTES_SUFFIX, OVERLAY_SUFFIX, "protocol.json")


@dataclass(frozen=True)
class Recording:
    """One file, or the numbered files of one folder, in order: images, or OpenPose's frames."""

    name: str
    format: Format
    folder: Path
    file_names: tuple[str, ...]

    @property
    def files(self) -> list[Path]:
        return [self.folder / name for name in self.file_names]

    @property
    def path(self) -> Path:
        return self.folder / self.file_names[0] if len(self.file_names) == 1 else self.folder


def as_paths(inputs: Inputs) -> list[Path]:
    listed = [inputs] if isinstance(inputs, str | Path) else inputs
    return [Path(path).expanduser() for path in listed]


def find_recordings(inputs: Inputs, scratch: Path) -> list[Recording]:
    """Searches folders at every depth. Archives are unpacked below `scratch`.

    In a folder, hidden files and those of other types are passed over. A file that is named in
    `inputs` is always returned, with the format "unknown" if need be.
    """
    recordings: list[Recording] = []
    # Frames may be named one by one, as by a shell's wildcard, and are still one walk.
    frames: dict[Path, list[str]] = defaultdict(list)
    paths = as_paths(inputs)
    for path in paths:
        if not path.exists():
            raise GaitjaxError(f"{path} does not exist. Check the path.")
    for path in paths:
        if path.is_dir():
            recordings.extend(_in_tree(path, scratch, set()))
        elif archive_stem(path.name):
            recordings.extend(_in_archive(path, scratch))
        elif _is_frame(path.name):
            frames[path.parent].append(path.name)
        elif path.suffix.lower() == ".txt":  # As spreadsheets name a table with tabs.
            recordings.append(Recording(path.stem, "table", path.parent, (path.name,)))
        else:
            recordings.append(_single(path.parent, path.name))
    for folder, names in frames.items():
        recordings.extend(_in_folder(folder, names))
    return recordings


def as_in_archives(skipped: Iterable[Skipped], scratch: Path) -> list[Skipped]:
    """Names unpacked files by their place in the archive, as `scratch` will be gone."""
    unpacked = re.compile(re.escape(str(scratch)) + r"[/\\]\w+[/\\]")
    return [Skipped(*(unpacked.sub("", text) for text in entry)) for entry in skipped]


def name_of(path: Path) -> str:
    """Like 075-nm-01-090 where the layout gives that, else the file's stem."""
    whole = Path(os.path.abspath(path))
    own = layout_name(whole.with_suffix("").as_posix())
    in_tree = whole.suffix.lower() == ".pkl" and tree_name(whole.with_suffix("").as_posix())
    return own or layout_name(whole.parent.as_posix()) or in_tree or path.stem


def told_apart(named: Sequence[tuple[str, Path]]) -> list[str]:
    """A name that several files have gets the part of each one's path that differs."""
    places: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    parts = [Path(os.path.abspath(path)).parts for _, path in named]
    for (name, _), own in zip(named, parts, strict=True):
        places[name].add(own)
    differing = {
        name: slice(_shared(alike), -_shared(own[::-1] for own in alike) or None)
        for name, alike in places.items()
        if len(alike) > 1
    }
    return [
        f"{name} ({' '.join(own[differing[name]]) or own[-2]})" if name in differing else name
        for (name, _), own in zip(named, parts, strict=True)
    ]


def _shared(paths: Iterable[tuple[str, ...]]) -> int:
    """How many parts they all begin with."""
    return len(
        list(itertools.takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False)))
    )


def _in_tree(folder: Path, scratch: Path, visited: set[Path]) -> Iterator[Recording]:
    # Datasets are often assembled from links, and a link may lead in a circle.
    if (real := folder.resolve()) in visited or real == scratch.resolve():
        return
    visited.add(real)
    with os.scandir(folder) as listing:
        entries = sorted(
            (entry for entry in listing if not entry.name.startswith((".", "__MACOSX", "~$"))),
            key=lambda entry: entry.name,
        )
    if not entries and (missing := layout_name(real.as_posix())):
        yield Recording(missing, "images", folder, ())
    files = [entry.name for entry in entries if entry.is_file()]
    yield from _in_folder(folder, [name for name in files if not name.endswith(_NOT_RECORDINGS)])
    for entry in entries:
        if entry.is_dir():
            yield from _in_tree(folder / entry.name, scratch, visited)
        # An archive that lies beside its own unpacked folder would give every walk twice.
        elif (stem := archive_stem(entry.name)) and not (folder / stem).is_dir():
            yield from _in_archive(folder / entry.name, scratch)


def _in_archive(archive: Path, scratch: Path) -> Iterator[Recording]:
    target = Path(tempfile.mkdtemp(dir=scratch)) / (archive_stem(archive.name) or "").strip(".")
    target.mkdir(exist_ok=True)
    unpack(archive, target)
    return _in_tree(target, scratch, set())


def _in_folder(folder: Path, file_names: Iterable[str]) -> Iterator[Recording]:
    series: dict[tuple[str, Format], list[tuple[int, str]]] = defaultdict(list)
    for name in _without_rivals(list(file_names)):
        stem = os.path.splitext(name)[0]
        prefix, number = split_frame_number(stem)
        if _is_frame(name) and number is not None and not layout_name(stem):
            series[prefix, _format(name)].append((number, name))
        elif _format(name) != "unknown":
            yield _single(folder, name)
    whole = Path(os.path.abspath(folder))
    for (prefix, format_), members in series.items():
        names = tuple(name for _, name in sorted(members))
        in_layout = layout_name((whole / prefix).as_posix())
        if len(series) == 1:
            in_layout = in_layout or layout_name(whole.as_posix())
        if len(names) == 1 and not in_layout:
            yield _single(folder, names[0])
        else:
            plain = prefix if prefix and len(series) > 1 else whole.name
            yield Recording(in_layout or plain, format_, folder, names)


def _without_rivals(file_names: list[str]) -> list[str]:
    """Beside a walk's aligned masks, OpenGait keeps its raw ones, its sizes and its colours."""
    pickles = [name for name in file_names if name.endswith(".pkl")]
    if sum(map(bool, map(ALIGNED_MASKS.search, pickles))) != 1:
        return file_names
    rivals = {name for name in pickles if not (ALIGNED_MASKS.search(name) or POSES.search(name))}
    return [name for name in file_names if name not in rivals]


def _single(folder: Path, file_name: str) -> Recording:
    return Recording(name_of(folder / file_name), _format(file_name), folder, (file_name,))


def _format(file_name: str) -> Format:
    return _FORMATS.get(os.path.splitext(file_name)[1].lower(), "unknown")


def _is_frame(file_name: str) -> bool:
    return _format(file_name) == "images" or file_name.endswith("_keypoints.json")
