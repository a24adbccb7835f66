"""The two networks of MediaPipe's pose model, each on one square window of a picture.

They run on LiteRT. MediaPipe's own pipeline looks only where its detector sees a face, which
misses small walkers, and would take half as long again.
"""

import contextlib
import os
import sys
import zipfile
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import expit

from gaitjax.errors import GaitjaxError
from gaitjax.vision.pose_model import MODEL_URL, find_pose_model
from gaitjax.vision.scene import View
from gaitjax.vision.sightings import Window, cropped

_COCO_LANDMARKS = [0, 2, 5, 7, 8, *range(11, 17), *range(23, 29)]
# The hips' middle, and a point on the circle about it that holds the whole body.
_CENTRE, _RIM = 33, 34
_MARGIN = 1.25
_HEATMAP_REACH = 3
# The detector's grids: cells along a side, and candidates in each.
_GRIDS = ((28, 2), (14, 2), (7, 6))
_MOST_DETECTIONS = 3


class Pose(NamedTuple):
    """`own` is the window in which the network would see this person best."""

    keypoints: Float[np.ndarray, "17 3"]
    body: Float[np.ndarray, "side side"]
    own: Window
    certainty: float


class _Network:
    def __init__(self, interpreter: type, content: bytes) -> None:
        with _native_log_dropped():
            self._runner = interpreter(model_content=content, num_threads=1)
            self._runner.allocate_tensors()
        (self._input,) = self._runner.get_input_details()
        self.size = int(self._input["shape"][1])
        outputs = self._runner.get_output_details()
        self._outputs = [one["index"] for one in sorted(outputs, key=lambda one: one["name"])]

    def __call__(self, view: View, window: Window, black: float) -> list[np.ndarray]:
        """White is 1."""
        crop = cropped(view, window.to_picture(self.size), (self.size, self.size))
        values = crop * np.float32((1 - black) / 255) + np.float32(black)
        self._runner.set_tensor(self._input["index"], values[None])
        self._runner.invoke()
        return [self._runner.get_tensor(index)[0] for index in self._outputs]


class Landmarker:
    """Use each from one thread at a time."""

    def __init__(self) -> None:
        try:
            from ai_edge_litert.interpreter import Interpreter
        except ImportError as error:
            raise GaitjaxError(
                f"Videos need LiteRT ({error}). In gaitjax's folder: pip install '.[video]'."
            ) from error
        model = find_pose_model()
        try:
            with zipfile.ZipFile(model) as bundle:
                self._detector = _Network(Interpreter, bundle.read("pose_detector.tflite"))
                self._estimator = _Network(
                    Interpreter, bundle.read("pose_landmarks_detector.tflite")
                )
        except (zipfile.BadZipFile, KeyError, ValueError, RuntimeError) as error:
            raise GaitjaxError(
                f"{model} is not MediaPipe's pose model. Replace it with {MODEL_URL}."
            ) from error
        cells = [
            (np.mgrid[:count, :count][::-1].reshape(2, -1).T.repeat(each, 0) + 0.5) / count
            for count, each in _GRIDS
        ]
        self._anchors = np.concatenate(cells)

    def search(self, view: View, window: Window) -> list[Window]:
        """The windows of the people whose heads the detector sees."""
        boxes, scores = self._detector(view, window, black=-1)
        sure = np.flatnonzero(scores[:, 0] > 0)
        found: list[Window] = []
        for index in sure[np.argsort(-scores[sure, 0])]:
            shares = self._anchors[index] + boxes[index, 4:8].reshape(2, 2) / self._detector.size
            own = _framing(*_in_picture(shares, window))
            if all(np.hypot(own.x - one.x, own.y - one.y) > 0.15 * one.side for one in found):
                found.append(own)
        return found[:_MOST_DETECTIONS]

    def look(self, view: View, window: Window) -> Pose:
        """At whoever stands in the window's middle."""
        marks, certainty, body, heatmaps, _ = self._estimator(view, window, black=0)
        marks = marks.reshape(-1, 5)
        chosen = [*_COCO_LANDMARKS, _CENTRE, _RIM]
        shares = _refined(marks[chosen, :2] / self._estimator.size, heatmaps, chosen)
        *joints, centre, rim = _in_picture(shares, window)
        # Like HRNet's confidence, "presence" stays high for the far arm. "Visibility" falls to
        # nearly 0 there, which no model trained on HRNet's keypoints has seen.
        keypoints = np.column_stack([joints, expit(marks[_COCO_LANDMARKS, 4])])
        return Pose(keypoints, body[..., 0], _framing(centre, rim), float(certainty[0]))


def _in_picture(shares: Float[np.ndarray, "points 2"], window: Window) -> np.ndarray:
    return (shares - 0.5) * window.side + (window.x, window.y)


def _framing(centre: Float[np.ndarray, " 2"], rim: Float[np.ndarray, " 2"]) -> Window:
    return Window(centre[0], centre[1], max(2 * _MARGIN * float(np.hypot(*(rim - centre))), 1))


def _refined(
    shares: Float[np.ndarray, "points 2"],
    heatmaps: Float[np.ndarray, "side side all_points"],
    chosen: list[int],
) -> Float[np.ndarray, "points 2"]:
    """Moves each point to the centre of its heatmap nearby, if that has a clear peak."""
    side, steps = len(heatmaps), np.arange(-_HEATMAP_REACH, _HEATMAP_REACH + 1)
    cells = np.floor(shares * side).astype(int)
    columns, rows = cells[:, 0, None, None] + steps, cells[:, 1, None, None] + steps[:, None]
    inside = (np.minimum(rows, columns) >= 0) & (np.maximum(rows, columns) < side)
    maps = np.array(chosen)[:, None, None]
    heat = inside * expit(heatmaps[rows.clip(0, side - 1), columns.clip(0, side - 1), maps])
    sums = np.stack([(heat * places).sum((1, 2)) for places in (columns, rows)], 1)
    centres = sums / (side * np.maximum(heat.sum((1, 2)), 1e-9)[:, None])
    return np.where((heat.max((1, 2)) >= 0.5)[:, None], centres, shares)


@contextlib.contextmanager
def _native_log_dropped() -> Iterator[None]:
    """LiteRT's C++ writes notes to the process's standard error, and has no switch for it."""
    sys.stderr.flush()
    original = os.dup(2)
    try:
        with open(os.devnull, "wb") as sink:
            os.dup2(sink.fileno(), 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
