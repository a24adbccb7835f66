"""Pose files of synthetic walkers who stand, turn and return, or who are no walkers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gaitjax
from gaitjax.cli import main
from gaitjax.data.camera import stated_camera
from gaitjax.data.synthetic import keypoint_walk
from gaitjax.data.walk import CASIA_B_CAMERA, PoseWalk
from gaitjax.errors import GaitjaxError
from gaitjax.inputs import read_walks
from gaitjax.io.pose_csv import write_pose_csv
from gaitjax.walkers import Figure, named_passes, walks_in_file

PEOPLE, VIEWS = st.integers(1, 200), st.sampled_from(range(0, 181, 18))


def poses(person=1, view=90):
    return keypoint_walk(person, "nm", 1, view).keypoints


def standing(pose, count, jitter=0.5):
    return pose + np.random.default_rng(0).normal(0, jitter, (count, 17, 3)) * (1, 1, 0)


def cut(*parts, numbers=None):
    keypoints = np.concatenate(parts).astype(np.float32)
    numbers = np.arange(len(keypoints)) if numbers is None else numbers
    return walks_in_file("w", [PoseWalk("w", keypoints, numbers)])


@given(person=PEOPLE, view=VIEWS, step=st.sampled_from([1, 2, 40]))
def test_a_plain_walk_stays_as_it_is_from_any_side(person, view, step):
    keypoints = poses(person, view)[:: 2 if step == 2 else 1]
    (walk,) = cut(keypoints, numbers=step * np.arange(len(keypoints)))
    assert walk.name == "w"
    np.testing.assert_array_equal(walk.keypoints, keypoints)


@given(person=PEOPLE, view=st.sampled_from([36, 90, 144]), wait=st.integers(30, 400))
def test_standing_is_left_out(person, view, wait):
    walking = poses(person, view)
    (walk,) = cut(standing(walking[0], wait), walking, standing(walking[-1], wait))
    np.testing.assert_allclose(walk.frames[[0, -1]], [wait, wait + len(walking)], atol=5)


@given(person=PEOPLE, view=st.sampled_from([0, 54, 90]), count=st.integers(2, 5))
def test_pacing_gives_one_pass_per_direction(person, view, count):
    there = poses(person, view)
    walks = cut(*(there[:: (-1) ** n] for n in range(count)))
    assert [walk.name for walk in walks] == [f"w-pass{n + 1}" for n in range(count)]
    for n, walk in enumerate(walks):
        assert set(walk.frames // len(there)) == {n}


def test_a_walk_away_from_the_camera_counts_although_the_legs_drown_in_jitter():
    away = poses(view=180)
    (walk,) = cut(away + standing(0, len(away), 1.5))
    assert walk.frame_count > 0.8 * len(away)


def test_a_treadmill_is_a_walk():
    walking = poses()
    (walk,) = cut(walking - walking[:, 11:12] * (1, 0, 0))
    assert walk.frame_count == len(walking)


@pytest.mark.parametrize(
    ("keypoints", "cause"),
    [
        (standing(poses()[9], 80, 0), "legs do not move"),
        (standing(poses()[9], 80, 1.5), "legs do not move"),
        (standing(poses()[9], 20) + np.arange(20)[:, None, None] * (4, 0, 0), "legs do not move"),
        (standing(poses()[9], 80, 25), "no human body"),
        (poses() * np.where(np.arange(17) > 12, 0, 1)[:, None], "cut off"),
    ],
)
def test_what_is_no_walker_is_skipped_with_the_cause(tmp_path, keypoints, cause):
    np.save(tmp_path / "odd.npy", keypoints)
    walks, (skipped,) = read_walks([tmp_path], "keypoints")
    assert not walks
    assert cause in skipped.reason


def test_a_public_sets_walk_is_not_cut(tmp_path):
    paced = np.concatenate([poses(), poses()[::-1]])
    names = ("075-nm-01-090", "hall")
    write_pose_csv(tmp_path / "a.csv", [PoseWalk(n, paced, np.arange(len(paced))) for n in names])
    found = [walk.name for walk in read_walks([tmp_path / "a.csv"], "keypoints")[0]]
    assert found == ["075-nm-01-090", "hall-pass1", "hall-pass2"]


@pytest.mark.parametrize(
    ("way", "start", "shade", "names"),
    [
        (-1, 500, 60, ["w-pass1", "w-pass2"]),
        (1, 500, 60, ["w-walker1", "w-walker2"]),
        (-1, 500, 200, ["w-walker1", "w-walker2"]),
        (-1, 20, 60, ["w-walker1", "w-walker2"]),
    ],
)
def test_only_somebody_who_returns_in_like_clothes_is_the_same_walker(way, start, shade, names):
    def figure(keypoints, start, shade):
        count = len(keypoints)
        return Figure(keypoints, start + np.arange(count), np.ones(count, bool), np.full(3, shade))

    figures = [figure(poses(), 0, 50), figure(poses()[::way], start, shade)]
    assert [one.name for one in named_passes("w", "w", figures, 25)] == names


@pytest.mark.parametrize(("size", "last"), [(1.01, "w-pass2"), (1.08, "w-walker2")])
def test_in_a_pose_file_whoever_returns_must_be_as_tall(size, last):
    there, numbers = poses(), np.arange(len(poses()))
    back = PoseWalk("", there[::-1] * (size, size, 1), 500 + numbers)
    assert walks_in_file("w", [PoseWalk("", there, numbers), back])[1].name == last


@pytest.mark.parametrize(
    ("scale", "camera"),
    [
        ((4.5, 4.5), "1440x1080"),
        ((0.5, 0.5), "160 X 120 @ 25"),
        ((1 / 320, 1 / 240), "640×480@25,0"),
    ],
)
def test_other_coordinates_need_their_camera_and_are_then_the_same_walk(
    trained, tmp_path, capsys, scale, camera
):
    np.save(tmp_path / "plain.npy", middle := poses()[10:50])
    np.save(tmp_path / "other.npy", middle * (*scale, 1))
    run, out = trained("skeleton_best"), tmp_path / "e.npz"
    assert main(["embed", str(run), str(tmp_path / "other.npy"), f"--out={out}"]) == 1
    assert "--camera=" in capsys.readouterr().err
    main(["embed", str(run), str(tmp_path / "other.npy"), f"--out={out}", f"--camera={camera}"])
    plain = gaitjax.embed(run, tmp_path / "plain.npy").embedding
    np.testing.assert_allclose(np.load(out)["embedding"], plain, atol=2e-3)


def test_a_walk_from_edge_to_edge_tells_its_picture_if_only_one_fits():
    def placed(width, lines):
        keypoints = poses() * (lines / 240, lines / 240, 1)
        x = keypoints[..., 0]
        x += np.linspace(width - x[0].max(), -x[-1].min(), len(x))[:, None]
        return PoseWalk("w", keypoints, np.arange(len(x))).placed_for(CASIA_B_CAMERA).camera

    assert placed(1280, 960) == (1280, 960, 25)
    for width, lines in ((1280, 720), (1100, 960)):  # 1280 × 960 fits the first too.
        with pytest.raises(GaitjaxError, match="--camera"):
            placed(width, lines)


def test_a_camera_that_is_too_small_for_the_keypoints_is_refused(tmp_path):
    np.save(tmp_path / "large.npy", poses() * (4.5, 4.5, 1))
    (skipped,) = read_walks([tmp_path], "keypoints", camera="320x240")[1]
    assert "not from a picture of 320 × 240" in skipped.reason


@pytest.mark.parametrize("text", ["1920", "1920x", "0x10", "10x10@0", "1920 1080 30"])
def test_a_bad_camera_is_refused(text):
    with pytest.raises(GaitjaxError, match="camera"):
        stated_camera(text)


def test_walks_of_one_name_are_told_apart_by_path(tmp_path):
    for place in ("ann/day/walk.npy", "bob/day/walk.npy", "bob/day/other.npy"):
        (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
        np.save(
            tmp_path / place,
            np.concatenate([poses(), poses()[::-1]])[: 200 if "ann" in place else 50],
        )
    names = [walk.name for walk in read_walks([tmp_path], "keypoints")[0]]
    assert names == ["walk (ann)-pass1", "walk (ann)-pass2", "other", "walk (bob)"]


def test_each_of_alphaposes_real_walks_gives_a_pass(extracted):
    """Some walkers come in from beside the camera, and their first poses are wild."""
    walks, skipped = read_walks(sorted(extracted("psymo_sample").rglob("003_*.json")), "keypoints")
    assert (len(walks), skipped) == (48, [])


def test_other_tools_cases(cases):
    assert not read_walks(
        [cases / "not-a-walker" / f"{n}.npy" for n in ("frozen", "random")], "keypoints"
    )[0]
    assert len({walk.name for walk in read_walks([cases / "same-names"], "gei")[0]}) == 2
    shares, pixels = (cases / "normalised-keypoints" / name for name in ("probe1", "p1.npy"))
    one, other = read_walks([shares, pixels], "keypoints", camera="320x240")[0]
    np.testing.assert_allclose(one.keypoints, other.keypoints, atol=0.01)
