"""Each fast path equals its plain formula, in value and in gradient."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from gaitjax.data import skeleton
from gaitjax.layers import convolution, spectrum, temporal
from gaitjax.layers.graph import Graph, GraphConv
from gaitjax.layers.normalisation import BatchNorm
from gaitjax.layers.pointwise import Pointwise, total

ADJACENCY = skeleton.adjacency()[:3]


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def assert_same_function(fast, plain, *inputs):
    def value_and_gradients(function, *inputs):
        value, pull_back = jax.vjp(function, *inputs)
        return value, pull_back(jax.tree.map(lambda leaf: random(*leaf.shape, seed=1), value))

    found, wanted = (jax.jit(partial(value_and_gradients, f))(*inputs) for f in (fast, plain))
    for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(wanted), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-4 * max(np.abs(b).max(), 1))


@pytest.mark.parametrize(
    ("frames", "stride"), [(60, 1), (15, 2), (30, 2), (7, 1), (2, 1), (1, 1), (1, 2)]
)
def test_spectral_convolution(frames, stride):
    assert_same_function(
        partial(spectrum.spectral_convolution, stride=stride),
        partial(temporal.direct_convolution, stride=stride),
        random(2, frames, 3, 4),
        random(9, 4, 5),
    )


@pytest.mark.parametrize("size", [3, 4])
@pytest.mark.parametrize("narrow", [1, 7])
def test_image_convolution(size, narrow):
    inputs = random(6, 8, 6, narrow), random(size, size, narrow, 12)
    assert_same_function(convolution.fast_convolution, convolution.plain_convolution, *inputs)


def test_transposed_image_convolution():
    inputs = random(2, 4, 3, 5), random(4, 4, 2, 5)
    assert_same_function(convolution.fast_transposed, convolution.plain_transposed, *inputs)


class NormalisedGraphConv(nn.Module):
    features: int

    @nn.compact
    def __call__(self, x, mask):
        graph = Graph(ADJACENCY != 0, ADJACENCY * mask)
        return GraphConv(self.features, name="conv")(x, graph, BatchNorm(name="norm"))


@pytest.mark.parametrize(
    ("channels", "features", "frames"), [(3, 5, 4), (16, 5, 1), (16, 5, 16), (3, 64, 4)]
)
def test_graph_convolution_is_equation_1(channels, features, frames):
    running = {"norm": {"mean": np.zeros(features), "var": np.ones(features)}}

    def plain(params, x, mask):
        conv, norm = params["conv"], params["norm"]
        by_hop = jnp.einsum("ntvc,dcf->ntvdf", x, conv["kernel"]) + conv["bias"]
        y = jnp.einsum("ntvdf,dvw->ntwf", by_hop, ADJACENCY * mask)
        mean, variance = y.mean((0, 1, 2)), y.var((0, 1, 2))
        return (y - mean) / jnp.sqrt(variance + 1e-5) * norm["scale"] + norm["bias"], 0.1 * mean

    def fast(params, x, mask):
        variables = {"params": params, "batch_stats": running}
        y, moved = NormalisedGraphConv(features).apply(variables, x, mask, mutable=True)
        return y, moved["batch_stats"]["norm"]["mean"]

    params = {
        "conv": {"kernel": random(3, channels, features), "bias": random(3, features)},
        "norm": {"scale": random(features), "bias": random(features, seed=2)},
    }
    assert_same_function(fast, plain, params, random(3, frames, 17, channels), random(3, 17, 17))


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(("narrow", "wide"), [(4, 32), (32, 4), (8, 8)])
def test_batch_norm_folded_into_a_pointwise_convolution(narrow, wide, training):
    running = {"mean": random(wide, seed=2), "var": 1 + random(wide, seed=3) ** 2}

    def plain(params, x):
        y = x @ params["kernel"] + params["bias"]
        mean, variance, moved = running["mean"], running["var"], {}
        if training:
            mean, variance = y.mean((0, 1, 2)), y.var((0, 1, 2))
            moved = {
                "mean": 0.9 * running["mean"] + 0.1 * mean,
                "var": 0.9 * running["var"] + 0.1 * y.var((0, 1, 2), ddof=1),
            }
        norm = params["norm"]
        return (y - mean) / jnp.sqrt(variance + 1e-5) * norm["scale"] + norm["bias"], moved

    def fast(params, x):
        variables = {"params": params, "batch_stats": {"norm": running}}
        mutable = ["batch_stats"] if training else []
        y, moved = Pointwise(wide, BatchNorm).apply(variables, x, mutable=mutable)
        return total(y), moved["batch_stats"]["norm"] if training else {}

    norm = {"scale": random(wide, seed=4), "bias": random(wide, seed=5)}
    params = {"kernel": random(narrow, wide), "bias": random(wide), "norm": norm}
    assert_same_function(fast, plain, params, 3 + random(2, 5, 3, narrow))
