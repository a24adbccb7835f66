"""GaitGraph's pose CSV: one row per frame, named like ./001-nm-01-090/000017.jpg."""

import io
import itertools
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from jaxtyping import Float, Int

from gaitjax.data.names import layout_name
from gaitjax.data.poses import pose_walk
from gaitjax.data.skeleton import JOINTS
from gaitjax.data.walk import PoseWalk, Skipped
from gaitjax.errors import GaitjaxError
from gaitjax.io.csv_header import ENCODING, Header, find_header, not_text
from gaitjax.io.limits import MAX_POSE_CSV_BYTES, MB, check_file
from gaitjax.io.storage import atomic_write

_VALUES = tuple(f"{joint}_{field}" for joint in JOINTS for field in ("x", "y", "conf"))
COLUMNS = ("image_name", *_VALUES)
# What is the same in a walk's frames, then the last number before the suffix.
_IMAGE_NAME = r"^(?P<start>(?:.*[/\\])?[^/\\]*?)(?P<frame>\d{1,18})[^/\\\d]*?(?:\.[a-zA-Z]\w*)?$"
# With the column names among them, a second header in two joined files is an empty row.
_MISSING = [*arrow_csv.ConvertOptions().null_values, "None", "none", "-", " ", *_VALUES]

_BLOCK_CHARACTERS = 4 * MB
_LONGEST_LINE = MB

_Rows = tuple[Int[np.ndarray, " rows"], Float[np.ndarray, "rows 17 3"]]


def is_pose_csv(path: Path) -> bool:
    """Whether the header names any joint, as that of a manifest or of results does not."""
    return not set(_VALUES).isdisjoint(find_header(path, COLUMNS).columns)


def read_pose_csv(path: str | Path, *more: str | Path) -> tuple[list[PoseWalk], list[Skipped]]:
    """The walks in one file, or in the parts of a split one, sorted by name.

    Rows may come in any order. Rows and walks that cannot be used are returned as skipped; a
    file that is cut off, or that has the wrong columns, is an error.
    """
    pieces: dict[tuple[str, str], list[_Rows]] = defaultdict(list)
    skipped: list[Skipped] = []
    for file in map(Path, (path, *more)):
        for batch in _batches(file, skipped):
            for key, rows in _split_by_walk(file, batch, skipped):
                pieces[key].append(rows)
    walks, series = [], Counter(folder for folder, _ in pieces)
    for folder, prefix in sorted(pieces):
        frames, keypoints = map(np.concatenate, zip(*pieces.pop((folder, prefix)), strict=True))
        name = f"{folder}-{prefix}" if prefix and series[folder] > 1 else folder
        try:
            walks.append(pose_walk(name, keypoints, frames))
        except GaitjaxError as error:
            skipped.append(Skipped(name, str(error)))
    if not walks and not skipped:
        raise GaitjaxError(f"{path} has a header but no rows. Export it again.")
    return walks, skipped


def write_pose_csv(path: str | Path, walks: Iterable[PoseWalk]) -> None:
    """Writes walks as they arrive, with all of float32's digits, and replaces `path` at the end.

    Every name starts with "./", so no spreadsheet takes one for a formula.
    """
    options = arrow_csv.WriteOptions(include_header=False)
    bare = arrow_csv.WriteOptions(include_header=False, quoting_style="none")
    with atomic_write(Path(path)) as file:
        file.write(",".join(COLUMNS).encode() + b"\n")
        for walk in walks:
            folder = " ".join(walk.name.splitlines())
            names = [f"./{folder}/{frame:06d}.jpg" for frame in walk.frames]
            values = walk.keypoints.astype(np.float32).reshape(-1, len(_VALUES))
            # GaitGraph's own loader does not know quotes, so they appear only where needed.
            needs_quotes = "," in folder or '"' in folder
            table = pa.table([names, *values.T], names=COLUMNS)
            arrow_csv.write_csv(table, file, options if needs_quotes else bare)


def _batches(path: Path, skipped: list[Skipped]) -> Iterator[pa.RecordBatch]:
    check_file(path, MAX_POSE_CSV_BYTES)
    header = find_header(path, COLUMNS)
    header.require(path, COLUMNS, "image_name, then nose_x, nose_y, nose_conf and so on")
    parse = _parser(header)
    for first_line, block in _blocks(path, header):
        try:
            yield from parse(block)
        except pa.ArrowInvalid:
            # Looking at each line is slow, so it waits for a block that needs it.
            whole = _whole_rows(path, header, enumerate(io.StringIO(block), first_line), skipped)
            try:
                yield from parse("".join(whole.values())) if whole else ()
            except pa.ArrowInvalid as error:
                raise _explain(path, header, list(whole), error) from error


def _blocks(path: Path, header: Header) -> Iterator[tuple[int, str]]:
    """A few megabytes of lines at a time, and the number of the first."""
    try:
        with open(path, encoding=ENCODING) as file:
            number = len(list(itertools.islice(file, header.line))) + 1
            while start := file.read(_BLOCK_CHARACTERS):
                rest = file.readline(_LONGEST_LINE)
                if len(rest) == _LONGEST_LINE:
                    raise GaitjaxError(f"{path} has a line of over 1 MB. Check that it is a CSV.")
                yield number, start + rest
                number += start.count("\n") + rest.count("\n")
    except UnicodeDecodeError as error:
        raise not_text(path, error) from error


def _parser(header: Header) -> Callable[[str], list[pa.RecordBatch]]:
    options = (
        arrow_csv.ReadOptions(column_names=header.columns, block_size=16 * MB, use_threads=False),
        arrow_csv.ParseOptions(delimiter=header.delimiter),
        arrow_csv.ConvertOptions(
            column_types={"image_name": pa.string()} | dict.fromkeys(_VALUES, pa.float32()),
            include_columns=COLUMNS,
            null_values=_MISSING,
            decimal_point=_decimal_point(header),
        ),
    )

    def parse(lines: str) -> list[pa.RecordBatch]:
        # Arrow gets a copy of its own. If one of its threads still holds any Python object when
        # the interpreter exits, the process aborts.
        copy = pa.BufferOutputStream()
        copy.write(lines.encode())
        return arrow_csv.read_csv(pa.BufferReader(copy.getvalue()), *options).to_batches()

    return parse


def _decimal_point(header: Header) -> str:
    comma_number = r'"-?\d+,\d+"' if header.delimiter == "," else r"\d,\d"
    commas = sum(len(re.findall(comma_number, row)) for row in header.rows)
    points = sum(len(re.findall(r"\d\.\d", row)) for row in header.rows)
    return "," if commas > points else "."


def _explain(path: Path, header: Header, lines: list[int], error: pa.ArrowInvalid) -> GaitjaxError:
    found = re.search(r"column #(\d+): Row #(\d+).*invalid value ('.*')", str(error))
    if not found:
        return not_text(path, error)
    return GaitjaxError(
        f"{path}, line {lines[int(found[2]) - 1]}: {header.columns[int(found[1])]} is "
        f"{found[3][:40]}, which is not a plain number with the decimal mark "
        f"'{_decimal_point(header)}'. Correct it, or leave the cell empty."
    )


def _whole_rows(
    path: Path, header: Header, lines: Iterable[tuple[int, str]], skipped: list[Skipped]
) -> dict[int, str]:
    """A short row is a frame in which nobody was found, unless the file ends in it."""
    whole = {}
    for number, line in lines:
        if not line.strip(f" \t\n{header.delimiter}"):
            continue
        count = re.sub(r'"[^"]*"', "", line).count(header.delimiter) + 1
        place = f"{path}, line {number}"
        problem = f"{place} has {count} cells, and the header has {len(header.columns)}."
        if count == len(header.columns):
            whole[number] = line
        elif count > len(header.columns):
            raise GaitjaxError(f"{problem} Check its joints and its decimal marks.")
        elif not line.endswith("\n"):
            raise GaitjaxError(f"{problem} The file is cut off: copy it again.")
        else:
            skipped.append(Skipped(place, problem))
    return whole


def _split_by_walk(
    path: Path, batch: pa.RecordBatch, skipped: list[Skipped]
) -> Iterator[tuple[tuple[str, str], _Rows]]:
    parts = pc.extract_regex(batch["image_name"], _IMAGE_NAME)
    if parts.null_count:
        for row in batch.filter(parts.is_null()).to_pylist():
            if any(row[column] is not None for column in _VALUES):
                reason = "Its image_name has no frame number, as in ./walk/000017.jpg."
                skipped.append(Skipped(f"{path}, row {row['image_name']!r}", reason))
        batch, parts = batch.filter(parts.is_valid()), parts.drop_null()
    starts = parts.field("start").dictionary_encode()
    frames = parts.field("frame").cast(pa.int64()).to_numpy()
    columns = [batch[column].to_numpy(zero_copy_only=False) for column in _VALUES]
    keypoints = np.ascontiguousarray(np.stack(columns).T).reshape(-1, len(JOINTS), 3)
    codes = starts.indices.to_numpy()
    order = np.argsort(codes, kind="stable")
    bounds = itertools.pairwise([0, *np.bincount(codes).cumsum()])
    for start, (first, end) in zip(starts.dictionary.to_pylist(), bounds, strict=True):
        rows = order[first:end]
        yield _series(start, path.stem), (frames[rows], keypoints[rows])


def _series(start: str, stem: str) -> tuple[str, str]:
    """The name that a frame's folder gives its walk, and how the frame's own name begins."""
    *parts, prefix = re.split(r"[/\\]", unicodedata.normalize("NFC", start.strip()))
    folder, prefix = "/".join(part for part in parts if part not in ("", ".")), prefix.strip("-_ .")
    named = layout_name(folder) or layout_name(prefix)
    return (named, "") if named else (folder or stem, prefix)
