"""Walks as sequences of COCO-17 keypoints."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import cv2
import numpy as np
from jaxtyping import UInt8

from gaitjax.data import skeleton, synthetic
from gaitjax.data.poses import pose_walk
from gaitjax.data.trees import is_public_name
from gaitjax.data.walk import Camera, PoseWalk
from gaitjax.modalities.base import Modality, Reading, Settings

if TYPE_CHECKING:
    from jaxtyping import Array


def _from_poses(name: str, tracks: list[PoseWalk], reading: Reading) -> list[PoseWalk]:
    tracks = [track.filmed_by(reading.camera) for track in tracks]
    # A data set's walks are scored as its makers cut them, and `extract` has cut its own.
    if not tracks or reading.public_set or tracks[0].footage or is_public_name(name):
        return tracks
    from gaitjax.walkers import walks_in_file

    return walks_in_file(name, tracks)


def _from_video(name: str, path: Path, reading: Reading) -> list[PoseWalk]:
    from gaitjax.vision import video_keypoints

    return video_keypoints(path, backend=reading.backend, fps=reading.fps)


class Keypoints(Modality):
    walk_type = PoseWalk
    takes = "pose files (.csv, .json, .npy, .pkl), videos or folders of video frames"
    shows = "Keypoints of a synthetic walker"
    made_from: ClassVar = {"poses": _from_poses, "video": _from_video}
    features: ClassVar = {
        "keypoints": ((None, len(skeleton.JOINTS), 3), np.float32),
        "frames": ((None,), np.int64),
        "has_camera": ((), np.bool_),
    }
    has_clips = True
    thirds: ClassVar = {"upper": slice(0, 7), "middle": slice(7, 13), "lower": slice(13, 17)}
    parts: ClassVar = {"head": slice(0, 5)} | {
        skeleton.JOINTS[left].removeprefix("left_") + "s": slice(left, left + 2)
        for left in range(5, 17, 2)
    }
    noise_levels = (1, 2, 4)
    test_fields = ("frames", "sampling", "reversal")
    synthetic = staticmethod(synthetic.keypoint_walk)

    @property
    def augment(self) -> Callable[..., Array]:
        from gaitjax.sampling.clip_augmentation import augment_clip

        return augment_clip

    def stored(self, walk: PoseWalk) -> dict[str, Any]:
        frames = np.asarray(walk.frames, np.int64)
        return super().stored(walk) | {"frames": frames, "has_camera": walk.camera is not None}

    def restored(self, name: str, values: np.ndarray, camera: Camera | None) -> PoseWalk:
        return PoseWalk(name, values, np.arange(len(values)), camera)

    def for_testing(self, walks: Sequence[np.ndarray], test: Settings) -> np.ndarray:
        from gaitjax.sampling.frames import clips_for_testing

        return clips_for_testing(walks, test["sampling"], test["frames"])

    def test_views(self, batch: Array, test: Settings) -> list[Array]:
        return [batch, batch[:, ::-1]] if test.get("reversal") else [batch]

    def hidden(self, values: np.ndarray, part: slice) -> np.ndarray:
        """As a file without these joints is read."""
        values = np.array(values)
        values[:, part] = 0
        return pose_walk("", values).keypoints

    def noisy(self, values: np.ndarray, level: float, random: np.random.Generator) -> np.ndarray:
        deviation = level / 100 * np.median(np.ptp(values[..., 1], axis=1)) * np.array([1, 1, 0])
        return (values + deviation * random.standard_normal(values.shape)).astype(np.float32)

    def thumbnail(self, values: np.ndarray) -> UInt8[np.ndarray, "128 128"]:
        """The poses about their hips, one over the other."""
        places = values[..., :2] - values[:, 11:13, :2].mean(1, keepdims=True)
        places = 64 + 100 * places / np.maximum(
            np.ptp(places[..., 1:], axis=1, keepdims=True), 1e-6
        )
        image = np.zeros((128, 128), np.float32)
        for pose in np.rint(places[:: 1 + len(places) // 100].clip(-999, 999)).astype(np.int32):
            limbs = list(pose[np.array(skeleton.EDGES)])
            image += cv2.polylines(np.zeros_like(image), limbs, False, (1,))
        return (255 * np.sqrt(image / image.max(initial=1))).astype(np.uint8)

    def draw(self, axes: Sequence[Any], frames: Sequence[int]) -> None:
        keypoints = self.synthetic(1, "nm", 1, 90).keypoints[..., :2]
        top, bottom = keypoints[..., 1].min() - 6, keypoints[..., 1].max() + 4
        for axis, frame in zip(axes, frames, strict=True):
            points = keypoints[frame]
            for edge in skeleton.EDGES:
                side = "tab:blue" if edge[1] % 2 else "tab:orange"
                axis.plot(*points[list(edge)].T, ".-", color=side, markersize=4, linewidth=1.5)
            middle, half = points[11:13, 0].mean(), (bottom - top) * 0.35
            axis.set(xlim=(middle - half, middle + half), ylim=(bottom, top), aspect="equal")
            axis.set_title(f"frame {frame}", fontsize=9)
