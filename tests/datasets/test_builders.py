import json
import os
import pickle
import shutil
import tarfile

import cv2
import numpy as np
import pytest
from PIL import Image

import gaitjax
from gaitjax.data import synthetic
from gaitjax.data.gei import gait_energy_image
from gaitjax.data.walk import CASIA_B_CAMERA, Camera
from gaitjax.datasets import load_dataset, prepare
from gaitjax.errors import GaitjaxError
from gaitjax.io.pose_csv import write_pose_csv

WALKS = [
    synthetic.keypoint_walk(*w) for w in [(1, "bg", 1, 0), (1, "nm", 2, 90), (75, "cl", 1, 18)]
]
FRAMES = synthetic.silhouettes(1, "nm", 1, 90)[20:40]
PROTOCOL = {"gallery": {"walks": [1]}, "probes": {"later": {"walks": [2]}}}


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


def built(builder, source, **options):
    prepared = prepare(builder, source, **options)
    return load_dataset(prepared.name), prepared


def saved(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".png":
        Image.fromarray(value).save(path)
    else:
        path.write_bytes(pickle.dumps(value))


def manifest(folder, *rows, extra=""):
    header = f"path,person,condition,walk,view{extra}"
    (folder / "manifest.csv").write_text("\n".join([header, *rows]), "utf-8")
    return folder / "manifest.csv"


def unpacked(shared, name, folder, prefixes=("",)):
    with tarfile.open(shared / "data" / f"{name}.tar.xz", "r|xz") as tar:
        for member in tar:
            if member.name.removeprefix("./").startswith(prefixes):
                tar.extract(member, folder, filter="data")
    return folder


def test_every_layout_of_keypoints_gives_the_same_dataset(source):
    write_pose_csv(source / "whole.csv", WALKS)
    write_pose_csv(source / "split/train.csv", WALKS[:2])
    write_pose_csv(source / "split/train_valid.csv", WALKS[1:2])
    write_pose_csv(source / "split/test.csv", WALKS[2:])
    for walk in WALKS:
        name = walk.name
        saved(
            source / "tree" / name[:3] / name[4:9] / name[10:] / f"{name[10:]}.pkl", walk.keypoints
        )
    shutil.make_archive(source / "data", "zip", source / "split")
    parts = ("whole.csv", "split", "tree", "data.zip", ".")
    datasets = [built("casia_b/keypoints", source / part)[0] for part in parts]
    assert len({dataset.fingerprint for dataset in datasets}) == 1
    dataset = datasets[0]
    np.testing.assert_equal(dataset.arrays, [walk.keypoints for walk in WALKS])
    labels = dataset.labels
    assert list(zip(labels.person, labels.condition, labels.walk, labels.view, strict=True)) == [
        ("001", "bg", 1, 0),
        ("001", "nm", 2, 90),
        ("075", "cl", 1, 18),
    ]
    assert labels.frame_count.tolist() == [len(walk.frames) for walk in WALKS]
    assert (dataset.name, dataset.camera) == ("casia_b/keypoints", CASIA_B_CAMERA)


def test_a_faulty_part_stops_the_build_and_another_table_is_listed(source):
    write_pose_csv(source / "train.csv", WALKS[:2])
    (source / "ages.csv").write_text("person,age\n001,24\n")
    before, prepared = built("casia_b/keypoints", source)
    assert "ages.csv has no column image_name" in prepared.summary()
    write_pose_csv(source / "test.csv", WALKS[2:])
    for size, message in ((5000, "cut off"), (0, "is empty")):
        os.truncate(source / "test.csv", size)
        with pytest.raises(GaitjaxError, match=rf"test\.csv.*{message}"):
            prepare("casia_b/keypoints", source)
    assert load_dataset("casia_b").fingerprint == before.fingerprint
    with pytest.raises(GaitjaxError, match="For gei, give GEIs, silhouettes"):
        prepare("casia_b/gei", source / "train.csv")


def test_other_data_in_casias_layout_is_not_called_casia(source):
    write_pose_csv(source / "poses.csv", WALKS)
    dataset, prepared = built("casia_b/keypoints", source, name="mine")
    assert (dataset.name, dataset.camera) == ("mine/keypoints", None)
    assert "CASIA" not in (prepared.path / "dataset_info.json").read_text()
    assert load_dataset("mine").fingerprint == dataset.fingerprint
    with pytest.raises(GaitjaxError, match=r"gaitjax prepare casia_b/keypoints.*GaitGraph.*mine/"):
        load_dataset("casia_b/keypoints")


def test_casias_zip_of_one_archive_per_person(source):
    for number, frame in enumerate(FRAMES):
        saved(source / f"raw/001/nm-01/090/001-nm-01-090-{number:03d}.png", frame)
    saved(source / "raw/001/nm-02/090/001-nm-02-090-001.png", 0 * FRAMES[0])
    (source / "raw/001/nm-03/090").mkdir(parents=True)
    shutil.make_archive(source / "zip/GaitDatasetB-silh/001", "gztar", source / "raw")
    archive = shutil.make_archive(source / "GaitDatasetB-silh", "zip", source / "zip")
    for given in (archive, source / "raw"):
        dataset, prepared = built("casia_b/gei", given)
        np.testing.assert_array_equal(dataset.arrays, [gait_energy_image("", FRAMES).gei])
        lines = prepared.summary().splitlines()
        assert "skipped 2" in lines[1] and "blank" in lines[2] and "no frames" in lines[3]
        assert "draft" not in prepared.summary()


def test_rivals_for_a_name_and_unnamed_files_are_listed(source):
    for name, walk in zip(
        ["a/001-nm-01-000", "b/001-nm-01-000", "002-nm-01-000"], WALKS, strict=True
    ):
        saved(source / f"{name}.pkl", walk.keypoints)
    saved(source / "anna.pkl", WALKS[0].keypoints)
    dataset, prepared = built("casia_b/keypoints", source)
    assert dataset.labels.name.tolist() == ["002-nm-01-000"]
    assert "different walks of this name" in prepared.summary()
    assert "anna.pkl: It is not named like 001-nm-01-090" in prepared.summary()


def test_a_manifest_brings_cameras_to_one_and_carries_its_protocol(source):
    keypoints = WALKS[1].keypoints
    doubled = np.repeat(keypoints * np.float32([4, 4, 1]), 2, axis=0)
    saved(source / "small.pkl", keypoints)
    saved(source / "large.pkl", doubled)
    rows = ["small.pkl,Zoé,nm,1,90,320,240,25", "large.pkl,Zoé,nm,2,90,1280,960,50"]
    (source / "protocol.json").write_text(json.dumps(PROTOCOL))
    dataset, _ = built("custom/keypoints", manifest(source, *rows, extra=",width,height,fps"))
    assert dataset.labels.name.tolist() == ["Zoé-nm-01-090", "Zoé-nm-02-090"]
    np.testing.assert_allclose(dataset.arrays[1], keypoints, atol=1e-4)
    assert (dataset.camera, dataset.protocol) == (CASIA_B_CAMERA, PROTOCOL)
    (source / "protocol.json").write_text('{"galery": {}}')
    with pytest.raises(GaitjaxError, match=r"protocol\.json.*galery"):
        prepare("custom/keypoints", source)


def test_a_manifest_picks_walks_from_one_table_by_name(source):
    write_pose_csv(source / "poses.csv", WALKS)
    with pytest.raises(GaitjaxError, match="holds 3 walks"):
        prepare("custom/keypoints", manifest(source, "poses.csv,a,nm,1,0"))
    with pytest.raises(GaitjaxError, match="in 2 rows"):
        prepare("custom/keypoints", manifest(source, "poses.csv,a,nm,1,0", "poses.csv,a,nm,2,0"))
    rows = ["poses.csv,a,nm,1,0,075-cl-01-018", "poses.csv,b,nm,1,0,001-bg-01-000"]
    dataset, _ = built("custom/keypoints", manifest(source, *rows, extra=",clip"))
    np.testing.assert_equal(dataset.arrays, [WALKS[2].keypoints, WALKS[0].keypoints])


def test_one_recording_under_two_names_is_noticed(source, caplog):
    saved(source / "a.pkl", FRAMES)
    for number, frame in enumerate(FRAMES):
        saved(source / f"b/{number}.png", frame)
    dataset, _ = built("custom/gei", manifest(source, "a.pkl,a,nm,1,0", "b,a,nm,2,0"))
    assert len(set(dataset.labels.content)) == 1
    assert "a-nm-01-000 and a-nm-02-000" in caplog.text


@pytest.mark.parametrize(
    ("builder", "options", "message"),
    [
        ("casia_b/gei", {}, "needs a SOURCE: GaitDatasetB-silh.zip"),
        ("casia_b", {}, "no builder 'casia_b'"),
        ("casia_b/gei", {"source": "nowhere"}, "nowhere does not exist"),
        ("synthetic/gei", {"name": "../up"}, "not a dataset's name"),
        ("synthetic/gei", {"name": "casia_b"}, "another builder's"),
        ("synthetic/gei", {"people": 0}, "from 1 to 999"),
    ],
)
def test_mistakes_are_explained(source, builder, options, message):
    with pytest.raises(GaitjaxError, match=message):
        prepare(builder, **options)


@pytest.mark.extra("apache_beam")
def test_beam_with_two_workers_gives_the_same_records(source):
    write_pose_csv(source / "poses.csv", WALKS[:2])
    saved(source / f"{WALKS[2].name}.pkl", WALKS[2].keypoints)
    (source / "002-nm-01-000.pkl").write_bytes(b"cut")
    plain, plainly = built("casia_b/keypoints", source)
    spread, spreadly = built("casia_b/keypoints", source, beam_workers=2)
    np.testing.assert_equal(spread.arrays, plain.arrays)
    assert (spread.fingerprint, spreadly.skipped) == (plain.fingerprint, plainly.skipped)
    assert (spreadly.kept, len(spreadly.skipped)) == (3, 1)


@pytest.mark.extra("apache_beam")
def test_a_fault_in_a_beam_worker_is_the_same_message(source):
    threads = ["--direct_running_mode=in_memory"]
    (source / "002-nm-01-000.pkl").write_bytes(b"cut")
    with pytest.raises(GaitjaxError, match=r"^\S*000\.pkl is cut off"):
        prepare("casia_b/keypoints", source, beam_options=threads)
    (source / "poses.csv").write_text("image_name,nose_x\n")
    with pytest.raises(GaitjaxError, match=r"^\S*poses\.csv has no column nose_y"):
        prepare("casia_b/keypoints", source, beam_options=threads)


def test_real_silhouettes_give_the_ready_made_geis(shared, source):
    dataset, prepared = built("casia_b/gei", unpacked(shared, "casia_b_silhouettes", source))
    ready = np.load(shared / "data/casia_b_gei.npz")
    rows = np.isin(ready["name"], dataset.labels.name)
    assert (prepared.kept, prepared.skipped) == (60, [])
    assert np.abs(np.array(dataset.arrays, int) - ready["gei"][rows]).max() <= 1
    np.testing.assert_array_equal(dataset.labels.frame_count, ready["frames"][rows])


def test_real_casia_a_walks_all_face_left(shared, source):
    # nhz's walks go in the other order than fyc's.
    dataset, _ = built("casia_a/gei", unpacked(shared, "casia_a", source, ("fyc/00", "nhz/00")))
    assert dataset.labels.name.tolist()[3:5] == ["fyc-00_4", "nhz-00_1"]
    assert dataset.labels.walk.tolist() == [1, 2, 3, 4] * 2
    for gei in np.array(dataset.arrays, float):
        first = dataset.arrays[0]
        assert np.abs(gei - first).sum() < np.abs(np.roll(gei[:, ::-1], 1, 1) - first).sum()


def test_real_alphapose_files_go_through_a_manifest(shared, source):
    files = sorted(unpacked(shared, "psymo_sample", source, ("0/000_90", "1/001_90")).glob("*/*"))
    rows = [f"{file},{file.parent.name},nm,{number},90" for number, file in enumerate(files)]
    dataset, _ = built("custom/keypoints", manifest(source, *rows))
    frames = [len({row["image_id"] for row in json.loads(file.read_text())}) for file in files]
    assert len(dataset.labels) == len(files) == 32
    assert dataset.labels.frame_count.sum() > 0.9 * sum(frames)


def test_real_alphapose_files_reach_a_gallery_and_probe_table(shared, source, tmp_path):
    people = [f"{person}/00{person}_90" for person in range(4)]
    rows = []
    for file in sorted(unpacked(shared, "psymo_sample", source, tuple(people)).glob("*/*")):
        person, view, direction, repeat, condition = file.stem.split("_")
        rows.append(f"{file},{person},{condition},{1 + int(direction) + 2 * int(repeat)},{view}")
    dataset, _ = built("custom/keypoints", manifest(source, *rows))
    gaitjax.import_torch(shared / "data/gaitgraph_resgcn-n39-r8_coco_seq_60.pth", tmp_path / "run")
    with pytest.raises(GaitjaxError, match=r"not from a picture of 320 × 240.*--camera"):
        gaitjax.evaluate(tmp_path / "run", dataset.name)
    built("custom/keypoints", manifest(source, *rows), camera="1920x1080@30")
    results = gaitjax.evaluate(tmp_path / "run", dataset.name)
    assert [results[probes]["probes"] for probes in ("nm", "bg", "cl")] == [8, 8, 8]
    assert results["nm"]["same_view"] > 25  # Chance, among four people.


@pytest.mark.extra("ai_edge_litert")
def test_real_videos_become_geis(shared, source, monkeypatch):
    monkeypatch.setenv("GAITJAX_POSE_MODEL", str(shared / "data/pose_landmarker_full.task"))
    for name in ("001-nm-01-090.avi", "001-bkgrd-090.avi"):
        (source / name).symlink_to(shared / "data/casia_b_videos" / name)
    dataset, prepared = built("casia_b/gei", source)
    ready = np.load(shared / "data/casia_b_gei.npz")
    (expected,) = ready["gei"][ready["name"] == "001-nm-01-090"]
    assert np.corrcoef(dataset.arrays[0].ravel(), expected.ravel())[0, 1] > 0.995
    assert "bkgrd" in prepared.skipped[0].name


@pytest.mark.extra("ai_edge_litert")
def test_real_video_frames_become_keypoints(shared, source, monkeypatch):
    monkeypatch.setenv("GAITJAX_POSE_MODEL", str(shared / "data/pose_landmarker_full.task"))
    video = cv2.VideoCapture(str(shared / "data/casia_b_videos/001-nm-01-090.avi"))
    (source / "abc/00_1").mkdir(parents=True)
    for number in range(int(video.get(cv2.CAP_PROP_FRAME_COUNT))):
        frame = video.read()[1]
        if number % 2 == 0:
            cv2.imwrite(str(source / f"abc/00_1/abc-00_1-{number // 2}.bmp"), frame)
    dataset, _ = built("casia_a/keypoints", source, camera=Camera(320, 240, 12.5))
    assert (dataset.labels.name.tolist(), dataset.camera) == (["abc-00_1"], CASIA_B_CAMERA)
    # CASIA's own silhouettes of this walk number 56, from right to left.
    assert dataset.labels.frame_count[0] == pytest.approx(56, abs=16)
    hips = dataset.arrays[0][:, 11, 0]
    assert hips[0] > 250 and hips[-1] < 70
