"""A copy of a clip with its skeletons drawn in, one colour per walker."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from gaitjax.data.skeleton import EDGES
from gaitjax.data.walk import PoseWalk
from gaitjax.errors import GaitjaxError
from gaitjax.vision.clips import Clip, find_clip, open_clip

OVERLAY_SUFFIX = ".overlay.mp4"
_COLOURS = ((255, 160, 0), (0, 190, 255), (255, 60, 190), (255, 255, 80), (150, 110, 255))


def write_overlay(path: Path, clip: Clip, walks: Sequence[PoseWalk]) -> None:
    skeletons = defaultdict(list)
    for walker, walk in enumerate(walks):
        for number, joints in zip(walk.frames, walk.keypoints, strict=True):
            skeletons[number].append((walker, np.rint(joints[:, :2]).astype(np.int32)))
    width, height, fps = clip.camera
    thickness = max(height // 240, 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.absolute().with_name(f".{path.name}")
    codec = cv2.VideoWriter.fourcc(*"mp4v")
    writer = cv2.VideoWriter(str(draft), cv2.CAP_FFMPEG, codec, round(fps, 2), (width, height))
    try:
        for number, image in clip.frames():
            for walker, joints in skeletons.get(number, ()):
                colour = _COLOURS[walker % len(_COLOURS)]
                cv2.polylines(image, list(joints[np.array(EDGES)]), False, colour, thickness)
                if len(walks) > 1:
                    place = (joints[0] - (0, 12 * thickness)).tolist()
                    font = cv2.FONT_HERSHEY_SIMPLEX
                    cv2.putText(
                        image, str(walker + 1), place, font, thickness / 2, colour, thickness
                    )
            writer.write(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
        writer.release()
        # OpenCV does not report a failed write, but an MP4 that is not whole does not open.
        try:
            open_clip(find_clip(draft))
        except GaitjaxError:
            raise OSError(f"{path} could not be written. Is the disk full?") from None
        draft.replace(path)
    finally:
        writer.release()
        draft.unlink(missing_ok=True)
