"""The file in which `extract` notes, beside a pose CSV, what filmed each walk."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gaitjax.data.walk import Camera, Footage, PoseWalk
from gaitjax.errors import GaitjaxError
from gaitjax.io.storage import check_format, read_json, write_json

NOTES_SUFFIX = ".cameras.json"
_NOTES_FORMAT = 2


class Origin(NamedTuple):
    """Where a walk in a pose CSV came from. `digest` covers the clip's content and the back end."""

    camera: Camera
    clip: str
    source: str
    digest: str
    front_end: str = ""  # Format 1 did not say.


def with_recorded_cameras(csv_path: Path, walks: Iterable[PoseWalk]) -> list[PoseWalk]:
    """The walks of a pose CSV, with the cameras that `extract` noted beside it."""
    origins = read_origins(csv_path)
    return [_noted(walk, origins[walk.name]) if walk.name in origins else walk for walk in walks]


def _noted(walk: PoseWalk, origin: Origin) -> PoseWalk:
    footage = Footage(origin.front_end) if origin.front_end else None
    return replace(walk, camera=origin.camera, footage=footage)


def notes_path(csv_path: Path) -> Path:
    return csv_path.with_suffix(NOTES_SUFFIX)


def read_origins(csv_path: Path) -> dict[str, Origin]:
    """By walk name. Empty for a CSV that `extract` did not write."""
    path = notes_path(csv_path)
    if not path.exists():
        return {}
    notes = read_json(path)
    try:
        check_format(path, notes.get("format"), _NOTES_FORMAT)
        return {
            name: Origin(**note | {"camera": _checked(Camera(**note["camera"]))})
            for name, note in notes["walks"].items()
        }
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise GaitjaxError(
            f"{path} is damaged ({error!r}). Delete it and {csv_path.name}, and extract again."
        ) from error


def write_origins(csv_path: Path, origins: dict[str, Origin]) -> None:
    walks = {
        name: origin._asdict() | {"camera": origin.camera._asdict()}
        for name, origin in origins.items()
    }
    write_json(notes_path(csv_path), {"format": _NOTES_FORMAT, "walks": walks})


def _checked(camera: Camera) -> Camera:
    if not all(0 < value < np.inf for value in camera):
        raise ValueError(f"impossible camera {tuple(camera)}")
    return camera
