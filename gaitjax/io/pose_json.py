"""The JSON files of AlphaPose and MMPose (one per video), and of OpenPose (one per frame)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from jaxtyping import Float

from gaitjax.data.names import split_frame_number
from gaitjax.data.poses import checked_columns, found_joints, pose_walk, to_coco
from gaitjax.data.walk import PoseWalk, check_frames
from gaitjax.errors import GaitjaxError
from gaitjax.io.limits import MAX_TEXT_BYTES, check_file
from gaitjax.io.storage import read_json
from gaitjax.tracking import split_at_absences, track


def read_pose_json(name: str, files: Sequence[Path]) -> list[PoseWalk]:
    """One walk per person who can be followed through the frames of one recording."""
    people: dict[int, list[Float[np.ndarray, "17 3"]]] = defaultdict(list)
    for path in files:
        check_file(path, MAX_TEXT_BYTES)
        try:
            for frame, values in _detections(read_json(path), path.name):
                with np.errstate(over="ignore"):
                    pose = to_coco(str(path), np.array(values, np.float32).reshape(-1, 3))
                if found_joints(pose).any():
                    people[frame].append(pose)
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise GaitjaxError(
                f"{path} is not a pose file of AlphaPose (a list of image_id and keypoints), of "
                f"OpenPose (people with pose_keypoints_2d) or of MMPose (frame_id and instances): "
                f"{error!r}."
            ) from error
    check_frames(name, len(people))
    frames = sorted(people)
    if all(len(poses) == 1 for poses in people.values()):
        keypoints = np.array([people[frame][0] for frame in frames]).reshape(-1, 17, 3)
        walks = split_at_absences(PoseWalk(name, keypoints, np.array(frames)))
    else:
        walks = track(name, ((frame, _zero_missing(np.stack(people[frame]))) for frame in frames))
    walks = [pose_walk(walk.name, walk.keypoints, walk.frames) for walk in walks]
    # The columns are the file's, so somebody lying in the background does not speak for them.
    for longest in sorted(walks, key=lambda walk: walk.frame_count)[-1:]:
        checked_columns(longest)
    return walks


def _zero_missing(poses: Float[np.ndarray, "people 17 3"]) -> Float[np.ndarray, "people 17 3"]:
    return np.where(found_joints(poses)[..., None], np.nan_to_num(poses), 0)


def _detections(document: Any, file_name: str) -> Iterator[tuple[int, Any]]:
    if isinstance(document, dict) and "people" in document:
        yield from _openpose_frame(document, _frame_number(file_name))
    elif isinstance(document, dict) and "instance_info" in document:  # MMPose's demo scripts.
        first = document["meta_info"].get("keypoint_id2name", {}).get("0", "nose")
        if first != "nose":
            raise ValueError(f"its skeleton starts at {first}, and COCO's at the nose")
        yield from _detections(document["instance_info"], file_name)
    elif isinstance(document, dict):  # AlphaPose's --format open: OpenPose's frames by image name.
        for image, frame in document.items():
            yield from _openpose_frame(frame, _frame_number(image))
    else:
        for index, entry in enumerate(document):
            if "people" in entry:
                yield from _openpose_frame(entry, index)
            elif "instances" in entry:
                yield from _mmpose_frame(entry)
            else:
                yield _frame_number(str(entry["image_id"])), entry["keypoints"]


def _openpose_frame(frame: dict[str, Any], number: int) -> Iterator[tuple[int, Any]]:
    for person in frame["people"]:
        # Releases before 1.3 have no suffix.
        yield number, person.get("pose_keypoints") or person["pose_keypoints_2d"]


def _mmpose_frame(frame: dict[str, Any]) -> Iterator[tuple[int, Any]]:
    for person in frame["instances"]:
        if np.shape(person["keypoints"])[1:] != (2,):
            raise ValueError("its keypoints are not (x, y) in a picture")
        yield int(frame["frame_id"]), np.c_[person["keypoints"], person["keypoint_scores"]]


def _frame_number(file_name: str) -> int:
    number = split_frame_number(PurePath(file_name).stem)[1]
    if number is None:
        raise ValueError(f"{file_name} has no frame number")
    return number
