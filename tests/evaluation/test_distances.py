import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from gaitjax.evaluation.distances import among, between


@given(st.integers(1, 6), st.integers(1, 3), st.integers(1, 5))
def test_both_ways_give_the_mean_of_the_parts_distances(walks, parts, features):
    rows = np.random.default_rng(walks).normal(size=(walks, parts, features)).astype(np.float32)
    wanted = np.mean([cdist(part, part) for part in rows.swapaxes(0, 1)], 0)
    rows = rows[:, 0] if parts == 1 else rows
    np.testing.assert_allclose(between(rows, rows), wanted, atol=1e-12)
    np.testing.assert_allclose(among(rows), wanted, atol=1e-6)
