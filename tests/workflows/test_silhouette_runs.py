"""Silhouette models through the commands, on made-up data in the real layouts."""

import csv
import json
import pickle
import shutil
import threading

import jax
import numpy as np
import pytest

import gaitjax
from gaitjax import GaitjaxError
from gaitjax.cli import main
from gaitjax.data import synthetic
from gaitjax.evaluation.scoring import score
from gaitjax.runs import checkpoints


def write_tree(root, folders):
    """`folders` maps each walk's folder to who walks in it."""
    for number, (folder, person) in enumerate(folders.items()):
        (root / folder).mkdir(parents=True)
        frames = synthetic.silhouette_walk(person, "nm", 1 + number, 90).silhouettes[:5]
        (root / folder / "walk.pkl").write_bytes(pickle.dumps(frames))
    return root


@pytest.fixture(scope="module")
def grew(tmp_path_factory, tiny):
    """The data folder, the settings and a tiny GaitBase that is trained there."""
    root = tmp_path_factory.mktemp("grew")
    folders = {f"{p:05d}train/00/t{p}x{n}": 20 + p for p in range(1, 5) for n in range(3)}
    folders |= {f"{p:05d}/0{n}/w{p}x{n}": p for p in range(1, 12) for n in (1, 2)}
    folders |= {f"probe/03/{name}": person for name, person in (("aa", 3), ("bb", 7))}
    gaitjax.prepare("grew/silhouettes", write_tree(root / "tree", folders), data_dir=root)
    changes = tiny("gaitbase", dataset="grew", steps=4, checkpoint_every=2)
    gaitjax.train("gaitbase", root / "run", changes, data_dir=root)
    return root, changes, root / "run"


def test_a_resumed_run_ends_bit_for_bit_as_an_unbroken_one(grew, tmp_path):
    root, changes, run = grew
    broken = shutil.copytree(run, tmp_path / "broken")
    shutil.rmtree(broken / "checkpoints/4")
    (broken / "results.json").unlink()
    assert checkpoints.steps(broken / "checkpoints") == [2]
    gaitjax.train("gaitbase", broken, changes, data_dir=root)
    ends = [gaitjax.load_model(folder).variables for folder in (run, broken)]
    jax.tree.map(np.testing.assert_array_equal, *ends)
    assert not [thread for thread in threading.enumerate() if "grain" in thread.name]


def test_embed_and_score_give_what_evaluate_gives_and_the_report_shows_it(grew, tmp_path):
    root, _, run = grew
    found = gaitjax.embed(run, root / "tree", tmp_path / "all.npz")
    assert found.embedding.shape == (36, 16, 3)
    trained = json.loads((run / "results.json").read_text())
    assert gaitjax.score(tmp_path / "all.npz")["local"] == trained["local"]
    assert (trained["about"]["test_people"], trained["local"]["probes"]) == (11, 11)

    gaitjax.report(run, tmp_path / "report.html", baseline=run)
    tables = (tmp_path / "report_tables/tables.md").read_text()
    assert f"| {trained['local']['pooled_minp']:.1f} |" in tables and "Cross-view" not in tables


def test_a_submission_names_the_people_of_the_twenty_nearest_walks(grew, tmp_path, capsys):
    root, _, run = grew
    command = ["submit", str(run), f"--out={tmp_path}/grew.csv", f"--data-dir={root}"]
    assert not main(command)
    header, *rows = csv.reader((tmp_path / "grew.csv").read_text().splitlines())
    assert header == ["videoId", *(f"rank{rank}" for rank in range(1, 21))]

    names, parts, _ = gaitjax.embed(run, root / "tree")
    gallery = np.array([name[:6].endswith("-") and name[0] == "0" for name in names])
    for row, walk in zip(rows, ("aa", "bb"), strict=True):
        apart = np.linalg.norm(parts[gallery] - parts[names == f"probe-03-{walk}"], axis=2).mean(1)
        assert row == [walk, *(str(int(n[:5])) for n in names[gallery][apart.argsort()][:20])]
    assert main(command) and "exists" in capsys.readouterr().err


def test_a_gallery_and_its_calibration_take_the_mean_over_parts(grew, tmp_path):
    root, _, run = grew
    office, tree = gaitjax.Recognizer(run, tmp_path / "gallery.npz"), root / "tree"
    office.enroll("Ann", tree / "00001/01")
    ann, probe = gaitjax.embed(office.model, [tree / "00001/01", tree / "00001/02"]).embedding
    (verdict,) = office.identify(tree / "00001/02").walks
    assert verdict.matches == [("Ann", pytest.approx(np.linalg.norm(ann - probe, axis=1).mean()))]

    others = {str(person): tree / f"{person:05d}/01" for person in range(2, 8)}
    parts = gaitjax.embed(office.model, list(others.values())).embedding
    apart = np.linalg.norm(parts[:, None] - parts, axis=3).mean(2)[np.triu_indices(6, 1)]
    assert np.isclose(office.calibrate(others, 0.3).distance, apart).any()


def test_held_out_people_get_probes_where_the_data_set_marks_none(grew):
    labels = gaitjax.load_dataset("grew", grew[0]).labels
    protocol = gaitjax.load_model(grew[2]).protocol.for_validation(labels, 2)
    scored = score(np.eye(len(labels)), labels, protocol)["all"]
    assert (scored["probes"], scored["per_person"]["people"]) == (2, ["00003train", "00004train"])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"test.sampling": "centre"}, "test.frames is 0"),
        ({"model.name": "resgcn"}, "takes keypoints, not silhouettes"),
        ({"model.bands": (1, 3)}, "model.bands"),
        ({"optimizer.drops": (10_000,)}, "shares of the steps"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_before_training(changes, cause, tmp_path):
    with pytest.raises(GaitjaxError, match=cause):
        gaitjax.train("gaitpart", tmp_path / "run", {"dataset": "synthetic", **changes})
    assert not (tmp_path / "run").exists()
