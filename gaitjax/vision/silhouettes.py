"""From a clip to each walker's silhouettes, or their gait energy image."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal, get_args

import cv2
import numpy as np
from jaxtyping import UInt8

from gaitjax.data.gei import gait_energy_image
from gaitjax.data.sequences import silhouette_walk
from gaitjax.data.walk import GeiWalk, SilhouetteWalk
from gaitjax.errors import GaitjaxError
from gaitjax.tracking import Points, Track, follow, walker_names
from gaitjax.vision.background import Background
from gaitjax.vision.clips import Clip, find_clip, open_clip
from gaitjax.vision.keypoints import FEWEST_FRAMES, nobody_in
from gaitjax.vision.mediapipe_backend import MediaPipeBackend

Mask = UInt8[np.ndarray, "height width"]
Method = Literal["auto", "background", "mediapipe"]


class _Figures:
    """The tracks of a clip's figures. Their masks are kept as PNG, a kilobyte or two each."""

    def __init__(self, frames: Iterable[tuple[int, list[tuple[Points, Mask]]]], fps: float) -> None:
        self._masks: dict[int, list[np.ndarray]] = {}
        tracks = follow((self._store(number, figures) for number, figures in frames), fps)
        self.tracks = [found for found in tracks if len(found) >= FEWEST_FRAMES]

    def _store(self, number: int, figures: list[tuple[Points, Mask]]) -> tuple[int, np.ndarray]:
        bilevel = (cv2.IMWRITE_PNG_BILEVEL, 1)
        self._masks[number] = [cv2.imencode(".png", mask, bilevel)[1] for _, mask in figures]
        return number, np.array([points for points, _ in figures] or np.zeros((0, 1, 3)))

    def silhouettes(self, walker: Track) -> Iterator[Mask]:
        """A gap is blank, so that the other frames keep their times."""
        members = dict(zip(walker.frames, walker.members, strict=True))
        for number in range(walker.frames[0], walker.frames[-1] + 1):
            if number in members:
                png = self._masks[number][members[number]]
                yield np.asarray(cv2.imdecode(png, cv2.IMREAD_GRAYSCALE))
            else:
                yield np.zeros((1, 1), np.uint8)


def video_geis(
    path: str | Path,
    *,
    method: Method = "auto",
    cycles: bool = False,
    leftward: bool = False,
    fps: float | None = None,
) -> list[GeiWalk]:
    """The walkers in a video, or in a folder of its frames.

    Args:
        path: the video or the folder.
        method: "background" subtracts the empty scene. It gives the sharper outline, but needs a
            fixed camera and a walker who crosses the picture: one who walks along the line of
            sight always hides the same part of the scene. "auto" takes MediaPipe's mask otherwise.
        cycles: average whole gait cycles only.
        leftward: mirror a walk that goes from left to right.
        fps: the rate of a folder of frames, by default 25.
    """
    found = _walkers(path, method, fps)
    return [
        gait_energy_image(name, masks, cycles=cycles, leftward=leftward, fps=rate)
        for name, masks, rate in found
    ]


def video_silhouettes(
    path: str | Path, *, method: Method = "auto", leftward: bool = False, fps: float | None = None
) -> list[SilhouetteWalk]:
    """The same walkers as `video_geis` finds, frame by frame."""
    found = _walkers(path, method, fps)
    return [
        silhouette_walk(name, masks, leftward=leftward, fps=rate) for name, masks, rate in found
    ]


def _walkers(
    path: str | Path, method: Method, fps: float | None
) -> list[tuple[str, Iterator[Mask], float]]:
    """Each one's name, masks and frame rate."""
    if method not in get_args(Method):
        raise GaitjaxError(f"Silhouettes come from auto, background or mediapipe, not {method!r}.")
    clip = open_clip(find_clip(path), fps)
    background = Background(clip)
    walkers: list[Track] = []
    if method != "mediapipe" and background.is_steady:
        figures = _moving_figures(clip, background)
        if not figures.tracks:
            raise nobody_in(clip)
        walkers = [found for found in figures.tracks if _crosses_upright(found)]
    if not walkers:
        if method == "background":
            raise GaitjaxError(
                f"{clip.path}: nobody crosses the picture of a fixed camera, so the background "
                "cannot be subtracted. Use MediaPipe's mask."
            )
        figures = _segmented_figures(clip, background)
        walkers = figures.tracks
    if not walkers:
        raise nobody_in(clip)
    return [
        (name, figures.silhouettes(walker), clip.camera.fps)
        for name, walker in zip(walker_names(clip.name, len(walkers)), walkers, strict=True)
    ]


def _moving_figures(clip: Clip, background: Background) -> _Figures:
    frames = (
        (number, [(np.c_[blob.box, np.ones(2)], blob.mask) for blob in background.blobs(image)])
        for number, image in clip.frames()
    )
    return _Figures(frames, clip.camera.fps)


def _segmented_figures(clip: Clip, background: Background) -> _Figures:
    with closing(MediaPipeBackend(masks=True)) as backend:
        frames = (
            (number, [(one.keypoints, one.mask) for one in people if one.mask is not None])
            for number, people in backend.sightings(clip, background)
        )
        return _Figures(frames, clip.camera.fps)


def _crosses_upright(figure: Track) -> bool:
    """False for a car or a dog, and for whatever stays in one place."""
    width, height, _ = np.median(np.ptp(figure.points, axis=1), axis=0)
    return bool(width < height and np.ptp(figure.centres[:, 0]) > 0.75 * height)
