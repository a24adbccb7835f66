"""Bringing keypoints to the resolution and frame rate that a model was trained on."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

Keypoints = Float[np.ndarray, "frames 17 3"]
Numbers = Int[np.ndarray, " frames"]


class Camera(NamedTuple):
    """What a keypoint's pixels and a frame number mean."""

    width: int
    height: int
    fps: float


def refilmed(
    keypoints: Keypoints, numbers: Numbers, before: Camera, after: Camera
) -> tuple[Keypoints, Numbers]:
    """The pictures' heights and centres are matched, so bodies keep their proportions."""
    scale = after.height / before.height
    shift = (after.width - scale * before.width) / 2
    moved = keypoints * [scale, scale, 1] + [shift, 0, 0]
    # A joint that was not found is all zeros, in any camera.
    moved *= keypoints.any(-1, keepdims=True)
    return _resample(moved, numbers, before.fps / after.fps)


def _resample(keypoints: Keypoints, numbers: Numbers, step: float) -> tuple[Keypoints, Numbers]:
    """Takes a frame every `step` frames. It interpolates between neighbours, never over a gap."""
    offsets = np.arange(-np.ceil(0.5 / step), np.ceil(0.5 / step) + 1)
    frames = np.unique(np.rint(numbers / step)[:, None] + offsets)
    times = frames * step
    after = np.searchsorted(numbers, times).clip(max=len(numbers) - 1)
    before = (after - 1).clip(min=0)
    nearest = np.where(times - numbers[before] < numbers[after] - times, before, after)
    miss = np.abs(numbers[nearest] - times)
    keep = miss <= max(0.5, miss.min())

    first, second = keypoints[before], keypoints[after]
    weight = (times - numbers[before]).clip(0, 1)[:, None, None]
    adjacent = (numbers[after] - numbers[before] == 1)[:, None, None]
    blend = adjacent & (first[..., 2:] > 0) & (second[..., 2:] > 0)
    keypoints = np.where(blend, first + weight * (second - first), keypoints[nearest])
    return keypoints[keep].astype(np.float32), frames[keep].astype(int)
