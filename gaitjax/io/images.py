"""Reading image files."""

import warnings
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from gaitjax.data.pixels import to_8_bits
from gaitjax.errors import GaitjaxError
from gaitjax.io.limits import MAX_IMAGE_PIXELS

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp", ".gif")
# Left to itself Pillow also opens PostScript, by running Ghostscript on it.
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "PPM", "WEBP", "GIF")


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
