"""How the camera moves and its exposure changes, and what moves apart from that."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

from gaitjax.vision.video_files import Frames, Image

Transform = Float[np.ndarray, "3 3"]
Grey = UInt8[np.ndarray, "height width"]

KEY_SECONDS = 0.2
_SMALL_PIXELS = 320 * 240
_FEWEST_CORNERS = 10
_STILL_PIXELS = 0.1
_MIN_CONTRAST = 10  # of 255: video compression changes a still scene by less
_NOISE_FACTOR = 4


@dataclass(frozen=True, eq=False)
class View:
    """A frame. `to_scene` and `gain` bring its pixels to the first frame's place and exposure.

    Five key frames a second have `moving`: a small map of what has changed since the last one.
    """

    number: int
    image: Image
    to_scene: Transform
    gain: float
    moving: Bool[np.ndarray, "rows columns"] | None
    _halved: dict[int, Image] = field(default_factory=dict)

    def halved(self, times: int) -> Image:
        if times and times not in self._halved:
            larger = self.halved(times - 1)
            height, width = (max(side // 2, 1) for side in larger.shape[:2])
            even = larger[: 2 * height, : 2 * width]
            self._halved[times] = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)
        return self._halved[times] if times else self.image


def views(frames: Frames, fps: float) -> Iterator[View]:
    """Each frame is compared with the last key frame, so errors add up only from key to key."""
    key: _Key | None = None
    for number, image in frames:
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        shrink = 1.0
        while grey.size > 1.5 * _SMALL_PIXELS:
            grey, shrink = cv2.pyrDown(grey), shrink / 2
        if key is None:
            key = _Key(View(number, image, np.eye(3), 1.0, np.zeros(grey.shape, bool)), grey)
            yield key.view
            continue
        to_key, gain = key.relation(grey)
        is_key = number - key.view.number >= round(KEY_SECONDS * fps)
        moving = key.change(grey, to_key, gain) if is_key else None
        to_key[:2, 2] /= shrink
        view = View(number, image, key.view.to_scene @ to_key, key.view.gain * gain, moving)
        key = _Key(view, grey) if is_key else key
        yield view


class _Key:
    def __init__(self, view: View, grey: Grey) -> None:
        self.view, self._grey = view, grey
        self._corners = cv2.goodFeaturesToTrack(grey, 80, 0.002, np.sqrt(grey.size) / 14)

    def relation(self, grey: Grey) -> tuple[Transform, float]:
        """What brings a later picture to this one's place, and to its exposure."""
        gain = float(np.median((self._grey[::6, ::6] + 4.0) / (grey[::6, ::6] + 4.0)))
        to_key = np.eye(3)
        if self._corners is None or len(self._corners) < _FEWEST_CORNERS:
            return to_key, gain
        exposed = cv2.convertScaleAbs(grey, alpha=gain)
        later, found, _ = cv2.calcOpticalFlowPyrLK(
            self._grey, exposed, self._corners, self._corners.copy(), winSize=(15, 15)
        )
        before, after = (points[found[:, 0] > 0, 0] for points in (self._corners, later))
        if len(before) < _FEWEST_CORNERS:
            return to_key, gain
        fitted, agree = cv2.estimateAffinePartial2D(after, before, ransacReprojThreshold=0.6)
        before, after = before[agree[:, 0] > 0], after[agree[:, 0] > 0]
        # Before a bare wall, the only corners are the walker's, which lie close together.
        if (
            len(before) >= _FEWEST_CORNERS
            and before[:, 0].std() > 0.15 * grey.shape[1]
            and np.abs(after @ fitted[:, :2].T + fitted[:, 2] - after).mean() > _STILL_PIXELS
        ):
            to_key[:2] = fitted
        return to_key, gain

    def change(
        self, grey: Grey, to_key: Transform, gain: float
    ) -> Bool[np.ndarray, "rows columns"]:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        now = cv2.convertScaleAbs(grey, alpha=gain)
        before = cv2.warpAffine(
            self._grey, to_key[:2], grey.shape[::-1], now.copy(), flags, cv2.BORDER_TRANSPARENT
        )
        limit = max(_MIN_CONTRAST, _NOISE_FACTOR * np.median(cv2.absdiff(now, before)[::4, ::4]))
        # An edge that is off by a pixel has not moved.
        near = np.ones((3, 3), np.uint8)
        beyond = cv2.max(
            cv2.subtract(now, cv2.dilate(before, near)), cv2.subtract(cv2.erode(before, near), now)
        )
        return np.asarray(cv2.medianBlur(beyond, 3) > limit)
