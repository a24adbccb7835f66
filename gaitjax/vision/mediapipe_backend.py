"""The default back end: MediaPipe's pose model, shown a crop around each person.

A person is followed from frame to frame. New people are looked for in key frames, where something
moves and in a sweep of the picture, and are then followed back to where they came in.
"""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float

from gaitjax.passes import whole_bodies
from gaitjax.vision.landmarker import Landmarker, Pose
from gaitjax.vision.scene import View
from gaitjax.vision.sightings import Seen, Sighting, Window

_CERTAIN = 0.5
_HINDSIGHT = 1.0  # seconds for which a new person is followed back
_SEARCH_SECONDS = 0.55
_RESTLESS = 0.1
_MOST_PEOPLE = 8
_MOST_GUESSES = 2  # moving regions that are tried in one key frame
_SHORTEST_BODY = 0.08  # of the picture's height
_WINDOW_PER_HEIGHT = 1.35
# In body heights: how much of a body may lie along the picture's edge, as a sole or a hand does.
_GRAZING = 0.14


class _Followed(NamedTuple):
    sighting: Sighting
    own: Window
    is_leaving: bool


class MediaPipeBackend:
    def __init__(self) -> None:
        self._landmarker = Landmarker()

    def sightings(self, views: Iterator[View], fps: float) -> Iterator[Seen]:
        recent: deque[tuple[View, list[_Followed]]] = deque()
        sweep: Iterator[Window] | None = None
        at_last_key: list[_Followed] = []
        next_search = 0.0
        for view in views:
            sweep = sweep or itertools.cycle(_search_windows(*view.image.shape[:2]))
            people: list[_Followed] = []
            if recent and view.image is recent[-1][0].image:
                people += recent[-1][1]
            elif recent:
                for person in recent[-1][1]:
                    if not person.is_leaving:
                        self._add(view, _moved(person.own, recent[-1][0], view), people)
            if view.moving is not None:
                guesses = _moving_windows(view, people + at_last_key)
                # Where much of the picture changes, motion points to nobody.
                if view.number >= next_search or view.moving.mean() > _RESTLESS:
                    guesses += self._landmarker.search(view, next(sweep))
                    next_search = view.number + _SEARCH_SECONDS * fps
                for window in guesses:
                    if found := self._add(view, window, people, is_guess=True):
                        self._follow_back(found, view, recent)
                at_last_key = people
            recent.append((view, people))
            while view.number - recent[0][0].number > _HINDSIGHT * fps:
                yield _seen(*recent.popleft())
        yield from itertools.starmap(_seen, recent)

    def _follow_back(
        self, person: _Followed, later: View, recent: deque[tuple[View, list[_Followed]]]
    ) -> None:
        for view, people in reversed(recent):
            found = self._add(view, _moved(person.own, later, view), people)
            if not found or found.is_leaving:
                return
            person, later = found, view

    def _add(
        self, view: View, window: Window, people: list[_Followed], is_guess: bool = False
    ) -> _Followed | None:
        """Adds whoever the window shows, unless they are among the people already."""

        def is_known(window: Window) -> bool:
            return any(_alike(window, person.own) for person in people)

        if len(people) >= _MOST_PEOPLE or (is_guess and is_known(window)):
            return None
        for _ in range(3):
            pose = self._landmarker.look(view, window)
            if pose.certainty < _CERTAIN or is_known(pose.own):
                return None
            if _alike(pose.own, window, 0.6 if is_guess else 1):
                people.append(_judged(pose, window, view))
                return people[-1]
            window = pose.own
        return None


def _seen(view: View, people: list[_Followed]) -> Seen:
    return view, [person.sighting for person in people]


def _judged(pose: Pose, window: Window, view: View) -> _Followed:
    height, width = view.image.shape[:2]
    size = pose.own.side / _WINDOW_PER_HEIGHT
    # The network folds legs that it cannot see into the picture, so the joints do not tell all.
    to_body = np.linalg.inv(window.to_picture(len(pose.body)))
    near_edges = np.array([[1, width - 2], [1, height - 2], [1, 1]])
    columns, rows, _ = np.rint(to_body @ near_edges).astype(int)
    lines = [pose.body[:, x] for x in columns if 0 <= x < len(pose.body)]
    lines += [pose.body[y] for y in rows if 0 <= y < len(pose.body)]
    touching = max((np.mean(line > 0) * window.side / size for line in lines), default=0)
    is_whole = touching < _GRAZING and whole_bodies(pose.keypoints[None], (width, height))[0]
    is_leaving = not 0.05 * size < pose.own.x < width - 0.05 * size
    sighting = Sighting(pose.keypoints, bool(is_whole), window, pose.body)
    return _Followed(sighting, pose.own, is_leaving)


def _moved(window: Window, source: View, target: View) -> Window:
    """With the camera."""
    x, y, _ = np.linalg.solve(target.to_scene, source.to_scene @ (window.x, window.y, 1))
    return Window(x, y, window.side)


def _alike(a: Window, b: Window, tolerance: float = 1) -> bool:
    """Whether both frame the same person."""
    near = math.hypot(a.x - b.x, a.y - b.y) < tolerance * 0.1 * max(a.side, b.side)
    return near and abs(math.log(a.side / b.side)) < tolerance * 0.3


def _moving_windows(view: View, known: list[_Followed]) -> list[Window]:
    """Around the tallest regions that move, away from the known people and the picture's sides."""
    assert view.moving is not None
    moving, step = view.moving.copy(), len(view.image) / len(view.moving)
    for x, y, side in (np.divide(person.own, step) for person in known):
        left, top, right, bottom = (
            np.rint([x - side / 4, y - side / 2, x + side / 4, y + side / 2]).clip(0).astype(int)
        )
        moving[top:bottom, left:right] = False
    windows = [
        Window(step * (x + width / 2), step * (y + height / 2), _WINDOW_PER_HEIGHT * step * height)
        for x, y, width, height in _regions(moving)
        if height >= max(_SHORTEST_BODY * len(moving), 0.6 * width)
        and 0.15 * height < x + width / 2 < moving.shape[1] - 0.15 * height
    ]
    return sorted(windows, key=lambda window: -window.side)[:_MOST_GUESSES]


def _regions(moving: Bool[np.ndarray, "rows columns"]) -> Iterator[tuple[int, ...]]:
    # Only a body's outline changes, and clothes that match the wall cut that into pieces.
    reach = max(round(np.sqrt(moving.size) / 30), 1)
    joined = cv2.dilate(moving.view(np.uint8), np.ones((2 * reach + 1, reach + 1), np.uint8))
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(joined)
    for label in range(1, count):
        if boxes[label, cv2.CC_STAT_HEIGHT] > 3 * reach:
            yield tuple(cv2.boundingRect((moving & (labels == label)).view(np.uint8)))


def _search_windows(height: int, width: int) -> list[Window]:
    """Squares that overlap by half: each of the picture's full height, then one of half of it."""

    def centres(length: int, side: float) -> Float[np.ndarray, " windows"]:
        count = math.ceil(2 * max(length - side, 0) / side) + 1
        return length / 2 + (np.arange(count) - (count - 1) / 2) * side / 2

    large, small = (
        [Window(x, y, side) for y in centres(height, side) for x in centres(width, side)]
        for side in (height, height / 2)
    )
    return [window for pair in zip(itertools.cycle(large), small) for window in pair]
