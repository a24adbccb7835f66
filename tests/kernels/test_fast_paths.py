"""Each fast path equals its plain layer, in value and in gradient, compiled as we ship it."""

from functools import partial
from unittest.mock import patch

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gaitjax import GaitjaxError, kernels
from gaitjax.data import skeleton
from gaitjax.kernels import background, device, hoisting, tiles, winograd
from gaitjax.kernels.products import project
from gaitjax.layers.blocks import Basic, Block, Bottleneck, ConvNorm, Norms
from gaitjax.layers.convolution import Conv, ConvTranspose, TemporalConv
from gaitjax.layers.graph import GraphConv
from gaitjax.layers.normalisation import BatchNorm, GroupNorm
from gaitjax.layers.strips import maximum

# Takes back what conftest.py sets to make other tests compile quickly.
AS_SHIPPED = {"xla_backend_optimization_level": 3}

few = settings(max_examples=6)
small = st.integers(1, 5)
on_both_paths = pytest.mark.parametrize("cpu", [True, False], ids=["cpu", "accelerator"])


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def value_and_gradients(function, *inputs):
    value, pull_back = jax.vjp(function, *inputs)
    return value, pull_back(jax.tree.map(lambda leaf: random(*leaf.shape, seed=1), value))


def assert_same_function(plain, *inputs, cpu=True, training=True, rewritten=True):
    with patch.object(device, "on_cpu", lambda: cpu):
        fast = partial(value_and_gradients, kernels.fast(plain, training=training))
        traced = kernels.compiled(fast).trace(*inputs)
    reference = jax.jit(partial(value_and_gradients, plain)).trace(*inputs)
    if rewritten is not None:
        assert (str(traced.jaxpr) != str(reference.jaxpr)) == rewritten
    found, wanted = (
        traced.lower().compile(AS_SHIPPED)(*inputs),
        reference.lower().compile()(*inputs),
    )
    chex.assert_trees_all_equal_shapes_and_dtypes(found, wanted)
    # A gradient that is 0, as a bias's before a BatchNorm, holds the rounding of the largest.
    for ours, theirs in zip(found, wanted, strict=True):
        largest = max(np.abs(leaf).max() for leaf in jax.tree.leaves(theirs))
        chex.assert_trees_all_close(ours, theirs, rtol=0, atol=1e-4 * max(largest, 1))


def assert_same_layer(layer, x, *constants, training=True, **options):
    """With weights and running statistics that are neither 0 nor 1."""
    shapes = jax.eval_shape(lambda: layer.init(jax.random.key(0), x, *constants))
    seeds = iter(range(1000))
    variables = jax.tree.map(lambda leaf: random(*leaf.shape, seed=next(seeds)), dict(shapes))
    running = jax.tree.map(lambda leaf: 0.5 + leaf**2, variables.get("batch_stats", {}))

    def apply(params, x):
        variables = {"params": params, "batch_stats": running}
        return layer.apply(variables, x, *constants, mutable=["batch_stats"] if training else [])

    assert_same_function(apply, variables["params"], x, training=training, **options)


@settings(max_examples=12)
@given(st.integers(1, 7), st.integers(1, 3), st.integers(7, 12), st.integers(7, 12), small, small)
@example(1, 2, 7, 8, 1, 3)
@example(5, 1, 7, 9, 2, 1)
@example(7, 2, 9, 7, 3, 2)
@example(4, 2, 8, 6, 7, 12)
def test_image_convolution(size, stride, height, width, channels, features):
    assert_same_layer(Conv(features, size, stride), random(2, height, width, channels))


@few
@given(st.integers(1, 5), st.sampled_from(["SAME", "VALID", ((1, 0), (0, 1))]), small)
@example(4, ((1, 0), (0, 1)), 3)
def test_a_convolution_of_grey_images_outside_training(size, padding, features):
    layer, x = nn.Conv(features, (size, size), padding=padding), random(2, 7, 9, 1)
    assert_same_layer(layer, x, training=False, rewritten=size > 1 or None)


@few
@given(st.integers(1, 5), st.integers(1, 3), small, small, small, small)
@example(4, 2, 4, 3, 5, 2)
def test_transposed_image_convolution(size, stride, height, width, channels, features):
    layer, x = ConvTranspose(features, size, stride), random(2, height, width, channels)
    assert_same_layer(layer, x, rewritten=size >= stride or None)


@few
@given(st.integers(1, 5), st.integers(1, 2), st.integers(5, 9), st.integers(1, 9), st.booleans())
@example(4, 2, 8, 1, True)
@example(4, 2, 6, 7, True)
@example(5, 1, 7, 2, False)
def test_image_convolutions_on_an_accelerator(size, stride, side, narrow, transposed):
    layer = ConvTranspose(narrow, size, stride) if transposed else Conv(5, size, stride)
    x = random(2, side, side + 1, 5 if transposed else narrow)
    assert_same_layer(layer, x, cpu=False, rewritten=None)


@settings(max_examples=3)
@given(st.integers(1, 4), st.integers(1, 4), st.integers(64, 70), st.integers(1, 20))
def test_winograd_convolution_and_its_transpose(rows, columns, narrow, wide):
    with patch.object(winograd, "convolution", wraps=winograd.convolution) as taken:
        assert_same_layer(Conv(wide, 4, 2), random(2, 4 * rows, 4 * columns, narrow))
        assert_same_layer(ConvTranspose(narrow), random(2, 2 * rows, 2 * columns, wide))
    assert taken.call_count == 2


def test_an_image_without_whole_tiles():
    assert_same_layer(Conv(3, 4, 2), random(2, 6, 9, 64))


@few
@given(st.sampled_from(["SAME", "VALID", "CIRCULAR", 2]), st.integers(1, 4), small, small)
def test_flaxs_own_convolution(padding, size, stride, channels):
    layer = nn.Conv(3, (size, size), stride, padding)
    assert_same_layer(layer, random(2, 7, 8, channels), rewritten=None)


@settings(max_examples=10)
@given(st.integers(1, 130), st.integers(1, 12), st.integers(1, 3), small, small, small)
@example(1, 9, 2, 3, 4, 5)
@example(60, 8, 1, 3, 4, 5)
@example(15, 2, 2, 1, 1, 1)
def test_temporal_convolution(frames, taps, stride, joints, channels, features):
    assert_same_layer(TemporalConv(features, taps, stride), random(2, frames, joints, channels))


class LearnedGraph(nn.Module):
    """Some edges are fixed at 0, unless every one is `free` to be learned."""

    features: int
    free: bool

    @nn.compact
    def __call__(self, x, edges):
        learned = self.param("edges", nn.initializers.ones, edges.shape)
        adjacency = edges + learned if self.free else edges * learned
        return BatchNorm()(GraphConv(self.features, adjacency)(x))


@on_both_paths
@few
@given(
    hops=st.integers(1, 3),
    joints=st.integers(2, 12),
    sizes=st.sampled_from([(1, 5), (2, 40), (17, 3), (20, 20)]),
    density=st.sampled_from([0.15, 0.4, 1.0]),
    free=st.booleans(),
    training=st.booleans(),
)
@example(hops=3, joints=9, sizes=(17, 3), density=0.15, free=True, training=True)
@example(hops=3, joints=9, sizes=(17, 3), density=0.15, free=False, training=True)
@example(hops=2, joints=9, sizes=(2, 40), density=0.15, free=False, training=True)
def test_graph_convolution(cpu, hops, joints, sizes, density, free, training):
    edges = np.float32(np.random.default_rng(joints).random((hops, joints, joints)) < density)
    x = random(2, 3, joints, sizes[0])
    assert_same_layer(LearnedGraph(sizes[1], free), x, edges, cpu=cpu, training=training)


@on_both_paths
@few
@given(st.integers(1, 40), st.integers(1, 140), st.booleans())
@example(4, 32, True)
@example(130, 128, True)
def test_a_convolution_and_its_batch_norm(cpu, channels, features, training):
    x = 3 + random(2, 5, 3, channels)
    assert_same_layer(ConvNorm(features), x, cpu=cpu, training=training)


@on_both_paths
@settings(max_examples=2)
@given(st.integers(1, 3), st.integers(2, 9), st.sampled_from([BatchNorm, GroupNorm]), small)
def test_a_whole_bottleneck_block(cpu, stride, taps, middle, channels):
    block = Block(partial(Bottleneck, 20, 3, Norms(middle=middle)), stride, taps=taps)
    assert_same_layer(block, random(2, 7, 17, channels), skeleton.adjacency(), cpu=cpu)


class Renormalised(BatchNorm):
    """Takes statistics that no fast path was written for, and uses its input twice."""

    @nn.compact
    def __call__(self, x):
        axes = (0, 1, 2)
        gain = self.param("gain", nn.initializers.ones, x.shape[-1:])
        size = jnp.square(x * gain).mean(axes) + (x - gain).var(axes) + abs(x).mean(axes)
        return (gain - x) * jax.lax.rsqrt(size) + x * gain + x.mean((1, 2), keepdims=True)


@on_both_paths
def test_a_users_own_formula(cpu):
    block = Block(partial(Basic, 50, Renormalised))
    assert_same_layer(block, random(2, 5, 17, 2), skeleton.adjacency(), cpu=cpu)


def test_a_relu_with_another_gradient_keeps_it():
    @jax.custom_jvp
    def relu(x):
        return jax.nn.relu(x)

    relu.defjvps(lambda change, *_: change)
    assert_same_function(relu, random(2, 3, 4), rewritten=False)
    assert_same_function(jax.nn.relu, random(2, 3, 4))


@on_both_paths
def test_a_leaky_relu_of_any_slope_with_zeros(cpu):
    def leaky_relu(x, slope):
        return jnp.where(x >= 1, x, slope * x)

    x = random(2, 3, 4).round()
    assert_same_function(jax.nn.leaky_relu, x, cpu=cpu)
    for slope, known in ((0.3, True), (0.0, False), (1.5, False), (-0.5, False)):
        assert_same_function(lambda x, s=slope: nn.leaky_relu(x, s), x, cpu=cpu, rewritten=known)
    assert_same_function(lambda x: jax.jit(leaky_relu)(x, 0.3), x, cpu=cpu, rewritten=False)


def test_a_product_keeps_the_precision_that_it_asks_for():
    exact = partial(jnp.matmul, precision="highest")
    assert_same_function(exact, random(2, 3, 4), random(4, 5), cpu=False, rewritten=False)


def test_one_switch_turns_them_all_off(monkeypatch):
    block, x = Block(partial(Bottleneck, 20, 3, Norms())), random(2, 7, 17, 2)
    monkeypatch.setenv("GAITJAX_KERNELS", "off")
    assert_same_layer(block, x, skeleton.adjacency(), rewritten=False)
    assert kernels.kept(x) is x
    monkeypatch.setenv("GAITJAX_KERNELS", "no")
    with pytest.raises(GaitjaxError, match="on or off"):
        kernels.kept(x)


@pytest.mark.parametrize(("inner", "held"), [(lambda f: f, 2), (jax.jit, 0), (jax.checkpoint, 0)])
def test_a_wide_gradient_holds_its_operands_unless_they_are_in_an_inner_trace(inner, held):
    x, kernel = random(3, 128), random(128, 130)

    def gradient(kernel):
        loss = inner(lambda kernel: project(x, kernel).sum())
        return background.overlapping(lambda: jax.grad(loss)(kernel))

    assert len(jax.make_jaxpr(gradient)(kernel).eqns[-1].invars) == 1 + held
    wanted = np.broadcast_to(x.sum(0)[:, None], kernel.shape)
    np.testing.assert_allclose(jax.jit(gradient)(kernel), wanted, atol=1e-5)


@few
@given(st.integers(1, 17), st.integers(1, 13), small, small, st.booleans())
@example(16, 11, 3, 4, True)
def test_a_3_by_3_convolution_by_tiles(height, width, inputs, outputs, training):
    def plain(x, kernel):
        return Conv(outputs, 3).apply({"params": {"kernel": kernel}}, x)

    with patch.multiple(tiles, FROM_CHANNELS=0, FROM_TILES=0):
        x, kernel = random(2, height, width, inputs), random(3, 3, inputs, outputs)
        assert "conv_general" not in str(jax.make_jaxpr(kernels.fast(plain))(x, kernel))
        assert_same_function(plain, x, kernel, training=training)


@few
@given(small, small, small, st.integers(0, 2))
def test_a_maximum_with_ties(a, b, c, axis):
    assert_same_function(lambda x: maximum(x, axis), random(a, b, c).round())


@pytest.mark.parametrize("function", [jax.nn.relu, jax.nn.leaky_relu, lambda x: maximum(x, 1)])
def test_a_formula_is_also_known_under_pmap_as_in_training(function):
    mapped = jax.pmap(jax.grad(lambda x: kernels.fast(function, training=True)(x).sum()))
    assert "optimization_barrier" in str(jax.make_jaxpr(mapped)(random(1, 2, 3, 4)))


def test_only_products_of_weights_alone_are_hoisted():
    def layer(weights, x):
        from_the_input = jnp.tanh(x).T @ x
        return x @ jnp.tanh(weights @ weights.T) @ (from_the_input @ weights)

    weights, x = jnp.asarray(random(3, 5)), random(4, 3)
    (product,) = hoisting.products_of_weights(layer, weights, jax.typeof(x))
    np.testing.assert_allclose(product, weights @ weights.T, atol=1e-5)
    found = hoisting.given(layer, [product], weights, x)
    np.testing.assert_allclose(found, layer(weights, x), atol=1e-4)
    assert not hoisting.given(layer, [0 * product], weights, x).any()
