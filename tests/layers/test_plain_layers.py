"""What a reader edits is what runs, and everything in JAX works on it."""

from functools import partial

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import signal

import gaitjax
from gaitjax.data import skeleton
from gaitjax.kernels import device
from gaitjax.layers.blocks import Block, Bottleneck, Norms
from gaitjax.layers.convolution import Conv, ConvTranspose, TemporalConv
from gaitjax.layers.graph import GraphConv
from gaitjax.layers.normalisation import BatchNorm
from gaitjax.runs.config import flatten
from gaitjax.training.objectives import make_task
from gaitjax.training.task import apply_training

KEY = jax.random.key(0)


def random(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(("size", "stride"), [(1, 1), (1, 2), (3, 2), (4, 2), (5, 1), (7, 3)])
def test_a_convolution_is_pytorchs_padded_correlation(size, stride):
    x = random(1, 9, 7, 1)
    found, variables = Conv(1, size, stride).init_with_output(KEY, x)
    padded = np.pad(x[0, ..., 0], (size - 1) // 2)
    wanted = signal.correlate2d(padded, variables["params"]["kernel"][..., 0, 0], "valid")
    np.testing.assert_allclose(found[0, ..., 0], wanted[::stride, ::stride], atol=1e-5)


def test_an_even_number_of_taps_keeps_the_length():
    x = random(1, 6, 1, 1)
    found, variables = TemporalConv(1, 4).init_with_output(KEY, x)
    wanted = np.correlate(np.pad(x.ravel(), (1, 2)), variables["params"]["kernel"].ravel())
    np.testing.assert_allclose(found.ravel(), wanted, atol=1e-5)


def test_a_graph_convolution_is_equation_1():
    x, adjacency, kernel, bias = random(2, 3, 5, 4), random(2, 5, 5), random(2, 4, 6), random(2, 6)
    found = GraphConv(6, adjacency).apply({"params": {"kernel": kernel, "bias": bias}}, x)
    wanted = sum(adjacency[hop].T @ (x @ kernel[hop] + bias[hop]) for hop in range(2))
    np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_batch_norm_is_pytorchs():
    x = 5 + 2 * random(3, 4, 2)
    y, moved = BatchNorm().apply(BatchNorm().init(KEY, x), x, mutable=["batch_stats"])
    np.testing.assert_allclose(y, (x - x.mean((0, 1))) / x.std((0, 1)), atol=1e-4)
    wanted = {"mean": 0.1 * x.mean((0, 1)), "var": 0.9 + 0.1 * x.var((0, 1), ddof=1)}
    chex.assert_trees_all_close(moved["batch_stats"], wanted, rtol=1e-5)


def test_forward_mode_vmap_and_second_derivatives():
    class Everything(nn.Module):
        @nn.compact
        def __call__(self, x):
            x = Block(partial(Bottleneck, 8, 2, Norms()), 2)(x, skeleton.adjacency())
            return jnp.sin(ConvTranspose(1)(Conv(2, 5, 2)(x))).sum()

    x, direction = random(2, 2, 4, 17, 3)
    variables = jax.jit(Everything().init)(KEY, x)

    def loss(x):
        return Everything().apply(variables, x, mutable=["batch_stats"])[0]

    @jax.jit
    def derivatives(x):
        slope = jax.vmap(lambda v: jax.jvp(loss, [x], [v])[1])(direction[None])
        gradient, forward = jax.jvp(jax.grad(loss), [x], [direction])
        backward = jax.grad(lambda x: jnp.vdot(jax.grad(loss)(x), direction))(x)
        return (slope[0], forward), (jnp.vdot(gradient, direction), backward)

    one_way, the_other = derivatives(x)
    assert np.abs(one_way[1]).max() > 0.1
    chex.assert_trees_all_close(one_way, the_other, rtol=1e-3, atol=1e-3)


def nudged(norm, x):
    """An edit that adds a weight, whose gradient shows whether its result is used."""
    return jnp.tanh(x) + norm.param("nudge", nn.initializers.ones, x.shape[-1:])


class Subclass(BatchNorm):
    __call__ = nn.compact(lambda self, x: nudged(self, x))


@pytest.mark.parametrize(("how", "cpu"), [("subclass", True), ("edit", True), ("edit", False)])
def test_a_change_to_batch_norm_reaches_all_44_norms(how, cpu, small_dataset, tiny, monkeypatch):
    monkeypatch.setattr(device, "on_cpu", lambda: cpu)
    config = gaitjax.load_config("gaitgraph", tiny("gaitgraph", precision="float32"))
    if how == "subclass":
        config.model.norm.update(dict.fromkeys(config.model.norm, Subclass))
    else:
        monkeypatch.setattr(BatchNorm, "__call__", Subclass.__call__)
    network, x = make_task(config, small_dataset("keypoints")).network, random(2, 8, 17, 3)
    shapes = jax.eval_shape(network.init, KEY, x)["params"]
    params = jax.tree.map(lambda leaf: abs(random(*leaf.shape)) / leaf.size, shapes)
    loss = jax.grad(lambda params: apply_training(network, {}, params, x)[0][:, 0].sum())
    gradients = flatten(jax.jit(loss)(params))
    assert [bool(g.any()) for path, g in gradients.items() if "nudge" in path] == [True] * 44
