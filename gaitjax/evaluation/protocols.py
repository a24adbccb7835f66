"""Protocols as data: who trains, who is tested, and which walks are gallery and probes."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Shaped

from gaitjax.data.dataset import Dataset, Labels
from gaitjax.errors import GaitjaxError
from gaitjax.io.storage import read_json

# Keys of a result that are not probe sets.
RESERVED_NAMES = ("about", "notes", "controls")


@dataclass(frozen=True)
class Selection:
    """The walks that match every list. An empty list matches all."""

    conditions: tuple[str, ...] = ()
    walks: tuple[int, ...] = ()
    views: tuple[int, ...] = ()

    def matches(self, labels: Labels) -> Bool[np.ndarray, " walks"]:
        keep = np.ones(len(labels), bool)
        conditions = [condition.lower() for condition in self.conditions]
        for wanted, found in (
            (conditions, np.char.lower(labels.condition.astype(str))),
            (self.walks, labels.walk),
            (self.views, labels.view),
        ):
            if wanted:
                keep &= np.isin(found, wanted)
        return keep

    @classmethod
    def from_dict(cls, stated: Any, where: str) -> "Selection":
        _check_keys(stated, ("conditions", "walks", "views"), where)
        conditions = tuple(str(value) for value in _listed(stated.get("conditions", ())))
        try:
            walks, views = (
                tuple(int(str(value)) for value in _listed(stated.get(key, ())))
                for key in ("walks", "views")
            )
        except ValueError as error:
            raise GaitjaxError(f"{where}: walks and views are whole numbers ({error}).") from None
        return cls(conditions, walks, views)


@dataclass(frozen=True)
class Protocol:
    """`train` and `test` list people by name or by a range of numbers, such as "1-74".

    With no `test`, everyone outside `train` is tested. Walks under `min_frames` are left out.
    `people` is the size of the full data set, if known, so results can say when some are missing.
    """

    name: str
    gallery: Selection
    probes: Mapping[str, Selection] = field(hash=False)
    train: tuple[str, ...] = ()
    test: tuple[str, ...] = ()
    min_frames: int = 0
    people: int = 0

    def is_training(self, labels: Labels) -> Bool[np.ndarray, " walks"]:
        return among(labels.person, self.train) & labels.long_enough(self.min_frames)

    def is_test(self, labels: Labels) -> Bool[np.ndarray, " walks"]:
        trains = among(labels.person, self.train)
        tested = among(labels.person, self.test) if self.test else ~trains
        if (tested & trains).any():
            raise GaitjaxError(
                f"Protocol {self.name} has person {labels.person[tested & trains][0]} among both "
                "the training and the test subjects. Keep each person in one list."
            )
        return tested & labels.long_enough(self.min_frames)

    def unmatched(self, people: Iterable[str]) -> list[str]:
        """What a user has listed that is none of them. A built-in split may lack its subjects."""
        names = set(people)
        listed = () if self in PROTOCOLS.values() else self.train + self.test
        return [e for e in listed if e not in names and not among(np.array([*names]), [e]).any()]

    def check_names(self, people: Iterable[str], where: str) -> None:
        """Whoever a misspelled name meant would be tested, and not trained on."""
        names = sorted(set(people))
        if unmatched := self.unmatched(names):
            nearest = difflib.get_close_matches(unmatched[0], names, 3, 0)
            raise GaitjaxError(
                f"Protocol {self.name} lists {unmatched[0]!r}, who is nobody in {where}. "
                f"Correct it, or remove it. The nearest names there are {', '.join(nearest)}."
            )

    def checked(self, dataset: Dataset) -> "Protocol":
        self.check_names(dataset.labels.person.tolist(), dataset.name)
        return self

    def for_validation(self, labels: Labels, count: int) -> "Protocol":
        """Tests on the last `count` training subjects, and trains on the others."""
        people = np.unique(labels.person[self.is_training(labels)]).tolist()
        if not 2 <= count <= len(people) - 2:
            raise GaitjaxError(
                f"validation_people={count} must hold out at least 2 of the {len(people)} "
                "training subjects and leave at least 2."
            )
        train, test = tuple(people[:-count]), tuple(people[-count:])
        return replace(self, name=f"{self.name}, validation", train=train, test=test)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stated: Any, where: str = "The protocol") -> "Protocol":
        keys = ("name", "gallery", "probes", "train", "test", "min_frames", "people")
        _check_keys(stated, keys, where)
        probes = stated.get("probes")
        if "gallery" not in stated or not isinstance(probes, dict) or not probes:
            raise GaitjaxError(
                f'{where} needs a gallery and named probes, as in {{"gallery": {{"conditions": '
                '["nm"], "walks": [1, 2]}, "probes": {"bg": {"conditions": ["bg"]}}}.'
            )
        if taken := set(probes) & set(RESERVED_NAMES):
            raise GaitjaxError(f"{where}: results use the name {taken.pop()!r}. Rename that probe.")
        if not all(isinstance(stated.get(key, 0), int) for key in ("min_frames", "people")):
            raise GaitjaxError(f"{where}: min_frames and people are whole numbers.")
        return cls(
            name=str(stated.get("name", "own")),
            gallery=Selection.from_dict(stated["gallery"], f"{where}'s gallery"),
            probes={
                name: Selection.from_dict(probe, f"{where}'s probe set {name!r}")
                for name, probe in probes.items()
            },
            train=tuple(map(str, _listed(stated.get("train", ())))),
            test=tuple(map(str, _listed(stated.get("test", ())))),
            min_frames=stated.get("min_frames", 0),
            people=stated.get("people", 0),
        )


def among(
    people: Shaped[np.ndarray, " walks"], listed: Iterable[str]
) -> Bool[np.ndarray, " walks"]:
    """Which of `people` are listed. Numbers match with or without leading zeros."""
    distinct, index = np.unique(people, return_inverse=True)
    names = set(distinct.tolist())
    numbers = np.array([float(name) if name.isdecimal() else np.nan for name in distinct])
    listed = list(listed)
    found = np.isin(distinct, listed)
    for entry in listed:
        if entry not in names and (span := re.fullmatch(r"(\d+)(?:-(\d+))?", entry)):
            found |= (int(span[1]) <= numbers) & (numbers <= int(span[2] or span[1]))
    return found[index]


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _check_keys(stated: Any, allowed: tuple[str, ...], where: str) -> None:
    if not isinstance(stated, dict):
        raise GaitjaxError(f"{where} must be a JSON object with keys from {', '.join(allowed)}.")
    if unknown := set(stated) - set(allowed):
        raise GaitjaxError(f"{where} has no key {min(unknown)!r}. Use {', '.join(allowed)}.")


def _casia_b(
    name: str, last_trained: int, views: tuple[int, ...] = (), min_frames: int = 0
) -> Protocol:
    probes = {
        condition: Selection((condition,), walks, views)
        for condition, walks in (("nm", (5, 6)), ("bg", (1, 2)), ("cl", (1, 2)))
    }
    gallery = Selection(("nm",), (1, 2, 3, 4))
    train = (f"1-{last_trained}",)
    return Protocol(name, gallery, probes, train, min_frames=min_frames, people=124)


# Named by their split, as other data in CASIA-B's layout uses them too.
CASIA_B_PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        _casia_b("74/50", 74),
        _casia_b("74/50-gaitgraph", 74, min_frames=61),
        _casia_b("62/62", 62),
        _casia_b("24/100", 24, views=(54, 90, 126)),
    )
}
_FIRST_TWO = Selection(("nm",), (1, 2))
_NEXT_TWO = {"nm": Selection(("nm",), (3, 4))}
_COVERED = {condition: Selection((condition,)) for condition in ("bg", "cl")}
BUILDER_PROTOCOLS = {
    "casia_a": Protocol("0/20", _FIRST_TWO, _NEXT_TWO, people=20),
    "synthetic": Protocol("24/16", _FIRST_TWO, _NEXT_TWO | _COVERED, ("1-24",), people=40),
}
PROTOCOLS = CASIA_B_PROTOCOLS | {p.name: p for p in BUILDER_PROTOCOLS.values()}


def find_protocol(name_or_file: str | Path) -> Protocol:
    if str(name_or_file) in PROTOCOLS:
        return PROTOCOLS[str(name_or_file)]
    path = Path(name_or_file).expanduser()
    if not path.is_file():
        raise GaitjaxError(f"{path} is neither a JSON file nor one of {', '.join(PROTOCOLS)}.")
    return Protocol.from_dict(read_json(path), str(path))


def protocol_for(dataset: Dataset, configured: str, *, asked: bool = False) -> Protocol:
    """A CASIA-B split that was not `asked` for gives way to a protocol that suits the dataset."""
    family = dataset.builder.split("/")[0]
    if asked or configured not in CASIA_B_PROTOCOLS:
        return find_protocol(configured)
    if dataset.protocol:
        return Protocol.from_dict(dataset.protocol)
    if family == "casia_b":
        return CASIA_B_PROTOCOLS[configured]
    return BUILDER_PROTOCOLS.get(family) or _default_protocol(dataset.labels)


def _default_protocol(labels: Labels) -> Protocol:
    """Everyone is tested, against the first half of their normal (or most frequent) walks."""
    conditions, counts = np.unique(labels.condition, return_counts=True)
    normal = "nm" if "nm" in conditions else str(conditions[counts.argmax()])
    numbers = np.unique(labels.walk[labels.condition == normal]).tolist()
    gallery = Selection((normal,), tuple(numbers[: max(len(numbers) // 2, 1)]))
    probes = {
        f"{name} walks" if name in RESERVED_NAMES else name: Selection((name,))
        for name in conditions.tolist()
    }
    return Protocol("default", gallery, probes)
