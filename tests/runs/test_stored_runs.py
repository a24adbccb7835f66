"""Runs that a released version stored must open in every later one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import gaitjax
from gaitjax.data.walk import GeiWalk, PoseWalk
from gaitjax.runs.config import flatten

RUNS = Path(__file__).parent.parent / "fixtures/format1/runs"


@pytest.mark.parametrize("name", ["gaitgraph_csp_xbn", "slack_gan", "gei_best", "skeleton_best"])
def test_a_stored_model_gives_the_embeddings_that_it_gave(name):
    stored, model = np.load(RUNS / "expected.npz"), gaitjax.load_model(RUNS / name)
    walks = {
        "gei": GeiWalk("walk", stored["gei"]),
        "keypoints": PoseWalk("walk", stored["keypoints"], np.arange(len(stored["keypoints"]))),
    }
    # Whitening by a covariance of six batches magnifies each machine's rounding.
    tolerance = 2e-3 if name == "skeleton_best" else 1e-4
    np.testing.assert_allclose(model.embed([walks[model.kind]])[0], stored[name], atol=tolerance)
    # Galleries are tied to it.
    assert model.fingerprint == stored[f"{name}_fingerprint"]


def test_a_stored_run_resumes(tmp_path):
    run = shutil.copytree(RUNS / "gei_best", tmp_path / "run")
    before = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    record = json.loads((run / "run.json").read_text())
    # The synthetic walkers' last bits depend on the machine.
    record["dataset"]["fingerprint"] = gaitjax.load_dataset("synthetic/gei").fingerprint
    (run / "run.json").write_text(json.dumps(record))
    shutil.rmtree(run / "checkpoints/6")
    gaitjax.train("gei_best", run, flatten(record["config"]))
    after = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    assert [line["loss"] for line in after] == pytest.approx(
        [line["loss"] for line in before], rel=0.01
    )


def test_an_exported_model_embeds_like_its_run(trained, small_dataset, tmp_path):
    model = gaitjax.load_model(trained("gei_best"))
    model.export(tmp_path / "model.npz")
    geis = np.stack(small_dataset("gei").arrays[:3])
    np.testing.assert_allclose(
        gaitjax.load_model(tmp_path / "model.npz").apply(geis), model.apply(geis), atol=2e-3
    )


def test_a_model_file_runs_no_code(tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    np.savez(tmp_path / "model.npz", record=np.array([Marker()], object))
    with pytest.raises(gaitjax.GaitjaxError, match="not a plain"):
        gaitjax.load_model(tmp_path / "model.npz")
    assert not (tmp_path / "ran").exists()


def test_format_1_runs_are_reported(tmp_path):
    gaitjax.report(RUNS, tmp_path / "r.html", baseline=RUNS / "gei_best")
    rate = json.loads((RUNS / "slack_gan/results.json").read_text())["nm"]["cross_view"]
    assert f"| slack_gan | NM | 1 | {rate:.1f} |" in (tmp_path / "r_tables/tables.md").read_text()


def test_a_choice_that_format_1_ignored_is_not_taken_for_what_it_did(tmp_path):
    run = shutil.copytree(RUNS / "gei_best", tmp_path / "run")
    record = json.loads((run / "run.json").read_text())
    record["config"]["optimizer"]["name"] = "<code> sgd"
    (run / "run.json").write_text(json.dumps(record))
    changes = flatten(record["config"]) | {"optimizer.name": "optax.sgd"}
    with pytest.raises(gaitjax.GaitjaxError, match="optimizer is 'adamw' there"):
        gaitjax.train("gei_best", run, changes)


def test_a_format_2_run_opens_with_its_own_code():
    run = RUNS.parent.parent / "format2/run"
    model = gaitjax.load_model(run, config=run / "config.py")
    kernel, bias = map(model.variables["params"]["Dense_0"].get, ("kernel", "bias"))
    gei = np.load(RUNS / "expected.npz")["gei"]
    wanted = 2 * gei.mean(1) / 255 @ kernel + bias
    np.testing.assert_allclose(model.apply(gei[None])[0], wanted, atol=1e-5)
