"""Silhouettes from users' files, into a dataset, and back out of it."""

import json
import pickle
import threading
import zlib

import cv2
import numpy as np
import pytest
import tensorflow_datasets as tfds
from hypothesis import given
from hypothesis import strategies as st

import gaitjax
from gaitjax import GaitjaxError
from gaitjax.data import synthetic
from gaitjax.data.sequences import silhouette_walk
from gaitjax.inputs import read_walks
from gaitjax.sampling.frame_store import end_to_end
from gaitjax.training.reading_ahead import ReadAhead

RAW = synthetic.silhouettes(1, "nm", 1, 90)[20:32]
ALIGNED = silhouette_walk("", RAW).silhouettes
BINARY = np.uint8(ALIGNED > 127) * 255


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(array))
    return path


def read(path):
    (walk,), skipped = read_walks([path], "silhouettes")
    assert not skipped
    return walk.silhouettes


@pytest.mark.parametrize("suffix", [".npy", ".pkl", ""])
@pytest.mark.parametrize(
    "change",
    [
        lambda x: x // 255,
        lambda x: x > 0,
        lambda x: np.float32(x / 255),
        lambda x: 255 - x,
        lambda x: np.insert(x, [0, 0, 5, 12], 0, axis=0),
        lambda x: x.repeat(2, 1).repeat(2, 2),
        lambda x: x[..., 10:54],
    ],
    ids=["0 and 1", "boolean", "floats", "inverted", "blank frames", "128 × 128", "64 × 44"],
)
def test_masks_as_users_save_them_give_the_same_walk(change, suffix, tmp_path):
    masks, path = change(BINARY), tmp_path / f"walk{suffix}"
    if suffix:
        (np.save if suffix == ".npy" else save)(path, masks)
    else:
        path.mkdir()
        for number, mask in enumerate(masks):
            cv2.imwrite(str(path / f"{number}.png"), np.uint8(mask))
    np.testing.assert_array_equal(read(path), BINARY)


def test_raw_masks_are_aligned_and_opengaits_files_are_not(tmp_path):
    np.testing.assert_array_equal(read(save(tmp_path / "raw.pkl", RAW)), ALIGNED)
    assert ALIGNED[:, [0, -1]].any(2).all()
    aside = np.roll(ALIGNED, 6, axis=2)
    np.testing.assert_array_equal(read(save(tmp_path / "grew.pkl", aside)), aside)


def test_one_frame_is_a_walk_with_a_warning_and_none_is_refused(tmp_path, caplog):
    np.testing.assert_array_equal(read(save(tmp_path / "one.pkl", ALIGNED[:1])), ALIGNED[:1])
    assert "too few to show a gait" in caplog.text
    gei = synthetic.gei_walk(1, "nm", 1, 90).gei
    for content, cause in ((0 * ALIGNED, "no usable frame"), (gei, "not silhouettes")):
        walks, (skipped,) = read_walks([save(tmp_path / "bad.pkl", content)], "silhouettes")
        assert not walks and cause in skipped.reason


@pytest.mark.parametrize(
    ("fps", "kept"),
    [(25, range(6)), (50, [0, 2, 4]), (12.5, np.repeat(range(6), 2)), (30, [0, 1, 2, 4, 5])],
)
def test_another_frame_rate_is_brought_to_25(fps, kept):
    np.testing.assert_array_equal(silhouette_walk("", ALIGNED[:6], fps=fps).values, ALIGNED[kept])


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    root = tmp_path_factory.mktemp("stored")
    walks = {n: np.roll(ALIGNED, n, axis=0)[: 1 + 2 * n] for n in range(5)}
    for n, frames in walks.items():
        save(root / f"tree/00{5 - n}/nm-01/090/090.pkl", frames)
    gaitjax.prepare("casia_b/silhouettes", root / "tree", data_dir=root)
    return root, [walks[n] for n in reversed(range(5))]


def test_a_dataset_holds_each_frame_exactly_and_compactly(stored):
    root, walks = stored
    dataset = gaitjax.load_dataset("casia_b/silhouettes", root)
    assert dataset.labels.frame_count.tolist() == [9, 7, 5, 3, 1]
    for found, wanted in zip(dataset.arrays, walks, strict=True):
        np.testing.assert_array_equal(found, wanted)
    np.testing.assert_array_equal(dataset.select(dataset.labels.person > "003").arrays[0], walks[3])
    record = tfds.data_source("casia_b/silhouettes", split="walks", data_dir=root)[0]
    assert zlib.decompress(record["silhouettes"][2]) == walks[0][2].tobytes()
    assert sum(map(len, record["silhouettes"])) < walks[0].nbytes / 6


@pytest.mark.extra("apache_beam")
def test_beam_stores_the_same_frames(stored, tmp_path):
    root, walks = stored
    threads = ["--direct_running_mode=in_memory"]
    gaitjax.prepare("casia_b/silhouettes", root / "tree", data_dir=tmp_path, beam_options=threads)
    dataset = gaitjax.load_dataset("casia_b", tmp_path)
    np.testing.assert_array_equal(np.concatenate([*dataset.arrays]), np.concatenate(walks))


@given(st.lists(st.integers(0, 24), min_size=2, max_size=12))
def test_frames_on_disk_are_indexed_as_in_memory(stored, rows):
    root, walks = stored
    rows = np.reshape(rows[: len(rows) // 2 * 2], (2, -1))
    on_disk, _ = end_to_end(gaitjax.load_dataset("casia_b/silhouettes", root).arrays)
    np.testing.assert_array_equal(on_disk[rows], np.concatenate(walks)[rows])


@pytest.mark.parametrize("harm", ["labels", "cut", "flipped"])
def test_a_damaged_dataset_says_so(harm, stored, tmp_path):
    version = gaitjax.prepare("casia_b/silhouettes", stored[0] / "tree", data_dir=tmp_path).path
    file = next(version.glob("labels.npz" if harm == "labels" else "*.array_record-*"))
    content = bytearray(file.read_bytes())
    content[1000] ^= 1
    file.write_bytes(content if harm == "flipped" else content[:500])
    with pytest.raises(GaitjaxError, match="damaged"):
        list(gaitjax.load_dataset("casia_b/silhouettes", tmp_path).arrays)


def test_batches_are_read_ahead_in_order_from_any_step():
    asked, fifth = [], threading.Event()

    def batch_of(step):
        asked.append(step)
        if step == 5:
            fifth.set()
        return step

    ahead = ReadAhead(batch_of)
    assert list(ahead.take(0, 2)) == [0, 1] and fifth.wait(10)
    assert list(ahead.take(2, 3)) == [2, 3, 4] and asked.count(2) == 1
    assert list(ahead.take(100, 2)) == [100, 101]
    ahead.close()


# A walk's file; others beside it; and its name, person, condition, walk and view.
TREES = {
    "oumvlp": ("00002/01/015/015.pkl", [], ("00002-01-015", "00002", "01", 1, 15)),
    "gait3d": (
        "0002/camid33_videoid2/seq1/seq1.pkl",
        [],
        ("0002-camid33_videoid2-seq1", "0002", "video2", 1, 33),
    ),
    "grew": ("00001train/00/aB3x/aB3x.pkl", [], ("00001train-00-aB3x", "00001train", "00", 1, 0)),
    "ccpg": (
        "100/U0_D0_BG/07_1/07_1-aligned-sils.pkl",
        ["07_1-aligned-rgbs.pkl", "07_1-sils.pkl"],
        ("100-U0_D0_BG-07_1", "100", "u0_d0_bg", 1, 7),
    ),
    "sustech1k": (
        "0000/02-cr-bg/270-far/06-270-far-Camera-Sils_aligned.pkl",
        ["00-270-far-LiDAR-PCDs.pkl", "07-270-far-Camera-Sils_raw.pkl"],
        ("0000-02-cr-bg-270-far", "0000", "02-cr-bg", 1, 271),
    ),
}


@pytest.mark.parametrize("kind", ["silhouettes", "gei", "keypoints"])
@pytest.mark.parametrize("builder", TREES)
def test_each_tree_gives_its_labels_and_the_right_file(builder, kind, tmp_path):
    file, others, wanted = TREES[builder]
    walk, poses = tmp_path / "tree" / file, synthetic.keypoint_walk(1, "nm", 1, 90).keypoints
    save(walk, poses if kind == "keypoints" and not others else ALIGNED)
    for other in others:
        save(walk.with_name(other), ALIGNED[:3])
        save(walk.with_name("03-Camera-Pose.pkl"), poses)
    save(tmp_path / "tree/notes/x.pkl", ALIGNED)
    (tmp_path / "tree/partition.json").write_text("{}")

    prepared = gaitjax.prepare(f"{builder}/{kind}", tmp_path / "tree", data_dir=tmp_path)
    assert [skipped.name for skipped in prepared.skipped] == [str(tmp_path / "tree/notes")]
    labels = gaitjax.load_dataset(builder, tmp_path).labels
    found = (labels.name, labels.person, labels.condition, labels.walk, labels.view)
    assert tuple(column.item() for column in found) == wanted
    assert labels.frame_count.item() == len(poses if kind == "keypoints" else ALIGNED)
    if kind != "keypoints":
        assert read_walks([walk], kind)[0][0].name == wanted[0]


@pytest.mark.parametrize("lists", [{"TRAIN_SET": ["1"]}, {"TEST_SET": "1"}, {"TEST_SET": ["9"]}])
def test_a_faulty_partition_stops_the_build(lists, stored, tmp_path):
    (file := tmp_path / "partition.json").write_text(json.dumps(lists))
    with pytest.raises(GaitjaxError, match="TEST_SET"):
        gaitjax.prepare("casia_b/silhouettes", stored[0] / "tree", data_dir=tmp_path, protocol=file)
