from collections import Counter
from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaitjax.sampling import batches
from gaitjax.sampling.clip_augmentation import augment_clip
from gaitjax.sampling.frames import choose_frames
from gaitjax.sampling.gei_augmentation import augment_gei

choose = jax.jit(choose_frames, static_argnums=(0, 3))
KEY = jax.random.key(0)
NO_CHANGE = dict.fromkeys(
    ("mirror_probability", "reverse_probability", "point_noise", "joint_noise"), 0
)


@pytest.mark.parametrize("sampling", ["centre", "contiguous", "scattered", "bursts"])
@given(seed=st.integers(0, 10_000), length=st.integers(1, 500))
def test_frames_are_distinct_and_in_order_or_looped(sampling, seed, length):
    frames = np.asarray(choose(sampling, jax.random.key(seed), length, 30))
    if length <= 30:
        assert frames.tolist() == [frame % length for frame in range(30)]
    else:
        gaps = (np.diff(frames) > 1).sum()
        assert np.diff(frames).min() >= 1 and frames[0] >= 0 and frames[-1] < length
        assert gaps <= {"scattered": 29, "bursts": 3}.get(sampling, 0)


def test_the_centre_clip():
    assert choose("centre", KEY, 101, 60).tolist() == list(range(20, 80))


def test_every_scattered_subset_is_equally_likely():
    drawn = jax.vmap(lambda key: choose("scattered", key, 5, 2))(jax.random.split(KEY, 5000))
    counts = Counter(map(tuple, drawn.tolist()))
    assert len(counts) == 10 and min(counts.values()) > 430


def test_an_epoch_repeats_no_walk_and_the_next_is_shuffled_anew():
    steps = np.asarray(jax.vmap(lambda step: batches.shuffled(KEY, step, 13, 4))(np.arange(6)))
    assert len(set(steps[:3].flat)) == len(set(steps[3:].flat)) == 12
    assert (steps[:3] != steps[3:]).any()


def test_a_balanced_batch_has_k_walks_of_p_people():
    people = np.random.default_rng(0).integers(0, 9, 100)
    chosen = people[batches.balanced(KEY, batches.Groups.of(np.arange(100), people), 20, 4)]
    assert sorted(Counter(chosen.tolist()).values()) == [4] * 5


def test_clip_augmentations_one_at_a_time():
    clip = np.random.default_rng(0).uniform(0, 100, (200, 17, 3)).astype(np.float32)

    def changed(**settings):
        return np.asarray(augment_clip(KEY, jax.numpy.asarray(clip), **NO_CHANGE | settings))

    np.testing.assert_array_equal(changed(), clip)
    np.testing.assert_array_equal(changed(reverse_probability=1), clip[::-1])
    mirrored = changed(mirror_probability=1)
    np.testing.assert_array_equal(mirrored[..., 1:], clip[..., 1:])
    middle = (mirrored[..., 0] + clip[..., 0]) / 2
    assert np.abs(middle - clip[..., 0].mean(1, keepdims=True)).max() < 1e-3
    assert (changed(point_noise=0.05) - clip).std() == pytest.approx(0.05, rel=0.05)
    offset = changed(joint_noise=0.25) - clip
    assert np.ptp(offset, axis=0).max() < 1e-4 and not offset[..., 2].any()
    assert offset[0, :, :2].std() == pytest.approx(0.25, rel=0.4)


def test_a_coat_widens_the_trunk_only():
    image = np.zeros((64, 64), np.float32)
    image[:, 24:40] = 1
    dress = partial(augment_gei, image=image, rotation=0, scale=0, shift=0, coat=1)
    widths = np.asarray(jax.vmap(dress)(jax.random.split(KEY, 50))).sum(2).mean(0)
    assert widths[[0, 63]] == pytest.approx(16, abs=0.05) and widths[26] > 18
