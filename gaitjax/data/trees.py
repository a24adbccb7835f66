"""The labels in OpenGait's trees of five data sets. A walk's folder is PERSON/TYPE/VIEW."""

import re
from collections.abc import Callable
from typing import NamedTuple

from gaitjax.data.names import Label, layout_name

# SUSTech1K's cameras that stand farther or nearer are views of their own, numbered as neighbours.
DISTANCES = {"": 0, "far": 1, "near": 2}


class Tree(NamedTuple):
    """Patterns for the three folders' names, and what makes a label of those names."""

    example: str
    patterns: tuple[str, str, str]
    label: Callable[[str, str, str], Label]

    def read(self, text: str, separators: str = "-/") -> tuple[str, Label] | None:
        """The name and the label of a path, without suffix, that ends in a walk or its file."""
        folders = f"[{separators}]".join(f"({pattern})" for pattern in self.patterns)
        found = re.search(rf"(?:^|/){folders}(?:/[^/]+)?$", text, re.I | re.A)
        return found and ("-".join(found.groups()), self.label(*found.groups()))


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


def _gait3d(person: str, clip: str, sequence: str) -> Label:
    camera, video = _numbers(clip)
    return Label(person, f"video{video}", _numbers(sequence)[0], camera)


def _ccpg(person: str, clothes: str, place: str) -> Label:
    camera, walk = _numbers(place)
    return Label(person, clothes.lower(), walk, camera)


def _sustech1k(person: str, variation: str, view: str) -> Label:
    return Label(person, variation.lower(), 1, int(view[:3]) + DISTANCES[view[4:].lower()])


TREES = {
    "oumvlp": Tree(
        "00001/00/015",
        (r"\d{5}", "0[01]", r"\d{3}"),
        lambda person, sequence, view: Label(person, sequence, 1, int(view)),
    ),
    "gait3d": Tree(
        "0002/camid33_videoid2/seq0",
        (r"\d{4}", r"camid\d{1,9}_videoid\d{1,9}", r"seq\d{1,9}"),
        _gait3d,
    ),
    "grew": Tree(
        "00001train/00/WALK",
        (r"\d{5}(?:train)?|probe", "0[0-3]", r"\w+"),
        lambda person, role, walk: Label(person.lower(), role, 1, 0),
    ),
    "ccpg": Tree("100/U0_D0/01_0", (r"\d{3}", r"U\d_D\d(?:_BG)?", r"\d\d_\d"), _ccpg),
    "sustech1k": Tree(
        "0000/00-nm/000",
        (r"\d{4}", r"\d\d(?:-[a-z]+)+", r"\d{3}(?:-far|-near)?"),
        _sustech1k,
    ),
}


def tree_name(file: str) -> str | None:
    """The name that one of these layouts gives the walk in this file, if any does."""
    found = (tree.read(file, "/") for tree in TREES.values())
    return next((name for name, _ in filter(None, found)), None)


def is_public_name(name: str) -> bool:
    """Whether a walk is named as in CASIA's layouts or in these."""
    return bool(layout_name(name)) or any(tree.read(name, "-") for tree in TREES.values())
