"""MediaPipe's pose landmarker, on one square window of a picture."""

import contextlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from gaitjax.errors import GaitjaxError
from gaitjax.vision.clips import Image
from gaitjax.vision.pose_model import MODEL_URL, find_pose_model

_COCO_LANDMARKS = (0, 2, 5, 7, 8, *range(11, 17), *range(23, 29))
# A multiple of 4: MediaPipe aborts the process on reading a mask of any other width.
_CROP_SIZE = 384
_PEOPLE_PER_WINDOW = 3


class Window(NamedTuple):
    """A square, by its centre. It may reach outside the picture."""

    x: float
    y: float
    side: float

    @property
    def corner(self) -> Float[np.ndarray, " 2"]:
        return np.array([self.x, self.y]) - self.side / 2


@dataclass(frozen=True)
class Sighting:
    """A person's joints in the picture's pixels and, if asked for, their mask."""

    keypoints: Float[np.ndarray, "17 3"]
    mask: UInt8[np.ndarray, "height width"] | None


class Landmarker:
    """Use each from one thread at a time, and close it."""

    def __init__(self, *, masks: bool = False) -> None:
        self._mediapipe = _import_mediapipe()
        model = find_pose_model()
        with _native_log_dropped():
            # It also logs on the first person that a process sees. Without a threshold, it sees
            # one in a blank picture.
            self._start(model, min_pose_detection_confidence=0.0)
            self.close()
            self._start(model, num_poses=_PEOPLE_PER_WINDOW, output_segmentation_masks=masks)

    def _start(self, model: Path, **settings: Any) -> None:
        tasks = self._mediapipe.tasks
        base = tasks.BaseOptions(model_asset_buffer=model.read_bytes())
        try:
            options = tasks.vision.PoseLandmarkerOptions(base, **settings)
            self._task = tasks.vision.PoseLandmarker.create_from_options(options)
        except (RuntimeError, ValueError) as error:
            raise GaitjaxError(
                f"{model} is not MediaPipe's pose model. Replace it with {MODEL_URL}."
            ) from error
        # The task starts in the background, and logs until its first picture is through.
        self.look(np.zeros((1, 1, 3), np.uint8), Window(0, 0, 1))

    def look(self, image: Image, window: Window) -> list[Sighting]:
        picture = self._mediapipe.Image(self._mediapipe.ImageFormat.SRGB, _crop(image, window))
        result = self._task.detect(picture)
        sightings = []
        for index, landmarks in enumerate(result.pose_landmarks):
            # Like HRNet's confidence, `presence` stays high for the far arm. `visibility` falls to
            # nearly 0 there, which no model trained on HRNet's keypoints has seen.
            joints = np.array([(mark.x, mark.y, mark.presence) for mark in landmarks])
            joints[:, :2] = window.corner + joints[:, :2] * window.side
            masks = result.segmentation_masks
            mask = _uncrop(masks[index].numpy_view(), window, image) if masks else None
            sightings.append(Sighting(joints[list(_COCO_LANDMARKS)], mask))
        return sightings

    def close(self) -> None:
        self._task.close()


def _to_picture(window: Window, size: int) -> Float[np.ndarray, "2 3"]:
    step = window.side / size
    return np.column_stack([np.eye(2) * step, window.corner + (step - 1) / 2])


def _crop(image: Image, window: Window) -> Image:
    # Warping does not average, so it makes a whole multiple of the size, which is then shrunk.
    size = _CROP_SIZE * min(max(round(window.side / _CROP_SIZE), 1), 8)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(image, _to_picture(window, size), (size, size), flags=flags)
    return cv2.resize(warped, (_CROP_SIZE, _CROP_SIZE), interpolation=cv2.INTER_AREA)


def _uncrop(
    likelihood: Float[np.ndarray, "side side 1"], window: Window, image: Image
) -> UInt8[np.ndarray, "height width"]:
    size = (image.shape[1], image.shape[0])
    return (cv2.warpAffine(likelihood, _to_picture(window, _CROP_SIZE), size) > 0.5).view(np.uint8)


def _import_mediapipe() -> Any:
    try:
        import mediapipe
    except (ImportError, OSError) as error:
        raise GaitjaxError(
            f"MediaPipe does not load ({error}). In gaitjax's folder: pip install '.[video]'. "
            "On Linux it also needs libGL (apt-get install libgl1 libglib2.0-0)."
        ) from error
    return mediapipe


@contextlib.contextmanager
def _native_log_dropped() -> Iterator[None]:
    """MediaPipe's C++ writes notes to the process's standard error, and has no switch for it."""
    sys.stderr.flush()
    original = os.dup(2)
    try:
        with open(os.devnull, "wb") as sink:
            os.dup2(sink.fileno(), 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
