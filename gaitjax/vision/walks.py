"""A clip's walks, as keypoints, as silhouettes or as gait energy images."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from gaitjax.data.cycles import Cycles
from gaitjax.data.gei import gait_energy_image
from gaitjax.data.sequences import silhouette_walk
from gaitjax.data.walk import Footage, GeiWalk, PoseWalk, SilhouetteWalk
from gaitjax.errors import GaitjaxError
from gaitjax.vision import front_end
from gaitjax.vision.clips import find_clip, open_clip
from gaitjax.vision.matting import Method


def video_keypoints(
    path: str | Path, *, backend: str = "mediapipe", fps: float | None = None
) -> list[PoseWalk]:
    """The passes in a video, or in a folder of its frames taken at `fps` (by default 25)."""
    clip = open_clip(find_clip(path), fps)
    found = front_end.walks_in(clip, front_end.open_backend(backend))
    return [
        replace(one.skeletons, footage=Footage(backend, clip.path, one.skeletons)) for one in found
    ]


def video_geis(
    path: str | Path,
    *,
    method: Method = "auto",
    cycles: Cycles = False,
    leftward: bool = False,
    fps: float | None = None,
) -> list[GeiWalk]:
    """The same passes, each as a GEI.

    Args:
        path: the video or the folder.
        method: "auto" joins the person model's mask with subtraction of the scene. "mediapipe" is
            that mask alone, and "background" subtraction alone, with any shadow.
        cycles: average whole gait cycles only, or "one" of them.
        leftward: mirror a walk that goes from left to right.
        fps: the rate of a folder of frames, by default 25.
    """
    return _from_masks(partial(gait_energy_image, cycles=cycles), path, method, leftward, fps)


def video_silhouettes(
    path: str | Path, *, method: Method = "auto", leftward: bool = False, fps: float | None = None
) -> list[SilhouetteWalk]:
    """The same passes, frame by frame."""
    return _from_masks(silhouette_walk, path, method, leftward, fps)


def _from_masks(
    make: Callable[..., Any], path: str | Path, method: Method, leftward: bool, fps: float | None
) -> list[Any]:
    if method not in get_args(Method):
        raise GaitjaxError(f"Silhouettes come from auto, background or mediapipe, not {method!r}.")
    clip, walks = open_clip(find_clip(path), fps), []
    for one in front_end.walks_in(clip, front_end.open_backend("mediapipe"), method):
        if method == "background" and 2 * sum(png is None for png in one.pngs) > len(one.pngs):
            raise GaitjaxError(
                f"{clip.path}: the scene behind the walker does not come into view, as it does "
                'when they cross the picture of a fixed camera. Use the method "auto".'
            )
        walk = make(one.skeletons.name, one.masks(leftward), fps=clip.camera.fps)
        walks.append(replace(walk, footage=Footage(f"{method} masks", clip.path, one.skeletons)))
    return walks
