"""GaitGraph's pose CSV: one row per frame, named like ./001-nm-01-090/000017.jpg."""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from jaxtyping import Float, Int

from gaitjax.data.limits import MAX_POSE_CSV_BYTES, MB, check_file
from gaitjax.data.names import layout_name
from gaitjax.data.poses import pose_walk
from gaitjax.data.skeleton import JOINTS
from gaitjax.data.tables import Header, find_header, not_text
from gaitjax.data.walk import PoseWalk, Skipped
from gaitjax.errors import GaitjaxError
from gaitjax.storage import atomic_write

_VALUES = tuple(f"{joint}_{field}" for joint in JOINTS for field in ("x", "y", "conf"))
COLUMNS = ("image_name", *_VALUES)
# The folder, then the last number before the suffix.
_IMAGE_NAME = (
    r"^(?P<folder>(?:.*[/\\])?)(?:[^/\\]*[^/\\\d])??(?P<frame>\d{1,18})"
    r"[^/\\\d]*?(?:\.[a-zA-Z]\w*)?\s*$"
)
_MISSING = [*arrow_csv.ConvertOptions().null_values, "None", "none", "-", " "]

_Rows = tuple[Int[np.ndarray, " rows"], Float[np.ndarray, "rows 17 3"]]


def is_pose_csv(path: Path) -> bool:
    """Whether the header names any joint, as that of a manifest or of results does not."""
    return not set(_VALUES).isdisjoint(find_header(path, COLUMNS).columns)


def read_pose_csv(path: str | Path, *more: str | Path) -> tuple[list[PoseWalk], list[Skipped]]:
    """The walks in one file, or in the parts of a split one, sorted by name.

    Rows may come in any order. Rows and walks that cannot be used are returned as skipped; a
    file that is cut off, or that has the wrong columns, is an error.
    """
    pieces: dict[str, list[_Rows]] = defaultdict(list)
    skipped: list[Skipped] = []
    for file in map(Path, (path, *more)):
        for batch in _batches(file, skipped):
            for name, rows in _split_by_walk(file, batch, skipped):
                pieces[name].append(rows)
    walks = []
    for name in sorted(pieces):
        frames, keypoints = map(np.concatenate, zip(*pieces.pop(name), strict=True))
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
    header.require(path, COLUMNS, "image_name, then x, y and conf of each COCO joint: nose_x, ...")
    if not any(header.rows):
        return
    ragged: list[arrow_csv.InvalidRow] = []

    def note(row: arrow_csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    try:
        with pa.OSFile(str(path)) as file:
            yield from arrow_csv.open_csv(
                file,
                arrow_csv.ReadOptions(
                    column_names=header.columns,
                    skip_rows=header.line,
                    block_size=4 * MB,
                    use_threads=False,
                ),
                arrow_csv.ParseOptions(delimiter=header.delimiter, invalid_row_handler=note),
                arrow_csv.ConvertOptions(
                    column_types={"image_name": pa.string()} | dict.fromkeys(_VALUES, pa.float32()),
                    include_columns=COLUMNS,
                    null_values=_MISSING,
                    decimal_point=_decimal_point(header),
                ),
            )
    except pa.ArrowInvalid as error:
        raise _explain(path, header, error) from error
    skipped.extend(_ragged_rows(path, header, ragged))


def _decimal_point(header: Header) -> str:
    comma_number = r'"-?\d+,\d+"' if header.delimiter == "," else r"\d,\d"
    commas = sum(len(re.findall(comma_number, row)) for row in header.rows)
    points = sum(len(re.findall(r"\d\.\d", row)) for row in header.rows)
    return "," if commas > points else "."


def _explain(path: Path, header: Header, error: pa.ArrowInvalid) -> GaitjaxError:
    found = re.search(r"column #(\d+): (?:Row #(\d+))?.*invalid value ('.*')", str(error))
    if not found:
        return not_text(path, error)
    row = f", row {found[2]}" if found[2] else ""
    return GaitjaxError(
        f"{path}{row}: {header.columns[int(found[1])]} is {found[3][:40]}, which is not a number "
        f"with the decimal mark '{_decimal_point(header)}'. Correct it, or leave the cell empty."
    )


def _ragged_rows(path: Path, header: Header, rows: list[arrow_csv.InvalidRow]) -> Iterator[Skipped]:
    """A short row is a frame in which nobody was found, unless the file ends in it."""
    rows = [row for row in rows if row.text.strip(f" \t{header.delimiter}")]
    for row in rows:
        place = f"{path}, row {row.number}"
        cells = f"has {row.actual_columns} cells, and the header has {row.expected_columns}"
        if row.actual_columns > row.expected_columns:
            raise GaitjaxError(f"{place} {cells}. Check its joints and its decimal marks.")
        if row is rows[-1] and _ends_with(path, row.text.encode()):
            raise GaitjaxError(f"{path} is cut off: its last row {cells}. Copy it again.")
        yield Skipped(place, f"The row {cells}.")


def _ends_with(path: Path, tail: bytes) -> bool:
    with open(path, "rb") as file:
        file.seek(-len(tail), 2)
        return file.read() == tail


def _split_by_walk(
    path: Path, batch: pa.RecordBatch, skipped: list[Skipped]
) -> Iterator[tuple[str, _Rows]]:
    parts = pc.extract_regex(batch["image_name"], _IMAGE_NAME)
    if parts.null_count:
        for row in batch.filter(parts.is_null()).to_pylist():
            if any(row.values()):
                reason = "Its image_name has no frame number, as in ./walk/000017.jpg."
                skipped.append(Skipped(f"{path}, row {row['image_name']!r}", reason))
        batch, parts = batch.filter(parts.is_valid()), parts.drop_null()
    folders = parts.field("folder").dictionary_encode()
    frames = parts.field("frame").cast(pa.int64()).to_numpy()
    columns = [batch[column].to_numpy(zero_copy_only=False) for column in _VALUES]
    keypoints = np.ascontiguousarray(np.stack(columns).T).reshape(-1, len(JOINTS), 3)
    codes = folders.indices.to_numpy()
    order = np.argsort(codes, kind="stable")
    bounds = itertools.pairwise([0, *np.bincount(codes).cumsum()])
    for folder, (start, stop) in zip(folders.dictionary.to_pylist(), bounds, strict=True):
        rows = order[start:stop]
        yield _walk_name(folder) or path.stem, (frames[rows], keypoints[rows])


def _walk_name(folder: str) -> str:
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", folder.strip()))
    name = "/".join(part for part in parts if part not in ("", "."))
    return layout_name(name) or name
