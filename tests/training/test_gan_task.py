import jax
import numpy as np
import pytest

import gaitjax
from gaitjax.training.gan_task import Batch
from gaitjax.training.objectives import make_task
from gaitjax.training.steps import initial_state

KEY = jax.random.key(0)
LOSSES = {"generator": "generator_loss", "real_fake": "real_fake_loss", "identity": "identity_loss"}


@pytest.fixture
def task(small_dataset, tiny):
    return make_task(gaitjax.load_config("slack_gan", tiny("slack_gan")), small_dataset("gei"))


def players(state):
    judges = {name: state["trainer"][name]["params"] for name in ("real_fake", "identity")}
    return judges | {"generator": state["network"]["params"]}


@pytest.mark.parametrize("player", LOSSES)
def test_each_loss_updates_only_its_own_player(task, player, monkeypatch):
    def silenced(loss):
        return lambda *arguments: jax.tree.map(lambda value: 0 * value, loss(*arguments))

    for other in LOSSES.keys() - {player}:
        monkeypatch.setattr(task, LOSSES[other], silenced(getattr(task, LOSSES[other])))
    state, (rows, people) = initial_state(task, 0), task.draw(KEY, 3)
    after, _ = jax.jit(task.update)(state, task.store[rows], people, KEY, 3)
    same = jax.tree.map(np.array_equal, players(state), players(after))
    assert {name: all(jax.tree.leaves(tree)) for name, tree in same.items()} == {
        name: name != player for name in LOSSES
    }


def test_the_slack_factor_scales_only_the_identity_term(task):
    judges = initial_state(task, 0)["trainer"]
    fake, *images = np.random.default_rng(0).random((4, 8, 64, 64), np.float32)
    loss = jax.jit(lambda slack: task.generator_loss(fake, {}, judges, Batch(*images, None), slack))
    _, terms = loss(1.0)
    assert terms["generator_identity"] > 0.1
    for slack in (0.0, 0.3, 1.0):
        wanted = terms["generator_real_fake"] + slack * terms["generator_identity"]
        assert float(loss(slack)[0]) == pytest.approx(float(wanted), rel=1e-6)


def test_gaitgan_has_neither_schedule(small_dataset):
    task = make_task(gaitjax.load_config("gaitgan"), small_dataset("gei"))
    assert [(task.slack(step), task.optimizer.learning_rate(step)) for step in (0, 5999)] == [
        (1, 2e-4)
    ] * 2


def test_targets_are_normal_side_views_of_the_same_and_of_another_person(task, small_dataset):
    labels = small_dataset("gei").labels
    source, target, other = np.asarray(jax.vmap(lambda s: task.draw(KEY, s).rows)(np.arange(50))).T
    assert (labels.person[source] == labels.person[target]).all()
    assert (labels.person[source] != labels.person[other]).all()
    assert set(labels.view[[target, other]].flat) == {90}
    assert set(labels.condition[[target, other]].flat) == {"nm"}
    assert set(labels.condition[source].flat) == {"nm", "bg", "cl"}


@pytest.mark.parametrize(
    ("real_fake", "identity", "won"), [(0.002, 0.01, True), (0.3, 0.01, False)]
)
def test_it_says_when_the_discriminators_have_won(task, real_fake, identity, won):
    values = {"real_fake_loss": real_fake, "identity_loss": identity, "slack": 1}
    warning = task.warning({name: np.full(300, value) for name, value in values.items()})
    assert ("won outright" in (warning or "")) == won
