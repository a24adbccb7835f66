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
_MAX_CHANGE = 0.25  # of the scene's edges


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
        changes = [self._change(sample)[::4, ::4] for sample in samples]
        noise = float(np.median(changes))
        floor = max(_MIN_CONTRAST, _NOISE_FACTOR * noise)
        self._threshold = np.maximum(floor, _SHADOW * self._image.max(-1)).astype(np.float32)
        # A camera that moves changes edges everywhere, and a walker only those behind them.
        edges = cv2.morphologyEx(samples[0], cv2.MORPH_GRADIENT, np.ones((3, 3))).max(-1)[::4, ::4]
        on_edges = np.array(changes)[:, edges >= np.quantile(edges, 0.95)]
        self.is_steady = bool(np.mean(on_edges > _MIN_CONTRAST) < _MAX_CHANGE)

    def blobs(self, image: Image) -> list[Blob]:
        """The regions that are large enough to be a person."""
        moving = (self._change(self._shrink(image)) > self._threshold).astype(np.uint8)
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

    def _change(self, image: Image) -> UInt8[np.ndarray, "height width"]:
        """The largest change of any colour, once a change of exposure is taken out."""
        gain = np.median((self._image[::8, ::8] + 1.0) / (image[::8, ::8] + 1.0))
        red, green, blue = cv2.split(
            cv2.absdiff(cv2.convertScaleAbs(image, alpha=gain), self._image)
        )
        return np.maximum(np.maximum(red, green), blue)
