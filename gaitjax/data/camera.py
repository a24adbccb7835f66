"""Bringing keypoints to the resolution and frame rate that a model was trained on."""

import logging
import math
import re
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from gaitjax.errors import GaitjaxError

Keypoints = Float[np.ndarray, "frames 17 3"]
Numbers = Int[np.ndarray, " frames"]

logger = logging.getLogger(__name__)
USUAL_FPS = 25.0
# Few, so that a walker who merely stops somewhere is seldom taken to have reached an edge.
_COMMON_PICTURES = (
    (160, 120), (640, 360), (640, 480), (1280, 720), (1280, 960), (1440, 1080), (1920, 1080),
    (3840, 2160),
)  # fmt: skip
_OPTION = "State the picture that they come from, as in --camera=1920x1080@30."


class Camera(NamedTuple):
    """What a keypoint's pixels and a frame number mean."""

    width: int
    height: int
    fps: float


def stated_camera(camera: Camera | str | None) -> Camera | None:
    """From a user: also as WIDTHxHEIGHT or WIDTHxHEIGHT@FPS."""
    if isinstance(camera, str):
        pattern = r"(\d{1,9})[x×*](\d{1,9})(?:@(\d+(?:[.,]\d+)?)(?:fps)?)?"
        if not (found := re.fullmatch(pattern, "".join(camera.lower().split()))):
            raise GaitjaxError(f"{camera!r} is not a camera. Write it as in --camera=1920x1080@30.")
        fps = float(found[3].replace(",", ".")) if found[3] else USUAL_FPS
        camera = Camera(int(found[1]), int(found[2]), fps)
    if camera and not all(0 < value < math.inf for value in camera):
        raise GaitjaxError(f"A camera's width, height and fps are positive, not {tuple(camera)}.")
    return Camera(*camera) if camera else None


def _are_shares(keypoints: Keypoints) -> bool:
    return bool(np.percentile(np.abs(keypoints[..., :2]), 95) < 3)


def in_pixels(keypoints: Keypoints, camera: Camera) -> Keypoints:
    """Coordinates from 0 to 1 are shares of the width and of the height."""
    if not _are_shares(keypoints):
        return keypoints
    return keypoints * np.array([camera.width, camera.height, 1], np.float32)


def lie_in(keypoints: Keypoints, width: int, height: int) -> bool:
    """Whether they could be from such a picture. A level camera sees feet in its lower half."""
    left, right = np.percentile(keypoints[..., 0].mean(1), [10, 90]) / width
    top, feet = (np.median(edge(keypoints[..., 1], 1)) / height for edge in (np.min, np.max))
    return bool(left > -0.3 and right < 1.3 and top > -0.1 and 0.48 < feet < 1.1)


def check_lie_in(name: str, keypoints: Keypoints, camera: Camera) -> None:
    if not lie_in(keypoints, camera.width, camera.height):
        x, y = np.percentile(keypoints[..., :2], 99, axis=(0, 1))
        raise GaitjaxError(
            f"{name} has keypoints up to x = {x:.4g} and y = {y:.4g}, which are not from a picture "
            f"of {camera.width} × {camera.height}. {_OPTION}"
        )


def camera_of(name: str, keypoints: Keypoints, usual: Camera) -> Camera:
    """For keypoints whose file does not say: the `usual` one, if they fit it.

    Otherwise, a walker who goes from edge to edge shows the width, which few heights go with.
    """
    if _are_shares(keypoints):
        raise GaitjaxError(f"{name} has keypoints from 0 to 1, and not in pixels. {_OPTION}")
    if lie_in(keypoints, usual.width, usual.height):
        return usual
    x, body = keypoints[..., 0], np.median(np.ptp(keypoints[..., 1], axis=1))
    sizes = [
        (width, height)
        for width, height in _COMMON_PICTURES
        if all(-0.2 < margin / body < 0.08 for margin in (x.min(), width - x.max()))
        and lie_in(keypoints, width, height)
        and keypoints[..., 1].max() < height
    ]
    if len(sizes) != 1:
        check_lie_in(name, keypoints, usual)
    logger.warning("%s crosses a picture of %d × %d, and is taken as from one.", name, *sizes[0])
    return Camera(*sizes[0], usual.fps)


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
