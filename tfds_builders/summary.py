"""What a finished build holds."""

import hashlib
import json
import logging
from collections import defaultdict
from pathlib import Path
from typing import Any

from gaitjax.data.walk import CASIA_B_CAMERA
from gaitjax.evaluation.protocols import Protocol
from gaitjax.io import tfds_files

logger = logging.getLogger(__name__)
_IDENTITY = ("name", "person", "condition", "walk", "view", "content")


def summary(draft: Path, written: int, protocol: dict[str, Any] | None) -> dict[str, Any]:
    """Reads a build back, which shows that it is whole, and sums it up."""
    rows, cameras = [], set()
    for example in tfds_files.read_examples(draft):
        values = (example[feature] for feature in _IDENTITY)
        rows.append([value.decode() if isinstance(value, bytes) else value for value in values])
        cameras.add(bool(example.get("has_camera")))
    if len(rows) != written:
        raise OSError("the records could not be written in full")
    rows.sort()
    if protocol:
        Protocol.from_dict(protocol).check_names([person for _, person, *_ in rows], "these walks")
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


def _warn_of_copies(rows: list[list[Any]]) -> None:
    names = defaultdict(list)
    for name, *_, content in rows:
        names[content].append(name)
    if copies := [same for same in names.values() if len(same) > 1]:
        example = " and ".join(copies[0][:2])
        logger.warning(
            "%d recordings appear under several names, such as %s.", len(copies), example
        )
