"""A run records, keeps and restores the user's code, and never runs a stranger's unasked."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial

import flax.linen as nn
import jax
import numpy as np
import pytest
from ml_collections import ConfigDict

import gaitjax
from gaitjax import GaitjaxError
from gaitjax.cli import main
from gaitjax.layers.normalisation import BatchNorm
from gaitjax.reporting.collecting import collect
from gaitjax.runs.code_digests import Digest

CONFIG = """
import sys
from pathlib import Path

import flax.linen as nn
from ml_collections import ConfigDict

sys.path.insert(0, {library!r})
from lab.activations import squash

from gaitjax.configs import gei_best

Path({marker!r}).touch()


class Net(nn.Module):
    gain: float = 1.0
    dtype: object = None

    @nn.compact
    def __call__(self, geis):
        from neighbour import rows

        return squash(self.gain * nn.Dense(8)(rows(geis)))


def get_config(seed="0"):
    config = gei_best.get_config()
    config.update(dataset="synthetic", steps=4, batch_size=8, checkpoint_every=2, seed=int(seed))
    config.model = ConfigDict({{"name": Net}})
    return config
"""
GEIS = np.random.default_rng(0).random((3, 64, 64), np.float32)
EDITS = {
    "mine.py": ("self.gain *", "2 * self.gain *"),
    "neighbour.py": ("mean(2)", "mean(1)"),
    "library/lab/activations.py": ("1 + abs", "2 + abs"),
}


@pytest.fixture
def files(tmp_path):
    (tmp_path / "library/lab").mkdir(parents=True)
    text = CONFIG.format(marker=str(tmp_path / "ran"), library=str(tmp_path / "library"))
    (tmp_path / "mine.py").write_text(text)
    (tmp_path / "neighbour.py").write_text("def rows(x):\n    return x.mean(2)\n")
    (tmp_path / "library/lab/activations.py").write_text("squash = lambda x: x / (1 + abs(x))\n")
    return tmp_path


def replace(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize("edited", EDITS)
def test_edited_code_neither_resumes_nor_scores_nor_pools_with_the_old(files, edited):
    file, run, path = files / "mine.py", files / "runs/a", list(sys.path)
    results = gaitjax.train(file, run)
    embeddings = gaitjax.load_model(run).apply(GEIS)
    assert sys.path == path and not {"neighbour", "lab"} & sys.modules.keys()

    replace(files / edited, *EDITS[edited])
    with pytest.raises(GaitjaxError, match="trained with other code"):
        gaitjax.train(file, run)
    with pytest.raises(GaitjaxError, match=r"other code|no longer computes"):
        gaitjax.load_model(run, config=file)
    gaitjax.train(file, files / "runs/b")
    gaitjax.train(f"{file}:1", files / "runs/c")
    (study,) = collect(files / "runs")
    assert [len(seeds) for seeds in study.runs.values()] == [1, 2]
    assert all(name.startswith("code of ") for name in study.runs)

    for name in EDITS:
        (files / name).unlink()
    np.testing.assert_array_equal(gaitjax.load_model(run).apply(GEIS), embeddings)
    shutil.rmtree(run / "checkpoints/4")
    assert gaitjax.train(run / "config.py", run) == results


def test_comments_and_unused_code_do_not_count_even_in_another_process(files):
    gaitjax.train(files / "mine.py", files / "run", {"model.gain": "2"})
    replace(files / "mine.py", "class Net", "def unused():\n    pass\n\n\n# A comment.\nclass Net")
    shutil.rmtree(files / "run/checkpoints/4")
    flags = [f"--config={files}/mine.py", f"--workdir={files}/run", "--config.model.gain=2"]
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    subprocess.run([sys.executable, "-m", "gaitjax", "train", *flags], env=environment, check=True)
    assert gaitjax.load_model(files / "run").network.gain == 2


@pytest.mark.parametrize("received", ["by a stranger", "module", "new module", "name", "argument"])
def test_somebody_elses_run_never_runs_code_unasked(files, received, monkeypatch):
    run = files / "run"
    gaitjax.train(files / "mine.py", run)
    record = json.loads((run / "run.json").read_text())
    if received == "by a stranger":
        monkeypatch.setenv("XDG_DATA_HOME", str(files / "stranger"))
    elif received.endswith("module"):
        with (run / "own_code" / ("new.py" if "new" in received else "neighbour.py")).open(
            "a"
        ) as file:
            file.write("\n# Theirs.\n")
    elif received == "name":
        record["config"]["model"]["name"] = "<code> squash"
    else:
        record["code"]["arguments"] = ["7"]
    (run / "run.json").write_text(json.dumps(record))
    (files / "ran").unlink()
    with pytest.raises(GaitjaxError, match="which you have never run"):
        gaitjax.load_model(run)
    gaitjax.report(run, files / "report.html")
    assert not (files / "ran").exists()
    if received != "name":
        assert main(["evaluate", str(run), f"--config={run / 'config.py'}"]) == 0
        assert gaitjax.load_model(run).step == 4


def test_a_strangers_record_cannot_name_what_my_config_imports(files):
    gaitjax.train(files / "mine.py", files / "run")
    record = json.loads((files / "run/run.json").read_text())
    record["config"]["model"] = {"name": "<code> sys.exit"}
    (files / "run/run.json").write_text(json.dumps(record | {"code": None, "format": 1}))
    with pytest.raises(GaitjaxError, match=r"needs sys\.exit .* the config has none"):
        gaitjax.load_model(files / "run", config=files / "mine.py")


def network(power):
    class Net(nn.Module):
        @nn.compact
        def __call__(self, geis):
            return nn.Dense(8)(geis.mean(2) ** power)

    return Net


def test_code_from_a_script_is_kept_and_must_be_given_again(tiny, tmp_path):
    def config(power):
        config = gaitjax.load_config("gei_best", tiny("gei_best"))
        config.model = ConfigDict({"name": network(power)})
        return config

    results = gaitjax.train(config(1), tmp_path)
    assert "def network(power)" in next(tmp_path.glob("own_code/**/test_own_code.py")).read_text()
    assert gaitjax.evaluate(tmp_path, config=config(1)) == results
    for wrong in (
        partial(gaitjax.train, workdir=tmp_path),
        lambda c: gaitjax.evaluate(tmp_path, config=c),
    ):
        with pytest.raises(GaitjaxError, match="other code"):
            wrong(config(2))
    with pytest.raises(GaitjaxError, match="Supply it with --config"):
        gaitjax.load_model(tmp_path)


def test_code_from_a_script_is_kept_beside_a_config_files(files):
    gaitjax.train(files / "mine.py", files / "run", {"augment.name": lambda key, image: image})
    kept = {file.name for file in (files / "run").rglob("*.py")}
    assert kept == {"config.py", "neighbour.py", "activations.py", "test_own_code.py"}
    assert gaitjax.load_model(files / "run").step == 4


def test_an_edit_of_gaitjaxs_own_layer_is_noticed_unless_it_changes_nothing(trained, monkeypatch):
    run, plain = trained("gei_best"), BatchNorm.__call__
    monkeypatch.setattr(BatchNorm, "__call__", nn.compact(lambda self, x: plain(self, x + 0)))
    assert gaitjax.load_model(run).step == 6
    monkeypatch.setattr(BatchNorm, "__call__", nn.compact(lambda self, x: plain(self, -x)))
    with pytest.raises(GaitjaxError, match="no longer computes what it did"):
        gaitjax.load_model(run)


def test_a_digest_sees_through_wrappers_to_constants_and_arrays():
    def variants(n):
        table, straight = np.arange(n), jax.custom_jvp(abs)
        straight.defjvps(lambda change, *_: n * change)
        functions = jax.jit(lambda x: x + n), lambda x: table[x], lambda x, n=n: x, straight
        return *functions, partial(max, n), nn.initializers.normal(n), nn.remat(network(n))

    for one, same, other in zip(variants(1), variants(1), variants(2), strict=True):
        assert Digest(one).hex == Digest(same).hex != Digest(other).hex, one
