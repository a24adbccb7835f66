"""The shipped silhouette model, and its network."""

import json

import flax.linen as nn
import numpy as np
import pytest
from ml_collections import ConfigDict

import gaitjax
from gaitjax import GaitjaxError
from gaitjax.data import synthetic
from gaitjax.data.sequences import silhouette_walk
from gaitjax.models.blur_set import blurred
from gaitjax.runs.opening import SHIPPED
from gaitjax.runs.stored_config import stored_form


@pytest.fixture(scope="module")
def model():
    return gaitjax.load_model("silhouette_best")


def filmed(person, walk, view=90):
    return synthetic.silhouettes(person, "nm", walk, view)


def test_the_file_is_small_and_is_what_the_config_trains(model):
    assert (SHIPPED / "silhouette_best.npz").stat().st_size < 10e6
    config = stored_form(gaitjax.load_config("silhouette_best", {"dataset": "casia_b/silhouettes"}))
    assert model.record.config == json.loads(json.dumps(config))
    assert model.record.trained_on[0]["people"] == [f"{n:03d}" for n in range(1, 75)]


@pytest.mark.parametrize("view", [0, 54, 90])
def test_the_way_that_a_person_walks_does_not_matter(view, model):
    masks = filmed(1, 1, view)
    walk, other_way = (silhouette_walk("", x).values for x in (masks, masks[..., ::-1]))
    stranger = silhouette_walk("", filmed(2, 1, view)).values
    own, *others = model.outputs([walk, walk[..., ::-1], other_way, stranger])
    mirrored, realigned, apart = np.linalg.norm(others - own, axis=1)
    assert mirrored < 1e-4 and realigned < apart / 3


def test_a_walk_is_the_unit_mean_of_clips_that_cover_it(model):
    frames = silhouette_walk("", filmed(1, 1)).values[:40]
    clips = model.apply(np.stack([frames[:27], frames[13:]]))
    long, one = model.outputs([frames, frames[:1]])
    np.testing.assert_allclose(long, clips.sum(0) / np.linalg.norm(clips.sum(0)), atol=1e-5)
    np.testing.assert_allclose(one, model.apply(frames[None, [0] * 27])[0], atol=1e-5)


def test_blurring_averages_frames_and_pixels_about_the_centre_of_mass():
    clip = np.zeros((1, 4, 64, 64), np.float32)
    clip[0, 0, 10, 40:42], clip[0, 2:, 20:22, 40:42] = 1, 1
    wanted = np.zeros((1, 2, 32, 24))
    wanted[0, 0, 5, 11:13], wanted[0, 1, 10, 11:13] = 1 / 8, 1 / 2
    np.testing.assert_allclose(blurred(clip, 2), wanted, atol=1e-6)
    with pytest.raises(GaitjaxError, match="exposure"):
        blurred(clip, 3)


def test_its_training_walks_are_known_under_any_name(model, casia_b_silhouettes, tmp_path):
    gaitjax.prepare("casia_b/silhouettes", casia_b_silhouettes, name="lab", data_dir=tmp_path)
    dataset = gaitjax.load_dataset("lab", tmp_path)
    assert model.people_trained_on(dataset) == {p for p in dataset.labels.person if p <= "074"}


class Mean(nn.Module):
    @nn.compact
    def __call__(self, clips):
        return nn.Dense(4)(clips.mean((1, 3)))


def test_a_model_of_ones_own_takes_clips_but_not_whole_walks(tiny, tmp_path):
    config = gaitjax.load_config("gaitbase", tiny("gaitbase", steps=1))
    config.model = ConfigDict({"name": Mean})
    with pytest.raises(GaitjaxError, match="use sliding"):
        gaitjax.train(config, tmp_path)
    results = gaitjax.train(config, tmp_path, {"test.sampling": "centre", "test.frames": 1})
    assert results["about"]["dataset"] == "synthetic/silhouettes"
