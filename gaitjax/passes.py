"""Cutting one person's keypoints into passes: steady walking in one direction.

Lengths are in body heights, and times in seconds.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import ndimage

from gaitjax.data.camera import Keypoints, Numbers
from gaitjax.data.skeleton import EDGES

Series = Float[np.ndarray, " frames"]
Path = Float[np.ndarray, "frames 2"]

STILL = "shows a person whose legs do not move. Give a recording of somebody who walks."
JUMBLED = "shows no human body: its limbs change length in each frame. Check the joints' order."
CUT_OFF = "shows a person who is cut off by the picture's edge. Film them from head to foot."
BRIEF = "shows no steady walk of 0.7 seconds or more. Give a longer recording."

_LEGS = [13, 14, 15, 16]
_LAG = 0.16  # over which the legs' speed is taken
# Per second: below a walk toward the camera, and below one across the picture.
_SLOWEST_LEGS, _SURELY_MOVING = 0.05, 0.3
_NEARING = 0.2  # per second
_SHARE_OF_USUAL = 0.35
_LONGEST_PAUSE = 0.5
_LONGEST_GAP = 1.0
SHORTEST_PASS = 0.7
_SMOOTHING = 0.4
_DISTANCE = 3.0  # of a usual camera, by which a change of size becomes a distance
_DETOUR = 0.6
_TURN = np.radians(45)
_TURNING = 0.2  # on each side of a turn
_WILDEST_LIMBS = 0.35


class Passes(NamedTuple):
    """Each pass as indices of frames. Without any, `fault` completes "The recording …"."""

    found: list[Int[np.ndarray, " frames"]]
    fault: str = ""


def body_heights(keypoints: Keypoints, frames: int = 1) -> Series:
    """From the eyes to the lower ankle is about 0.88 of it. `frames` is the span of a median."""
    extents = np.ptp(keypoints[..., 1], axis=1) / 0.88
    return np.maximum(ndimage.median_filter(extents, frames, mode="nearest"), 1e-6)


def path_of(keypoints: Keypoints, fps: float) -> Path:
    """Across the picture, and toward the camera."""
    span = round(_SMOOTHING * fps) | 1
    heights, across = body_heights(keypoints, span), keypoints[:, 11:13, 0].mean(1)
    steps = np.diff(across, prepend=across[0]) / heights
    path = np.stack([steps.cumsum(), _DISTANCE * np.log(heights)], 1)
    return ndimage.uniform_filter1d(path, span, axis=0, mode="nearest")


def whole_bodies(keypoints: Keypoints, size: tuple[int, int] | None) -> Bool[np.ndarray, " frames"]:
    """By the joints alone: a foot is seen, and all lie inside a picture of this (width, height)."""
    confidence = keypoints[..., 2]
    has_foot = confidence[:, 15:].max(1) >= 0.2 * np.median(confidence.max(1))
    if size is None:
        return has_foot
    beyond = np.maximum(-keypoints[..., :2], keypoints[..., :2] - size).max((1, 2))
    return has_foot & (beyond < 0.02 * body_heights(keypoints))


def walking(keypoints: Keypoints, numbers: Numbers, fps: float) -> Passes:
    """The runs in which the legs move, in any direction; or why this is no walking person."""
    if len(numbers) < 3:
        return Passes([])
    first, second = np.transpose(EDGES)
    limbs = np.linalg.norm(keypoints[:, first, :2] - keypoints[:, second, :2], axis=-1)
    change = np.abs(np.diff(limbs, axis=0)).mean(1) / np.maximum(limbs[1:].mean(1), 1e-6)
    if np.median(change) > _WILDEST_LIMBS:
        return Passes([], JUMBLED)
    runs = list(_runs(_legs_move(keypoints, numbers, fps), numbers, fps))
    if max(map(len, runs), default=0) < min(len(numbers), fps) / 2:
        return Passes([], STILL)
    return Passes(runs)


def passes_of(
    keypoints: Keypoints,
    numbers: Numbers,
    fps: float,
    is_whole: Bool[np.ndarray, " frames"],
) -> Passes:
    """Leaves out standing, turning, and the frames in which the body is not whole."""
    whole = np.flatnonzero(is_whole)
    shortest, too_few = max(SHORTEST_PASS * fps, 3), CUT_OFF if is_whole.mean() < 0.5 else BRIEF
    if len(whole) < shortest:
        return Passes([], too_few)
    keypoints, numbers = keypoints[whole], numbers[whole]
    runs, fault = walking(keypoints, numbers, fps)
    found = []
    for run in runs:
        path = path_of(keypoints[run], fps)
        for part in _straight_parts(path, round(_TURNING * fps)):
            found.append(whole[run[part]])
    found = [frames for frames in found if len(frames) >= shortest]
    return Passes(found, "" if found else fault or too_few)


def _legs_move(keypoints: Keypoints, numbers: Numbers, fps: float) -> Bool[np.ndarray, " frames"]:
    """Against the hips, a walker's feet always move: one swings, and the other is left behind."""

    def per_second(change: Callable[[Any, Any], Series], reach: int) -> Series:
        frames = np.arange(len(numbers))
        before, after = (frames - reach).clip(0), (frames + reach).clip(max=len(frames) - 1)
        return change(before, after) * fps / np.maximum(numbers[after] - numbers[before], 1)

    def leg_change(before: Any, after: Any) -> Series:
        # Estimators often swap the legs.
        either = np.stack([legs[before], legs[before][:, [1, 0, 3, 2]]])
        return np.linalg.norm(legs[after] - either, axis=-1).mean(-1).min(0)

    heights = body_heights(keypoints, round(_SMOOTHING * fps) | 1)
    hips = keypoints[:, 11:13, :2].mean(1, keepdims=True)
    legs, half = (
        (keypoints[:, _LEGS, :2] - hips) / heights[:, None, None],
        max(round(_LAG * fps / 2), 1),
    )
    speed = ndimage.median_filter(per_second(leg_change, half), 2 * half + 1, mode="nearest")

    # What an estimator's jitter alone would give: smooth motion has little second difference.
    jitter = np.median(np.linalg.norm(np.diff(legs, 2, axis=0), axis=-1).mean(1)) / np.sqrt(3)
    slowest = np.clip(1.5 * jitter * fps / (2 * half), _SLOWEST_LEGS, _SURELY_MOVING)
    usual = np.percentile(speed[speed > slowest], 85) if speed.max() > slowest else 0
    # An estimator's wild guesses at half a body must not set the pace.
    slowest = max(slowest, _SHARE_OF_USUAL * min(usual, 2 * _SURELY_MOVING))
    # Along the line of sight, legs may move less than they jitter. The body's size tells then.
    depths = path_of(keypoints, fps)[:, 1]
    nearing = per_second(lambda a, b: np.abs(depths[b] - depths[a]), round(_SMOOTHING * fps))
    return speed > np.where(nearing > _NEARING, _SLOWEST_LEGS / 2, slowest)


def _runs(
    moving: Bool[np.ndarray, " frames"], numbers: Numbers, fps: float
) -> Iterator[Int[np.ndarray, " run"]]:
    """Seen from the front, legs seem to rest at each step, so a brief rest is part of a run."""
    frames = np.flatnonzero(moving)
    rests, gaps = (
        np.diff(frames) > _LONGEST_PAUSE * fps,
        np.diff(numbers[frames]) > _LONGEST_GAP * fps,
    )
    for run in np.split(frames, 1 + np.flatnonzero(rests | gaps)):
        if len(run) and len(run) > 0.6 * (run[-1] - run[0]):
            yield np.arange(run[0], run[-1] + 1)


def _straight_parts(path: Path, margin: int) -> list[slice]:
    """Cuts at the place farthest from the straight way, as long as the walker turns there."""
    cuts, open_parts = [], [(0, len(path) - 1)]
    while open_parts:
        first, last = open_parts.pop()
        way, offsets = path[last] - path[first], path[first : last + 1] - path[first]
        along = (offsets @ way / max(way @ way, 1e-9)).clip(0, 1)
        detours = np.linalg.norm(offsets - along[:, None] * way, axis=1)
        # Going back along the way is a detour too.
        detours = np.hypot(detours, (np.maximum.accumulate(along) - along) * np.hypot(*way))
        if detours.max() > _DETOUR:
            cuts.append(cut := first + int(detours.argmax()))
            open_parts += [(first, cut), (cut, last)]
    corners = [0, *sorted(cuts), len(path) - 1]
    ways = np.diff(path[corners], axis=0)
    ways /= np.maximum(np.linalg.norm(ways, axis=1, keepdims=True), 1e-9)
    turns, heading = [], ways[0]
    for corner, way in zip(corners[1:], ways[1:], strict=False):
        if heading @ way < np.cos(_TURN):
            turns.append(corner)
            heading = way
    ends = itertools.pairwise([-margin - 1, *turns, len(path) + margin])
    return [slice(first + margin + 1, max(last - margin, 0)) for first, last in ends]
