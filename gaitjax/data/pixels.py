"""Grey levels, and telling silhouettes, gait energy images and photos apart."""

from typing import Literal

import cv2
import numpy as np
from jaxtyping import Bool, UInt8

from gaitjax.data.walk import GEI_SIZE

Content = Literal["blank", "silhouette", "labels", "gei", "photo"]
_MOST_LABELS = 32


def to_8_bits(pixels: np.ndarray) -> UInt8[np.ndarray, "..."]:
    """Pixels that range to 1, 255 or 65,535 as pixels that range to 255."""
    if pixels.dtype == np.uint8:
        return pixels
    values = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
    peak = values.max(initial=0)
    scale = 255 if peak <= 1 else 1 if peak <= 255 else 1 / 257
    return np.rint(values * scale).clip(0, 255).astype(np.uint8)


def content_of(image: UInt8[np.ndarray, "height width"]) -> Content:
    """A silhouette is grey only along its outline. A GEI has grey areas, on black."""
    if image.min() == image.max():
        return "blank"
    stride = max(1, len(image) // GEI_SIZE)
    values = image[::stride, ::stride] / image.max()
    grey = ((values > 0.08) & (values < 0.92)).astype(np.uint8)
    grey_areas = cv2.erode(grey, np.ones((3, 3), np.uint8))
    if grey_areas.sum() <= 0.01 * (values > 0.08).sum():
        return "silhouette"
    is_upright = image.shape[1] <= len(image)
    has_dark_sides = is_upright and values[:, [0, -1]].mean() < 0.1
    return "gei" if has_dark_sides or (values < 0.02).mean() > 0.3 else "photo"


def content_of_frame(image: UInt8[np.ndarray, "height width"]) -> Content:
    """One of many may also hold labels: a few values on black, each in flat areas."""
    content, levels = content_of(image), np.flatnonzero(np.bincount(image.ravel()))
    if not 2 < len(levels) <= _MOST_LABELS or levels[0] > 0:
        return content
    inner = image[:-1, :-1]
    flat = (inner == image[1:, :-1]) & (inner == image[:-1, 1:])
    grey = (inner > 0) & (inner < levels[-1])
    is_painted = content != "silhouette" and 2 * flat[grey].sum() > grey.sum()
    return "labels" if is_painted or levels[-1] <= _MOST_LABELS else content


def labelled_body(labels: UInt8[np.ndarray, "height width"]) -> Bool[np.ndarray, "height width"]:
    """Every label is a part of the body, but for the 127 with which OpenCV marks a shadow."""
    return labels == 255 if np.isin(labels, (0, 127, 255)).all() else labels > 0
