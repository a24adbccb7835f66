"""Protocols as data: who trains, who is tested, and which walks are gallery and probes."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Shaped

from gaitjax.data.dataset import Dataset, Labels
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.public_sets import PUBLIC_SETS

# Keys of a result that are not probe sets.
RESERVED_NAMES = ("about", "notes", "controls")
_ALWAYS: tuple[str, ...] = ("name", "gallery", "probes", "train", "test", "min_frames", "people")
_ALWAYS += ("conditions", "walks", "views")


@dataclass(frozen=True)
class Selection:
    """The walks that match every list. An empty list matches all.

    A walk's condition must have one of `containing` in it, and its name be none of `without`.
    """

    conditions: tuple[str, ...] = ()
    walks: tuple[int, ...] = ()
    views: tuple[int, ...] = ()
    containing: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    without: tuple[str, ...] = ()

    def matches(self, labels: Labels) -> Bool[np.ndarray, " walks"]:
        keep = ~np.isin(labels.name, list(self.without))
        condition = np.char.lower(labels.condition.astype(str))
        for wanted, found in (
            ([text.lower() for text in self.conditions], condition),
            (self.walks, labels.walk),
            (self.views, labels.view),
            (self.names, labels.name),
        ):
            if wanted:
                keep &= np.isin(found, wanted)
        if self.containing:
            keep &= np.any([np.char.find(condition, t.lower()) >= 0 for t in self.containing], 0)
        return keep

    @classmethod
    def from_dict(cls, stated: Any, where: str) -> "Selection":
        _check_keys(stated, _names_in(cls), where)
        lists: dict[str, Any] = {key: _texts(value) for key, value in stated.items()}
        try:
            lists |= {key: tuple(map(int, lists.get(key, ()))) for key in ("walks", "views")}
        except ValueError as error:
            raise GaitjaxError(f"{where}: walks and views are whole numbers ({error}).") from None
        return cls(**lists)


@dataclass(frozen=True)
class Protocol:
    """`train` and `test` list people by name or by a range, such as "1-74" or "1-9:2" (odd).

    With no `test`, everyone outside `train` is tested. Walks under `min_frames` are left out.
    `people` is the size of the full data set, if known, so results can say when some are missing.
    docs/evaluation.md describes the other fields.
    """

    name: str
    gallery: Selection
    probes: Mapping[str, Selection] = field(hash=False)
    train: tuple[str, ...] = ()
    test: tuple[str, ...] = ()
    min_frames: int = 0
    people: int = 0
    galleries: Mapping[str, Selection] = field(default_factory=dict, hash=False)
    scoring: tuple[str, ...] = ("by_view",)
    skip_unmatchable: bool = False
    skip_own_view: bool = False
    view_names: Mapping[str, str] = field(default_factory=dict, hash=False)

    def gallery_for(self, probes: str) -> Selection:
        return self.galleries.get(probes, self.gallery)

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
        protocol = replace(self, name=f"{self.name}, validation", train=train, test=test)
        held_out = labels.select(protocol.is_test(labels))
        if "by_view" in self.scoring or all(
            selection.matches(held_out).any() for selection in (self.gallery, *self.probes.values())
        ):
            return protocol
        # Gait3D and GREW mark no probes among their training subjects.
        firsts = np.unique(held_out.person, return_index=True)[1]
        return protocol.with_probes(held_out.name[firsts].tolist())

    def with_probes(self, names: Sequence[str]) -> "Protocol":
        """All other walks are the gallery."""
        probes = {"all": Selection(names=tuple(names))}
        return replace(self, gallery=Selection(without=tuple(names)), probes=probes, galleries={})

    def to_dict(self) -> dict[str, Any]:
        """Most protocols need few of the fields, and are stored with those alone."""
        unused = asdict(Protocol("", Selection(), {})) | asdict(Selection())

        def stated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            return {key: value for key, value in pairs if key in _ALWAYS or value != unused[key]}

        return asdict(self, dict_factory=stated)

    @classmethod
    def from_dict(cls, stated: Any, where: str = "The protocol") -> "Protocol":
        _check_keys(stated, _names_in(cls), where)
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
            train=_texts(stated.get("train", ())),
            test=_texts(stated.get("test", ())),
            min_frames=stated.get("min_frames", 0),
            people=stated.get("people", 0),
            **_scoring_fields(stated, where),
        )


def _scoring_fields(stated: dict[str, Any], where: str) -> dict[str, Any]:
    galleries, view_names = stated.get("galleries", {}), stated.get("view_names", {})
    _check_keys(galleries, tuple(stated["probes"]), f"{where}'s galleries")
    scoring = _texts(stated.get("scoring", "by_view"))
    if not scoring or not set(scoring) <= {"by_view", "pooled"}:
        raise GaitjaxError(f"{where}: scoring is by_view, pooled, or a list of both.")
    skips = {key: stated.get(key, False) for key in ("skip_unmatchable", "skip_own_view")}
    if not all(skip is False or (skip is True and "pooled" in scoring) for skip in skips.values()):
        raise GaitjaxError(f"{where}: {' and '.join(skips)} are true or false, for pooled scoring.")
    if not isinstance(view_names, dict):
        raise GaitjaxError(f'{where}: view_names are as in {{"1": "door"}}.')
    return skips | {
        "galleries": {name: Selection.from_dict(galleries[name], where) for name in galleries},
        "scoring": scoring,
        "view_names": {str(view): str(name) for view, name in view_names.items()},
    }


def among(
    people: Shaped[np.ndarray, " walks"], listed: Iterable[str]
) -> Bool[np.ndarray, " walks"]:
    """Which of `people` are listed. Numbers match with or without leading zeros."""
    distinct, index = np.unique(people, return_inverse=True)
    names = set(distinct.tolist())
    numbers = np.array([float(name) if name.isdecimal() else np.nan for name in distinct])
    listed = list(listed)
    found = np.isin(distinct, listed)
    for entry in set(listed) - names:
        if span := re.fullmatch(r"(\d+)(?:-(\d+)(?::([1-9]\d*))?)?", entry):
            first, last, step = int(span[1]), int(span[2] or span[1]), int(span[3] or 1)
            found |= (first <= numbers) & (numbers <= last) & ((numbers - first) % step == 0)
        elif entry.startswith("*"):
            found |= np.char.endswith(distinct, entry[1:])
    return found[index]


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(map(str, value if isinstance(value, list | tuple) else [value]))


def _names_in(record: Any) -> tuple[str, ...]:
    return tuple(each.name for each in fields(record))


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
    **{name: Protocol.from_dict(stated | {"name": name}) for name, stated in PUBLIC_SETS.items()},
}
PROTOCOLS = CASIA_B_PROTOCOLS | {p.name: p for p in BUILDER_PROTOCOLS.values()}
