"""What file names say about a walk: its name, its labels and its frames' order."""

import re
from typing import NamedTuple

_START = r"(?<![^\W_])"
# The optional tail is OpenGait's 001/nm-01/090/090.pkl, or FastPoseGait's and CASIA's repeats.
_CASIA_B = re.compile(_START + r"(\d{3})[-_/](nm|bg|cl)[-_]?(\d\d)[-_/](\d{3})(?:/\4)?$", re.I)
_CASIA_A = re.compile(_START + r"([a-z]+)[-/](00|45|90)_([1-4])$", re.I)
_SPELLED = re.compile(r"(.+)-([^-]+)-(\d{1,9})-(-?\d{1,9})")
_NUMBERED = re.compile(r"(.*?)[-_ .]*(\d{1,18})\D*")


class Label(NamedTuple):
    """Who walks, and how."""

    person: str
    condition: str
    walk: int
    view: int

    @property
    def name(self) -> str:
        return f"{self.person}-{self.condition}-{self.walk:02d}-{self.view:03d}"


def casia_b_label(path: str) -> Label | None:
    """The label of a path, without suffix, that ends like 075-nm-01-090 or 075/nm-01/090."""
    found = _CASIA_B.search(path)
    return Label(found[1], found[2].lower(), int(found[3]), int(found[4])) if found else None


def casia_a_label(path: str) -> Label | None:
    """The label of a path, without suffix, that ends like fyc-00_1 or fyc/00_1."""
    found = _CASIA_A.search(path)
    return Label(found[1].lower(), "nm", int(found[3]), int(found[2])) if found else None


def spelled_label(name: str) -> Label | None:
    """The label whose `name` this is, such as Anna-bg-01-090."""
    found = _SPELLED.fullmatch(name)
    return Label(found[1], found[2].lower(), int(found[3]), int(found[4])) if found else None


def layout_name(path: str) -> str | None:
    """The name that one of CASIA's layouts gives the walk at this path, if any does."""
    if label := casia_b_label(path):
        return label.name
    if label := casia_a_label(path):
        return f"{label.person}-{label.view:02d}_{label.walk}"
    return None


def split_frame_number(stem: str) -> tuple[str, int | None]:
    """Splits "walk-017" into ("walk", 17), at its last number."""
    found = _NUMBERED.fullmatch(stem)
    return (found[1], int(found[2])) if found else (stem, None)


def walker_of(walk_name: str) -> str:
    """NAME-walker2 for NAME-walker2-pass1."""
    return re.sub(r"-pass\d+$", "", walk_name)


def clip_of(walk_name: str) -> str:
    """NAME for NAME-walker2-pass1."""
    return re.sub(r"-walker\d+$", "", walker_of(walk_name))


def is_called(walk_name: str, name: str) -> bool:
    """A walker's name stands for all their passes."""
    return name in (walk_name, walker_of(walk_name))
