"""Walks as sequences of COCO-17 keypoints."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from gaitjax.data import skeleton, synthetic
from gaitjax.data.walk import Camera, PoseWalk
from gaitjax.modalities.base import Modality, Reading, Rows, Settings
from gaitjax.sampling.clip_augmentation import augment_clip
from gaitjax.sampling.frames import choose_frames, clips_for_testing


def _from_video(name: str, path: Path, reading: Reading) -> list[PoseWalk]:
    from gaitjax.vision import video_keypoints

    return video_keypoints(path, backend=reading.backend, fps=reading.fps)


class Keypoints(Modality):
    walk_type = PoseWalk
    takes = "pose files (.csv, .json, .npy, .pkl), videos or folders of video frames"
    shows = "Keypoints of a synthetic walker"
    made_from: ClassVar = {"poses": lambda name, walks, reading: walks, "video": _from_video}
    features: ClassVar = {
        "keypoints": ((None, len(skeleton.JOINTS), 3), np.float32),
        "frames": ((None,), np.int64),
        "has_camera": ((), np.bool_),
    }
    has_clips = True
    test_fields = ("frames", "sampling", "reversal")
    augment = staticmethod(augment_clip)
    synthetic = staticmethod(synthetic.keypoint_walk)

    def stored(self, walk: PoseWalk) -> dict[str, Any]:
        frames = np.asarray(walk.frames, np.int64)
        return super().stored(walk) | {"frames": frames, "has_camera": walk.camera is not None}

    def restored(self, name: str, values: np.ndarray, camera: Camera | None) -> PoseWalk:
        return PoseWalk(name, values, np.arange(len(values)), camera)

    def for_training(self, walks: Sequence[np.ndarray], clips: Settings) -> tuple[np.ndarray, Rows]:
        lengths = np.array([len(walk) for walk in walks])
        choose = functools.partial(choose_frames, clips["sampling"], count=clips["frames"])

        def rows(key: PRNGKeyArray, chosen: Int[Array, " batch"]) -> Int[Array, "batch frames"]:
            keys = jax.random.split(key, len(chosen))
            frames = jax.vmap(choose)(keys, jnp.asarray(lengths)[chosen])
            return jnp.asarray(np.cumsum(lengths) - lengths)[chosen, None] + frames

        return np.concatenate(walks), rows

    def for_testing(self, walks: Sequence[np.ndarray], test: Settings) -> np.ndarray:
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
