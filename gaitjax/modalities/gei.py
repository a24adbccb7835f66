"""Walks as gait energy images."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from gaitjax.data import synthetic
from gaitjax.data.gei import gait_energy_image, ready_made_gei
from gaitjax.data.walk import GEI_SIZE, Camera, GeiWalk
from gaitjax.modalities.base import Reading, Settings
from gaitjax.modalities.pictures import Pictures, video_options

if TYPE_CHECKING:
    from jaxtyping import Array


def _from_silhouettes(name: str, frames: Iterable[np.ndarray], how: Reading) -> list[GeiWalk]:
    return [gait_energy_image(name, frames, cycles=how.cycles, leftward=how.leftward, fps=how.fps)]


def _from_video(name: str, path: Path, how: Reading) -> list[GeiWalk]:
    from gaitjax.vision import video_geis

    return video_geis(path, cycles=how.cycles, **video_options(how))


class Geis(Pictures):
    walk_type = GeiWalk
    takes = "GEIs, silhouettes (a folder of images, .npy, .pkl), videos or folders of video frames"
    shows = "A synthetic walker's silhouettes, and the GEI of the whole walk"
    made_from: ClassVar = {
        "image": lambda name, image, reading: [ready_made_gei(name, image)],
        "silhouettes": _from_silhouettes,
        "video": _from_video,
    }
    features: ClassVar = {"gei": ((GEI_SIZE, GEI_SIZE), np.uint8)}
    has_clips = False
    averages_frames = True
    frames_kind = "silhouettes"
    test_fields = ("mirror",)
    synthetic = staticmethod(synthetic.gei_walk)

    @property
    def augment(self) -> Callable[..., Array]:
        from gaitjax.sampling.gei_augmentation import augment_gei

        return augment_gei

    def restored(self, name: str, values: np.ndarray, camera: Camera | None) -> GeiWalk:
        return GeiWalk(name, values)

    def of_frames(self, frames: np.ndarray) -> np.ndarray:
        return self.thumbnail(frames)

    def for_testing(self, walks: Sequence[np.ndarray], test: Settings) -> np.ndarray:
        return self.stacked(walks)

    def draw(self, axes: Sequence[Any], frames: Sequence[int]) -> None:
        masks = synthetic.silhouettes(1, "nm", 1, 90)
        shown = [(f"frame {frame}", masks[frame : frame + 1]) for frame in frames[:-1]]
        for axis, (title, averaged) in zip(axes, [*shown, ("GEI", masks)], strict=True):
            image = gait_energy_image(title, averaged).gei[:, 10:-10]
            axis.imshow(image, cmap="gray", vmin=0, vmax=255)
            axis.set_title(title, fontsize=9)
