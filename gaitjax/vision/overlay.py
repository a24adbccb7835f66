"""A copy of a clip with its walkers' skeletons and names drawn in, as H.264."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gaitjax.data.names import walker_of
from gaitjax.data.skeleton import EDGES
from gaitjax.data.walk import PoseWalk
from gaitjax.io.storage import atomic_write, check_replaceable, mark_of
from gaitjax.vision.clips import Clip

_COLOURS = ((255, 160, 0), (0, 190, 255), (255, 60, 190), (255, 255, 80), (150, 110, 255))


def write_overlay(
    path: Path, clip: Clip, walks: Sequence[PoseWalk], labels: Sequence[str], command: str
) -> None:
    """One colour per walker, and each walk's label above their head."""
    check_replaceable(path, command)
    walkers = list(dict.fromkeys(walker_of(walk.name) for walk in walks))
    shown = defaultdict(list)
    for walk, label in zip(walks, labels, strict=True):
        colour = _COLOURS[walkers.index(walker_of(walk.name)) % len(_COLOURS)]
        for number, joints in zip(walk.frames, walk.keypoints, strict=True):
            shown[number].append(
                (np.rint(joints[:, :2] * clip.scale).astype(np.int32), label, colour)
            )
    # Browsers play only even sizes.
    width, height = (max(round(side * clip.scale) // 2 * 2, 2) for side in clip.camera[:2])
    font, rate = _font(max(height // 18, 10)), Fraction(clip.camera.fps).limit_denominator(1001)
    with atomic_write(path) as file, av.open(file, "w", format="mp4") as video:
        video.metadata["comment"] = mark_of(command).decode()
        stream = video.add_stream("libx264", rate, {"preset": "veryfast"})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
        first = None
        for number, image in clip.frames():
            picture = _drawn(image[:height, :width].copy(), shown.get(number, []), font)
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            first = number if first is None else first
            frame.pts, frame.time_base = number - first, 1 / rate
            video.mux(stream.encode(frame))
        video.mux(stream.encode())


def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's has the letters of most people's names, and OpenCV's only ASCII."""
    import matplotlib

    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)


def _drawn(
    image: np.ndarray,
    people: list[tuple[np.ndarray, str, tuple[int, int, int]]],
    font: ImageFont.FreeTypeFont,
) -> np.ndarray:
    for joints, label, colour in people:
        cv2.polylines(
            image, list(joints[np.array(EDGES)]), False, colour, max(len(image) // 240, 1)
        )
        if label:
            picture, half = Image.fromarray(image), font.getlength(label) / 2
            x = max(min(joints[0, 0], image.shape[1] - half), half)
            y = max(joints[:, 1].min() - 0.15 * np.ptp(joints[:, 1]), font.size)
            ImageDraw.Draw(picture).text(
                (x, y), label, colour, font, "ms", stroke_width=1, stroke_fill="black"
            )
            image = np.array(picture)
    return image
