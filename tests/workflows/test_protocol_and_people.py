"""A protocol never changes quietly, and a walk that was trained on is known under any name."""

import json
import shutil

import cv2
import numpy as np
import pytest

import gaitjax
from gaitjax import GaitjaxError

OWN = {"name": "mine", "train": ["1-6"], "gallery": {"walks": 1}, "probes": {"nm": {"walks": 2}}}


def write_geis(dataset, folder, rename=lambda person: person):
    folder.mkdir()
    for name, gei in zip(dataset.labels.name, dataset.arrays, strict=True):
        if name[4:] in ("nm-01-090", "nm-02-090", "bg-01-090"):
            cv2.imwrite(str(folder / f"{rename(int(name[:3])):03d}{name[3:]}.png"), gei)
    return folder


def saved(protocol, path):
    path.write_text(json.dumps(protocol))
    return path


def test_a_run_keeps_its_protocol_on_another_dataset_or_says_that_it_does_not(
    small_dataset, tiny, tmp_path
):
    geis = write_geis(small_dataset("gei"), tmp_path / "geis")
    for name in ("first", "second"):
        gaitjax.prepare("casia_b/gei", geis, name=name, data_dir=tmp_path)
    changes = tiny("gei_best", dataset="first", protocol=saved(OWN, tmp_path / "p.json"))
    gaitjax.train("gei_best", tmp_path / "run", changes, data_dir=tmp_path)
    results = gaitjax.evaluate(tmp_path / "run", "second", data_dir=tmp_path)
    assert (results["about"]["protocol"], results["about"]["test_people"]) == ("mine", 34)

    stated = saved(OWN | {"name": "theirs", "train": ["1-30"]}, tmp_path / "q.json")
    gaitjax.prepare("casia_b/gei", geis, name="second", protocol=stated, data_dir=tmp_path)
    results = gaitjax.evaluate(tmp_path / "run", "second", data_dir=tmp_path)
    assert "trained under protocol mine. This is protocol theirs" in results["notes"][-1]


@pytest.mark.parametrize("name", ["gei_best", "slack_gan"])
def test_a_split_that_is_asked_for_is_never_ignored(name, small_dataset, tiny, tmp_path):
    with pytest.raises(GaitjaxError, match=r"Under protocol 62/62, .* no test subjects"):
        gaitjax.train(name, tmp_path / "run", tiny(name, protocol="62/62"))


@pytest.mark.parametrize("listed", ["anna", "41-50"])
def test_a_listed_name_that_is_nobody_is_refused(listed, trained, tiny, tmp_path):
    file = saved(OWN | {"train": ["1-24", listed]}, tmp_path / "p.json")
    for use in (
        lambda: gaitjax.train("gei_best", tmp_path / "run", tiny("gei_best", protocol=file)),
        lambda: gaitjax.evaluate(trained("gei_best"), protocol=file),
        lambda: gaitjax.prepare("synthetic/gei", people=1, protocol=file, data_dir=tmp_path),
    ):
        with pytest.raises(GaitjaxError, match=f"lists '{listed}', who is nobody"):
            use()


@pytest.mark.parametrize("format_1", [False, True])
def test_training_walks_are_known_under_other_names(format_1, trained, small_dataset, tmp_path):
    run = shutil.copytree(trained("gei_best"), tmp_path / "run")
    if format_1:
        record = json.loads((run / "run.json").read_text()) | {"format": 1}
        del record["trained_on"][0]["walks"], record["code"], record["extended_at"]
        (run / "run.json").write_text(json.dumps(record))
    geis = write_geis(small_dataset("gei"), tmp_path / "geis", lambda person: person + 52)
    name = f"renamed_{format_1:d}"
    gaitjax.prepare("casia_b/gei", geis, name=name)
    with pytest.raises(GaitjaxError, match=r"tests 2 people .* trained on, such as 075"):
        gaitjax.evaluate(run, name)


def test_the_shipped_model_knows_its_training_walks(shared, tmp_path):
    casia = np.load(shared / "data/casia_b_gei.npz")
    (tmp_path / "geis").mkdir()
    for name, gei in zip(casia["name"], casia["gei"], strict=True):
        if name[:3] in ("074", "075") and name.endswith("090"):
            cv2.imwrite(str(tmp_path / f"geis/{int(name[:3]) + 10:03d}{name[3:]}.png"), gei)
    gaitjax.prepare("casia_b/gei", tmp_path / "geis", name="lab", data_dir=tmp_path)
    with pytest.raises(GaitjaxError, match=r"tests 1 people .* trained on, such as 084"):
        gaitjax.evaluate("gei_best", "lab", data_dir=tmp_path)
