"""From the keypoints that pose estimators give to a clean `PoseWalk`."""

import numpy as np
from jaxtyping import Bool, Float, Int

from gaitjax.data.skeleton import EDGES, JOINTS
from gaitjax.data.walk import Camera, PoseWalk, check_frames
from gaitjax.errors import GaitjaxError

# Where COCO's joints are in each skeleton, by its number of joints.
_COCO_JOINTS = {
    17: list(range(17)),
    18: [0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10],  # OpenPose's COCO model
    25: [0, 16, 15, 18, 17, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11],  # OpenPose's BODY_25
    26: list(range(17)),  # AlphaPose's Halpe
    133: list(range(17)),  # COCO-WholeBody
    136: list(range(17)),  # Halpe, with face and hands
}
# Estimators mark a lost joint with huge numbers too, and float32 sums of those overflow.
_LARGEST_VALUE = 1e6
# Heatmaps' peaks can pass 1, and some tools write percent.
_HIGHEST_CONFIDENCE = 100


def to_coco(
    name: str, keypoints: Float[np.ndarray, "*frames joints 3"]
) -> Float[np.ndarray, "*frames 17 3"]:
    joints = keypoints.shape[-2]
    if joints not in _COCO_JOINTS:
        raise GaitjaxError(
            f"{name} has {joints} joints per pose. Give COCO's 17, OpenPose's 18 or 25, "
            "Halpe's 26 or 136, or COCO-WholeBody's 133."
        )
    return keypoints[..., _COCO_JOINTS[joints], :]


def checked_columns(walk: PoseWalk) -> PoseWalk:
    """For files that do not name their columns: refuses what is not (x, y down, confidence)."""
    third = walk.keypoints[..., 2]
    if np.mean((third < -0.05) | (third > _HIGHEST_CONFIDENCE)) > 0.1:
        raise GaitjaxError(
            f"{walk.name} has third values from {third.min():g} to {third.max():g}, which are no "
            "confidences. Give (x, y, confidence) in a picture, and not points in 3D."
        )
    shoulders, hips = (walk.keypoints[:, first : first + 2, :2].mean(1) for first in (5, 11))
    across, down = np.median(hips - shoulders, axis=0)
    if abs(across) > down:
        how = "upside down" if -down > abs(across) else "on its side"
        raise GaitjaxError(
            f"{walk.name} shows a body {how}. Give COCO's joints as (x, y, confidence), with y "
            "pointing down: not as (y, x), or in 3D."
        )
    return walk


def found_joints(keypoints: Float[np.ndarray, "*poses 3"]) -> Bool[np.ndarray, "*poses"]:
    """False where a joint is NaN, absurdly far away, or OpenPose's (0, 0, 0)."""
    x, y, confidence = np.moveaxis(keypoints, -1, 0)
    placed = (np.abs(x) < _LARGEST_VALUE) & (np.abs(y) < _LARGEST_VALUE)
    return placed & ((x != 0) | (y != 0) | (confidence > 0))


def pose_walk(
    name: str,
    keypoints: Float[np.ndarray, "frames 17 3"],
    frames: Int[np.ndarray, " frames"] | None = None,
    camera: Camera | None = None,
) -> PoseWalk:
    """Orders frames by number, drops those with nobody in them, and fills in missing joints.

    A missing joint gets confidence 0 and a position between its neighbours in time. All other
    values stay as they are.
    """
    check_frames(name, len(keypoints))
    with np.errstate(over="ignore"):
        keypoints = np.asarray(keypoints, np.float32)
    frames = np.arange(1, len(keypoints) + 1) if frames is None else np.asarray(frames, np.int64)
    # Nearly every walk is in order and has all its joints, which three quick passes show.
    if len(frames) and (frames[1:] > frames[:-1]).all() and _is_complete(keypoints):
        return PoseWalk(name, keypoints, frames, camera)
    order = np.argsort(frames, kind="stable")
    order = order[found_joints(keypoints[order]).any(1)]
    if not len(order):
        raise GaitjaxError(f"{name} has no frame with a person in it.")
    keypoints, frames = _without_repeats(name, keypoints[order], frames[order])
    return PoseWalk(name, _fill_missing(keypoints, frames), frames, camera)


def _is_complete(keypoints: Float[np.ndarray, "frames 17 3"]) -> bool:
    return bool(keypoints.all() and np.abs(keypoints).max() < _LARGEST_VALUE)


def _without_repeats(
    name: str, keypoints: Float[np.ndarray, "frames 17 3"], frames: Int[np.ndarray, " frames"]
) -> tuple[Float[np.ndarray, "kept 17 3"], Int[np.ndarray, " kept"]]:
    repeats = np.flatnonzero(frames[1:] == frames[:-1]) + 1
    for index in repeats:
        if not np.array_equal(keypoints[index], keypoints[index - 1], equal_nan=True):
            raise GaitjaxError(
                f"{name} has two different poses for frame {frames[index]}. "
                "Give each recording, and each person in it, a name of its own."
            )
    return np.delete(keypoints, repeats, axis=0), np.delete(frames, repeats)


def _fill_missing(
    keypoints: Float[np.ndarray, "frames 17 3"], frames: Int[np.ndarray, " frames"]
) -> Float[np.ndarray, "frames 17 3"]:
    found = found_joints(keypoints)
    keypoints[~(found & (np.abs(keypoints[..., 2]) < _LARGEST_VALUE)), 2] = 0
    placed = found.sum(0) > 0
    for joint in np.flatnonzero(placed & ~found.all(0)).tolist():
        known = found[:, joint]
        for axis in (0, 1):
            track = keypoints[:, joint, axis]
            track[~known] = np.interp(frames[~known], frames[known], track[known])
    # A joint that no frame shows, such as the far ear from the side, sits on a neighbour.
    for _ in JOINTS:
        for joint, neighbour in (*EDGES, *(edge[::-1] for edge in EDGES)):
            if placed[neighbour] and not placed[joint]:
                keypoints[:, joint, :2] = keypoints[:, neighbour, :2]
                placed[joint] = True
    return keypoints
