"""Which frames of a walk make a clip. A walk shorter than the clip is looped."""

import functools
import zlib
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, Shaped

Length = Int[Array, ""]
Frames = Int[Array, " count"]
BURSTS = 3
_WALKS_PER_CALL = 256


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


def windowed(key: PRNGKeyArray, length: Length, count: int) -> Frames:
    """GaitPart's: 30 of 40 consecutive frames, and likewise for another count."""
    start_key, frame_key = jax.random.split(key)
    span = count + count // 3
    start = jax.random.randint(start_key, (), 0, jnp.maximum(length - span, 0) + 1)
    return start + scattered(frame_key, jnp.asarray(span), count)


def paced(key: PRNGKeyArray, length: Length, count: int) -> Frames:
    """Consecutive frames, as if the walker were up to a fifth faster or slower."""
    pace, place = jax.random.uniform(key, (2,))
    offsets = jnp.arange(count) * jnp.minimum(0.8 + 0.4 * pace, (length - 1) / max(count - 1, 1))
    return jnp.rint(place * (length - 1 - offsets[-1]) + offsets).astype(int)


SAMPLINGS: dict[str, Callable[[PRNGKeyArray, Length, int], Frames]] = {
    sampling.__name__: sampling
    for sampling in (centre, contiguous, scattered, bursts, windowed, paced)
}


def choose_frames(sampling: str, key: PRNGKeyArray, length: Length, count: int) -> Frames:
    return SAMPLINGS[sampling](key, jnp.maximum(length, count), count) % length


def kept_frames(
    sampling: str, length: int, share: float, random: np.random.Generator
) -> Int[np.ndarray, " kept"]:
    """A share of a walk, "scattered" or in "bursts". In NumPy, as each walk's count is another."""
    count = max(round(share * length), 1)
    if sampling == "scattered":
        return np.sort(random.permutation(length)[:count])
    lost_so_far = np.sort(random.integers(0, length - count + 1, BURSTS + 1))
    return np.arange(count) + lost_so_far[np.arange(count) * (BURSTS + 1) // count]


def sliding(length: int, count: int) -> Int[np.ndarray, "clips count"]:
    """Clips of consecutive frames from end to end of a walk, which overlap by a quarter or more."""
    room = max(length - count, 0)
    starts = np.linspace(0, room, 1 + -(-room // max(3 * count // 4, 1))).round().astype(int)
    return (starts[:, None] + np.arange(count)) % length


def clips_for_training(
    lengths: Int[np.ndarray, " all"], sampling: str, count: int, key: PRNGKeyArray, walks: Array
) -> Int[Array, "walks count"]:
    """A clip of each of `walks`, as places among all walks' frames laid end to end."""
    choose = functools.partial(choose_frames, sampling, count=count)
    frames = jax.vmap(choose)(jax.random.split(key, len(walks)), jnp.asarray(lengths)[walks])
    return jnp.asarray(np.cumsum(lengths) - lengths)[walks, None] + frames


@functools.partial(jax.jit, static_argnums=(0, 1))
def _seeded(
    sampling: str, count: int, seeds_and_lengths: Int[Array, "walks 2"]
) -> Int[Array, "walks count"]:
    return jax.vmap(lambda row: choose_frames(sampling, jax.random.key(row[0]), row[1], count))(
        seeds_and_lengths
    )


def _places(ends: Float[np.ndarray, "2 17 3"]) -> Int[np.ndarray, "2 2"]:
    """Where a walk starts and ends, in whole pixels: renaming or saving it changes nothing."""
    return np.rint(ends[..., :2].mean(1, dtype=float)).astype("<i8")


def clips_for_testing(
    walks: Sequence[np.ndarray],
    sampling: str,
    count: int,
    seed_of: Callable[[np.ndarray], np.ndarray] = _places,
) -> Shaped[np.ndarray, "walks count ..."]:
    """One clip of each walk. It depends on what `seed_of` makes of its first and last frame."""
    seeds = (zlib.crc32(seed_of(walk[[0, -1]]).tobytes()) >> 1 for walk in walks)
    rows = np.array([*zip(seeds, map(len, walks), strict=True)], np.int32)
    # Calls of one shape share one compilation.
    padded = np.resize(rows, (-(-len(rows) // _WALKS_PER_CALL), _WALKS_PER_CALL, 2))
    frames = np.concatenate([_seeded(sampling, count, part) for part in padded])
    return np.stack([walk[chosen] for walk, chosen in zip(walks, frames, strict=False)])
