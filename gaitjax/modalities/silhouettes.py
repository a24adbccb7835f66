"""Walks as whole sequences of silhouettes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from gaitjax.data import synthetic
from gaitjax.data.sequences import silhouette_walk
from gaitjax.data.walk import GEI_SIZE, Camera, SilhouetteWalk
from gaitjax.io.packed_walks import packed
from gaitjax.modalities.base import Examples, Reading, Settings
from gaitjax.modalities.pictures import Pictures, video_options

if TYPE_CHECKING:
    from jaxtyping import Array

# Frames that are held at once in a test: 32 MB as floats.
_BLOCK_FRAMES = 2048
_SAMPLE_FRAMES = 4


def _from_masks(name: str, masks: Iterable[np.ndarray], how: Reading) -> list[SilhouetteWalk]:
    options: Any = {"leftward": how.leftward, "fps": how.fps, "as_supplied": how.as_supplied}
    return [silhouette_walk(name, masks, **options)]


def _from_video(name: str, path: Path, how: Reading) -> list[SilhouetteWalk]:
    from gaitjax.vision import video_silhouettes

    return video_silhouettes(path, **video_options(how))


class Silhouettes(Pictures):
    walk_type = SilhouetteWalk
    takes = "silhouettes (a folder of images, .npy, .pkl), videos or folders of video frames"
    shows = "A synthetic walker's aligned silhouettes"
    made_from: ClassVar = {"silhouettes": _from_masks, "video": _from_video}
    features: ClassVar = {"silhouettes": ((None, GEI_SIZE, GEI_SIZE), np.uint8)}
    has_clips = True
    stays_on_disk = True
    test_fields = ("frames", "sampling", "mirror", "distance", "unit_length")
    test_samplings = ("whole", "sliding")
    synthetic = staticmethod(synthetic.silhouette_walk)

    @property
    def augment(self) -> Callable[..., Array]:
        from gaitjax.sampling.silhouette_augmentation import augment_silhouettes

        return augment_silhouettes

    def stored(self, walk: SilhouetteWalk) -> dict[str, Any]:
        return {"silhouettes": packed(walk.silhouettes)}

    def restored(self, name: str, values: np.ndarray, camera: Camera | None) -> SilhouetteWalk:
        return SilhouetteWalk(name, values)

    def for_testing(self, walks: Sequence[np.ndarray], test: Settings) -> np.ndarray:
        """Where a test takes more than one clip of a walk, this is only a sample of it."""
        from gaitjax.sampling.frames import SAMPLINGS, clips_for_testing

        sampling = test["sampling"] if test["sampling"] in SAMPLINGS else "centre"
        count = _SAMPLE_FRAMES if test["sampling"] == "whole" else test["frames"]
        return clips_for_testing(walks, sampling, count, np.asarray)

    def test_examples(self, walks: Sequence[np.ndarray], test: Settings) -> Iterator[Examples]:
        from gaitjax.sampling.frames import sliding

        def clips_of(walk: np.ndarray) -> Iterable[np.ndarray]:
            if test["sampling"] == "sliding":
                return (walk[frames] for frames in sliding(len(walk), test["frames"]))
            return self.for_testing([walk], test)

        clips = ((clip, n) for n, walk in enumerate(walks) for clip in clips_of(np.asarray(walk)))
        size = 8 * max(_BLOCK_FRAMES // (8 * test["frames"]), 1)
        for block in batched(clips, size, strict=False):
            values, owners = zip(*block, strict=True)
            yield Examples(self.stacked(values), np.array(owners))

    def draw(self, axes: Sequence[Any], frames: Sequence[int]) -> None:
        walk = silhouette_walk("", synthetic.silhouettes(1, "nm", 1, 90))
        for axis, frame in zip(axes, frames, strict=True):
            axis.imshow(walk.silhouettes[frame, :, 10:-10], cmap="gray", vmin=0, vmax=255)
            axis.set_title(f"frame {frame}", fontsize=9)
