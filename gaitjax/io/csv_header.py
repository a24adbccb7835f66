"""Finding the header of a CSV file, however a spreadsheet has saved it."""

import csv
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from gaitjax.errors import GaitjaxError

ENCODING = "utf-8-sig"
_DELIMITERS = ",;\t|"
_SEARCHED_CHARACTERS = 2**18
_SEARCHED_LINES = 50
_LONGEST_HEADER = 2**16


@dataclass(frozen=True)
class Header:
    """`columns` are in lower case, with underscores. `rows` are the first lines below them."""

    line: int
    delimiter: str
    columns: list[str]
    rows: list[str]

    def require(self, path: Path, wanted: Collection[str], example: str) -> None:
        if missing := [column for column in wanted if column not in self.columns]:
            more = f" and {len(missing) - 4} more" if len(missing) > 4 else ""
            raise GaitjaxError(
                f"{path} has no column {', '.join(missing[:4])}{more}. Its header must hold "
                f"{example}."
            )
        if twice := [column for column in wanted if self.columns.count(column) > 1]:
            raise GaitjaxError(f"{path} has the column {twice[0]} twice. Remove one.")


def find_header(path: Path, wanted: Collection[str]) -> Header:
    """The line near the top, and the delimiter, that give most of the `wanted` columns."""
    try:
        with open(path, encoding=ENCODING) as file:
            lines = file.read(_SEARCHED_CHARACTERS).split("\n")
        candidates = [
            Header(number, delimiter, _columns(line[:_LONGEST_HEADER], delimiter), [])
            for number, line in enumerate(lines[:_SEARCHED_LINES], 1)
            for delimiter in _DELIMITERS
        ]
    except (UnicodeDecodeError, csv.Error) as error:
        raise not_text(path, error) from error
    best = max(candidates, key=lambda header: len(set(wanted).intersection(header.columns)))
    return Header(best.line, best.delimiter, best.columns, lines[best.line :])


def not_text(path: Path, error: Exception) -> GaitjaxError:
    return GaitjaxError(f"{path} is not a CSV file in UTF-8 ({error}). Save it as 'CSV UTF-8'.")


def _columns(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]
