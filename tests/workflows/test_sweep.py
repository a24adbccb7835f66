import csv
import json
import shutil

import pytest

import gaitjax
from gaitjax import GaitjaxError
from gaitjax.cli import main
from gaitjax.reporting.collecting import collect

CONFIG = """
import flax.linen as nn
import jax.numpy as jnp
from ml_collections import ConfigDict
from gaitjax.configs import gei_best

class Rows(nn.Module):
    pitch: int = 1

    @nn.compact
    def __call__(self, geis):
        return nn.Dense(64)(jnp.sin(self.pitch * geis.mean(2)))  # A high pitch scrambles it.

def get_config():
    config = gei_best.get_config()
    config.update(dataset="synthetic", steps=10, batch_size=16)
    config.model = ConfigDict({"name": Rows})
    return config
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "rows.py").write_text(CONFIG)
    return tmp_path / "rows.py"


def gains(folder):
    with (folder / "report_tables/1_gains_over_the_baseline.csv").open() as table:
        return {row["Model"]: row for row in csv.DictReader(table) if row["Probes"] == "NM"}


def test_a_sweep_ends_in_verdicts_and_resumes(file, tmp_path, capsys):
    root = tmp_path / "sweep"
    command = ["sweep", f"--config={file}", f"--workdir={root}", "--vary", "model.pitch=1,9999"]
    assert main([*command, "--seeds=3"]) == 0
    assert "| model.pitch=9999 | NM | 3 |" in capsys.readouterr().out
    rates = {
        pitch: [
            json.loads(f.read_text())["nm"]["cross_view"]
            for f in root.glob(f"model.pitch={pitch}/*/results.json")
        ]
        for pitch in (1, 9999)
    }
    smooth, scrambled = gains(root).values()
    assert (smooth["Verdict"], scrambled["Verdict"]) == ("baseline", "loss")
    assert float(scrambled["Gain"]) == pytest.approx(
        (sum(rates[9999]) - sum(rates[1])) / 3, abs=0.06
    )
    latex = (root / "report_tables/1_gains_over_the_baseline.tex").read_text()
    assert all(rule in latex for rule in (r"\toprule", r"\midrule", r"\bottomrule"))

    shutil.rmtree(root / "model.pitch=9999/seed1")
    written = {path: path.stat().st_mtime_ns for path in root.glob("*/*/results.json")}
    assert main([*command, "--seeds=3"]) == 0
    assert {path: path.stat().st_mtime_ns for path in written} == written
    assert list(gains(root).values()) == [smooth, scrambled]

    gaitjax.report(root, root / "report.html", baseline=root / "model.pitch=9999")
    assert gains(root)["model.pitch=1"]["Verdict"] == "gain"
    with pytest.raises(GaitjaxError, match="is 2 of the scored rows"):
        gaitjax.report(root, root / "report.html", baseline=root)


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"model.ptich": [1, 2]}, "no field model.ptich. Did you mean model.pitch"),
        ({"steps": [2, 0]}, "config.steps is 0"),
        ({"optimizer.second_phase_learning_rate": [1.0, 2.0]}, "Nothing in this run reads"),
        ({"seed": [0, 1]}, "--seeds"),
        ({"steps": []}, "a list of values"),
    ],
)
def test_a_bad_combination_is_refused_before_any_is_trained(vary, message, file, tmp_path):
    with pytest.raises(GaitjaxError, match=message):
        gaitjax.sweep(file, tmp_path / "sweep", vary)
    assert not (tmp_path / "sweep").exists()


def test_a_copy_counts_once_and_a_rerun_with_other_results_is_shown(trained, tmp_path):
    for name in ("a", "copy", "rerun"):
        shutil.copytree(trained("gei_best"), tmp_path / name)
    results = json.loads((tmp_path / "rerun/results.json").read_text())
    results["nm"]["cross_view"] += 1
    (tmp_path / "rerun/results.json").write_text(json.dumps(results))
    assert list(collect(tmp_path)[0].runs) == ["a", "rerun"]


def test_no_synthetic_walker_stands_under_a_datasets_heading(trained, tmp_path):
    page = gaitjax.report(trained("gei_best"), tmp_path / "r.html").read_text()
    results, pictures = page.split("<h2>What a model sees</h2>")
    assert "synthetic walker" in pictures and "synthetic walker" not in results
