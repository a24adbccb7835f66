import itertools
import re
import shutil

import pytest
from gaitjax.experiments.catalogue import EXPERIMENTS

import gaitjax
from gaitjax.reporting import results_page
from gaitjax.runs.config import flatten
from gaitjax.runs.validation import check_config
from gaitjax.workflows.reproduction import _changes_for


@pytest.mark.parametrize(
    ("experiment", "figures"),
    [
        ("skeleton_paper", ["Figure 2", "Figure 9 (a-c)", "Figure 9 (d)", "Figure 10"]),
        (
            "slack_gan_paper",
            ["Figure 1", "Figures 5 and 6", "Figure 7", "Figures 8 and 9", "Figure 10"],
        ),
    ],
)
def test_a_quick_experiment_goes_from_nothing_to_a_report(
    experiment, figures, tmp_path, monkeypatch
):
    # Each further network would only add its compilation.
    runs = {
        "skeleton_paper": ["gaitgraph", "gaitgraph_discontinuous", "curve_gaitgraph"],
        "slack_gan_paper": ["gaitgan", "slack_gan"],
    }[experiment]
    page = gaitjax.reproduce(experiment, tmp_path, size="quick", only=runs).read_text()
    assert all(f"<figcaption>{figure}. " in page for figure in figures)
    assert not re.search(r'(src|href)="(?!data:)', page) and "<script" not in page
    assert "Measured on synthetic" in page and "<td>published</td>" not in page
    assert len(list(tmp_path.glob("*/seed0/results.json"))) == len(runs)
    assert page.count("one seed cannot tell") >= 3
    assert {path.suffix for path in tmp_path.glob("report_tables/[!.]*")} == {
        ".md",
        ".csv",
        ".tex",
    }

    # Only a broken run is taken up again.
    broken = next(tmp_path.glob("*/seed0"))
    (broken / "results.json").unlink()
    taken_up = []
    monkeypatch.setattr(
        "gaitjax.workflows.reproduction.train_with", lambda *given: taken_up.append(given[2].path)
    )
    monkeypatch.setattr("gaitjax.workflows.reproduction.report", lambda *_: None)
    gaitjax.reproduce(experiment, tmp_path, size="quick", only=runs)
    assert taken_up == [broken]
    with pytest.raises(gaitjax.GaitjaxError, match="Use another workdir"):
        gaitjax.reproduce(experiment, tmp_path, size="cpu")


def test_a_table_without_its_data_is_marked_not_run(tmp_path):
    page = gaitjax.reproduce("skeleton_paper", tmp_path / "runs", data_dir=tmp_path).read_text()
    assert re.search(
        r"Table 4: ablation</h3>\s*<p>Not run. casia_b/keypoints is not prepared", page
    )
    assert "gaitjax prepare casia_b/keypoints" in page


def test_every_declared_run_has_a_valid_config():
    for plan in EXPERIMENTS.values():
        names = {run.name for run in plan.runs}
        assert all(set(getattr(table, "runs", ())) <= names for table in plan.tables)
        for run in plan.runs:
            for size in plan.sizes.values():
                for changes in ({}, *(evaluation.overrides for evaluation in run.evaluations)):
                    check_config(
                        gaitjax.load_config(run.config, {**run.overrides, **size, **changes})
                    )


def test_the_ablation_changes_one_thing_a_row():
    plan = EXPERIMENTS["skeleton_paper"]
    rows = [
        flatten(gaitjax.load_config(run.config, _changes_for(run, {"dataset": "a"})).to_dict())
        for run in plan.runs[:5]
    ]
    changed = [{key for key in a if a[key] != b[key]} for a, b in itertools.pairwise(rows)]
    frames = {f"{part}.{field}" for part in ("clips", "test") for field in ("frames", "sampling")}
    assert changed == [{"model.csp"}, {"model.norm.middle"}, {"model.norm.input"}, frames]
    table_1 = gaitjax.load_config("gaitgraph_csp_xbn_discontinuous", {"dataset": "a"})
    assert rows[-1] == flatten(table_1.to_dict())


def test_names_appear_as_text(trained, tmp_path):
    shutil.copytree(trained("gei_best"), tmp_path / "runs" / r"=<b>$\bad$&")
    page = gaitjax.report(tmp_path / "runs", tmp_path / "r.html").read_text()
    assert r"=&lt;b&gt;$\bad$&amp;" in page and "<b>" not in page
    assert "\n'=<b>" in (tmp_path / "r_tables/1_rank_1.csv").read_text()


def test_the_results_page_agrees_with_the_result_files(pytestconfig):
    page = (pytestconfig.rootpath / "docs/results.md").read_text()
    assert page == results_page.filled(page)
    assert page.count("| measured |") > 10


def test_the_readmes_rates_are_the_results_pages(pytestconfig):
    readme, page = (
        (pytestconfig.rootpath / f).read_text() for f in ("README.md", "docs/results.md")
    )
    rows = re.findall(
        r"\| ([\d.]+) / ([\d.-]+) / ([\d.-]+) \| ([\d.]+) / ([\d.-]+) / ([\d.-]+) \|", readme
    )
    assert len(rows) > 4
    for row in rows:
        for probes, cross, same in zip(("NM", "BG", "CL"), row[:3], row[3:], strict=True):
            assert cross == "-" or re.search(
                rf"{probes} \| measured \| {cross} .*\] \| {same} ", page
            )
