"""Which walks make a batch."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray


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


def shuffled(key: PRNGKeyArray, step: Array, walks: int, size: int) -> Int[Array, " size"]:
    """Epochs without replacement; each drops its last partial batch. `key` is the run's."""
    epoch, place = jnp.divmod(step, max(walks // size, 1))
    order = jax.random.permutation(jax.random.fold_in(key, epoch), walks)
    return order[(place * size + jnp.arange(size)) % walks]


def balanced(key: PRNGKeyArray, groups: Groups, size: int, per_person: int) -> Int[Array, " size"]:
    """A P × K batch: `per_person` walks in a row of each of `size / per_person` people."""
    people_key, walk_key = jax.random.split(key)
    order = jax.random.permutation(people_key, len(groups.size))
    return groups.pick(walk_key, order[jnp.arange(size) // per_person % len(order)])
