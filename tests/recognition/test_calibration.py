import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from gaitjax.errors import GaitjaxError
from gaitjax.recognition.calibration import measure


def crowd(random, people, walks):
    centres = random.normal(0, 1, (people, 1, 8))
    return (centres + random.normal(0, 0.3, (people, walks, 8))).reshape(-1, 8)


@pytest.fixture(scope="module")
def calibration():
    embeddings = crowd(np.random.default_rng(0), 350, 4)
    return measure(embeddings, np.arange(350).repeat(4), np.zeros(1400, int), 0.05)


@pytest.mark.parametrize(("people", "walks"), [(1, 1), (1, 4), (10, 1), (10, 4), (40, 2), (5, 12)])
def test_new_strangers_are_accepted_at_the_stated_rate_by_any_gallery(calibration, people, walks):
    random = np.random.default_rng(1)
    threshold = calibration.threshold([walks] * people)
    nearest = [
        cdist(crowd(random, 200, 1), crowd(random, people, walks)).min(1) for _ in range(300)
    ]
    assert threshold.false_accept_rate == 0.05
    assert 0.02 < np.mean(np.array(nearest) < threshold.distance) < 0.06


@given(sizes=st.lists(st.integers(1, 30), min_size=1, max_size=20), more=st.integers(1, 30))
def test_one_more_person_never_widens_the_threshold(calibration, sizes, more):
    assert calibration.threshold([*sizes, more]).distance <= calibration.threshold(sizes).distance


def test_a_rate_that_was_not_measured_is_not_claimed():
    few = measure(np.arange(5.0)[:, None] ** 2, np.arange(5), np.zeros(5, int), 0.01)
    distance, rate = few.threshold([1])
    assert (distance, rate) == (1, pytest.approx(1 / 10 + 1 / 11, abs=0.01))


def test_only_walks_in_one_view_are_compared():
    with pytest.raises(GaitjaxError, match="in the same view"):
        measure(np.eye(2), np.array(["a", "b"]), np.array([0, 90]), 0.01)


def test_many_walks_of_a_few_people_promise_no_more_than_holds():
    random, stated, accepted = np.random.default_rng(2), [], []
    for _ in range(200):
        known = crowd(random, 6, 8)
        few = measure(known, np.arange(6).repeat(8), np.zeros(48, int), 0.02)
        distance, rate = few.threshold([8] * 6)
        stated.append(rate)
        accepted.append(np.mean(cdist(crowd(random, 50, 1), known).min(1) < distance))
    assert 0.05 < np.mean(accepted) < np.mean(stated) < 0.5


def test_a_large_set_is_sampled_whole(monkeypatch):
    """Only the people who sort last are alike."""
    monkeypatch.setattr("gaitjax.recognition.calibration._MOST_PAIRS", 100_000)
    places = np.r_[100 * np.arange(2000), 3e5 + np.arange(2000)][:, None]
    found = measure(places, np.arange(4000), np.zeros(4000, int), 0.01)
    assert found.pairs < 60_000
    # Of all pairs, 1% are within 41 places of each other in the second half.
    assert found.threshold([1]).distance == pytest.approx(41, rel=0.2)
