"""What a back end reports of one person in one frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from jaxtyping import Float

from gaitjax.vision.scene import Transform, View


class Window(NamedTuple):
    """A square, by its centre. It may reach outside the picture."""

    x: float
    y: float
    side: float

    def to_picture(self, size: int) -> Transform:
        """From the pixels of a crop of this size."""
        step = self.side / size
        x, y = np.array([self.x, self.y]) - self.side / 2 + (step - 1) / 2
        return np.array([[step, 0, x], [0, step, y], [0, 0, 1]])


@dataclass(frozen=True, eq=False)
class Sighting:
    """Joints in the frame's pixels. `body` has the log-odds that a place in `window` is body."""

    keypoints: Float[np.ndarray, "17 3"]
    is_whole: bool
    window: Window | None = None
    body: Float[np.ndarray, "side side"] | None = None

    def body_in(self, to_picture: Transform, size: tuple[int, int]) -> Float[np.ndarray, "h w"]:
        """The same log-odds, in a crop of this (width, height)."""
        assert self.window and self.body is not None
        to_window = np.linalg.inv(self.window.to_picture(len(self.body))) @ to_picture
        return warped(self.body, to_window, size, -20.0)


Seen = tuple[View, list[Sighting]]


class PoseBackend(Protocol):
    def sightings(self, views: Iterator[View], fps: float) -> Iterator[Seen]: ...


def warped(
    image: np.ndarray, to_image: Transform, size: tuple[int, int], outside: float = 0
) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, to_image[:2], size, flags=flags, borderValue=(outside,) * 3)


def cropped(image: np.ndarray, to_image: Transform, size: tuple[int, int]) -> np.ndarray:
    """Warping does not average, so a crop that shrinks is made at twice the size, and halved."""
    if np.hypot(*to_image[0, :2]) < 1.6:
        return warped(image, to_image, size)
    finer = to_image @ np.array([[0.5, 0, -0.25], [0, 0.5, -0.25], [0, 0, 1]])
    twice = cropped(image, finer, (2 * size[0], 2 * size[1]))
    return cv2.resize(twice, size, interpolation=cv2.INTER_AREA)
