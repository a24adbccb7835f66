"""A new kind of walk is one record, and one line in a table."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import flax.linen as nn
import numpy as np
from gaitjax.tfds_builders import WalkBuilder
from ml_collections import ConfigDict

import gaitjax
from gaitjax import tfds_builders
from gaitjax.data import synthetic
from gaitjax.data.gei import gait_energy_image
from gaitjax.data.walk import Walk
from gaitjax.modalities import MODALITIES
from gaitjax.modalities.gei import Geis
from gaitjax.runs.networks import NETWORKS, Network


@dataclass(frozen=True)
class Profile(Walk):
    name: str
    widths: np.ndarray
    frame_count: int

    @property
    def values(self):
        return self.widths


def profile_of(walk):
    return Profile(walk.name, walk.gei.mean(1).astype(np.uint8), walk.frame_count)


class Profiles(Geis):
    """How wide the body is in each row."""

    walk_type = Profile
    made_from: ClassVar = {
        "silhouettes": lambda name, masks, how: [profile_of(gait_energy_image(name, masks))]
    }
    features: ClassVar = {"widths": ((64,), np.uint8)}
    augment = staticmethod(lambda key, profile: profile)

    def synthetic(self, *take):
        return profile_of(synthetic.gei_walk(*take))


def test_a_third_kind_is_prepared_trained_and_recognised(tmp_path, monkeypatch):
    monkeypatch.setitem(MODALITIES, "profile", Profiles())
    configs = (*WalkBuilder.BUILDER_CONFIGS, type(WalkBuilder.BUILDER_CONFIGS[0])(name="profile"))
    monkeypatch.setattr(WalkBuilder, "BUILDER_CONFIGS", configs)
    monkeypatch.setattr(WalkBuilder, "builder_configs", {config.name: config for config in configs})
    monkeypatch.setitem(NETWORKS, "linear", Network("profile", lambda: nn.Dense(8)))
    monkeypatch.setattr(synthetic, "VIEWS", (72, 90))
    config = gaitjax.load_config("gei_best", {"dataset": "synthetic", "steps": 2, "batch_size": 8})
    config.model, config.augment, config.test = ConfigDict({"name": "linear"}), {}, {}

    results = gaitjax.train(config, tmp_path / "run", data_dir=tmp_path)
    assert results["about"]["dataset"] == "synthetic/profile"
    np.save(tmp_path / "ann.npy", synthetic.silhouettes(1, "nm", 1, 90))
    recognizer = gaitjax.Recognizer(tmp_path / "run", tmp_path / "gallery.npz")
    recognizer.enroll("Ann", tmp_path / "ann.npy")
    assert recognizer.identify(tmp_path / "ann.npy").walks[0].matches == [("Ann", 0)]


def test_no_other_file_asks_which_kind_it_has():
    asks = re.compile(r'kind [=!]= "(gei|keypoints)|isinstance\([^)]*(Gei|Pose)Walk')
    folders = [Path(module.__path__[0]) for module in (gaitjax, tfds_builders)]
    files = [file for folder in folders for file in folder.rglob("*.py")]
    assert [file for file in files if asks.search(file.read_text(encoding="utf-8"))] == []
