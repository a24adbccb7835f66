"""Videos and folders of frames, read one frame at a time."""

import math
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import UInt8

from gaitjax.data.names import split_frame_number
from gaitjax.data.walk import CASIA_B_CAMERA, Camera, check_frames
from gaitjax.errors import GaitjaxError
from gaitjax.io import limits
from gaitjax.io.images import read_grey
from gaitjax.io.recordings import Recording, find_recordings, name_of

Image = UInt8[np.ndarray, "height width 3"]  # RGB
Frames = Iterator[tuple[int, Image]]

_MAX_VIDEO_BYTES = 65536 * limits.MB
# Containers state their length loosely, for instance when the sound runs on after the picture.
_TOLERATED_SHORTFALL = 0.1

# FFmpeg reads this once, when the first video opens. We report its errors ourselves.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


@dataclass(frozen=True)
class Clip:
    """Each call of `frames` starts over. Frame numbers count time, so a dropped frame is a gap."""

    path: Path
    name: str
    camera: Camera
    length: int
    frames: Callable[[], Frames]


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
    if recording.format != "images":
        return _open_video(recording.path, recording.name)
    files = recording.files
    check_frames(str(recording.path), len(files))
    height, width = read_grey(files[0]).shape
    camera = Camera(width, height, fps or CASIA_B_CAMERA.fps)
    frames = partial(_folder_frames, files, (height, width))
    return Clip(recording.path, recording.name, camera, len(files), frames)


def _folder_frames(files: list[Path], shape: tuple[int, int]) -> Frames:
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
        yield number, np.asarray(cv2.imdecode(np.fromfile(file, np.uint8), flags))


def _capture(path: Path) -> cv2.VideoCapture:
    level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    try:
        # An absolute path cannot be mistaken for a URL.
        return cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    finally:
        cv2.utils.logging.setLogLevel(level)


def _open_video(path: Path, name: str) -> Clip:
    limits.check_file(path, _MAX_VIDEO_BYTES)
    capture = _capture(path)
    length = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
    fps = capture.get(cv2.CAP_PROP_FPS)
    pixels = capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
    check_frames(str(path), length)
    if pixels > limits.MAX_IMAGE_PIXELS:
        raise GaitjaxError(
            f"{path} has frames of over {limits.MAX_IMAGE_PIXELS:,} pixels. Scale it down."
        )
    # The first frame has the size after any rotation that a phone noted.
    found, image = capture.read()
    capture.release()
    if not found or not fps > 0:
        raise GaitjaxError(
            f"{path} is cut off or is not a video: no frame can be read. "
            "Copy it again, or convert it to H.264."
        )
    camera = Camera(image.shape[1], image.shape[0], fps)
    return Clip(path, name, camera, length, partial(_video_frames, path, fps, length))


def _video_frames(path: Path, fps: float, length: int) -> Frames:
    capture, number = _capture(path), 0
    try:
        while (frame := capture.read())[0]:
            number = max(number + 1, round(capture.get(cv2.CAP_PROP_POS_MSEC) * fps / 1000) + 1)
            check_frames(str(path), number)
            yield number, cv2.cvtColor(frame[1], cv2.COLOR_BGR2RGB)
    finally:
        capture.release()
    if number < (1 - _TOLERATED_SHORTFALL) * length:
        raise GaitjaxError(
            f"{path} is cut off: it ends after {number} of its {length} frames. "
            "Copy it again, or re-encode it to use what is left."
        )
