"""The records that every reader returns and every model takes."""

import hashlib
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8

Kind = Literal["keypoints", "gei"]
GEI_SIZE = 64


class Camera(NamedTuple):
    """What a keypoint's pixels and a frame number mean."""

    width: int
    height: int
    fps: float


CASIA_B_CAMERA = Camera(320, 240, 25.0)


@dataclass(frozen=True)
class PoseWalk:
    """COCO-17 keypoints (x, y, confidence) in pixels: finite, in time order, at least one frame.

    `frames` holds their frame numbers, which skip where nobody was found.
    """

    name: str
    keypoints: Float[np.ndarray, "frames 17 3"]
    frames: Int[np.ndarray, " frames"]
    camera: Camera | None = None


@dataclass(frozen=True)
class GeiWalk:
    """A gait energy image, and how many silhouettes it averages (0 if unknown)."""

    name: str
    gei: UInt8[np.ndarray, "64 64"]
    frame_count: int = 0


Walk = PoseWalk | GeiWalk


def frame_count(walk: Walk) -> int:
    return walk.frame_count if isinstance(walk, GeiWalk) else len(walk.frames)


def content_digest(walk: Walk) -> str:
    """Equal for two copies of one recording."""
    values = walk.gei if isinstance(walk, GeiWalk) else walk.keypoints.astype(np.float32)
    return hashlib.sha256(values.tobytes()).hexdigest()


class Skipped(NamedTuple):
    """An input that gave no walk, and why."""

    name: str
    reason: str

    def __str__(self) -> str:
        return self.reason if self.name in self.reason else f"{self.name}: {self.reason}"
