"""One silhouette: finding the body in it, and aligning that to 64 × 64."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import UInt8

from gaitjax.data.walk import GEI_SIZE

_SMALLEST_BODY_ROWS = 8
# A blob is part of the body if the gap to it is at most this share of their joint height.
_GAP_ABOVE_OR_BELOW = 0.15
_GAP_BESIDE = 0.04
_SMALLEST_PART = 0.02


class Body(NamedTuple):
    """An aligned body, and its size and place in the frame. `cut` if it touches an edge."""

    image: UInt8[np.ndarray, "64 64"]
    height: int
    centre: float
    cut: bool


def white_on_black(frame: UInt8[np.ndarray, "height width"]) -> UInt8[np.ndarray, "height width"]:
    """Brings masks valued 0 and 1, and black figures on white, to 255 on 0."""
    peak = int(frame.max())
    if 0 < peak < 128:
        frame = cv2.convertScaleAbs(frame, alpha=255 / peak)
    border = np.concatenate([frame[0], frame[-1], frame[:, 0], frame[:, -1]])
    return 255 - frame if np.count_nonzero(border > 127) > 0.75 * len(border) else frame


def fills_height(image: UInt8[np.ndarray, "height width"]) -> bool:
    rows = np.flatnonzero(image.max(1) > 8)
    return len(rows) > 0 and rows[-1] - rows[0] + 1 >= 0.95 * len(image)


def is_aligned(frame: UInt8[np.ndarray, "height width"]) -> bool:
    """Whether the body fills the frame's height and stands in its middle."""
    height, width = frame.shape
    off_centre = abs(_middle_column(frame) - width / 2)
    return width <= height and fills_height(frame) and off_centre <= 0.03 * height


def rescale(image: UInt8[np.ndarray, "height width"]) -> UInt8[np.ndarray, "64 64"]:
    """An aligned image of any size at 64 × 64, without cropping or centring it again."""
    if image.shape == (GEI_SIZE, GEI_SIZE):
        return image.copy()
    scaled = _to_standard_height(image)
    return _window(scaled, scaled.shape[1] // 2)


def align(image: UInt8[np.ndarray, "height width"]) -> UInt8[np.ndarray, "64 64"]:
    """Crops to the body's rows, scales to height 64, and centres the column halving the mass."""
    left, top, width, height = cv2.boundingRect((image > 8).view(np.uint8))
    scaled = _to_standard_height(image[top : top + height, left : left + width])
    return _window(scaled, _middle_column(scaled))


def find_body(frame: UInt8[np.ndarray, "height width"]) -> Body | None:
    """The largest blob with the pieces that have broken off it, or None if there is only noise."""
    mask = (frame > 127).view(np.uint8)
    x, y, width, height = cv2.boundingRect(mask)
    if height < _SMALLEST_BODY_ROWS:
        return None
    count, blobs, boxes, _ = cv2.connectedComponentsWithStats(mask[y : y + height, x : x + width])
    parts, (left, top, right, bottom) = _body_parts(boxes[1:].tolist())
    if bottom - top < _SMALLEST_BODY_ROWS:
        return None
    shades = np.zeros(count, np.uint8)
    shades[[part + 1 for part in parts]] = 255
    cut = min(x + left, y + top) == 0 or x + right == frame.shape[1] or y + bottom == frame.shape[0]
    body = align(shades.take(np.asarray(blobs[top:bottom, left:right], np.intp)))
    return Body(body, bottom - top, x + (left + right) / 2, cut)


def _body_parts(boxes: list[list[int]]) -> tuple[list[int], tuple[int, int, int, int]]:
    """Grows the largest blob by its near neighbours. A box is left, top, width, height, area."""
    largest, *others = sorted(range(len(boxes)), key=lambda blob: -boxes[blob][4])
    left, top, width, height, area = boxes[largest]
    right, bottom = left + width, top + height
    parts = [largest]
    for blob in others:
        x, y, width, height, size = boxes[blob]
        joint_height = max(bottom, y + height) - min(top, y)
        inside = top <= y and y + height <= bottom
        if (
            max(x - right, left - x - width) <= _GAP_BESIDE * joint_height
            and max(y - bottom, top - y - height) <= _GAP_ABOVE_OR_BELOW * joint_height
            and (inside or size >= _SMALLEST_PART * area)
        ):
            parts.append(blob)
            left, top = min(left, x), min(top, y)
            right, bottom = max(right, x + width), max(bottom, y + height)
    return parts, (left, top, right, bottom)


def _middle_column(image: UInt8[np.ndarray, "height width"]) -> int:
    mass = image.sum(0).cumsum()
    return int(np.searchsorted(mass, mass[-1] / 2, side="right"))


def _to_standard_height(image: UInt8[np.ndarray, "height width"]) -> UInt8[np.ndarray, "64 scaled"]:
    height, width = image.shape
    size = (max(1, round(width * GEI_SIZE / height)), GEI_SIZE)
    method = cv2.INTER_AREA if height > GEI_SIZE else cv2.INTER_LINEAR
    return cv2.resize(image, size, interpolation=method)


def _window(image: UInt8[np.ndarray, "64 width"], centre: int) -> UInt8[np.ndarray, "64 64"]:
    padded = np.zeros((GEI_SIZE, image.shape[1] + GEI_SIZE), np.uint8)
    padded[:, GEI_SIZE // 2 : -GEI_SIZE // 2] = image
    return padded[:, centre : centre + GEI_SIZE].copy()
