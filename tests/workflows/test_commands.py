"""The commands, as a user types them."""

import json
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

import gaitjax
from gaitjax.cli import main
from gaitjax.data import synthetic
from gaitjax.data.walk import Camera, PoseWalk
from gaitjax.evaluation.protocols import PROTOCOLS
from gaitjax.evaluation.scoring import score
from gaitjax.io.pose_csv import write_pose_csv
from gaitjax.runs.folder import RunFolder
from gaitjax.runs.opening import SHIPPED


@pytest.fixture
def run(capsys):
    def typed(*words, fails=False):
        status = main([str(word) for word in words])
        said = capsys.readouterr()
        assert status == fails, said.err
        if fails:
            assert not said.out and said.err.count("Error: ") == 1
        return said.err if fails else said.out

    return typed


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_geis(dataset, folder, first_person=25):
    folder.mkdir()
    for name, gei in zip(dataset.labels.name, dataset.arrays, strict=True):
        if int(name[:3]) >= first_person:
            cv2.imwrite(str(folder / f"{name}.png"), gei)
    return folder


def test_help_imports_nothing_heavy():
    script = "import sys, gaitjax.cli; gaitjax.cli.build_parser(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"jax", "numpy", "cv2"} & set(loaded)


def test_a_run_folder_has_all_that_citing_it_needs(trained, run, small_dataset):
    folder = RunFolder(trained("slack_gan"))
    record = folder.read()
    assert record.dataset["fingerprint"] == small_dataset("gei").fingerprint
    assert record.config["steps"] == 6 and {"jax", "flax", "gaitjax"} <= set(record.versions)
    assert [line["step"] for line in folder.read_metrics()] == [1, 2, 3, 4, 5, 6]
    assert {"generator_loss", "real_fake_loss", "identity_loss"} <= set(folder.read_metrics()[0])
    assert b"identity_loss" in next(folder.tensorboard.iterdir()).read_bytes()
    assert cv2.imread(str(folder.pictures / "000006.png")).shape[:2] == (3 * 64, 640)

    results = json.loads(run("evaluate", folder.path, "--json"))
    assert results == json.loads(folder.results.read_text())
    assert set(results["controls"]["l2"]) == {"model", "pixels", "pca", "pca_lda"}
    assert results["controls"]["l2"]["model"]["bg"]["cross_view"] == results["bg"]["cross_view"]


@pytest.mark.parametrize("name", ["slack_gan", "gei_best"])
def test_embed_gives_what_evaluate_scores(name, trained, run, small_dataset, labels_of, tmp_path):
    geis = write_geis(small_dataset("gei"), tmp_path / "geis")
    run("embed", trained(name), geis, f"--out={tmp_path}/e.npz")
    stored = np.load(tmp_path / "e.npz", allow_pickle=False)
    scores = score(stored["embedding"], labels_of(stored["name"]), PROTOCOLS["24/16"])
    assert (
        scores["cl"]["table"]
        == json.loads((trained(name) / "results.json").read_text())["cl"]["table"]
    )


def test_a_walks_embedding_depends_on_that_walk_alone(trained, tmp_path):
    walks = [synthetic.keypoint_walk(person, "nm", 1, 90) for person in range(1, 11)]
    walks.append(PoseWalk("one-frame", walks[0].keypoints[:1], np.array([1])))
    write_pose_csv(tmp_path / "all.csv", walks)
    write_pose_csv(tmp_path / "one.csv", [replace(walks[9], name="renamed")])
    together = gaitjax.embed(trained("skeleton_best"), tmp_path / "all.csv")
    alone = gaitjax.embed(trained("skeleton_best"), tmp_path / "one.csv")
    assert together.name.tolist() == [walk.name for walk in walks]
    assert np.isfinite(together.embedding).all()
    np.testing.assert_allclose(together.embedding[9], alone.embedding[0], atol=1e-5)


def test_walks_are_brought_to_the_models_camera(trained):
    walk = synthetic.keypoint_walk(30, "nm", 1, 90)
    larger = PoseWalk(
        walk.name, walk.keypoints * np.float32([4, 4, 1]), walk.frames, Camera(1280, 960, 25)
    )
    np.testing.assert_allclose(
        *gaitjax.load_model(trained("skeleton_best")).embed([walk, larger]), atol=1e-4
    )


def test_transform_writes_what_is_matched_and_spares_its_inputs(
    trained, run, small_dataset, tmp_path
):
    geis = write_geis(small_dataset("gei"), tmp_path / "geis", first_person=40)
    run("transform", trained("slack_gan"), geis, f"--out={tmp_path}/side")
    assert sorted(p.name for p in (tmp_path / "side").iterdir()) == sorted(
        p.name for p in geis.iterdir()
    )
    source, result = (
        cv2.imread(str(tmp_path / f / "040-cl-01-018.png"), 0) for f in ("geis", "side")
    )
    generated = gaitjax.load_model(trained("slack_gan")).apply(source[None])
    assert np.abs(result.ravel() - 255 * generated[0]).max() <= 0.501

    before = snapshot(geis)
    assert "holds the input" in run(
        "transform", trained("slack_gan"), geis, f"--out={geis}", fails=True
    )
    assert "generates no images" in run(
        "transform", trained("gei_best"), geis, "--out=x", fails=True
    )
    assert snapshot(geis) == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--config.stepz=3"], "no field stepz. Did you mean steps"),
        (["--config.steps=many"], "config.steps takes a value like"),
        (["--config.batch_size=1"], "at least 2"),
        (["--config.batch_size=10"], "multiple of loss.walks_per_person"),
        (["--config.precision", "half"], "one of auto, float32, bfloat16"),
        (["--config.optimizer.learning_rate=nan"], "learning_rate is nan"),
        (["--config.dataset=casia_a"], "gaitjax prepare casia_a/gei"),
        (["--config.dataset=synthetic/keypoints"], "Use synthetic/gei"),
        (["--config.protocol=0/20"], "fewer than two training subjects"),
        (["--config.init_from=nowhere"], "not a run folder"),
        (["--config=missing.py"], "neither a Python file nor one of"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(run, tmp_path, flags, message):
    said = run("train", "--config=gei_best_cpu", f"--workdir={tmp_path}/run", *flags, fails=True)
    assert message in said and not (tmp_path / "run").exists()


def test_a_batch_must_divide_among_the_devices(run, tmp_path, monkeypatch):
    monkeypatch.setattr("jax.device_count", lambda: 3)
    said = run("train", "--config=gaitgraph", f"--workdir={tmp_path}", fails=True)
    assert "not divisible by the 3 devices" in said and "batch_size=129" in said


def test_a_workdir_with_another_config_or_dataset_is_left_alone(tiny, tmp_path):
    data, workdir = tmp_path / "data", tmp_path / "run"
    gaitjax.prepare("synthetic/gei", people=26, data_dir=data)
    results = gaitjax.train("gei_best", workdir, tiny("gei_best"), data_dir=data)
    assert "26 of the protocol's 40 subjects" in results["notes"][0]
    before = snapshot(workdir)
    with pytest.raises(gaitjax.GaitjaxError, match="seed is 0 there and 1 here"):
        gaitjax.train("gei_best", workdir, tiny("gei_best", seed=1), data_dir=data)
    with pytest.raises(gaitjax.GaitjaxError, match="have changed since"):
        gaitjax.train("gei_best", workdir, tiny("gei_best"))
    assert snapshot(workdir) == before


def test_people_that_a_model_was_trained_on_are_never_tested(trained, run, tiny, tmp_path):
    protocol = {"train": "1-20", "gallery": {"walks": 1}, "probes": {"nm": {"walks": 2}}}
    (tmp_path / "p.json").write_text(json.dumps(protocol))
    said = run("evaluate", trained("gei_best"), f"--protocol={tmp_path}/p.json", fails=True)
    assert "tests 4 people of synthetic/gei that the model was trained on, such as 021" in said
    with pytest.raises(gaitjax.GaitjaxError, match="was trained on"):
        changes = tiny("gei_best", protocol=tmp_path / "p.json", init_from=trained("gei_best"))
        gaitjax.train("gei_best", tmp_path / "tuned", changes)


def test_fine_tuning_starts_from_the_other_runs_weights(trained, tiny, tmp_path):
    frozen = {"optimizer.learning_rate": 0.0, "seed": 5, "init_from": trained("gei_best")}
    gaitjax.train("gei_best", tmp_path, tiny("gei_best", **frozen))
    tuned, parent = (
        gaitjax.load_model(m).variables["params"] for m in (tmp_path, trained("gei_best"))
    )
    np.testing.assert_array_equal(tuned["strips"], parent["strips"])


def test_validation_holds_out_training_subjects_and_leaves_the_test_subjects_unscored(
    tiny, tmp_path
):
    results = gaitjax.train("gei_best", tmp_path, tiny("gei_best", validation_people=3))
    assert results["nm"]["per_person"]["people"] == ["022", "023", "024"]
    folder = RunFolder(tmp_path)
    assert folder.read().trained_on[0]["people"][-1] == "021"
    assert folder.read_metrics()[-1]["validation/nm/cross_view"] == results["nm"]["cross_view"]
    assert gaitjax.evaluate(tmp_path)["nm"]["per_person"]["people"][0] == "025"


def test_an_evaluation_with_other_settings_is_saved_and_reported(trained, run, tmp_path):
    folder = shutil.copytree(trained("skeleton_best"), tmp_path / "run")
    before = snapshot(folder)
    flags = ["--config.test.sampling=bursts", "--noconfig.test.reversal", "--json"]
    results = json.loads(run("evaluate", folder, *flags))
    wanted = {"frames": 6, "reversal": False, "sampling": "bursts"}
    assert results["about"]["test_settings"] == wanted
    assert results["nm"] != gaitjax.evaluate(folder)["nm"]
    (saved,) = folder.glob("evaluations/*")
    assert snapshot(folder) == before | {saved: saved.read_bytes()}
    run("report", folder, f"--out={tmp_path}/r.html")
    row = f"test.sampling=bursts, test.reversal=False | NM | 1 | {results['nm']['cross_view']:.1f}"
    assert row in (tmp_path / "r_tables/tables.md").read_text()
    assert "fixed by the training" in run("evaluate", folder, "--config.seed=1", fails=True)


def test_a_newer_run_format_is_refused(trained, run, tmp_path):
    record = shutil.copytree(trained("gei_best"), tmp_path / "run") / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format": 3, "new": 1}))
    assert "format version 3" in run("evaluate", record.parent, fails=True)


def test_the_controls_and_the_shipped_model_on_casia_b(shared, run, tiny, tmp_path):
    subprocess.run(
        [sys.executable, shared / "tools/unpack.py", "casia-b-gei", tmp_path / "geis"], check=True
    )
    gaitjax.prepare("casia_b/gei", tmp_path / "geis", data_dir=tmp_path)
    changes = tiny("slack_gan", dataset="casia_b", **{"matching.pca_components": 256})
    controls = gaitjax.train("slack_gan", tmp_path / "gan", changes, data_dir=tmp_path)["controls"]
    independently_measured = {
        ("no_l2", "pixels"): (21.3, 14.1, 5.3, 97.9, 57.5, 13.5),
        ("no_l2", "pca"): (21.0, 14.0, 5.3, 97.8, 56.7, 13.5),
        ("no_l2", "pca_lda"): (55.4, 38.6, 23.8, 99.2, 89.1, 63.9),
        ("l2", "pca_lda"): (63.5, 45.2, 28.8, 99.5, 90.3, 65.9),
    }
    for (matcher, method), wanted in independently_measured.items():
        ours = controls[matcher][method]
        found = [ours[probes][rate] for rate in ("cross_view", "same_view") for probes in ours]
        assert found == pytest.approx(wanted, abs=1), (matcher, method)

    for person in range(1, 75):
        shutil.rmtree(tmp_path / f"geis/{person:03d}")
    run("embed", "gei_best", tmp_path / "geis", f"--out={tmp_path}/e.npz")
    stored = np.load(tmp_path / "e.npz")
    scores = runpy.run_path(str(shared / "tools/score.py"))["score"](
        stored["name"], stored["embedding"]
    )
    card = (SHIPPED / "gei_best.md").read_text()
    for probes, rates in scores.items():
        row = next(line for line in card.splitlines() if line.startswith(f"| {probes.upper()}"))
        stated = [float(cell) for cell in row.split("|")[2:4]]
        assert stated == pytest.approx([rates["cross_view"], rates["same_view"]], abs=0.1)
