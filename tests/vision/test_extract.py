import json
import shutil

import av
import cv2
import numpy as np
import pytest

from gaitjax.data.walk import Camera
from gaitjax.errors import GaitjaxError
from gaitjax.inputs import read_walks
from gaitjax.io.pose_csv import read_pose_csv, write_pose_csv
from gaitjax.io.storage import exclusive
from gaitjax.vision.clips import find_clip, open_clip
from gaitjax.vision.extract import extract

pytestmark = pytest.mark.usefixtures("figures")


def tops(path):
    return {walk.name: round(walk.keypoints[5, 0, 1] / 10) * 10 for walk in read_pose_csv(path)[0]}


def test_the_csv_has_the_clips_own_pixels_and_its_camera_is_noted(tmp_path, video, drawn):
    out = tmp_path / "new" / "walks.csv"
    extract([video(tmp_path / "a.avi", drawn(50), fps=50)], out)
    (walk,), _ = read_walks([out], "keypoints")
    assert out.read_text().startswith("image_name,nose_x,nose_y,nose_conf,left_eye_x")
    assert (walk.name, walk.camera) == ("a", Camera(128, 96, 50))
    np.testing.assert_allclose(walk.keypoints[:, 0, 0], 2 * np.arange(50), atol=1)
    assert walk.front_end == "mediapipe"


def test_bad_files_do_not_stop_the_batch(tmp_path, video, drawn):
    clips = tmp_path / "clips"
    whole = video(clips / "good.avi", drawn()).read_bytes()
    video(clips / "nobody.avi", drawn(visible=False))
    (clips / "cut.avi").write_bytes(whole[: -len(whole) // 5])
    (clips / "empty.mp4").touch()
    (clips / "notes.txt").write_text("not a clip")
    result = extract([clips, tmp_path / "typo.avi"], tmp_path / "walks.csv", workers=3)
    assert [walk.name for walk in result.walks] == ["good"]
    reasons = sorted(skipped.reason.removeprefix(f"{tmp_path}/") for skipped in result.skipped)
    starts = ["clips/cut.avi is cut off", "clips/empty.mp4 is empty", "clips/nobody.avi: no person"]
    assert all(map(str.startswith, reasons, [*starts, "typo.avi does not exist"], strict=True))
    assert "Inputs skipped: 4" in result.summary()

    with pytest.raises(GaitjaxError, match="no person was found"):
        extract([clips / "nobody.avi"], tmp_path / "none.csv")
    assert not (tmp_path / "none.csv").exists()


def test_only_new_and_changed_clips_are_done_again(tmp_path, video, drawn, figures):
    out, clips = tmp_path / "walks.csv", tmp_path / "clips"
    for name in ("a", "Zoe\N{COMBINING DIAERESIS}"):
        video(clips / f"{name}.avi", drawn(top=10))
    extract([clips], out)
    video(clips / "a.avi", drawn(top=30))
    video(clips / "c.avi", drawn(top=20))
    figures.calls = 0
    assert extract([clips], out).resumed == 1
    assert figures.calls == 2
    assert tops(out) == {"a": 30, "Zoë": 10, "c": 20}
    assert extract([shutil.move(clips, tmp_path / "moved")], out).resumed == 3


def test_clips_with_one_name_never_replace_each_other(tmp_path, video, drawn):
    out = tmp_path / "walks.csv"
    ann, bob, cy = (
        video(tmp_path / name / "walk.avi", drawn(top=top))
        for name, top in (("ann", 10), ("bob", 20), ("cy", 30))
    )
    extract([ann, bob, ann], out)
    assert "kept from earlier runs: 2" in extract([cy], out).summary()
    extract([cy, bob, ann], out)
    assert tops(out) == {"walk (ann)": 10, "walk (bob)": 20, "walk": 30}


def test_other_files_and_other_writers_are_left_alone(tmp_path, video, drawn):
    clip = video(tmp_path / "a.avi", drawn())
    theirs = tmp_path / "theirs.csv"
    write_pose_csv(theirs, extract([clip], tmp_path / "walks.csv").walks)
    before = theirs.read_bytes()
    with pytest.raises(GaitjaxError, match="extract did not write it"):
        extract([clip], theirs)
    assert theirs.read_bytes() == before
    with pytest.raises(GaitjaxError, match=r"ends in \.csv"):
        extract([clip], clip)
    with (
        exclusive(tmp_path / ".walks.csv.lock", ""),
        pytest.raises(GaitjaxError, match="Another extract"),
    ):
        extract([clip], tmp_path / "walks.csv")


def test_an_overlay_shows_the_skeleton_and_is_no_input(tmp_path, drawn, figures):
    (tmp_path / "walk").mkdir()
    for number, image in enumerate(drawn()):
        cv2.imwrite(str(tmp_path / "walk" / f"{number}.png"), image[..., ::-1])
    extract([tmp_path], tmp_path / "walks.csv")
    for _ in range(2):
        extract([tmp_path], tmp_path / "walks.csv", overlay=tmp_path)
    assert figures.calls == 1
    frames = [image for _, image in open_clip(find_clip(tmp_path / "walk.overlay.mp4")).frames()]
    assert len(frames) == 30
    green = frames[10][..., 1]
    assert green[20:70, 20:30].max() > 110 > green[:, 60:].max()
    with av.open(tmp_path / "walk.overlay.mp4") as overlay:
        assert overlay.streams.video[0].codec_context.name == "h264"
    assert len(read_walks([tmp_path], "gei")[0]) == 1


def test_somebody_elses_file_is_not_replaced_by_an_overlay(tmp_path, video, drawn):
    theirs = video(tmp_path / "out/a.overlay.mp4", drawn(3))
    before = theirs.read_bytes()
    with pytest.raises(GaitjaxError, match="extract did not write it"):
        extract([video(tmp_path / "a.avi", drawn())], tmp_path / "w.csv", overlay=theirs.parent)
    assert theirs.read_bytes() == before


def test_notes_of_format_1_open_and_their_clips_are_cut_into_passes(
    tmp_path, video, drawn, figures
):
    clip, out = video(tmp_path / "a.avi", drawn(), fps=30), tmp_path / "w.csv"
    extract([clip], out)
    notes = {"camera": {"width": 128, "height": 96, "fps": 30}, "clip": "a", "source": str(clip)}
    stored = {"format": 1, "walks": {"a": notes | {"digest": "0" * 64}}}
    (tmp_path / "w.cameras.json").write_text(json.dumps(stored))
    (walk,), _ = read_walks([out], "keypoints")
    assert (walk.camera, walk.front_end) == ((128, 96, 30), "")
    assert (extract([clip], out).resumed, figures.calls, list(tops(out))) == (0, 2, ["a"])
