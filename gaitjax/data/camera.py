"""Bringing keypoints to the resolution and frame rate that a model was trained on."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gaitjax.data.walk import Camera, PoseWalk
from gaitjax.errors import GaitjaxError
from gaitjax.storage import check_format, read_json, write_json

NOTES_SUFFIX = ".cameras.json"
_NOTES_FORMAT = 1


class Origin(NamedTuple):
    """Where a walk in a pose CSV came from. `digest` covers the clip's content and the back end."""

    camera: Camera
    clip: str
    source: str
    digest: str


def to_camera(walk: PoseWalk, camera: Camera | None) -> PoseWalk:
    """The walk as `camera` would have recorded it. Unless both cameras are known, as it is.

    The pictures' heights and centres are matched, so bodies keep their proportions.
    """
    if walk.camera is None or camera is None or walk.camera == camera:
        return walk
    scale = camera.height / walk.camera.height
    shift = (camera.width - scale * walk.camera.width) / 2
    moved = walk.keypoints * [scale, scale, 1] + [shift, 0, 0]
    # A joint that was not found is all zeros, in any camera.
    moved *= walk.keypoints.any(-1, keepdims=True)
    return _resample(PoseWalk(walk.name, moved, walk.frames, camera), walk.camera.fps / camera.fps)


def _resample(walk: PoseWalk, step: float) -> PoseWalk:
    """Takes a frame every `step` frames. It interpolates between neighbours, never over a gap."""
    offsets = np.arange(-np.ceil(0.5 / step), np.ceil(0.5 / step) + 1)
    frames = np.unique(np.rint(walk.frames / step)[:, None] + offsets)
    times = frames * step
    after = np.searchsorted(walk.frames, times).clip(max=len(walk.frames) - 1)
    before = (after - 1).clip(min=0)
    nearest = np.where(times - walk.frames[before] < walk.frames[after] - times, before, after)
    miss = np.abs(walk.frames[nearest] - times)
    keep = miss <= max(0.5, miss.min())

    first, second = walk.keypoints[before], walk.keypoints[after]
    weight = (times - walk.frames[before]).clip(0, 1)[:, None, None]
    adjacent = (walk.frames[after] - walk.frames[before] == 1)[:, None, None]
    blend = adjacent & (first[..., 2:] > 0) & (second[..., 2:] > 0)
    keypoints = np.where(blend, first + weight * (second - first), walk.keypoints[nearest])
    return replace(
        walk, keypoints=keypoints[keep].astype(np.float32), frames=frames[keep].astype(int)
    )


def with_recorded_cameras(csv_path: Path, walks: Iterable[PoseWalk]) -> list[PoseWalk]:
    """The walks of a pose CSV, with the cameras that `extract` noted beside it."""
    origins = read_origins(csv_path)
    return [
        replace(walk, camera=origins[walk.name].camera) if walk.name in origins else walk
        for walk in walks
    ]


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
