"""Which frames of a walk make a clip. A walk shorter than the clip is looped."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

Length = Int[Array, ""]
Frames = Int[Array, " count"]
BURSTS = 3


def centre(key: PRNGKeyArray, length: Length, count: int) -> Frames:
    return (length - count) // 2 + jnp.arange(count)


def contiguous(key: PRNGKeyArray, length: Length, count: int) -> Frames:
    return jax.random.randint(key, (), 0, length - count + 1) + jnp.arange(count)


def scattered(key: PRNGKeyArray, length: Length, count: int) -> Frames:
    """The paper's discontinuous frames: any subset is equally likely (Floyd's algorithm)."""
    last = length - count + jnp.arange(count)
    candidates = jax.random.randint(key, (count,), 0, last + 1)

    def take(index: Array, chosen: Frames) -> Frames:
        taken = (chosen == candidates[index]).any()
        return chosen.at[index].set(jnp.where(taken, last[index], candidates[index]))

    return jnp.sort(jax.lax.fori_loop(0, count, take, jnp.full(count, -1)))


def bursts(key: PRNGKeyArray, length: Length, count: int) -> Frames:
    """Runs of frames with up to three gaps between them, as when something hides the walker."""
    gap_key, place_key = jax.random.split(key)
    lost_so_far = jnp.sort(jax.random.randint(gap_key, (BURSTS + 1,), 0, length - count + 1))
    places = jax.random.randint(place_key, (BURSTS, 1), 1, max(count, 2))
    return jnp.arange(count) + lost_so_far[(jnp.arange(count) >= places).sum(0)]


SAMPLINGS: dict[str, Callable[[PRNGKeyArray, Length, int], Frames]] = {
    sampling.__name__: sampling for sampling in (centre, contiguous, scattered, bursts)
}


def choose_frames(sampling: str, key: PRNGKeyArray, length: Length, count: int) -> Frames:
    return SAMPLINGS[sampling](key, jnp.maximum(length, count), count) % length
