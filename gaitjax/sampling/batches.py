"""Which walks make a batch."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, Shaped

Weights = Float[np.ndarray, " walks"]


def _by_rarity(conditions: Shaped[np.ndarray, " walks"]) -> Weights:
    _, index, counts = np.unique(conditions, return_inverse=True, return_counts=True)
    return 1 / counts[index]


# From the walks' conditions to their weights in `balanced`.
WALK_CHOICES: dict[str, Callable[[np.ndarray], Weights | None]] = {
    "any": lambda conditions: None,
    "distinct": lambda conditions: np.ones(len(conditions)),
    "by_condition": _by_rarity,
}


class Groups(NamedTuple):
    """Walk numbers by person: person p has `walks[first[p] : first[p] + size[p]]`."""

    walks: Int[np.ndarray, " walks"]
    first: Int[np.ndarray, " people"]
    size: Int[np.ndarray, " people"]

    @classmethod
    def of(cls, walks: Int[np.ndarray, " walks"], people: Int[np.ndarray, " walks"]) -> "Groups":
        size = np.bincount(people)
        return cls(walks[np.argsort(people, kind="stable")], np.cumsum(size) - size, size)

    def pick(self, key: PRNGKeyArray, people: Int[Array, " batch"]) -> Int[Array, " batch"]:
        """A random walk of each of `people`."""
        walks, first, size = map(jnp.asarray, self)
        return walks[first[people] + jax.random.randint(key, people.shape, 0, size[people])]

    def pick_distinct(
        self, key: PRNGKeyArray, people: Int[Array, " people"], count: int, weights: Weights
    ) -> Int[Array, "people count"]:
        """Different walks of each of `people` who has that many (the Gumbel top-k trick)."""
        walks, first, size = map(jnp.asarray, self)
        places = jnp.arange(max(self.size.max(), count))
        own = walks[first[people, None] + places % size[people, None]]
        luck = jnp.log(weights)[own] + jax.random.gumbel(key, own.shape)
        _, chosen = jax.lax.top_k(jnp.where(places < size[people, None], luck, -jnp.inf), count)
        return jnp.take_along_axis(own, chosen, 1)


def shuffled(key: PRNGKeyArray, step: Array, walks: int, size: int) -> Int[Array, " size"]:
    """Epochs without replacement; each drops its last partial batch. `key` is the run's."""
    epoch, place = jnp.divmod(step, max(walks // size, 1))
    order = jax.random.permutation(jax.random.fold_in(key, epoch), walks)
    return order[(place * size + jnp.arange(size)) % walks]


def balanced(
    key: PRNGKeyArray, groups: Groups, size: int, per_person: int, weights: Weights | None = None
) -> Int[Array, " size"]:
    """A P × K batch: `per_person` walks in a row of each of `size / per_person` people.

    With `weights`, a person's walks are different ones, as far as there are enough.
    """
    people_key, walk_key = jax.random.split(key)
    order = jax.random.permutation(people_key, len(groups.size))
    people = order[jnp.arange(size) // per_person % len(order)]
    repeating = groups.pick(walk_key, people)
    if weights is None:
        return repeating
    distinct = groups.pick_distinct(walk_key, people[::per_person], per_person, weights)
    return jnp.where(jnp.asarray(groups.size)[people] >= per_person, distinct.ravel(), repeating)
