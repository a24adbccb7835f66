"""The records that every reader returns and every model takes."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8

from gaitjax.data.camera import Camera, camera_of, in_pixels, refilmed
from gaitjax.errors import GaitjaxError

# A key of `gaitjax.modalities.MODALITIES`.
Kind = str
GEI_SIZE = 64
MAX_FRAMES = 200_000
CASIA_B_CAMERA = Camera(320, 240, 25.0)


class Footage(NamedTuple):
    """The front end with which gaitjax found a walk; and, fresh from a clip, where in which."""

    front_end: str
    clip: Path | None = None
    skeletons: "PoseWalk | None" = None


class Walk:
    """What every kind of walk has. Only those whose values are in pixels have a `camera`."""

    camera: Camera | None = None
    footage: Footage | None = None
    if TYPE_CHECKING:  # Each kind is a dataclass.
        __dataclass_fields__: ClassVar[dict[str, Any]]

        @property
        def name(self) -> str: ...

        @property
        def frame_count(self) -> int: ...

    @property
    def front_end(self) -> str:
        """Empty for a walk from another program's file."""
        return self.footage.front_end if self.footage else ""

    @property
    def values(self) -> np.ndarray:
        raise NotImplementedError

    @property
    def digest(self) -> str:
        """Equal for two copies of one recording."""
        return hashlib.sha256(self.values.tobytes()).hexdigest()

    def filmed_by(self, camera: Camera | None) -> "Walk":
        """With the camera that the user stated, unless its file knows its own."""
        return self

    def placed_for(self, camera: Camera | None) -> "Walk":
        """With the camera that its values show, for a model of `camera`; or an error."""
        return self

    def as_seen_by(self, camera: Camera | None) -> "Walk":
        """As `camera` would have recorded it. Unless both cameras are known, as it is."""
        return self


@dataclass(frozen=True)
class PoseWalk(Walk):
    """COCO-17 keypoints (x, y, confidence) in pixels: finite, in time order, at least one frame.

    `frames` holds their frame numbers, which skip where nobody was found.
    """

    name: str
    keypoints: Float[np.ndarray, "frames 17 3"]
    frames: Int[np.ndarray, " frames"]
    camera: Camera | None = None
    footage: Footage | None = field(default=None, repr=False)

    @property
    def frame_count(self) -> int:
        return len(self.frames)

    @property
    def values(self) -> Float[np.ndarray, "frames 17 3"]:
        return np.asarray(self.keypoints, np.float32)

    def filmed_by(self, camera: Camera | None) -> "PoseWalk":
        if self.camera or not camera:
            return self
        return replace(self, keypoints=in_pixels(self.keypoints, camera), camera=camera)

    def placed_for(self, camera: Camera | None) -> "PoseWalk":
        if self.camera or not camera:
            return self
        return replace(self, camera=camera_of(self.name, self.keypoints, camera))

    def as_seen_by(self, camera: Camera | None) -> "PoseWalk":
        if self.camera is None or camera is None or self.camera == camera:
            return self
        return PoseWalk(
            self.name, *refilmed(self.keypoints, self.frames, self.camera, camera), camera
        )


@dataclass(frozen=True)
class GeiWalk(Walk):
    """A gait energy image, and how many silhouettes it averages (0 if unknown)."""

    name: str
    gei: UInt8[np.ndarray, "64 64"]
    frame_count: int = 0
    footage: Footage | None = field(default=None, repr=False)

    @property
    def values(self) -> UInt8[np.ndarray, "64 64"]:
        return self.gei


@dataclass(frozen=True)
class SilhouetteWalk(Walk):
    """Aligned silhouettes, white on black, in time order at 25 frames a second. None is blank."""

    name: str
    silhouettes: UInt8[np.ndarray, "frames 64 64"]
    footage: Footage | None = field(default=None, repr=False)

    @property
    def frame_count(self) -> int:
        return len(self.silhouettes)

    @property
    def values(self) -> UInt8[np.ndarray, "frames 64 64"]:
        return self.silhouettes


def check_frames(name: str, count: int) -> None:
    if count > MAX_FRAMES:
        raise GaitjaxError(f"{name} has more than {MAX_FRAMES:,} frames. Cut it into single walks.")


class Skipped(NamedTuple):
    """An input that gave no walk, and why."""

    name: str
    reason: str

    def __str__(self) -> str:
        return self.reason if self.name in self.reason else f"{self.name}: {self.reason}"
