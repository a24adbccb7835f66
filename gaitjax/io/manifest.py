"""A manifest: the CSV file in which users label their own recordings."""

import csv
import itertools
import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gaitjax.data.names import Label
from gaitjax.data.walk import Camera
from gaitjax.errors import GaitjaxError
from gaitjax.io.csv_header import ENCODING, find_header, not_text
from gaitjax.io.limits import MAX_TEXT_BYTES, check_file

COLUMNS = ("path", "person", "condition", "walk", "view")
_CAMERA_COLUMNS = ("width", "height", "fps")


@dataclass(frozen=True)
class Entry:
    """One row. `clip` picks a walk by name, from a file that holds several."""

    path: Path
    label: Label
    camera: Camera | None = None
    clip: str = ""


def read_manifest(path: Path) -> list[Entry]:
    """All rows, checked. Paths count from the manifest's folder."""
    entries: list[Entry] = []
    lines: dict[str, int] = {}
    for line, cells in _rows(path):
        try:
            entry = _entry(path.parent, cells)
        except ValueError as error:
            raise GaitjaxError(f"{path}, line {line}: {error}") from None
        if (earlier := lines.setdefault(entry.label.name, line)) != line:
            raise GaitjaxError(
                f"{path}, lines {earlier} and {line} are both {entry.label.name}. Remove one, or "
                "give it another walk number."
            )
        entries.append(entry)
    if not entries:
        raise GaitjaxError(f"{path} has a header but no rows. Add one row per recording.")
    return entries


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    check_file(path, MAX_TEXT_BYTES)
    header = find_header(path, COLUMNS)
    optional = [column for column in (*_CAMERA_COLUMNS, "clip") if column in header.columns]
    header.require(path, [*COLUMNS, *optional], ", ".join(COLUMNS))
    try:
        with open(path, encoding=ENCODING, newline="") as file:
            lines = itertools.islice(file, header.line, None)
            rows = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
            for row in rows:
                cells = [unicodedata.normalize("NFC", cell.strip()) for cell in row]
                line = header.line + rows.line_num
                if any(cells[len(header.columns) :]):
                    raise GaitjaxError(
                        f"{path}, line {line} has more cells than the header. Put quotes around "
                        f"a value that holds {header.delimiter!r}."
                    )
                if any(cells):
                    yield line, dict(zip(header.columns, cells, strict=False))
    except (UnicodeDecodeError, csv.Error) as error:
        raise not_text(path, error) from error


def _entry(folder: Path, cells: dict[str, str]) -> Entry:
    has_camera = any(cells.get(column) for column in _CAMERA_COLUMNS)
    for column in (*COLUMNS, *(_CAMERA_COLUMNS if has_camera else ())):
        if not cells.get(column):
            raise ValueError(f"{column} is empty. Fill it in.")
    person, condition = " ".join(cells["person"].split()), cells["condition"].lower()
    if any(unicodedata.category(character) == "Cc" for character in person + condition):
        raise ValueError(f"{person!r} or {condition!r} holds a control character. Type it again.")
    walk, view = _whole(cells, "walk", 0, 10**6), _whole(cells, "view", -360, 360)
    camera = None
    if has_camera:
        width, height = (_whole(cells, side, 16, 20_000) for side in ("width", "height"))
        camera = Camera(width, height, _number(cells, "fps", 1, 1000))
    label = Label(person, condition, walk, view)
    return Entry(_existing(folder, cells["path"]), label, camera, cells.get("clip", ""))


def _number(cells: dict[str, str], column: str, lowest: int, highest: int) -> float:
    # Three digits after a mark may be thousands (1,920) or decimals, unless it is a frame rate.
    decimals = r"\d+(?:[eE][-+]?\d+)?" if column == "fps" else r"\d\d?"
    found = re.fullmatch(rf"([-+]?[0-9]+(?:[.,]{decimals})?)\s*°?", cells[column])
    if not found or not lowest <= (value := float(found[1].replace(",", "."))) <= highest:
        raise ValueError(
            f"{column} is {cells[column]!r}. Give a plain number from {lowest} to {highest}."
        )
    return value


def _whole(cells: dict[str, str], column: str, lowest: int, highest: int) -> int:
    value = _number(cells, column, lowest, highest)
    if not value.is_integer():
        raise ValueError(f"{column} is {cells[column]!r}. Give a whole number.")
    return int(value)


def _existing(folder: Path, written: str) -> Path:
    path = folder / os.path.expanduser(written.replace("\\", "/"))
    # macOS stores accents apart from their letters, and copies of its files keep that.
    for spelling in (path, Path(unicodedata.normalize("NFD", str(path)))):
        if os.path.exists(spelling):
            return spelling
    raise ValueError(f"{path} does not exist. Paths count from the manifest's folder.")
