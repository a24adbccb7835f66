"""All that the rest of gaitjax may ask about a kind of walk.

Only the methods that need JAX import it, as that would add a second to every `prepare`. The
annotations stay text, as JAX would evaluate them and miss those names.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8

from gaitjax.data.cycles import Cycles
from gaitjax.data.walk import CASIA_B_CAMERA, Camera, Walk
from gaitjax.errors import GaitjaxError

if TYPE_CHECKING:
    from jaxtyping import Array, PRNGKeyArray

    from gaitjax.sampling.frame_store import Store

    Rows = Callable[[PRNGKeyArray, Int[Array, " batch"]], Int[Array, "batch ..."]]

# What an input holds: `PoseWalk`s, one image, a sequence of masks, or the path of a video.
Source = Literal["poses", "image", "silhouettes", "video"]
# A config's `clips` or `test`.
Settings = Mapping[str, Any]


class Reading(NamedTuple):
    """How walks are made from recordings. `leftward` mirrors them to one direction.

    Silhouettes that come `as_supplied` are aligned already. The pose files of a `public_set` are
    one walk each, whatever they show. `camera` filmed the files that do not say. `masks` is
    the method for a video's silhouettes.
    """

    cycles: Cycles = False
    leftward: bool = False
    backend: str = "mediapipe"
    camera: Camera | None = None
    as_supplied: bool = False
    public_set: bool = False
    masks: str = "auto"

    @property
    def fps(self) -> float:
        return (self.camera or CASIA_B_CAMERA).fps


class Feature(NamedTuple):
    name: str
    shape: tuple[int | None, ...]
    dtype: type


class Examples(NamedTuple):
    """Stored values in the shape of a model's input, and which walk each is of."""

    values: np.ndarray
    walks: Int[np.ndarray, " examples"]


class Modality(abc.ABC):
    walk_type: ClassVar[type[Walk]]
    # For messages and captions: the files that it is made from, and what `draw` shows.
    takes: ClassVar[str]
    shows: ClassVar[str]
    # What makes walks of each source: `make(name, content, reading)`.
    made_from: ClassVar[Mapping[Source, Callable[[str, Any, Reading], Sequence[Walk]]]]
    # A stored record's features as (shape, dtype). The first is the walk's `values`.
    features: ClassVar[Mapping[str, tuple[tuple[int | None, ...], type]]]
    # Whether a model's input is a clip, whose frames the config's `clips` chooses.
    has_clips: ClassVar[bool]
    # What it reads from a config's `test`.
    test_fields: ClassVar[tuple[str, ...]]
    # What `test.sampling` may be, beside the ways to choose a training clip.
    test_samplings: ClassVar[tuple[str, ...]] = ()
    # Whether a dataset's walks are read only when they are needed, frame by frame.
    stays_on_disk: ClassVar[bool] = False
    # Whether it makes one image of all frames, so that `Reading.cycles` matters.
    averages_frames: ClassVar[bool] = False
    # For `diagnose`: the kind that holds those frames; and what `hidden` can hide, from the top.
    frames_kind: ClassVar[str | None] = None
    thirds: ClassVar[Mapping[str, Any]] = {}
    parts: ClassVar[Mapping[str, Any]] = {}
    # Amounts of noise, in percent of the body's height.
    noise_levels: ClassVar[tuple[float, ...]] = ()

    @property
    def main_feature(self) -> Feature:
        name = next(iter(self.features))
        return Feature(name, *self.features[name])

    @property
    @abc.abstractmethod
    def augment(self) -> Callable[..., Array]:
        """`augment(key, example, **settings)` changes one input at random."""

    @abc.abstractmethod
    def synthetic(self, person: int, condition: str, walk: int, view: int) -> Walk: ...

    def stored(self, walk: Any) -> dict[str, Any]:
        """A value for each of `features`."""
        return {self.main_feature.name: walk.values}

    @abc.abstractmethod
    def restored(self, name: str, values: np.ndarray, camera: Camera | None) -> Walk: ...

    def example(self, clips: Settings) -> Float[np.ndarray, "2 ..."]:
        """A batch of zeros, in the shape of a model's input."""
        shape = self.main_feature.shape
        return np.zeros((2, *(size or clips["frames"] for size in shape)), np.float32)

    def for_training(self, walks: Sequence[np.ndarray], clips: Settings) -> tuple[Store, Rows]:
        """All walks as one array, and what picks the rows of one example for each of some walks."""
        from gaitjax.sampling.frame_store import end_to_end
        from gaitjax.sampling.frames import clips_for_training

        if not self.has_clips:
            return np.stack(walks), lambda key, chosen: chosen
        store, lengths = end_to_end(walks)
        return store, partial(clips_for_training, lengths, clips["sampling"], clips["frames"])

    @abc.abstractmethod
    def for_testing(self, walks: Sequence[np.ndarray], test: Settings) -> np.ndarray:
        """One example of each walk, which depends on that walk alone."""

    def test_examples(self, walks: Sequence[np.ndarray], test: Settings) -> Iterator[Examples]:
        """All that is embedded, in blocks. A walk gets the mean output of its examples."""
        yield Examples(self.for_testing(walks, test), np.arange(len(walks)))

    def as_input(self, examples: Array) -> Float[Array, "batch ..."]:
        """Stored values, as a model takes them."""
        return examples

    def checked(self, inputs: Any) -> Float[np.ndarray, "walks ..."]:
        """A caller's examples as a model's inputs, or an error that says what they must be."""
        import chex

        inputs, shape = np.asarray(inputs), self.main_feature.shape
        try:
            chex.assert_shape(inputs, (None, *shape))
        except AssertionError:
            wanted = ", ".join(str(size or "frames") for size in shape)
            raise GaitjaxError(f"The model takes (walks, {wanted}), not {inputs.shape}.") from None
        if inputs.dtype.kind not in "biuf" or not inputs.size or not np.isfinite(inputs).all():
            raise GaitjaxError("The model takes finite numbers, of at least one walk.")
        return inputs.astype(np.float32, copy=False)

    @abc.abstractmethod
    def test_views(self, batch: Array, test: Settings) -> list[Array]:
        """The versions of a batch of inputs whose embeddings are averaged."""

    def of_frames(self, frames: np.ndarray) -> np.ndarray:
        """A walk's values, from those of some of its frames."""
        return frames

    def hidden(self, values: np.ndarray, part: Any) -> np.ndarray:
        """With one of `thirds` or `parts` out of sight."""
        raise NotImplementedError

    def noisy(self, values: np.ndarray, level: float, random: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def thumbnail(self, values: np.ndarray) -> UInt8[np.ndarray, "height width"] | None:
        return None

    @abc.abstractmethod
    def draw(self, axes: Sequence[Any], frames: Sequence[int]) -> None:
        """Some frames of a synthetic walker, one on each of Matplotlib's `axes`."""
