"""The training walks as one array, and how a step reads examples from it."""

import inspect
from collections.abc import Callable
from functools import partial

import jax
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from gaitjax import devices
from gaitjax.data.dataset import Dataset
from gaitjax.errors import GaitjaxError
from gaitjax.modalities import MODALITIES
from gaitjax.modalities.base import Settings
from gaitjax.sampling.batches import WALK_CHOICES, Groups, balanced, shuffled


class TrainingWalks:
    """`store` holds every frame, or every GEI, and `rows(key, walks)` picks an example of each.

    `people` numbers each walk's person from 0. `example` has the shape of a model's input.
    """

    def __init__(
        self,
        dataset: Dataset,
        batch_size: int,
        per_person: int | None,
        clips: Settings,
        augment: Callable[..., Array],
        walk_choice: str = "any",
    ) -> None:
        if per_person and (batch_size % per_person or batch_size < 2 * per_person):
            raise GaitjaxError(
                f"batch_size={batch_size} must be a multiple of "
                f"loss.walks_per_person={per_person}, and hold at least two people."
            )
        self.batch_size, self.per_person, self._augment = batch_size, per_person, augment
        self.modality = MODALITIES[dataset.kind]
        names, self.people = np.unique(dataset.labels.person, return_inverse=True)
        self.people_count = len(names)
        self.groups = Groups.of(np.arange(len(self.people)), self.people)
        self._weights = WALK_CHOICES[walk_choice](dataset.labels.condition)
        self.store, self.rows = self.modality.for_training(dataset.arrays, clips)
        self.example = self.modality.example(clips)

    def choose(self, key: PRNGKeyArray, step: Array) -> Int[Array, " batch"]:
        """A batch of walks: from shuffled epochs, or `per_person` of each of some people."""
        if self.per_person is None:
            return shuffled(key, step, len(self.people), self.batch_size)
        key = jax.random.fold_in(key, step)
        return balanced(key, self.groups, self.batch_size, self.per_person, self._weights)

    def augmented(
        self, key: PRNGKeyArray, values: Array, people: Int[Array, " batch"] | None = None
    ) -> Float[Array, "part ..."]:
        """This device's examples. Each has its own key, whatever the number of devices.

        An augmentation that takes a `person_key` gets one that a person's examples share.
        """
        keys = devices.own_part(jax.random.split(key, len(values) * devices.sharing_the_batch()))
        shared = {}
        if people is not None and "person_key" in inspect.signature(self._augment).parameters:
            of_person = partial(jax.random.fold_in, jax.random.fold_in(key, 2**31 - 2))
            shared["person_key"] = jax.vmap(of_person)(devices.own_part(people))
        return jax.vmap(self._augment)(keys, self.modality.as_input(values), **shared)
