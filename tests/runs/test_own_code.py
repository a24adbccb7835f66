"""A normalisation from a config file outside the package."""

import shutil

import pytest

import gaitjax
from gaitjax.cli import main
from gaitjax.runs.config import flatten

CONFIG = """
from pathlib import Path

import flax.linen as nn
from neighbour import softsign

from gaitjax.configs import gaitgraph

Path({marker!r}).touch()


class SoftSign(nn.Module):
    @nn.compact
    def __call__(self, x):
        return self.param("gain", nn.initializers.ones, x.shape[-1:]) * softsign(x)


def get_config():
    config = gaitgraph.get_config()
    config.model.norm.update(input=nn.LayerNorm, down="instance", middle=SoftSign, up=SoftSign)
    return config
"""


def test_it_trains_restores_and_never_runs_unasked(tiny, tmp_path, monkeypatch):
    marker, file, workdir = tmp_path / "ran", tmp_path / "mine.py", tmp_path / "run"
    file.write_text(CONFIG.format(marker=str(marker)))
    (tmp_path / "neighbour.py").write_text("def softsign(x):\n    return x / (1 + abs(x))\n")
    results = gaitjax.train(file, workdir, tiny("gaitgraph"))

    params = flatten(gaitjax.load_model(workdir).variables["params"])
    gains = [value for path, value in params.items() if path.endswith(".gain")]
    assert len(gains) == 4 * 2 * 2 and all((gain != 1).all() for gain in gains)
    file.unlink()
    assert gaitjax.evaluate(workdir) == results

    # Somebody else receives the run folder.
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "stranger"))
    received = shutil.copytree(workdir, tmp_path / "received")
    marker.unlink()
    with pytest.raises(gaitjax.GaitjaxError, match="which you have never run"):
        gaitjax.load_model(received)
    assert not marker.exists()
    assert main(["evaluate", str(received), f"--config={received / 'config.py'}"]) == 0
    assert gaitjax.load_model(received).step == 6
