"""What a fixed camera sees when nobody is there, and what moves in front of it."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from gaitjax.vision.clips import Clip, Image

_WORKING_HEIGHT = 480  # a GEI has 64 rows, so more would add only time
_SAMPLES = 24
_MIN_CONTRAST = 12  # of 255: video compression changes a still scene by less
_NOISE_FACTOR = 5
_SHADOW = 0.2  # of the scene's brightness: a walker's soft shadow takes less away
_SHORTEST_BODY = 0.08  # of the picture's height
_FEWEST_CORNERS = 6


@dataclass(frozen=True)
class Blob:
    """A region that moves: two corners in the clip's pixels, and a mask of the whole picture."""

    box: Float[np.ndarray, "2 2"]
    mask: UInt8[np.ndarray, "height width"]


class Background:
    """The median of frames spread over the clip. It takes one pass, and bounded memory."""

    def __init__(self, clip: Clip) -> None:
        self._scale = max(clip.camera.height / _WORKING_HEIGHT, 1)
        samples, stride = [], 1
        for index, (_, image) in enumerate(clip.frames()):
            if index % stride == 0:
                samples.append(self._shrink(image))
                if len(samples) == 2 * _SAMPLES:
                    samples, stride = samples[::2], 2 * stride
        self._image = np.median(samples, axis=0).astype(np.uint8)
        noise = float(np.median([self._change(sample)[::4, ::4] for sample in samples]))
        floor = max(_MIN_CONTRAST, _NOISE_FACTOR * noise)
        self._threshold = np.maximum(floor, _SHADOW * self._image.max(-1)).astype(np.float32)
        pairs = list(zip(samples[::4], samples[4::4], strict=False))
        self.is_steady = 2 * sum(self._scene_moves(*pair) for pair in pairs) <= len(pairs)

    def blobs(self, image: Image) -> list[Blob]:
        """The regions that are large enough to be a person."""
        return self._blobs(self._shrink(image))

    def _scene_moves(self, earlier: Image, later: Image) -> bool:
        """Whether most corners change, apart from those on the largest figures."""
        scene = np.ones(earlier.shape[:2], np.uint8)
        for blob in sorted(self._blobs(earlier), key=lambda blob: -cv2.countNonZero(blob.mask))[:2]:
            scene[cv2.dilate(blob.mask, np.ones((9, 9), np.uint8)) > 0] = 0
        first, second = (
            cv2.cvtColor(self._exposed(image), cv2.COLOR_RGB2GRAY) for image in (earlier, later)
        )
        contrast = cv2.morphologyEx(first, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        scene[contrast <= _MIN_CONTRAST] = 0
        corners = cv2.goodFeaturesToTrack(first, 100, 0.02, len(first) / 12, mask=scene)
        if corners is None or len(corners) < _FEWEST_CORNERS:
            return False
        x, y = corners.reshape(-1, 2).astype(int).T
        change = cv2.dilate(cv2.absdiff(first, second), np.ones((3, 3), np.uint8))
        return bool(np.mean(change[y, x] > contrast[y, x] / 2) > 0.6)

    def _blobs(self, image: Image) -> list[Blob]:
        moving = (self._change(image) > self._threshold).astype(np.uint8)
        moving = cv2.medianBlur(moving, 3)
        # Clothes that match the wall cut a body into pieces, one above the other.
        reach = len(moving) // 40
        joined = cv2.dilate(moving, np.ones((2 * reach + 1, reach // 2 * 2 + 1), np.uint8))
        _, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
        blobs = []
        for label in 1 + np.flatnonzero(stats[1:, cv2.CC_STAT_HEIGHT] > 4 * reach):
            mask = moving * (labels == label)
            x, y, width, height = cv2.boundingRect(mask)
            if height >= _SHORTEST_BODY * len(mask) and cv2.countNonZero(mask) >= height**2 / 25:
                blobs.append(Blob(np.array([[x, y], [x + width, y + height]]) * self._scale, mask))
        return blobs

    def _shrink(self, image: Image) -> Image:
        factor = 1 / self._scale
        return cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)

    def _exposed(self, image: Image) -> Image:
        """The picture at the background's exposure, which a camera changes as people pass."""
        gain = np.median((self._image[::8, ::8] + 1.0) / (image[::8, ::8] + 1.0))
        return cv2.convertScaleAbs(image, alpha=float(gain))

    def _change(self, image: Image) -> UInt8[np.ndarray, "height width"]:
        red, green, blue = cv2.split(cv2.absdiff(self._exposed(image), self._image))
        return np.maximum(np.maximum(red, green), blue)
