"""MediaPipe, silhouettes and GaitGraph's released weights on CASIA-B's videos."""

import json

import cv2
import numpy as np
import pytest

from gaitjax.cli import main
from gaitjax.data.synthetic import gei_walk
from gaitjax.errors import GaitjaxError
from gaitjax.inputs import read_walks
from gaitjax.recognition import Recognizer
from gaitjax.runs import import_torch, load_model
from gaitjax.vision import video_geis, video_keypoints, video_silhouettes
from gaitjax.vision.extract import extract

pytestmark = pytest.mark.extra("ai_edge_litert")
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


@pytest.mark.parametrize("name", PROBES[-1:])
def test_so_is_a_copy_at_1280_by_960_and_50_fps(clips, recognizer, video, tmp_path, name):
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


def test_a_camera_that_follows_the_walker_gives_the_same_gei(clips, ready_made, tmp_path):
    for index, frame in enumerate(frames_of(clips / "003-nm-01-090.avi")[50:90]):
        wide = np.pad(frame, ((0, 0), (300, 300), (0, 0)), mode="edge")
        cv2.imwrite(str(tmp_path / f"{index}.bmp"), wide[:, 260 - 4 * index :][:, :547, ::-1])
    (walk,) = video_geis(tmp_path)
    assert walk.frame_count >= 35
    assert correlation(walk.gei, ready_made["003-nm-01-090"]) > 0.98


@pytest.mark.parametrize("name", PROBES[-3:])
def test_geis_match_the_ready_made_ones(clips, ready_made, name):
    (walk,) = video_geis(clips / f"{name}.avi")
    assert correlation(walk.gei, ready_made[name]) >= 0.998


def test_a_shirt_that_matches_the_wall_is_still_body(clips, ready_made):
    """CASIA-B's own silhouettes lose it, as subtraction alone does."""
    own, (walk,) = ready_made["002-nm-01-090"], video_geis(clips / "002-nm-01-090.avi")
    (subtracted,) = video_geis(clips / "002-nm-01-090.avi", method="background")
    assert correlation(subtracted.gei, own) > 0.99
    assert walk.gei[12:28, 30:34].min() > 220 > 150 > own[12:28, 30:34].min()


def test_the_readmes_example_names_a_video_at_another_frame_rate(clips, video, tmp_path):
    office = Recognizer("silhouette_best", tmp_path / "office.npz")
    for person in PEOPLE[:2]:
        office.enroll(person, clips / f"{person}-nm-01-090.avi")
    frames = frames_of(clips / "001-bg-01-090.avi")[:, :, ::-1].repeat(2, axis=0)
    (walk,) = video_silhouettes(video(tmp_path / "other_way.mp4", frames, fps=50))
    assert 50 < walk.frame_count < len(frames) / 2
    assert office.identify(walk).walks[0].person == "001"


@pytest.fixture(scope="module")
def by_gei(clips, tmp_path_factory):
    five = Recognizer("gei_best", tmp_path_factory.mktemp("five") / "gallery.npz")
    for person in PEOPLE:
        five.enroll(person, clips / f"{person}-nm-01-090.avi")
    return five


def names(recognizer, inputs):
    return {walk.name: walk.person for walk in recognizer.identify(inputs).walks}


@pytest.mark.parametrize(
    ("pattern", "right"),
    [
        ("standing-first/002*", {"002-nm-01": "002"}),
        ("turning/003*", {f"003-nm-01-pass{n}": "003" for n in (1, 2)}),
        (
            "framing/*",
            dict.fromkeys(("handheld", "letterbox", "twopass-pass1", "twopass-pass2"), "001"),
        ),
        ("containers/browser*", {"browser": "001"}),
    ],
)
def test_pauses_turns_framing_and_odd_rates_get_the_right_names(
    cases, recognizer, by_gei, pattern, right
):
    geis = read_walks(sorted(cases.glob(pattern)), "gei")[0]
    assert names(by_gei, geis) == right
    assert names(recognizer, [walk.footage.skeletons for walk in geis]) == right


def test_shadows_are_not_body(clips, cases, tmp_path):
    office = Recognizer("gei_best", tmp_path / "office.npz")
    office.enroll("A", cases / "wall-shadow/a1.mp4")
    office.enroll("B", cases / "wall-shadow/b1.mp4")
    assert names(office, cases / "wall-shadow/b2.mp4") == {"b2": "B"}
    (shaded,), (plain,) = map(
        video_geis, (cases / "floor-shadow/003-nm-01.mp4", clips / "003-nm-01-090.avi")
    )
    assert correlation(shaded.gei, plain.gei) > 0.997


def test_every_command_finds_the_same_four_passes(clips, cases, tmp_path):
    clip = "back-and-forth/pace.mp4"
    four = [f"{(cases / clip).stem}-pass{n}" for n in (1, 2, 3, 4)]
    assert Recognizer("gei_best", tmp_path / "g.npz").enroll("Ann", cases / clip).added == four
    assert [walk.name for walk in extract(cases / clip, tmp_path / "w.csv").walks] == four


@pytest.mark.parametrize(
    ("clip", "cause"),
    [
        ("legs-out-of-frame/walk.mp4", "cut off by the picture"),
        ("not-a-walker/box.mp4", "no person"),
    ],
)
def test_what_shows_no_whole_walker_is_refused_with_the_cause(clips, cases, clip, cause):
    with pytest.raises(GaitjaxError, match=cause):
        video_geis(cases / clip)


def test_a_small_grey_walker_and_wide_pixels(clips, cases):
    assert len(video_geis(cases / "no-person-found/walk.mp4")) == 1
    narrow, square = read_walks([cases / "non-square-pixels"], "gei")[0]
    own, *others = load_model("gei_best").embed(
        [narrow, square, *(gei_walk(n, "nm", 1, 90) for n in range(20, 30))]
    )
    apart = np.linalg.norm(others - own, axis=1)
    assert apart[0] < 0.75 * apart[1:].min()


def test_keypoints_of_any_resolution_get_the_right_name(cases, recognizer):
    right = {f"001_{lines}p": "001" for lines in (240, 480, 1080)}
    assert names(recognizer, cases / "other-resolution") == right


def test_an_overlay_names_the_walker(clips, by_gei, tmp_path):
    by_gei.identify(clips / "001-nm-02-090.avi", overlay=tmp_path)
    drawn, plain = map(
        frames_of, (tmp_path / "001-nm-02-090.overlay.mp4", clips / "001-nm-02-090.avi")
    )
    changed = np.abs(drawn.astype(int) - plain).max(-1) > 60
    assert not changed[:30].any()
    # The head's top is at row 50, and the name stands above it.
    assert changed[60, :48].sum() > 50 < changed[60, 70:].sum()
