"""GaitSet, GaitPart and GaitBase: against their authors' code, and on walks of any length."""

import dataclasses
import functools
import runpy

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gaitjax
from gaitjax import GaitjaxError
from gaitjax.data import synthetic
from gaitjax.kernels import device
from gaitjax.runs import Model
from gaitjax.runs.folder import RunRecord
from gaitjax.runs.networks import build_network
from gaitjax.runs.settings import Settings

NAMES = ("gaitset", "gaitpart", "gaitbase")


@pytest.fixture(scope="module")
def state_dict(shared):
    def tensors(name):
        if name.startswith("opengait"):
            return runpy.run_path(shared / "tools/seeded_weights.py")["state_dict"](name)
        stored = np.load(shared / "data/gaitset_released_int8.npz")
        keys = [key for key in stored if not key.endswith("/scale")]
        return {f"module.{key}": stored[key] * stored[f"{key}/scale"] for key in keys}

    return tensors


def imported(tensors, folder):
    np.savez(folder / "state.npz", **tensors)
    return gaitjax.import_torch(folder / "state.npz", folder / "run")


@pytest.mark.parametrize("name", [*(f"opengait_{name}" for name in NAMES), "gaitset_released"])
def test_imported_weights_give_pytorchs_embeddings(
    name, shared, state_dict, casia_b_silhouettes, tmp_path
):
    reference = np.load(shared / "reference/silhouette_nets_pytorch.npz")
    walks = [casia_b_silhouettes / n[:3] / n[4:9] / n[10:] for n in reference["name"]]
    found = gaitjax.embed(imported(state_dict(name), tmp_path), walks)
    wanted = reference[name] if "opengait" in name else reference[name].reshape(2, -1)
    assert found.name.tolist() == reference["name"].tolist()
    np.testing.assert_allclose(found.embedding, wanted, rtol=0, atol=1e-5 * np.abs(wanted).max())


def test_only_a_checkpoint_of_casia_bs_size_counts_as_trained_on_it(state_dict, tmp_path):
    tensors = state_dict("opengait_gaitbase") | {"BNNecks.fc_bin": np.zeros((16, 256, 3))}
    assert gaitjax.load_model(imported(tensors, tmp_path)).record.trained_on == []


def test_the_large_gaitpart_is_told_by_its_tensors(state_dict, tmp_path):
    doubled = {
        name: np.zeros([2 * size if size > 16 else size for size in tensor.shape], np.float32)
        for name, tensor in state_dict("opengait_gaitpart").items()
        if not name.startswith("Backbone")
    }
    for layer, inputs in ((14, 128), (16, 256)):
        name = f"Backbone.forward_block.feature.{layer}.conv.weight"
        doubled[name] = np.zeros((256, inputs, 3, 3), np.float32)
    model = gaitjax.load_model(imported(state_dict("opengait_gaitpart") | doubled, tmp_path))
    assert (tuple(model.config.model.bands), model.config.model.embedding_size) == (
        (1, 1, 8, 8),
        256,
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"set_block3.forward_block.4.conv.weight": np.zeros(1)}, "no place for set_block3"),
        ({"Head.fc_bin": np.zeros((31, 128, 256))}, "Head.fc_bin has the shape"),
        ({"Head.fc_bin": np.zeros((62, 128, 256), np.int8)}, "quantised"),
    ],
)
def test_another_network_is_refused(change, cause, state_dict, tmp_path):
    with pytest.raises(GaitjaxError, match=cause):
        imported(state_dict("opengait_gaitset") | change, tmp_path)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("name", "count"), [("gaitset", 2_594_592), ("gaitpart", 1_204_000), ("gaitbase", 6_994_112)]
)
def test_the_number_of_weights_is_the_published_one(name, count):
    """GaitBase's 7,305,408 include 311,296 that only its loss has."""
    network = build_network(Settings(gaitjax.load_config(name)))
    shapes = jax.eval_shape(network.init, jax.random.key(0), np.zeros((1, 1, 64, 64)))
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes["params"])) == count


@functools.cache
def small(name):
    changes = {"model.width": 2, "model.embedding_size": 3, "model.norm.middle": "instance"}
    config = gaitjax.load_config(name, changes)
    network = build_network(Settings(config))
    shapes = jax.eval_shape(network.init, jax.random.key(0), np.zeros((1, 1, 64, 64)))
    random = np.random.default_rng(0)
    variables = jax.tree.map_with_path(
        lambda path, leaf: np.float32(
            random.normal(0, 0.3, leaf.shape) ** (2 if path[-1].key == "var" else 1)
        ),
        shapes,
    )
    return Model(RunRecord({}, None, None, [], {}), config, variables, 0)


def walk(length, seed=0):
    frames = synthetic.silhouette_walk(1, "nm", 1, 72).silhouettes
    return frames[np.random.default_rng(seed).integers(len(frames), size=length)]


@pytest.mark.parametrize("name", NAMES)
def test_pieces_and_their_padding_never_change_a_result(name):
    model, walks = small(name), [walk(1), walk(67)]
    for found, frames in zip(model.outputs(walks), walks, strict=True):
        (wanted,) = jax.jit(model.network.apply)(model.variables, np.float32(frames[None] / 255))
        np.testing.assert_allclose(found, wanted, atol=1e-4 * np.abs(wanted).max())


@settings(max_examples=5)
@given(st.lists(st.integers(1, 80), min_size=1, max_size=10))
def test_any_length_shares_one_compilation_and_ignores_the_other_walks(lengths):
    model, walks = small("gaitpart"), [walk(length, n) for n, length in enumerate(lengths)]
    together = model.outputs(walks)
    np.testing.assert_allclose(together[-1:], model.outputs(walks[-1:]), rtol=1e-5, atol=1e-6)
    programs = model._programs.whole
    assert (programs._maxima._cache_size(), programs._head._cache_size()) == (1, 1)


@pytest.mark.parametrize("sizes", [(3, 5, 2), (1, 1, 3), (8, 16, 32)])
def test_walks_that_share_a_call_stay_apart(sizes, monkeypatch):
    monkeypatch.setattr(device, "whole_walks", lambda shortest_piece: sizes)
    model = dataclasses.replace(small("gaitset"))
    walks = [walk(4, 1), np.float32(walk(1, 2) / 255), walk(17, 3), walk(2, 4), walk(3, 5)]
    alone = np.concatenate([small("gaitset").outputs([frames]) for frames in walks])
    np.testing.assert_allclose(model.outputs(walks), alone, atol=1e-4 * np.abs(alone).max())


def test_a_limit_on_the_frames_takes_the_first():
    frames = walk(12)
    limited = gaitjax.load_model(small("gaitset"), overrides={"test.frames": 3})
    np.testing.assert_array_equal(limited.outputs([frames]), limited.outputs([frames[:3]]))
    assert not np.allclose(limited.outputs([frames]), small("gaitset").outputs([frames]))


def test_the_distance_decides_whether_parts_stay_apart_and_a_mirror_is_averaged():
    frames, changes = walk(3), {"test.distance": "euclidean", "test.mirror": True}
    (flat,) = gaitjax.load_model(small("gaitset"), overrides=changes).outputs([frames])
    both = small("gaitset").outputs([frames, frames[..., ::-1]])
    assert both.shape == (2, 62, 3)
    np.testing.assert_allclose(flat, both.mean(0).ravel(), rtol=1e-4, atol=1e-6)


def test_masks_of_whole_0_and_1_are_not_taken_as_nearly_black():
    with pytest.raises(GaitjaxError, match="only 0 and 1"):
        small("gaitset").outputs([walk(3) // 255])
