"""The training walks as one array, and how a step reads examples from it."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray
from ml_collections import ConfigDict

from gaitjax import devices
from gaitjax.data.dataset import Dataset
from gaitjax.errors import GaitjaxError
from gaitjax.sampling.batches import Groups, balanced, shuffled
from gaitjax.sampling.clip_augmentation import augment_clip
from gaitjax.sampling.frames import choose_frames
from gaitjax.sampling.gei_augmentation import augment_gei, to_unit_range


class TrainingWalks:
    """`store` holds every frame, or every GEI. `people` numbers each walk's person from 0."""

    def __init__(self, config: ConfigDict, dataset: Dataset) -> None:
        self.config, self.kind = config, dataset.kind
        names, self.people = np.unique(dataset.labels.person, return_inverse=True)
        self.people_count = len(names)
        self.groups = Groups.of(np.arange(len(self.people)), self.people)
        self.lengths = np.array([len(array) for array in dataset.arrays])
        self.store = (np.stack if self.kind == "gei" else np.concatenate)(dataset.arrays)

    def choose(
        self, key: PRNGKeyArray, step: Array, per_person: int | None
    ) -> Int[Array, " batch"]:
        """A batch of walks: from shuffled epochs, or `per_person` of each of some people."""
        size = self.config.batch_size
        if per_person is None:
            return shuffled(key, step, len(self.people), size)
        if size % per_person or size < 2 * per_person:
            raise GaitjaxError(
                f"batch_size={size} must be a multiple of loss.walks_per_person={per_person}, "
                "and hold at least two people."
            )
        return balanced(jax.random.fold_in(key, step), self.groups, size, per_person)

    def rows(self, key: PRNGKeyArray, walks: Int[Array, " batch"]) -> Int[Array, "batch ..."]:
        """One example of each walk: its GEI, or the frames of a clip."""
        if self.kind == "gei":
            return walks
        clips = self.config.clips
        choose = functools.partial(choose_frames, clips.sampling, count=clips.frames)
        frames = jax.vmap(choose)(
            jax.random.split(key, len(walks)), jnp.asarray(self.lengths)[walks]
        )
        return jnp.asarray(np.cumsum(self.lengths) - self.lengths)[walks, None] + frames

    def augmented(self, key: PRNGKeyArray, values: Array) -> Float[Array, "part ..."]:
        """This device's examples. Each has its own key, whatever the number of devices."""
        keys = devices.own_part(jax.random.split(key, len(values) * devices.sharing_the_batch()))
        augment: Callable[..., Array] = augment_clip
        if self.kind == "gei":
            augment, values = augment_gei, to_unit_range(values)
        return jax.vmap(functools.partial(augment, **self.config.augment))(keys, values)
