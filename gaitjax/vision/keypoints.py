"""From a clip to one walk of keypoints per walker, by either back end."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Protocol

import numpy as np
from jaxtyping import Float

from gaitjax.data.walk import PoseWalk
from gaitjax.errors import GaitjaxError
from gaitjax.tracking import Detections, track
from gaitjax.vision.clips import Clip, find_clip, open_clip
from gaitjax.vision.mediapipe_backend import MediaPipeBackend

BACKENDS = ("mediapipe", "hrnet_w48", "hrnet_w32")
# A detector that sees a person for fewer frames has more likely seen a shadow or a chair.
FEWEST_FRAMES = 5


class PoseBackend(Protocol):
    def poses(self, clip: Clip) -> Iterator[tuple[int, Float[np.ndarray, "people 17 3"]]]:
        """Each frame's number and the people in it, in the clip's own pixels."""

    def close(self) -> None: ...


def video_keypoints(
    path: str | Path, *, backend: str = "mediapipe", fps: float | None = None
) -> list[PoseWalk]:
    """The walkers in a video, or in a folder of its frames taken at `fps` (by default 25)."""
    clip = open_clip(find_clip(path), fps)
    with closing(open_backend(backend)) as estimator:
        return walks_in(clip, estimator.poses(clip))


def open_backend(name: str) -> PoseBackend:
    if name not in BACKENDS:
        raise GaitjaxError(f"There is no back end {name!r}. Choose {', '.join(BACKENDS)}.")
    if name == "mediapipe":
        return MediaPipeBackend()
    from gaitjax.vision.hrnet_backend import load_backend  # It imports JAX.

    return load_backend(int(name.removeprefix("hrnet_w")))


def walks_in(clip: Clip, poses: Detections) -> list[PoseWalk]:
    walks = track(clip.name, poses, clip.camera)
    if not any(len(walk.frames) >= FEWEST_FRAMES for walk in walks):
        raise nobody_in(clip)
    return walks


def nobody_in(clip: Clip) -> GaitjaxError:
    return GaitjaxError(
        f"{clip.path}: no person was found. Give a clip that shows a walker from head to foot."
    )
