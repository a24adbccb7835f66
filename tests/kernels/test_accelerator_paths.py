"""What only an accelerator gets: bfloat16 statistics, joined batches and a packed state."""

import shutil
from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from jax.flatten_util import ravel_pytree

import gaitjax
from gaitjax import kernels
from gaitjax.data import skeleton
from gaitjax.kernels import device, rectifier, traces
from gaitjax.kernels.packing import Packing
from gaitjax.layers.blocks import Block, Bottleneck, ConvNorm, Norms
from gaitjax.runs.folder import RunFolder
from gaitjax.training.gan_task import Batch
from gaitjax.training.objectives import make_task
from gaitjax.training.steps import initial_state


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def distance(found, wanted):
    found, wanted = (np.float32(ravel_pytree(tree)[0]) for tree in (found, wanted))
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


@pytest.mark.parametrize(
    ("layer", "channels", "offset"),
    [
        (ConvNorm(5), 11, 20),
        (ConvNorm(44), 7, 5),
        (ConvNorm(90), 37, 5),
        (Block(partial(Bottleneck, 20, 3, Norms()), stride=2, taps=5), 6, 1),
    ],
    ids=["narrowing", "widening", "widening a wide input", "bottleneck"],
)
def test_in_bfloat16_they_are_as_near_to_float32_as_the_plain_layers(layer, channels, offset):
    x = (offset + random(8, 16, 17, channels)).astype(jnp.bfloat16)
    constants = [skeleton.adjacency()] * isinstance(layer, Block)
    variables = layer.init(jax.random.key(0), x, *constants)
    params = jax.tree.map(lambda leaf: leaf + 0.3 * random(*leaf.shape), variables["params"])

    def apply(params, x):
        return layer.apply(variables | {"params": params}, x, *constants, mutable=["batch_stats"])

    def results(function, x):
        y, pull_back, moved = jax.vjp(function, params, x, has_aux=True)
        return y, moved, *pull_back(random(*y.shape, seed=1).astype(y.dtype))

    wanted = jax.jit(partial(results, apply))(np.float32(x))
    plain = jax.jit(partial(results, apply))(x)
    with device.as_on_a_gpu():
        fast = kernels.compiled(partial(results, kernels.fast(apply, training=True)))(x)
    for ours, theirs, truth in zip(fast, plain, wanted, strict=True):
        assert distance(ours, truth) < max(2 * distance(theirs, truth), 0.01)


@given(st.integers(-30, 30), st.integers(-60, 10), st.sampled_from(["bfloat16", "float32"]))
@example(-30, 10, "bfloat16")
def test_a_relu_after_a_product_passes_the_gradient_exactly(size, gradient_size, dtype):
    x = (np.sign(random(2, 5, 3).round()) * 2.0**size).astype(dtype)
    gradient = (random(2, 5, 3, seed=1) * 2.0**gradient_size).astype(dtype)
    for slope, plain in ((0, jax.nn.relu), (0.2, lambda x: jax.nn.leaky_relu(x, 0.2))):
        fast = partial(lambda slope, x: rectifier.after_product(x, slope), slope)
        found, wanted = (jax.vjp(f, jnp.asarray(x))[1](gradient)[0] for f in (fast, plain))
        np.testing.assert_array_equal(np.float32(found), np.float32(wanted))


@pytest.mark.parametrize("slope", [0, 0.2])
@pytest.mark.parametrize("cached", [0, 1000], ids=["large", "small"])
def test_a_rectifier_after_a_norm_has_the_plain_gradients(cached, slope, monkeypatch):
    def plain(rows, scale, shift):
        return jax.nn.leaky_relu(rows * scale + shift, slope)

    monkeypatch.setattr(rectifier, "_CACHED_VALUES", cached)
    inputs, gradient = (random(9, 5), random(5), random(5, seed=1)), random(9, 5, seed=1)
    found = jax.vjp(lambda *given: rectifier.after_norm(*given, slope), *inputs)[1](gradient)
    chex.assert_trees_all_close(found, jax.vjp(plain, *inputs)[1](gradient), atol=1e-5)


def test_joined_batches_keep_their_own_statistics(small_dataset, tiny, monkeypatch):
    task = make_task(gaitjax.load_config("slack_gan", tiny("slack_gan")), small_dataset("gei"))
    player = initial_state(task, 0)["trainer"]["identity"]
    fake, *images = (n + n * random(4, 64, 64, seed=n) for n in range(1, 5))

    def loss_and_gradient():
        with jax.default_matmul_precision("highest"):
            both = jax.value_and_grad(partial(task.identity_loss, batch=Batch(*images, None)))
            return kernels.compiled(both)(player, fake=fake)

    on_a_cpu = loss_and_gradient()
    with device.as_on_a_gpu():
        on_a_gpu = loss_and_gradient()
    monkeypatch.setenv("GAITJAX_KERNELS", "off")
    loss, gradient = loss_and_gradient()
    for joined in (on_a_cpu, on_a_gpu):
        assert float(joined[0]) == pytest.approx(float(loss), rel=1e-5)
        assert distance(joined[1], gradient) < 1e-4


shapes = st.lists(st.integers(0, 4), max_size=5) | st.just([3, 5, 70, 80])


@given(st.lists(st.tuples(shapes, st.sampled_from(["float32", "int32", "bfloat16"])), max_size=6))
def test_a_packed_state_unpacks_to_itself(leaves):
    state = {n: (9 * random(*shape)).astype(dtype) for n, (shape, dtype) in enumerate(leaves)}
    with device.as_on_a_gpu():
        packing = Packing(state)
    chex.assert_trees_all_equal(packing.unpack(packing.pack(state, np)), state, strict=False)
    chex.assert_trees_all_equal_shapes_and_dtypes(packing.unpack(packing.pack(state, np)), state)


def test_a_gpus_training_equals_a_cpus_and_its_checkpoint_resumes_on_one(tiny, tmp_path):
    """With the data held, the state packed and the traces kept, as the command runs there."""
    overrides = tiny("gei_best", precision="float32", steps=4, checkpoint_every=2)
    gaitjax.train("gei_best", tmp_path / "cpu", overrides)
    traces.start()
    try:
        with device.as_on_a_gpu():
            gaitjax.train("gei_best", tmp_path / "gpu", overrides)
    finally:
        traces.stop()
    shutil.rmtree(tmp_path / "gpu/checkpoints/4")
    gaitjax.train("gei_best", tmp_path / "gpu", overrides)
    cpu, gpu = (RunFolder(tmp_path / name).read_metrics() for name in ("cpu", "gpu"))
    np.testing.assert_allclose([m["loss"] for m in gpu], [m["loss"] for m in cpu], rtol=1e-3)
