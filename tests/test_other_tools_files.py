"""Masks and poses as other tools save them give the same walk as a plain file, or a refusal."""

import json
import pickle

import cv2
import numpy as np
import pytest
from PIL import Image

import gaitjax
from gaitjax.data import synthetic
from gaitjax.data.names import walker_of
from gaitjax.data.walk import PoseWalk
from gaitjax.inputs import read_walks
from gaitjax.io.pose_csv import write_pose_csv
from gaitjax.io.recordings import find_recordings

POSES = synthetic.keypoint_walk(1, "nm", 1, 90).keypoints[:20]
MASKS = synthetic.silhouettes(1, "nm", 1, 90)[20:26]


def read(path, kind="keypoints"):
    walks, skipped = read_walks([path], kind)
    assert not skipped
    return walks


def saved(folder, content):
    if isinstance(content, np.ndarray):
        np.save(folder / "walk.npy", content)
    elif isinstance(content, tuple):
        np.savez(folder / "walk.npz", *content)
    else:
        (folder / "walk.json").write_text(json.dumps(content))
    return next(folder.glob("walk.*"))


def alphapose(poses, numbers=range(1000)):
    frames = zip(numbers, poses, strict=False)
    return [{"image_id": f"{n}.jpg", "keypoints": pose.ravel().tolist()} for n, pose in frames]


def mmpose(columns=2):
    def person(pose):
        return {"keypoints": pose[:, :columns].tolist(), "keypoint_scores": pose[:, 2].tolist()}

    return [{"frame_id": n, "instances": [person(pose)]} for n, pose in enumerate(POSES)]


def demo_file(first_joint):
    return {"meta_info": {"keypoint_id2name": {"0": first_joint}}, "instance_info": mmpose()}


def with_joints(count):
    return np.pad(POSES, [(0, 0), (0, count - 17), (0, 0)], constant_values=7)


SAME = {
    "MMPose's inferencer": mmpose(),
    "MMPose's demo": demo_file("nose"),
    "COCO-WholeBody": alphapose(with_joints(133)),
    "Halpe": with_joints(136),
    "an axis for the person": POSES[:, None],
    "that axis first": POSES[None],
    "scores beside": (POSES[..., 2], POSES[..., :2]),
    "numbered by time": alphapose(POSES, range(0, 10_000, 100)),
}
REFUSED = {
    "on its side": POSES[..., [1, 0, 2]],
    "upside down": alphapose(POSES * [1, -1, 1]),
    "no confidences": POSES - POSES.mean((0, 1)) * [1, 1, 2],
    "not (x, y) in a picture": mmpose(columns=3),
    "starts at root": demo_file("root"),
    "not keypoints beside their scores": (POSES, POSES),
}


@pytest.mark.parametrize("name", SAME)
def test_a_pose_layout_gives_the_same_walk(name, tmp_path):
    (walk,) = read(saved(tmp_path, SAME[name]))
    np.testing.assert_array_equal(walk.keypoints, POSES)


@pytest.mark.parametrize("cause", REFUSED)
def test_other_columns_are_refused_with_the_cause(cause, tmp_path):
    walks, (skipped,) = read_walks([saved(tmp_path, REFUSED[cause])], "keypoints")
    assert not walks and cause in skipped.reason


@pytest.mark.parametrize(("gap", "lengths"), [(40, [20]), (60, [8, 12])])
def test_whoever_comes_after_two_empty_seconds_is_another_walker(gap, lengths, tmp_path):
    numbers = np.arange(20) + gap * (np.arange(20) >= 8)
    walks = read(saved(tmp_path, alphapose(POSES, numbers)))
    assert [walk.frame_count for walk in walks] == lengths


@pytest.mark.parametrize(
    ("starts", "names"),
    [
        (["cam1_ann_", "cam1_bob_"], ["poses-cam1_ann", "poses-cam1_bob"]),
        (["all/ann-", "all/bob-"], ["all-ann", "all-bob"]),
        (["001-nm-01-090-", "002-nm-01-090-"], ["001-nm-01-090", "002-nm-01-090"]),
        (["frame", "frame"], ["poses"]),
    ],
)
def test_rows_in_one_folder_are_told_apart_by_their_names(starts, names, tmp_path):
    file = tmp_path / "poses.csv"
    write_pose_csv(file, [PoseWalk(f"{n}", POSES, 100 * n + np.arange(20)) for n in (0, 1)])
    file.write_text(file.read_text().replace("./0/", starts[0]).replace("./1/", starts[1]))
    assert list(dict.fromkeys(walker_of(walk.name) for walk in read(file))) == names


def by_part(mask, labels):
    return np.uint8((mask > 0) * np.resize(np.repeat(labels, 30), 240)[:, None])


def with_shadow(mask):
    return np.maximum(mask, np.roll(mask, 25, axis=1) // 2)


def in_colours(mask):
    image = Image.fromarray(by_part(mask, [1, 2, 3]), "P")
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 255, 0, 0, 0, 85])
    return image


@pytest.mark.parametrize("kind", ["gei", "silhouettes"])
@pytest.mark.parametrize(
    "labelled", [lambda mask: by_part(mask, [1, 11, 2, 7]), with_shadow, in_colours]
)
def test_masks_with_labels_are_one_walk_of_the_whole_body(labelled, kind, tmp_path):
    np.save(tmp_path / "plain.npy", MASKS)
    (tmp_path / "walk").mkdir()
    for number, image in enumerate(map(labelled, MASKS)):
        image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
        image.save(tmp_path / f"walk/{number}.png")
    (found,), (wanted,) = (read(tmp_path / name, kind) for name in ("walk", "plain.npy"))
    np.testing.assert_array_equal(found.values, wanted.values)


def test_numbered_geis_of_few_grey_levels_stay_geis(tmp_path):
    for person in (1, 2):
        frames = synthetic.silhouette_walk(person, "nm", 1, 90).silhouettes[::3] > 127
        cv2.imwrite(str(tmp_path / f"{person}.png"), np.uint8(255 * frames.mean(0)))
    assert len(read(tmp_path, "gei")) == 2


def test_of_a_walks_several_pickles_the_aligned_masks_count(tmp_path):
    aligned = synthetic.silhouette_walk(1, "nm", 1, 90).silhouettes
    for name, content in (("aligned-sils", aligned), ("sils", MASKS), ("ratios", np.ones(6))):
        (tmp_path / f"090-{name}.pkl").write_bytes(pickle.dumps(content))
    (walk,) = read(tmp_path, "silhouettes")
    np.testing.assert_array_equal(walk.values, aligned)


@pytest.mark.parametrize("suffix", [".ts", ".M2TS", ".h264", ".asf"])
def test_streams_are_videos(suffix, tmp_path):
    (tmp_path / f"walk{suffix}").touch()
    assert [found.format for found in find_recordings([tmp_path], tmp_path / "x")] == ["video"]


def test_names_that_differ_in_case_or_spacing_are_one_person(tmp_path):
    office = gaitjax.Recognizer("gei_best", tmp_path / "office.npz")
    for walk, name in enumerate(["Zoë Strauß", "zoe\u0308  strauss", "Ｚoë\xa0Strauß"], 1):
        assert office.enroll(name, synthetic.gei_walk(1, "nm", walk, 90)).person == "Zoë Strauß"
    assert office.forget("ZOË STRAUSS") == 3
