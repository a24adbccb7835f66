"""What a back end reports of one person in one frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from jaxtyping import Float

from gaitjax.vision.scene import Transform, View
from gaitjax.vision.video_files import Image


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


def cropped(view: View, to_picture: Transform, size: tuple[int, int]) -> Image:
    """Warping does not average, so a crop that shrinks is taken from a halved picture."""
    halvings = max(int(np.log2(1.25 * np.hypot(*to_picture[0, :2]))), 0)
    shrink = 0.5**halvings
    to_halved = np.array([[shrink, 0, (shrink - 1) / 2], [0, shrink, (shrink - 1) / 2], [0, 0, 1]])
    return warped(view.halved(halvings), to_halved @ to_picture, size)
