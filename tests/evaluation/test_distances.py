import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from gaitjax.evaluation.distances import between


@given(st.integers(1, 6), st.integers(1, 3), st.integers(1, 5))
def test_it_is_the_mean_of_the_parts_distances(walks, parts, features):
    rows = np.random.default_rng(walks).normal(size=(walks, parts, features)).astype(np.float32)
    wanted = np.mean([cdist(part, part) for part in rows.swapaxes(0, 1)], 0)
    rows = rows[:, 0] if parts == 1 else rows
    np.testing.assert_allclose(between(rows, rows), wanted, atol=1e-12)


def test_small_distances_between_long_embeddings_are_exact_in_every_block():
    gallery = np.random.default_rng(0).normal(1000, 1, (300, 3, 5))
    assert not np.diag(between(gallery, gallery)).any()
    moved = gallery + np.array([3e-7, 4e-7, 0, 0, 0])
    np.testing.assert_allclose(np.diag(between(moved, gallery)), 5e-7, rtol=1e-5)
