"""Each fast path equals its plain formula, in value and in gradient."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from gaitjax.data import skeleton
from gaitjax.layers import background, convolution, spectrum, temporal
from gaitjax.layers.graph import Graph, GraphConv
from gaitjax.layers.normalisation import BatchNorm
from gaitjax.layers.pointwise import Affine, Pointwise, total
from gaitjax.layers.products import project
from gaitjax.layers.sparse import sparse_product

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


@pytest.mark.parametrize("seed", range(6))
def test_spectral_convolution_of_any_shape(seed):
    draw = np.random.default_rng(seed)
    batch, joints, a, b, stride = map(int, draw.integers(1, 4, 5))
    assert_same_function(
        partial(spectrum.spectral_convolution, stride=stride),
        partial(temporal.direct_convolution, stride=stride),
        random(batch, draw.integers(1, 130), joints, a),
        random(2 * draw.integers(6) + 1, a, b),
    )


@pytest.mark.parametrize("size", [3, 4])
@pytest.mark.parametrize("narrow", [1, 7])
def test_image_convolution(size, narrow):
    inputs = random(6, 8, 6, narrow), random(size, size, narrow, 12)
    assert_same_function(convolution.fast_convolution, convolution.plain_convolution, *inputs)


def test_transposed_image_convolution():
    inputs = random(2, 4, 3, 5), random(4, 4, 2, 5)
    assert_same_function(convolution.fast_transposed, convolution.plain_transposed, *inputs)


@pytest.mark.parametrize("features", [3, 20])
def test_winograd_convolution_in_training(features):
    def fast(x, kernel):
        layer = convolution.Conv(features, 4, nn.initializers.zeros)
        return layer.apply({"params": {"kernel": kernel}}, x, mutable=["batch_stats"])[0]

    inputs = random(2, 8, 12, 64), random(4, 4, 64, features)
    assert "conv_general_dilated" not in str(jax.make_jaxpr(fast)(*inputs))
    assert_same_function(fast, convolution.plain_convolution, *inputs)


@pytest.mark.parametrize("height", [2, 3])
def test_transposed_winograd_convolution_in_training_and_an_image_without_whole_tiles(height):
    def fast(y, kernel):
        layer = convolution.ConvTranspose(64, nn.initializers.zeros)
        return layer.apply({"params": {"kernel": kernel}}, y, mutable=["batch_stats"])[0]

    inputs = random(2, height, 4, 5), random(4, 4, 64, 5)
    assert_same_function(fast, convolution.plain_transposed, *inputs)


@pytest.mark.parametrize("shifted", [True, False])
@pytest.mark.parametrize(("a", "b"), [(1, 4), (3, 12), (12, 3), (16, 64), (20, 80), (8, 8)])
def test_projection(a, b, shifted):
    def plain(x, kernel, shift=0):
        return x @ kernel + shift

    inputs = random(2, 5, a), random(a, b), random(b)
    assert_same_function(project, plain, *inputs[: 2 + shifted])


@pytest.mark.parametrize("matrices", [(True, True), (True, False), (False, False)])
def test_total_of_two_terms(matrices):
    terms = [
        Affine(
            random(2, 5, 3 if matrix else 6, seed=i), random(*[3] * matrix, 6, seed=i), random(6)
        )
        for i, matrix in enumerate(matrices)
    ]

    def plain(*terms):
        return sum(x @ (w if w.ndim == 2 else jnp.diag(w)) + shift for x, w, shift in terms)

    assert_same_function(total, plain, *terms)


@pytest.mark.parametrize("seed", range(6))
def test_sparse_product_with_any_pattern(seed):
    draw = np.random.default_rng(seed)
    frames, a, b, channels = draw.integers(1, 9, 4)
    pattern = draw.random((b, a)) < 0.4
    pattern[0, 0] = True
    assert_same_function(
        lambda matrix, x: sparse_product(pattern, matrix * pattern, x),
        lambda matrix, x: (matrix * pattern) @ x,
        random(b, a),
        random(frames, a, channels),
    )


@pytest.mark.parametrize(("inner", "held"), [(lambda f: f, 2), (jax.jit, 0), (jax.checkpoint, 0)])
def test_a_wide_gradient_holds_its_operands_unless_they_are_in_an_inner_trace(inner, held):
    x, kernel = random(3, 128), random(128, 130)

    def gradient(kernel):
        loss = inner(lambda kernel: project(x, kernel).sum())
        return background.overlapping(lambda: jax.grad(loss)(kernel))

    assert len(jax.make_jaxpr(gradient)(kernel).eqns[-1].invars) == 1 + held
    wanted = np.broadcast_to(x.sum(0)[:, None], kernel.shape)
    np.testing.assert_allclose(jax.jit(gradient)(kernel), wanted, atol=1e-5)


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
