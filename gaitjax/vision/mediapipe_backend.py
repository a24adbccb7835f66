"""The default back end. MediaPipe misses small people, so it is shown a crop around each.

The crops come from where people just were, from what moves before a steady camera, and from a
search that sweeps the picture a window at a time.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from gaitjax.data.skeleton import JOINTS
from gaitjax.data.walk import Camera
from gaitjax.vision.background import Background
from gaitjax.vision.clips import Clip, Image
from gaitjax.vision.landmarker import Landmarker, Sighting, Window

_MARGIN = 1.6  # a window's side, in body heights
_PATIENCE = 0.3  # seconds for which a lost person's window is tried again
_STEADY_SEARCH_RATE = 3  # windows per second of video
_MOVING_SEARCH_RATE = 50
_MOST_BLOBS = 12
_JOINTS_OUTSIDE = 2  # more than the feet beyond the picture's edge, and the pose is a guess


class MediaPipeBackend:
    def __init__(self, *, masks: bool = False) -> None:
        self._landmarker = Landmarker(masks=masks)

    def poses(self, clip: Clip) -> Iterator[tuple[int, Float[np.ndarray, "people 17 3"]]]:
        for number, people in self.sightings(clip, Background(clip)):
            yield number, np.reshape([one.keypoints for one in people], (-1, len(JOINTS), 3))

    def sightings(self, clip: Clip, background: Background) -> Iterator[tuple[int, list[Sighting]]]:
        camera = clip.camera
        sweep = itertools.cycle(_search_windows(camera))
        rate = (_STEADY_SEARCH_RATE if background.is_steady else _MOVING_SEARCH_RATE) / camera.fps
        recent: list[tuple[int, Window]] = []
        for index, (number, image) in enumerate(clip.frames()):
            windows = [window for _, window in recent]
            if background.is_steady:
                moving = [_around(blob.box) for blob in background.blobs(image)]
                windows += sorted(moving, key=lambda window: -window.side)[:_MOST_BLOBS]
            searches = math.ceil((index + 1) * rate) - math.ceil(index * rate)
            people = self._people(image, windows, list(itertools.islice(sweep, searches)))
            people = [one for one in people if _in_picture(one, camera)]
            yield number, people

            current = [_around(one.keypoints[:, :2]) for one in people]
            recent = [(number, window) for window in current] + [
                (seen, window)
                for seen, window in recent
                if number - seen < _PATIENCE * camera.fps and not _among(window, current)
            ]

    def close(self) -> None:
        self._landmarker.close()

    def _people(
        self, image: Image, windows: list[Window], searched: list[Window]
    ) -> list[Sighting]:
        """Whoever a window shows off-centre or at the wrong size gets a window of their own."""
        people: list[Sighting] = []
        taken: list[Window] = []
        for window in windows + searched:
            if window not in searched and _among(window, taken):
                continue
            for sighting in self._landmarker.look(image, window):
                own = _around(sighting.keypoints[:, :2])
                if _among(own, taken):
                    continue
                views = [sighting] if _alike(own, window) else self._landmarker.look(image, own)
                for view in views:
                    found = _around(view.keypoints[:, :2])
                    if _alike(found, own) and not _among(found, taken):
                        people.append(view)
                        taken.append(found)
                        break
        return people


def _around(points: Float[np.ndarray, "points 2"]) -> Window:
    x, y = (points.min(0) + points.max(0)) / 2
    return Window(x, y, _MARGIN * max(np.ptp(points, axis=0).max(), 1))


def _alike(a: Window, b: Window) -> bool:
    """Whether both frame the same person."""
    near = math.hypot(a.x - b.x, a.y - b.y) < 0.12 * max(a.side, b.side)
    return near and 2 / 3 < a.side / b.side < 3 / 2


def _among(window: Window, others: list[Window]) -> bool:
    return any(_alike(window, other) for other in others)


def _in_picture(person: Sighting, camera: Camera) -> bool:
    joints = person.keypoints[:, :2]
    outside = ((joints < 0) | (joints > (camera.width, camera.height))).any(1)
    return bool(outside.sum() <= _JOINTS_OUTSIDE)


def _search_windows(camera: Camera) -> list[Window]:
    """Squares that overlap by half, at the picture's full height and at half of it."""

    def centres(length: int, side: float) -> Float[np.ndarray, " windows"]:
        count = math.ceil(2 * max(length - side, 0) / side) + 1
        return length / 2 + (np.arange(count) - (count - 1) / 2) * side / 2

    return [
        Window(x, y, side)
        for side in (camera.height, camera.height / 2)
        for y in centres(camera.height, side)
        for x in centres(camera.width, side)
    ]
