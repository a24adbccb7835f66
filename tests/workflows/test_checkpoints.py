"""Which checkpoints a run keeps, training further, and the other settings of a whole run."""

import json
import shutil

import jax
import numpy as np
import pytest

import gaitjax
from gaitjax import GaitjaxError
from gaitjax.reporting.collecting import collect
from gaitjax.runs import checkpoints
from gaitjax.runs.folder import RunFolder
from gaitjax.training.schedules import OneCycle
from gaitjax.workflows import training


def test_it_keeps_the_newest_every_nth_and_the_best(tiny, tmp_path, monkeypatch):
    def validate(self, variables, step):
        return {"validation/nm/cross_view": -abs(step - 2), "validation/nm/same_view": step}

    monkeypatch.setattr(training._Inspector, "validate", validate)
    keep = {"keep.newest": 3, "keep.every": 4, "keep.best": True, "validation_people": 3}
    gaitjax.train("gei_best", tmp_path, tiny("gei_best", steps=11, checkpoint_every=1, **keep))
    assert checkpoints.steps(tmp_path / "checkpoints") == [2, 4, 8, 9, 10, 11]
    assert gaitjax.evaluate(tmp_path, step="best")["about"]["step"] == 2
    with pytest.raises(GaitjaxError, match=r"It has steps \[2, 4, 8, 9, 10, 11\]"):
        gaitjax.evaluate(tmp_path, step=3)
    page = gaitjax.report(tmp_path, tmp_path / "report.html").read_text()
    assert "test subjects, step 2" in page and "Rank-1 on held-out training subjects" in page


def test_a_step_that_cannot_be_meant_is_refused(trained):
    with pytest.raises(GaitjaxError, match="held out no validation_people"):
        gaitjax.load_model(trained("gei_best"), step="best")
    with pytest.raises(GaitjaxError, match="holds step 5000 only"):
        gaitjax.load_model("gei_best", step=3)


def test_a_finished_run_trains_further_on_the_longer_runs_schedule(trained, tiny, tmp_path):
    folder = RunFolder(shutil.copytree(trained("gei_best"), tmp_path / "run"))
    first, before = json.loads(folder.results.read_text()), folder.read_metrics()
    with pytest.raises(GaitjaxError, match="steps is 6 there and 5 here"):
        gaitjax.train("gei_best", folder.path, tiny("gei_best", steps=5))
    results = gaitjax.train("gei_best", folder.path, tiny("gei_best", steps=12, checkpoint_every=2))
    assert "had finished at step 6, and was trained further" in " ".join(results["notes"])
    assert folder.read_metrics()[:6] == before
    rates = [line["learning_rate"] for line in folder.read_metrics()[6:]]
    np.testing.assert_allclose(rates, OneCycle(12, 6e-3, 0.15)(np.arange(6, 12)), rtol=1e-4)
    assert gaitjax.evaluate(folder.path, step=6)["nm"] == first["nm"]

    gaitjax.train("gei_best", tmp_path / "at once", tiny("gei_best", steps=12, seed=1))
    assert list(collect(tmp_path)[0].runs) == ["trained further from=-", "trained further from=[6]"]


def test_deterministic_mode_reaches_the_compiler_and_the_record(
    trained, tiny, tmp_path, monkeypatch
):
    asked, jit = [], jax.jit

    def noting(function, **options):
        asked.append("xla_gpu_deterministic_ops" in (options.get("compiler_options") or ()))
        return jit(function, **options)

    usual = RunFolder(trained("gei_best"))
    monkeypatch.setattr(jax, "jit", noting)
    gaitjax.train("gei_best", tmp_path, tiny("gei_best", deterministic=True, seed=1))
    assert sum(asked) == 2 and RunFolder(tmp_path).read().config["deterministic"]
    assert RunFolder(tmp_path).read_metrics()[0]["loss"] != usual.read_metrics()[0]["loss"]


def test_the_matcher_takes_its_settings(trained, tiny):
    geis = np.random.default_rng(0).integers(0, 256, (2, 64, 64), np.uint8)
    for unit in (True, False):
        model = gaitjax.load_model(trained("slack_gan"), overrides={"matching.l2_normalise": unit})
        embeddings = model.match_on(model.apply(geis))
        assert embeddings.shape[1] == tiny("slack_gan")["matching.pca_components"]
        assert np.allclose(np.linalg.norm(embeddings, axis=1), 1) == unit
