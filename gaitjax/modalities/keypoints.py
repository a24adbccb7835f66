"""Walks as sequences of COCO-17 keypoints."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from gaitjax.data import skeleton, synthetic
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
