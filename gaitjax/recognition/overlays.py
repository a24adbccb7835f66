"""`identify --overlay`: each clip with its walkers' names."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from gaitjax.data.names import clip_of
from gaitjax.data.walk import PoseWalk, Walk
from gaitjax.errors import GaitjaxError
from gaitjax.io.recordings import OVERLAY_SUFFIX
from gaitjax.recognition.results import Identification
from gaitjax.vision.clips import find_clip, open_clip
from gaitjax.vision.overlay import write_overlay


def write_overlays(folder: Path, walks: Sequence[Walk], result: Identification) -> None:
    clips: dict[tuple[str, Path], list[tuple[PoseWalk, str]]] = defaultdict(list)
    for walk, verdict in zip(walks, result.walks, strict=True):
        _, clip, skeletons = walk.footage or ("", None, None)
        if clip and skeletons and clip.exists():
            label = (verdict.person or "unknown") if result.threshold else f"{verdict.person}?"
            clips[clip_of(walk.name), clip].append((skeletons, label))
    if not clips:
        raise GaitjaxError(
            "An overlay needs a video or a folder of frames, outside an archive. Give one, or "
            "leave out --overlay."
        )
    for (name, path), labelled in clips.items():
        shown, labels = zip(*labelled, strict=True)
        again = open_clip(find_clip(path), shown[0].camera.fps)
        write_overlay(folder / f"{name}{OVERLAY_SUFFIX}", again, shown, labels, "identify")
