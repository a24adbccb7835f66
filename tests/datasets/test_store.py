import json
import os
import resource
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds

from gaitjax.data import synthetic
from gaitjax.datasets import load_dataset, prepare
from gaitjax.errors import GaitjaxError
from gaitjax.io.pose_csv import write_pose_csv
from gaitjax.io.storage import exclusive

NAME = "synthetic/keypoints"
FORMAT_1 = Path(__file__).parents[1] / "fixtures/format1/datasets"

# Builds two people in a forked child that dies at its n-th file operation, for ever larger n.
KILLER = """
import os, sys
from gaitjax.datasets import load_dataset, prepare

def die_at(countdown):
    def hook(event, _):
        nonlocal countdown
        countdown -= event in ("open", "os.rename", "os.remove", "os.rmdir", "os.mkdir")
        if countdown == 0:
            os._exit(9)
    sys.addaudithook(hook)

for moment in range(1, 999, 2):
    if moment == 1 or walks != 1:
        prepare("casia_b/keypoints", "old.csv", data_dir="tfds", replace=True)
    if not os.fork():
        die_at(moment)
        prepare("casia_b/keypoints", "new.csv", data_dir="tfds", replace=True)
        os._exit(0)
    killed = os.wait()[1]
    print(walks := len(load_dataset("casia_b", "tfds").arrays))
    if not killed:
        break
"""


@pytest.fixture
def stored(tmp_path):
    return prepare(NAME, data_dir=tmp_path, people=1)


def test_tfds_opens_what_is_prepared_and_nothing_goes_online(tmp_path, monkeypatch, capsys):
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: attempts.append(address))
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "gcs_path", lambda *path: attempts.append(path))
    for kind, make in (("keypoints", synthetic.keypoint_walk), ("gei", synthetic.gei_walk)):
        prepared = prepare(f"synthetic/{kind}", data_dir=tmp_path, people=1)
        source = tfds.data_source(prepared.name, split="walks", data_dir=tmp_path)
        records = {record["name"]: record for record in source}
        record = records[b"001-cl-01-036"]
        np.testing.assert_array_equal(record[kind], getattr(make(1, "cl", 1, 36), kind))
        assert (len(records), record["view"]) == (66, 36)
    assert (attempts, capsys.readouterr().out) == ([], "")


def test_a_dataset_larger_than_tfds_shuffles_in_memory_needs_no_tensorflow(tmp_path, monkeypatch):
    monkeypatch.setattr("tensorflow_datasets.core.shuffle.MAX_MEM_BUFFER_SIZE", 1000)
    assert prepare(NAME, data_dir=tmp_path, people=1).kept == 66


def test_synthetic_walkers_prepare_themselves(tmp_path, monkeypatch):
    monkeypatch.setattr(synthetic, "PEOPLE", 2)
    dataset = load_dataset("synthetic", tmp_path, kind="gei")
    assert dataset.labels.name.tolist()[::131] == ["001-bg-01-000", "002-nm-04-180"]
    with pytest.raises(GaitjaxError, match="holds gei, but keypoints are needed"):
        load_dataset("synthetic/gei", tmp_path, kind="keypoints")


def test_preparing_again_replaces_the_dataset(tmp_path, stored):
    before = load_dataset(NAME, tmp_path)
    again = prepare(NAME, data_dir=tmp_path, people=2)
    after = load_dataset(NAME, tmp_path)
    assert (len(before.labels), len(after.labels)) == (66, 132)
    assert before.fingerprint != after.fingerprint
    assert list(stored.path.parent.iterdir()) == [again.path]


def test_a_full_disk_leaves_the_stored_dataset_whole(tmp_path, stored):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (0, 100_000, 1_500_000):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(GaitjaxError, match="Check free space"):
                prepare(NAME, data_dir=tmp_path, people=2)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert len(load_dataset(NAME, tmp_path).labels) == 66
    assert not list(tmp_path.rglob("*draft*"))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_killed_build_leaves_the_old_dataset_or_the_new(tmp_path):
    for name, count in (("old", 1), ("new", 2)):
        walks = (synthetic.keypoint_walk(person, "nm", 1, 0) for person in range(count))
        write_pose_csv(tmp_path / f"{name}.csv", walks)
    seen = subprocess.check_output([sys.executable, "-uc", KILLER], cwd=tmp_path, text=True).split()
    assert len(seen) >= 20 and seen == sorted(seen) and set(seen[:-1]) == {"1", "2"}


def test_two_builds_cannot_collide(tmp_path, stored):
    with (
        exclusive(tmp_path / "synthetic/.keypoints.lock", "held by the test"),
        pytest.raises(GaitjaxError, match="Another gaitjax prepare"),
    ):
        prepare(NAME, data_dir=tmp_path, people=2)
    assert len(load_dataset(NAME, tmp_path).labels) == 66


@pytest.mark.parametrize("damage", ["cut", "flipped", "missing", "metadata"])
def test_a_damaged_dataset_is_never_served(tmp_path, stored, damage):
    (shard,) = stored.path.glob("*.array_record*")
    content = bytearray(shard.read_bytes())
    content[len(content) // 3] ^= 1
    if damage == "missing":
        shard.unlink()
    elif damage == "metadata":
        (stored.path / "metadata.json").write_text('{"format": 1}')
    else:
        shard.write_bytes(content[:100_000] if damage == "cut" else content)
    with pytest.raises(GaitjaxError, match="damaged"):
        load_dataset(NAME, tmp_path)


def test_a_newer_format_is_neither_read_nor_replaced(tmp_path, stored):
    metadata = stored.path / "metadata.json"
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | {"format": 2}))
    with pytest.raises(GaitjaxError, match="format version 2"):
        load_dataset(NAME, tmp_path)
    shutil.move(stored.path, stored.path.with_name("2.0.0"))
    with pytest.raises(GaitjaxError, match="format version 2"):
        prepare(NAME, data_dir=tmp_path, people=1)


@pytest.mark.parametrize(("kind", "total"), [("keypoints", 147135.77), ("gei", 338386)])
def test_datasets_of_format_1_still_open(kind, total):
    dataset = load_dataset(f"sample/{kind}", FORMAT_1)
    assert dataset.labels.name.tolist() == ["001-nm-01-090", "002-bg-01-036"]
    assert dataset.labels.view.tolist() == [90, 36]
    assert sum(array.sum(dtype=float) for array in dataset.arrays) == pytest.approx(total)


def test_tfds_itself_finds_builds_and_reads_our_builders(tmp_path, monkeypatch):
    import gaitjax.tfds_builders  # noqa: F401

    attempts = []
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "gcs_path", lambda *path: attempts.append(path))
    walks = [synthetic.keypoint_walk(person, "nm", 1, 90) for person in (1, 2)]
    (tmp_path / "manual").mkdir()
    write_pose_csv(tmp_path / "manual/poses.csv", walks)
    builder = tfds.builder("casia_b/keypoints", data_dir=tmp_path)
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(manual_dir=tmp_path / "manual")
    )
    built = load_dataset("casia_b/keypoints", tmp_path)
    again = prepare("casia_b/keypoints", tmp_path / "manual", data_dir=tmp_path)
    assert load_dataset(again.name, tmp_path).fingerprint == built.fingerprint
    source = tfds.data_source("casia_b/keypoints", split="walks", data_dir=tmp_path)
    np.testing.assert_allclose(source[1]["keypoints"], walks[1].keypoints, atol=1e-2)

    options = {"data_dir": tmp_path, "builder_kwargs": {"people": 1}}
    assert len(tfds.data_source("synthetic/gei", split="walks", **options)) == 66
    assert not attempts
