"""MediaPipe, silhouettes and GaitGraph's released weights on CASIA-B's videos."""

import json

import cv2
import numpy as np
import pytest

from gaitjax.cli import main
from gaitjax.errors import GaitjaxError
from gaitjax.recognition import Recognizer
from gaitjax.runs import import_torch
from gaitjax.vision import video_geis, video_keypoints, video_silhouettes
from gaitjax.vision.extract import extract

pytestmark = pytest.mark.extra("mediapipe")
PEOPLE = ("001", "002", "003", "004", "006")
PROBES = [f"001-{walk}-090" for walk in ("nm-02", "nm-03", "nm-04", "nm-05", "bg-01", "cl-01")]


@pytest.fixture(scope="module")
def clips(shared):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GAITJAX_POSE_MODEL", str(shared / "data" / "pose_landmarker_full.task"))
        yield shared / "data" / "casia_b_videos"


@pytest.fixture(scope="module")
def extraction(clips, tmp_path_factory):
    return extract([clips], tmp_path_factory.mktemp("extraction") / "walks.csv", workers=2)


@pytest.fixture(scope="module")
def recognizer(shared, extraction):
    folder = extraction.out.parent
    run = import_torch(shared / "data" / "gaitgraph_resgcn-n39-r8_coco_seq_60.pth", folder / "run")
    recognizer = Recognizer(run, folder / "gallery.npz")
    for person in PEOPLE:
        recognizer.enroll(person, extraction.out, only=[f"{person}-nm-01-090"])
    return recognizer


@pytest.fixture(scope="module")
def ready_made(shared):
    stored = np.load(shared / "data" / "casia_b_gei.npz")
    return dict(zip(stored["name"], stored["gei"], strict=True))


def frames_of(path):
    capture, frames = cv2.VideoCapture(str(path)), []
    while (frame := capture.read())[0]:
        frames.append(frame[1][..., ::-1].copy())
    return np.array(frames)


def moving(frames):
    return np.abs(frames - np.median(frames[::4], axis=0).astype(np.int16)).max(-1) > 35


def correlation(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


def test_keypoints_lie_on_the_walker_whenever_all_of_them_is_in_view(clips, extraction):
    assert len(extraction.walks) == 11
    for walk in extraction.walks:
        columns = moving(frames_of(clips / f"{walk.name}.avi")).sum(1) > 3
        whole = 1 + np.flatnonzero((columns.sum(1) > 15) & ~columns[:, [0, 1, -2, -1]].any(1))
        assert len(whole) > 40
        assert np.isin(whole, walk.frames).mean() >= 0.95
        hips = walk.keypoints[np.isin(walk.frames, whole), 11:13, 0].mean(1).astype(int)
        assert columns[np.intersect1d(whole, walk.frames) - 1, hips].all()


def test_the_background_clip_has_no_person(clips, extraction):
    (skipped,) = extraction.skipped
    assert "001-bkgrd-090.avi: no person was found" in skipped.reason
    with pytest.raises(GaitjaxError, match="no person was found"):
        video_geis(clips / "001-bkgrd-090.avi")


def test_the_other_walks_of_001_are_identified(extraction, recognizer, capsys):
    run, gallery = recognizer.model.folder.path, recognizer.gallery
    assert main(["identify", str(run), f"--gallery={gallery}", str(extraction.out), "--json"]) == 0
    output = capsys.readouterr()
    nearest = {walk["name"]: walk["matches"][0]["person"] for walk in json.loads(output.out)}
    assert [nearest[name] for name in PROBES] == ["001"] * 6
    assert "only a ranking" in output.err


@pytest.mark.parametrize("name", PROBES)
def test_so_are_copies_at_1280_by_960_and_50_fps(clips, recognizer, video, tmp_path, name):
    large = (cv2.resize(frame, (1280, 960)) for frame in frames_of(clips / f"{name}.avi"))
    copy = video(tmp_path / "copy.mp4", (frame for frame in large for _ in range(2)), fps=50)
    assert [walk.person for walk in recognizer.identify(copy).walks] == ["001"]


def test_two_people_who_cross_stay_apart(clips, recognizer, ready_made, video, tmp_path, capfd):
    behind = frames_of(clips / "003-nm-01-090.avi")[30:110]
    front = frames_of(clips / "004-nm-01-090.avi")[59:139, :, ::-1]
    path = video(tmp_path / "two.mp4", np.where(moving(front)[..., None], front, behind))

    walks = video_keypoints(path)
    assert capfd.readouterr() == ("", "")
    steps = [np.diff(walk.keypoints[:, 11:13, 0].mean(1)[::4]) for walk in walks]
    assert sorted(set(np.sign(step)) for step in steps) in ([{1}, {-1}], [{-1}, {1}])
    assert min(len(walk.frames) for walk in walks) > 50
    assert {walk.person for walk in recognizer.identify(walks).walks} == {"003", "004"}
    with pytest.raises(GaitjaxError, match="two shows 2 walkers"):
        recognizer.enroll("someone", walks)

    geis = video_geis(path, leftward=True)
    assert len(geis) == 2
    for person in ("003", "004"):
        assert max(correlation(w.gei, ready_made[f"{person}-nm-01-090"]) for w in geis) > 0.98


def test_a_camera_that_follows_the_walker_gets_mediapipes_mask(clips, ready_made, tmp_path):
    """547 pixels is a width whose mask MediaPipe cannot return."""
    for index, frame in enumerate(frames_of(clips / "003-nm-01-090.avi")[50:90]):
        wide = np.pad(frame, ((0, 0), (300, 300), (0, 0)), mode="edge")
        cv2.imwrite(str(tmp_path / f"{index}.bmp"), wide[:, 260 - 4 * index :][:, :547, ::-1])
    (walk,) = video_geis(tmp_path)
    assert walk.frame_count >= 35
    assert correlation(walk.gei, ready_made["003-nm-01-090"]) > 0.98


@pytest.mark.parametrize("name", ["001-nm-01-090", *PROBES, "002-nm-01-090"])
def test_geis_match_the_ready_made_ones(clips, ready_made, name):
    (walk,) = video_geis(clips / f"{name}.avi")
    assert correlation(walk.gei, ready_made[name]) >= 0.995


def test_the_readmes_example_names_a_video_at_another_frame_rate(clips, video, tmp_path):
    office = Recognizer("silhouette_best", tmp_path / "office.npz")
    for person in PEOPLE[:3]:
        office.enroll(person, clips / f"{person}-nm-01-090.avi")
    frames = frames_of(clips / "001-bg-01-090.avi")[:, :, ::-1].repeat(2, axis=0)
    (walk,) = video_silhouettes(video(tmp_path / "other_way.mp4", frames, fps=50))
    assert 50 < walk.frame_count < len(frames) / 2
    assert office.identify(walk).walks[0].person == "001"
