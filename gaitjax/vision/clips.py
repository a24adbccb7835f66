"""Videos and folders of frames, read one frame at a time."""

import itertools
import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float

from gaitjax.data.names import split_frame_number
from gaitjax.data.walk import CASIA_B_CAMERA, Camera, check_frames
from gaitjax.errors import GaitjaxError
from gaitjax.io.images import read_grey
from gaitjax.io.recordings import Recording, find_recordings, name_of
from gaitjax.vision import video_files
from gaitjax.vision.video_files import Frames, Image

# A silhouette has 64 rows and a pose model's input 256, so more would add only time and memory.
_MOST_PIXELS = 1280 * 720
_BLACK = 14  # of 255
_SECONDS_FOR_BARS = 1.5

# Gives the frames at a (width, height).
_Source = Callable[[tuple[int, int]], Frames]


@dataclass(frozen=True)
class Clip:
    """The picture inside any black bars. Frame numbers count time, so a dropped frame is a gap.

    Each call of `frames` starts over. Its images have `scale` times the camera's pixels.
    """

    path: Path
    name: str
    camera: Camera
    length: int
    frames: Callable[[], Frames]
    scale: float = 1.0


def find_clip(path: str | Path) -> Recording:
    """The one video, or the one series of frames, at this path."""
    path = Path(path).expanduser()
    if path.is_file():
        return Recording(name_of(path), "video", path.parent, (path.name,))
    with tempfile.TemporaryDirectory(prefix="gaitjax-") as scratch:
        found = [one for one in find_recordings([path], Path(scratch)) if is_clip(one)]
    if len(found) != 1:
        raise GaitjaxError(
            f"{path} holds {len(found)} clips. Give one video, or its frames' folder."
        )
    return found[0]


def is_clip(recording: Recording) -> bool:
    """A file of unknown type may be a video: FFmpeg reads more formats than anyone can list."""
    is_series = recording.format == "images" and len(recording.file_names) > 1
    return is_series or recording.format in ("video", "unknown")


def open_clip(recording: Recording, fps: float | None = None) -> Clip:
    """`fps` is the rate of a folder of frames, which cannot state its own: by default 25."""
    if fps is not None and not 0 < fps < math.inf:
        raise GaitjaxError(f"The frame rate must be a positive number, not {fps}.")
    if recording.format == "images":
        files = recording.files
        check_frames(str(recording.path), len(files))
        height, width = read_grey(files[0]).shape
        camera, length = Camera(width, height, fps or CASIA_B_CAMERA.fps), len(files)
        source: _Source = partial(_folder_frames, files, (height, width))
    else:
        camera, length = video_files.probe(recording.path)
        source = partial(video_files.frames, recording.path, camera.fps)
    scale = min(math.sqrt(_MOST_PIXELS / (camera.width * camera.height)), 1)
    size = max(round(scale * camera.width), 1), max(round(scale * camera.height), 1)
    start = itertools.islice(source(size), math.ceil(_SECONDS_FOR_BARS * camera.fps))
    rows, columns = _inside_bars(reduce(np.maximum, (image for _, image in start)))

    def frames() -> Frames:
        return ((n, np.ascontiguousarray(image[rows, columns])) for n, image in source(size))

    width, height = (
        round(whole * (part.stop - part.start) / shown)
        for whole, part, shown in zip(camera[:2], (columns, rows), size, strict=True)
    )
    camera = Camera(width, height, camera.fps)
    return Clip(recording.path, recording.name, camera, length, frames, scale)


def _inside_bars(brightest: Image) -> tuple[slice, slice]:
    lit = brightest.max(-1) > _BLACK
    rows = _between_bars(lit.sum(1) / max(int(lit.any(0).sum()), 1))
    return rows, _between_bars(lit[rows].mean(0))


def _between_bars(lit_shares: Float[np.ndarray, " lines"]) -> slice:
    """Bars come in pairs, are black but for a time stamp or a logo, and end at a straight edge."""
    count, full = len(lit_shares), np.flatnonzero(lit_shares > 0.8)
    if len(full) > count / 4:
        first, end = int(full[0]), int(full[-1]) + 1
        bars = lit_shares[:first], lit_shares[end:]
        are_black = all(len(bar) > 1 and np.median(bar) < 0.02 for bar in bars)
        if are_black and abs(first - (count - end)) <= 2 + 0.02 * count:
            return slice(first, end)
    return slice(0, count)


def _folder_frames(files: list[Path], shape: tuple[int, int], size: tuple[int, int]) -> Frames:
    numbers = [split_frame_number(file.stem)[1] or 0 for file in files]
    steps = np.diff(numbers)
    # Files that are numbered in larger steps, as by a timestamp, are consecutive frames.
    if steps.min() != 1:
        numbers = list(range(1, len(files) + 1))
    for number, file in zip(numbers, files, strict=True):
        # This also refuses a damaged or huge file before OpenCV decodes it.
        if read_grey(file).shape != shape:
            raise GaitjaxError(
                f"{file} differs in size from {files[0].name}. Give whole frames of one video."
            )
        flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
        image = np.asarray(cv2.imdecode(np.fromfile(file, np.uint8), flags))
        yield number, cv2.resize(image, size, interpolation=cv2.INTER_AREA)
