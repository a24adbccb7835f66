import inspect
import itertools
import math

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gaitjax
from gaitjax.training import losses, schedules


def test_supcon_by_hand():
    # Each anchor has one positive at cosine 1, and two negatives at cosine 0.
    embeddings, people = np.eye(2)[[0, 0, 1, 1]], np.array([0, 0, 1, 1])
    wanted = -math.log(math.exp(2) / (math.exp(2) + 2)) * 0.5 / 0.07
    assert losses.supervised_contrastive(embeddings, people, 0.5) == pytest.approx(wanted, rel=1e-5)


@given(st.integers(0, 10_000))
def test_triplet_is_the_mean_over_violating_triplets(seed):
    x = np.random.default_rng(seed).normal(size=(6, 2, 3)).astype(np.float32)
    people = np.array([0, 0, 0, 1, 1, 2])
    means = []
    for part in x.swapaxes(0, 1):
        gaps = [
            np.linalg.norm(part[a] - part[p]) - np.linalg.norm(part[a] - part[n]) + 0.2
            for a, p, n in itertools.permutations(range(6), 3)
            if people[a] == people[p] != people[n]
        ]
        means.append(np.mean([gap for gap in gaps if gap > 0] or 0))
    assert jax.jit(losses.triplet)(x, people, 0.2) == pytest.approx(np.mean(means), abs=1e-4)


def test_cosine_softmax_by_hand():
    embeddings, centres = np.array([[[3.0, 0]]]), np.array([[[5.0, 0], [0, 7.0]]])
    loss = losses.cosine_softmax(embeddings, centres, np.array([0]), scale=2, smoothing=0.1)
    right = math.exp(2) / (math.exp(2) + 1)
    assert loss == pytest.approx(-0.95 * math.log(right) - 0.05 * math.log(1 - right), rel=1e-5)


def test_the_slack_factor_has_the_documented_values():
    values = schedules.slack_factor(1000)(np.array([0, 100, 500, 1000]))
    np.testing.assert_allclose(values, [0, 0.462117, 0.986614, 0.999909], atol=1e-6)


def test_the_decaying_rate_has_the_documented_values():
    values = schedules.decaying_rate(1000, 2e-4)(np.array([0, 100, 500, 1000]))
    np.testing.assert_allclose(values, [2e-4, 1.189207e-4, 5.21695e-5, 3.31120e-5], rtol=1e-5)


def gaitgraphs_cycle(steps):
    fields = gaitjax.load_config("gaitgraph").optimizer.to_dict()
    taken = inspect.signature(schedules.OneCycle).parameters
    return schedules.OneCycle(steps, **{name: fields[name] for name in fields.keys() & taken})


def test_the_two_phases_split_the_steps_three_to_one():
    rates = gaitgraphs_cycle(400)(np.arange(400))
    np.testing.assert_allclose(
        rates[np.array([0, 89, 299, 300, 329])], [4e-4, 1e-2, 4e-8, 4e-7, 1e-5], rtol=1e-3
    )


@pytest.mark.parametrize("steps", [1, 2, 3, 4, 5])
def test_a_run_of_few_steps_has_finite_rates(steps):
    rates = gaitgraphs_cycle(steps)(np.arange(steps))
    assert ((rates > 0) & (rates <= 1e-2)).all()
