import jax
import numpy as np
import pytest

import gaitjax
from gaitjax.models.skeleton_mixer import body_geometry
from gaitjax.runs.config import config_names
from gaitjax.runs.networks import build_network, example_input
from gaitjax.runs.settings import Settings
from gaitjax.runs.validation import check_config
from gaitjax.training.objectives import make_task


def parameters(name):
    config = gaitjax.load_config(name)
    shapes = jax.eval_shape(
        build_network(Settings(config)).init, jax.random.key(0), example_input(config)
    )
    return sum(leaf.size for leaf in jax.tree.leaves(shapes["params"]))


def test_the_baseline_has_gaitgraphs_parameters_and_csp_has_fewer():
    assert parameters("gaitgraph_csp_xbn") < parameters("gaitgraph") == 319_530


def test_the_generator_has_the_documented_layers():
    convolutions = 16 * (96 + 96 * 192 + 192 * 384 + 384 * 768)
    assert parameters("slack_gan") == 2 * convolutions + 2 * (192 + 384 + 768) + 2 * (
        384 + 192 + 96
    )


def test_every_config_is_valid_and_locked():
    for name in config_names():
        config = gaitjax.load_config(name)
        check_config(config)
        assert config.is_locked and {"seed", "steps", "checkpoint_every", "batch_size"} <= set(
            config
        )


@pytest.mark.parametrize(
    "name", ["gaitgraph_csp_xbn", "slack_gan_plus", "gei_best", "skeleton_best"]
)
def test_an_accelerators_step_keeps_its_state_in_float32(name, small_dataset, monkeypatch):
    monkeypatch.setattr("gaitjax.kernels.device.on_cpu", lambda: False)
    config = gaitjax.load_config(name)
    task = make_task(config, small_dataset("keypoints" if "clips" in config else "gei"))

    def step(key):
        state, (rows, people) = task.init(key), task.draw(key, 0)
        return state, task.update(state, jax.numpy.asarray(task.store)[rows], people, key, 0)[0]

    traced = jax.jit(step).trace(jax.random.key(0))
    before, after = (
        jax.tree.map(lambda leaf: (leaf.shape, leaf.dtype), s) for s in traced.out_info
    )
    assert before == after
    assert "bf16" in str(traced.jaxpr) and "bfloat16" not in str(after)


def test_geometry_is_finite_for_missing_joints_and_ignores_sideways_shifts():
    clips = np.random.default_rng(0).uniform(0, 200, (2, 4, 17, 3)).astype(np.float32)
    shifted = body_geometry(clips + np.float32([30, 0, 0]))
    np.testing.assert_allclose(shifted, body_geometry(clips), atol=1e-4)
    clips[0, 1] = clips[1] = 0
    assert np.isfinite(body_geometry(clips)).all()
