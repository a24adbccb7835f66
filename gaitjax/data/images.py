"""Reading image files, and telling silhouettes, gait energy images and photos apart."""

import warnings
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from jaxtyping import UInt8
from PIL import Image

from gaitjax.data.limits import MAX_IMAGE_PIXELS
from gaitjax.data.walk import GEI_SIZE
from gaitjax.errors import GaitjaxError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp", ".gif")
# Left to itself Pillow also opens PostScript, by running Ghostscript on it.
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "PPM", "WEBP", "GIF")

Content = Literal["blank", "silhouette", "gei", "photo"]


def read_grey(path: Path) -> UInt8[np.ndarray, "height width"]:
    """An image of any colour mode and depth as 8-bit grey. Transparent parts are black."""
    too_large = GaitjaxError(f"{path} has more than {MAX_IMAGE_PIXELS:,} pixels. Scale it down.")
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=_FORMATS) as image,
        ):
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise too_large
            if image.has_transparency_data:
                black = Image.new("RGBA", image.size, "black")
                return np.asarray(Image.alpha_composite(black, image.convert("RGBA")).convert("L"))
            is_grey = image.mode in ("L", "F") or image.mode.startswith("I")
            return to_8_bits(np.asarray(image if is_grey else image.convert("L")))
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError) as error:
        raise GaitjaxError(f"{path} is cut off or is not an image. Copy it again.") from error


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
