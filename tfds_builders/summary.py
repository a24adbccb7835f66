"""What a finished build holds."""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gaitjax.data.walk import CASIA_B_CAMERA, Kind
from gaitjax.evaluation.choosing import stated_protocol
from gaitjax.io import tfds_files
from gaitjax.modalities import MODALITIES

logger = logging.getLogger(__name__)
_IDENTITY = ("name", "person", "condition", "walk", "view", "content")


def summary(
    draft: Path, family: str, kind: Kind, written: int, protocol: dict[str, Any] | None
) -> dict[str, Any]:
    """Reads a build back, which shows that it is whole, and sums it up."""
    cameras = set()

    def examples() -> Iterator[dict[str, Any]]:
        count = 0
        for example in tfds_files.read_examples(draft):
            count += 1
            cameras.add(bool(example.get("has_camera")))
            yield example
        if count != written:
            raise OSError("the records could not be written in full")

    labels = tfds_files.labels_of(examples())
    if MODALITIES[kind].stays_on_disk:
        tfds_files.write_labels(draft, labels)
    rows = sorted(zip(*(getattr(labels, name).tolist() for name in _IDENTITY), strict=True))
    if protocol:
        stated_protocol(protocol, family, labels).check_names(labels.person.tolist(), "these walks")
    if len(cameras) > 1:
        logger.warning(
            "Only some walks have a known camera. They are rescaled and the others are not, which "
            "makes them hard to compare: state the camera of all."
        )
    _warn_of_copies(rows)
    return {
        "fingerprint": hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:32],
        "walks": len(rows),
        "people": len({person for _, person, *_ in rows}),
        "camera": CASIA_B_CAMERA if cameras == {True} else None,
    }


def _warn_of_copies(rows: list[tuple[Any, ...]]) -> None:
    names = defaultdict(list)
    for name, *_, content in rows:
        names[content].append(name)
    if copies := [same for same in names.values() if len(same) > 1]:
        example = " and ".join(copies[0][:2])
        logger.warning(
            "%d recordings appear under several names, such as %s.", len(copies), example
        )
