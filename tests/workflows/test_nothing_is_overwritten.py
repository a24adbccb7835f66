"""A command replaces only what it wrote itself."""

import errno
import os

import cv2
import numpy as np
import pytest

import gaitjax
from gaitjax import GaitjaxError
from gaitjax.data import synthetic
from gaitjax.io.pose_csv import write_pose_csv

WALK = synthetic.gei_walk(1, "nm", 1, 90)


@pytest.fixture
def gei(tmp_path):
    cv2.imwrite(str(tmp_path / "walk.png"), WALK.gei)
    return tmp_path / "walk.png"


def assert_spared(path, write):
    before = path.read_bytes()
    with pytest.raises(GaitjaxError, match="did not write it"):
        write()
    assert path.read_bytes() == before


@pytest.mark.parametrize("what", ["gallery", "model", "input", "embeddings of another program"])
def test_embed_report_and_export_spare(what, gei, trained, tmp_path):
    file, model = tmp_path / "file.npz", gaitjax.load_model("gei_best")
    {
        "gallery": lambda: gaitjax.enroll(model, file, "Ann", WALK),
        "model": lambda: model.export(file),
        "input": lambda: np.savez(file, WALK.gei),
    }.get(what, lambda: np.savez(file, name=["a"], embedding=np.ones((1, 2), np.float32)))()
    assert_spared(file, lambda: gaitjax.embed(model, file if what == "input" else gei, file))
    if what != "model":
        assert_spared(file, lambda: model.export(file))
    page = file.rename(tmp_path / "file.html")
    assert_spared(page, lambda: gaitjax.report(trained("gei_best"), page))
    assert_spared(page.rename(tmp_path / "report.html"), lambda: gaitjax.demo(tmp_path))


def test_each_replaces_its_own(gei, trained, tmp_path):
    for count in (1, 2):
        gaitjax.embed("gei_best", [gei] * count, tmp_path / "e.npz")
        gaitjax.load_model("gei_best").export(tmp_path / "m.npz")
        gaitjax.transform(trained("slack_gan"), gei, tmp_path / "side")
    assert dict(np.load(tmp_path / "e.npz")).keys() == {"name", "embedding"}
    assert len(np.load(tmp_path / "e.npz")["name"]) == 2
    (tmp_path / "side/walk.png").write_bytes(gei.read_bytes())
    side = tmp_path / "side"
    assert_spared(side / "walk.png", lambda: gaitjax.transform(trained("slack_gan"), gei, side))


def test_a_report_spares_a_users_tables_and_removes_its_own_stale_ones(trained, tmp_path):
    page, tables = tmp_path / "r.html", tmp_path / "r_tables"
    tables.mkdir()
    (tables / "tables.md").write_text("mine")
    assert_spared(tables / "tables.md", lambda: gaitjax.report(trained("gei_best"), page))
    (tables / "tables.md").rename(tables / "2_mine.tex")
    gaitjax.report(trained("gei_best"), page, baseline=trained("gei_best"))
    assert (tables / "1_gains_over_the_baseline.tex").exists()
    gaitjax.report(trained("gei_best"), page)
    assert not (tables / "1_gains_over_the_baseline.tex").exists()
    assert (tables / "2_mine.tex").read_text() == "mine"


def test_prepare_replaces_another_sources_walks_only_when_told(tmp_path):
    def prepared(file, *people, **options):
        write_pose_csv(tmp_path / file, [synthetic.keypoint_walk(p, "nm", 1, 90) for p in people])
        gaitjax.prepare("casia_b/keypoints", tmp_path / file, data_dir=tmp_path, **options)

    def stored():
        return gaitjax.load_dataset("casia_b", tmp_path).labels.person.tolist()

    prepared("a.csv", 1, 2)
    with pytest.raises(GaitjaxError, match="add --replace"):
        prepared("b.csv", 2, 3)
    assert stored() == ["001", "002"]
    prepared("a.csv", 1)
    prepared("moved.csv", 1, 4)
    assert stored() == ["001", "004"]
    prepared("b.csv", 2, 3, replace=True)
    assert stored() == ["002", "003"]


def test_a_full_disk_is_named_by_the_path(gei, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left on device: .*e\.npz"):
        gaitjax.embed("gei_best", gei, tmp_path / "e.npz")
