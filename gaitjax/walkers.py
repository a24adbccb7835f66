"""From a recording's tracks to its walks: each one's passes, whose they are, and their names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from gaitjax import passes
from gaitjax.data.camera import Keypoints, Numbers, check_lie_in
from gaitjax.data.walk import CASIA_B_CAMERA, PoseWalk
from gaitjax.errors import GaitjaxError
from gaitjax.tracking import walker_names

_REMEMBERED = 8  # walkers who may come back
_NEARBY = 0.6  # body heights
# Of 255. In the sun, one coat differs by up to 56 between the two directions.
_OTHER_CLOTHES = 70
_OTHER_HEIGHT = 0.04  # A pose file shows no clothes.
# A file's walk stays as it is if one pass holds this share of it.
_NEARLY_ALL = 0.85


class Figure(NamedTuple):
    """One track. `clothes` are colours of the trunk and the legs, if there is a picture."""

    keypoints: Keypoints
    numbers: Numbers
    is_whole: Bool[np.ndarray, " frames"]
    clothes: Float[np.ndarray, "2 3"] | None = None


class Pass(NamedTuple):
    """Of which figure it is, and which of that one's frames it has."""

    name: str
    figure: int
    frames: Int[np.ndarray, " frames"]


def named_passes(name: str, place: object, figures: Sequence[Figure], fps: float) -> list[Pass]:
    """NAME, or NAME-pass1 and so on; NAME-walker1-pass1 if they are not all one person's."""
    found = [passes.passes_of(f.keypoints, f.numbers, fps, f.is_whole) for f in figures]
    if not any(each.found for each in found):
        longest = max(range(len(figures)), key=lambda n: len(figures[n].numbers))
        raise GaitjaxError(f"{place} {found[longest].fault}")
    walkers: list[list[Pass]] = []
    for index, each in enumerate(found):
        if own := [Pass(name, index, frames) for frames in each.found]:
            earlier = [
                w for w in walkers[-_REMEMBERED:] if _comes_back(figures, w[-1], own[0], fps)
            ]
            # If several could have come back, it is not clear who has.
            if len(earlier) == 1:
                earlier[0] += own
            else:
                walkers.append(own)
    return [
        one._replace(name=walker if len(own) == 1 else f"{walker}-pass{number}")
        for walker, own in zip(walker_names(name, len(walkers)), walkers, strict=True)
        for number, one in enumerate(own, 1)
    ]


def _comes_back(figures: Sequence[Figure], last: Pass, next_: Pass, fps: float) -> bool:
    """True for whoever goes on where the last has stopped, or returns, and looks alike."""
    before, after = figures[last.figure], figures[next_.figure]
    if after.numbers[0] <= before.numbers[-1]:
        return False
    left, came = before.keypoints[last.frames], after.keypoints[next_.frames]
    if before.clothes is None:
        tall, other = (np.median(passes.body_heights(keypoints)) for keypoints in (left, came))
        if abs(other / tall - 1) > _OTHER_HEIGHT:
            return False
    elif np.abs(before.clothes - after.clothes).max() > _OTHER_CLOTHES:
        return False
    ways = [np.subtract(*passes.path_of(keypoints, fps)[[-1, 0]]) for keypoints in (left, came)]
    apart = np.linalg.norm(left[-1, :, :2].mean(0) - came[0, :, :2].mean(0))
    return bool(ways[0] @ ways[1] < 0 or apart < _NEARBY * passes.body_heights(left)[-1])


def walks_in_file(name: str, tracks: Sequence[PoseWalk]) -> list[PoseWalk]:
    """The passes in the tracks of a pose file. If all are too short to cut, they stay whole."""
    camera = tracks[0].camera
    fps, size = (camera or CASIA_B_CAMERA).fps, camera[:2] if camera else None
    if camera and (np.median(tracks[0].keypoints[..., :2], axis=(0, 1)) > camera[:2]).any():
        check_lie_in(name, tracks[0].keypoints, camera)
    # Frames may be numbered in steps, or by their time.
    steps = np.concatenate([np.diff(track.frames) for track in tracks])
    step = np.median(steps) if len(steps) else 1
    fps /= step if step <= 5 else 1
    figures = [
        Figure(t.keypoints, t.frames / step, passes.whole_bodies(t.keypoints, size)) for t in tracks
    ]
    longest = max(figures, key=lambda figure: len(figure.numbers))
    if len(longest.numbers) < 2 * passes.SHORTEST_PASS * fps:
        is_cut = longest.is_whole.mean() < 0.5
        if fault := passes.CUT_OFF if is_cut else passes.walking(*longest[:2], fps).fault:
            raise GaitjaxError(f"{name} {fault}")
        return list(tracks)
    walks = []
    for one in named_passes(name, name, figures, fps):
        track = tracks[one.figure]
        kept = slice(None) if len(one.frames) >= _NEARLY_ALL * track.frame_count else one.frames
        keypoints, frames = track.keypoints[kept], track.frames[kept]
        walks.append(replace(track, name=one.name, keypoints=keypoints, frames=frames))
    return walks
