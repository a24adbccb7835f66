"""Which protocol a dataset is scored by: a built-in one, a user's own, or a partition file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gaitjax.data.dataset import Dataset, Labels
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.protocols import (
    BUILDER_PROTOCOLS,
    CASIA_B_PROTOCOLS,
    PROTOCOLS,
    RESERVED_NAMES,
    Protocol,
    Selection,
    among,
)
from gaitjax.io.limits import MAX_TEXT_BYTES, check_file
from gaitjax.io.storage import read_json

_PARTITION = ("TRAIN_SET", "TEST_SET", "PROBE_SET")


def protocol_for(dataset: Dataset, configured: str | Path, *, asked: bool = False) -> Protocol:
    """A CASIA-B split that was not `asked` for gives way to a protocol that suits the dataset."""
    family = dataset.builder.split("/")[0]
    if (not asked and configured in CASIA_B_PROTOCOLS) or configured == family:
        if dataset.protocol and (not asked or is_partition(dataset.protocol)):
            return stated_protocol(dataset.protocol, family, dataset.labels)
        chosen = _usual(family, dataset.labels, "74/50" if asked else str(configured))
    elif str(configured) in PROTOCOLS:
        chosen = PROTOCOLS[str(configured)]
    elif (path := Path(configured).expanduser()).is_file():
        return stated_protocol(read_protocol(path), family, dataset.labels)
    else:
        raise GaitjaxError(f"{path} is neither a JSON file nor one of {', '.join(PROTOCOLS)}.")
    if chosen == PROTOCOLS["gait3d"]:
        raise GaitjaxError(
            "Gait3D's test people and probes are in its partition file. Give that as the protocol, "
            "as in --protocol=Gait3D.json."
        )
    return chosen


def is_partition(stated: Any) -> bool:
    return isinstance(stated, dict) and not stated.keys().isdisjoint(_PARTITION)


def read_protocol(path: Path) -> dict[str, Any]:
    """A protocol or a partition file, whose form is checked."""
    check_file(path, MAX_TEXT_BYTES)
    if not is_partition(stated := read_json(path)):
        Protocol.from_dict(stated, str(path))
    elif not (
        stated.keys() <= set(_PARTITION)
        and stated.get("TEST_SET")
        and all(isinstance(listed, list) for listed in stated.values())
    ):
        raise GaitjaxError(
            f"{path}: a partition file lists people under TRAIN_SET and TEST_SET, and may list "
            "walks under PROBE_SET."
        )
    return dict(stated)


def stated_protocol(stated: dict[str, Any], family: str, labels: Labels) -> Protocol:
    """A partition replaces the people of the data set's protocol. Absent ones are passed over."""
    if not is_partition(stated):
        return Protocol.from_dict(stated)
    # GREW's folder of unlabelled walks is listed among its test people.
    listed = [{*map(str, stated.get(key, ()))} - {"probe"} for key in _PARTITION]
    people = np.unique(labels.person)
    train, test = (tuple(people[among(people, names)].tolist()) for names in listed[:2])
    if not test:
        raise GaitjaxError(
            f"The partition's TEST_SET has none of these people ({people[0]} to {people[-1]})."
        )
    usual = _usual(family, labels, "74/50")
    name = f"{family}, partition {len(listed[0])}/{len(listed[1])}"
    protocol = replace(usual, name=name, train=train, test=test, people=len(listed[0] | listed[1]))
    if family == "gait3d" and not listed[2]:
        raise GaitjaxError("Gait3D's partition file must list the probes, under PROBE_SET.")
    return protocol.with_probes(sorted(listed[2])) if listed[2] else protocol


def _usual(family: str, labels: Labels, split: str) -> Protocol:
    if family == "casia_b":
        return CASIA_B_PROTOCOLS[split]
    return BUILDER_PROTOCOLS.get(family) or _default_protocol(labels)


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
