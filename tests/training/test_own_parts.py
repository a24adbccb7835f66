"""Each part of a run can be the user's own, and takes effect."""

import shutil
from dataclasses import dataclass
from functools import partial

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from ml_collections import ConfigDict

import gaitjax
from gaitjax import GaitjaxError
from gaitjax.layers.blocks import Bottleneck
from gaitjax.layers.normalisation import BatchNorm, is_training
from gaitjax.runs import checkpoints
from gaitjax.runs.config import flatten
from gaitjax.runs.folder import RunFolder
from gaitjax.training.embedding_task import EmbeddingTask
from gaitjax.training.objectives import make_task
from gaitjax.training.steps import initial_state

KEY = jax.random.key(0)


class Linear(nn.Module):
    dropout: float = 0.0

    @nn.compact
    def __call__(self, geis, train=False):
        x = nn.Dropout(self.dropout, deterministic=not train)(geis.mean(2))
        return nn.Dense(4, use_bias=False)(x)


def squares(embeddings, people, weight=1.0):
    return weight * jnp.square(embeddings).sum()


def dimmed(key, image, factor=1.0):
    return factor * image


def falling(learning_rate, steps, power=1.0):
    return lambda step: learning_rate * (1 - step / steps) ** power


def linear(changes=None):
    config = gaitjax.load_config("gei_best", {"dataset": "synthetic", "steps": 4, "batch_size": 8})
    config.model = ConfigDict({"name": Linear})
    return gaitjax.load_config(config, changes)


def one_step(config, dataset, step=0):
    task = make_task(config, dataset)
    state, (rows, people) = initial_state(task, 0), task.draw(KEY, step)
    after, metrics = jax.jit(task.update)(state, task.store[rows], people, KEY, step)
    before, after = (s["network"]["params"]["Dense_0"]["kernel"] for s in (state, after))
    return task.store[rows], before, after, metrics


def test_an_own_loss_optimiser_schedule_and_augmentation_give_the_step_computed_by_hand(
    small_dataset,
):
    config = linear(
        {
            "loss.weight": "3",
            "loss.name": squares,
            "augment.name": dimmed,
            "augment.factor": "0.5",
            "optimizer.name": "optax.sgd",
            "optimizer.learning_rate": 0.01,
            "optimizer.schedule": falling,
            "optimizer.schedule.power": "2",
        }
    )
    geis, before, after, metrics = one_step(config, small_dataset("gei"), step=1)
    x, rate = 0.5 * geis.mean(2) / 255, 0.01 * 0.75**2
    assert metrics["loss"] == pytest.approx(3 * np.square(x @ before).sum(), rel=1e-4)
    assert metrics["learning_rate"] == pytest.approx(rate)
    gradient = 6 * x.T @ x @ before + config.optimizer.weight_decay * before
    np.testing.assert_allclose(after, before - rate * gradient, atol=1e-6)


@pytest.mark.parametrize(
    "name", ["lion", "lamb", "adafactor", "noisy_sgd", "polyak_sgd", "lbfgs", "contrib.muon"]
)
def test_any_optax_optimiser_descends(name, small_dataset):
    changes = {"optimizer.name": f"optax.{name}", "loss.name": squares}
    changes |= {"optimizer.key": "0"} if name == "noisy_sgd" else {}
    if name == "polyak_sgd":
        changes["optimizer.name"] = lambda learning_rate: optax.polyak_sgd(learning_rate)
    config = linear(
        changes | {"optimizer.schedule": optax.constant_schedule(1e-2), "augment.name": dimmed}
    )
    geis, before, after, _ = one_step(config, small_dataset("gei"))
    assert np.square(geis.mean(2) @ after).sum() < np.square(geis.mean(2) @ before).sum()


class Neck(nn.Module):
    classes: int

    @nn.compact
    def __call__(self, embeddings, people):
        x = nn.Dropout(0.5, deterministic=not is_training(self))(BatchNorm()(embeddings))
        entropy = optax.softmax_cross_entropy_with_integer_labels(nn.Dense(self.classes)(x), people)
        return {"loss": entropy.mean(), "drawn": jax.random.uniform(self.make_rng("noise"))}


def test_random_layers_differ_in_each_step_and_resume_exactly(tmp_path):
    changes = {"model.dropout": 0.5, "loss.name": Neck, "checkpoint_every": 2}
    config = linear(changes | {"optimizer.name": optax.noisy_sgd, "optimizer.key": 1})
    folder = RunFolder(tmp_path)

    def trained():
        gaitjax.train(config, tmp_path)
        return folder.read_metrics(), checkpoints.restore(
            folder.checkpoints, ["network", "trainer"]
        ).items

    metrics, state = trained()
    assert len({line["drawn"] for line in metrics}) == 4
    assert state["trainer"]["head"]["batch_stats"]["BatchNorm_0"]["mean"].all()
    shutil.rmtree(folder.checkpoints / "4")
    chex.assert_trees_all_equal(trained(), (metrics, state))

    model, geis = gaitjax.load_model(tmp_path, config=config), np.ones((1, 64, 64), np.float32)
    wanted = state["network"]["params"]["Dense_0"]["kernel"].sum(0, keepdims=True)
    np.testing.assert_allclose(model.apply(geis), wanted, atol=1e-5)
    np.testing.assert_allclose(model.network.apply(model.variables, geis), wanted, atol=1e-5)


def test_a_model_is_told_that_it_trains(small_dataset):
    losses = [
        one_step(linear({"model.dropout": p}), small_dataset("gei"))[3]["loss"] for p in (0.0, 0.5)
    ]
    assert abs(losses[0] - losses[1]) > 1e-3


@dataclass(eq=False)
class Doubled(EmbeddingTask):
    factor: float = 2.0

    def objective(self, *arguments):
        loss, (network, head, metrics) = super().objective(*arguments)
        return self.factor * loss, (network, head, metrics | {"loss": self.factor * loss})


def test_an_own_task_with_a_setting(small_dataset, tmp_path):
    own = {"task": Doubled, "task.factor": "5"}
    plain, scaled = (one_step(linear(c), small_dataset("gei"))[3]["loss"] for c in ({}, own))
    assert scaled == pytest.approx(5 * plain)
    assert gaitjax.train(linear(own), tmp_path)["about"]["step"] == 4


class Gated(Bottleneck):
    start: float = 1.0

    def __call__(self, x, convolution, stride):
        return super().__call__(x, convolution, stride) * self.gate

    def setup(self):
        self.gate = self.param("gate", nn.initializers.constant(self.start), ())


def test_an_own_block_replaces_every_bottleneck(small_dataset, tiny):
    config = gaitjax.load_config(
        "gaitgraph", tiny("gaitgraph", **{"model.block": Gated, "model.block.start": "3"})
    )
    task = make_task(config, small_dataset("keypoints"))
    params = flatten(initial_state(task, 0)["network"]["params"])
    assert [value for path, value in params.items() if path.endswith("gate")] == [3] * 12


class AlwaysRandom(nn.Module):
    @nn.compact
    def __call__(self, geis):
        return nn.Dropout(0.5, deterministic=False)(nn.Dense(4)(geis.mean(2)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"loss.name": lambda embeddings, people: embeddings}, "returns one number"),
        (
            {"loss.name": lambda embeddings, people: 1 / 0},
            r"ZeroDivisionError.*test_own_parts.py, line",
        ),
        ({"optimizer.name": optax.sgd(0.1)}, "a class or a function of your own"),
        ({"optimizer.name": "lion"}, "Use one of adam, adamw"),
        ({"optimizer.name": optax.contrib.schedule_free_sgd}, "schedule-free"),
        (
            {"optimizer.learning_rate": optax.constant_schedule(1)},
            r"optimizer\.(schedule|learning_rate)",
        ),
        ({"optimizer.name": partial(optax.adamw, weight_decay=0.0)}, "would overrule"),
        ({"model.name": AlwaysRandom}, "cannot embed"),
        ({"model.name": Linear()}, "not an instance"),
        ({"task": dict}, "subclass of gaitjax.training.task.Task|does not fit"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(changes, message, tmp_path):
    with pytest.raises(GaitjaxError, match=message):
        gaitjax.train(linear(changes), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_config_file_can_assign_code_to_each_part():
    config = gaitjax.load_config("gaitgraph", {"optimizer.name": "adamw"})
    config.task, config.model.block, config.model.name = Doubled, Gated, Linear
    config.loss.name, config.augment.name = squares, dimmed
    config.optimizer.name, config.optimizer.schedule = optax.sgd, {"name": falling, "power": 2.0}
    changed = gaitjax.load_config(config, {"optimizer.schedule.power": "3"})
    assert (changed.optimizer.schedule.power, config.optimizer.schedule["power"]) == (3, 2)


def test_a_norm_that_would_never_know_that_it_trains_is_refused(tiny, tmp_path):
    with pytest.raises(GaitjaxError, match="is_training"):
        gaitjax.train("gaitgraph", tmp_path, tiny("gaitgraph", **{"model.norm.up": nn.BatchNorm}))
