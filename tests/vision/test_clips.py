import subprocess
import sys
import tracemalloc
from fractions import Fraction

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaitjax.data.walk import Camera
from gaitjax.errors import GaitjaxError
from gaitjax.io import limits
from gaitjax.vision import video_geis, video_keypoints
from gaitjax.vision.clips import find_clip, open_clip


def clip_at(path, fps=None):
    return open_clip(find_clip(path), fps)


def test_a_video_gives_numbered_rgb_frames(tmp_path, video, drawn):
    clip = clip_at(video(tmp_path / "Zoë 100%d.mp4", drawn(), fps=50))
    numbers, images = zip(*clip.frames(), strict=True)
    assert (clip.name, clip.camera, clip.length) == ("Zoë 100%d", Camera(128, 96, 50), 30)
    assert numbers == tuple(range(1, 31))
    np.testing.assert_allclose(images[10][40, 25], (255, 60, 60), atol=12)


def test_frames_go_by_number_and_a_missing_one_is_a_gap(tmp_path, drawn):
    for number, image in enumerate(drawn(12)):
        if number != 5:
            cv2.imwrite(str(tmp_path / f"frame{number}.png"), image[..., ::-1])
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    clip = clip_at(tmp_path, fps=30)
    frames = dict(clip.frames())
    assert clip.camera == Camera(128, 96, 30)
    assert list(frames) == [0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11]
    np.testing.assert_array_equal(frames[10], list(drawn(12))[10])

    cv2.imwrite(str(tmp_path / "frame7.png"), np.zeros((8, 8), np.uint8))
    with pytest.raises(GaitjaxError, match=r"frame7\.png differs in size"):
        list(clip.frames())


@given(share=st.floats(0, 0.9), suffix=st.sampled_from([".avi", ".mp4", ".mkv"]))
def test_a_video_that_lost_frames_is_refused_by_name(tmp_path_factory, video, share, suffix):
    noise = np.random.default_rng(0).integers(0, 255, (30, 48, 64, 3), np.uint8)
    path = video(tmp_path_factory.mktemp("cut") / f"walk{suffix}", noise)
    path.write_bytes(path.read_bytes()[: int(0.9 * share * path.stat().st_size)])
    with pytest.raises(GaitjaxError, match=rf"walk\{suffix} is (cut off|empty)"):
        list(clip_at(path).frames())


def test_limits_are_checked_before_decoding(tmp_path, video, drawn, monkeypatch):
    path = video(tmp_path / "walk.avi", drawn())
    monkeypatch.setattr(limits, "MAX_IMAGE_PIXELS", 10_000)
    with pytest.raises(GaitjaxError, match="over 10,000 pixels"):
        clip_at(path)
    monkeypatch.undo()
    monkeypatch.setattr("gaitjax.data.walk.MAX_FRAMES", 29)
    with pytest.raises(GaitjaxError, match="more than 29 frames"):
        clip_at(path)


def test_an_address_is_only_a_path_that_does_not_exist():
    with pytest.raises(GaitjaxError, match="does not exist"):
        video_keypoints("http://walk.invalid/walk.mp4")


def test_a_playlist_reaches_no_other_file(tmp_path, video, drawn, monkeypatch):
    monkeypatch.chdir(tmp_path)
    video(tmp_path / "private.avi", drawn())
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile private.avi\n")
    with pytest.raises(GaitjaxError, match="not a video"):
        clip_at(tmp_path / "list.mp4")


def counting(count):
    """A frame's shade is four times its index."""
    return [np.full((32, 48, 3), 20 + 4 * index, np.uint8) for index in range(count)]


def indices(clip):
    return {number: round((image.mean() - 19) / 4) for number, image in clip.frames()}


@pytest.mark.parametrize(
    "suffix", [".mp4", ".mov", ".mkv", ".avi", ".ts", ".m2ts", ".h264", ".asf", ".flv"]
)
def test_every_container_gives_each_frame_once_and_in_order(tmp_path, video, suffix):
    clip = clip_at(video(tmp_path / f"a{suffix}", counting(40), 30, "libx264", bf="2", qp="1"))
    assert clip.camera.fps == pytest.approx(30, rel=0.011)
    assert indices(clip) == {index + 1: index for index in range(40)}


@given(steps=st.lists(st.sampled_from([17, 30, 33, 37, 50, 67, 400]), min_size=10, max_size=50))
def test_each_frame_stands_at_its_time_stamp(tmp_path_factory, video, steps):
    times = np.cumsum([0, *steps])
    path = tmp_path_factory.mktemp("uneven") / "a.mkv"
    clip = clip_at(video(path, counting(len(times)), 25, "libx264", times, qp="1"))
    shown = indices(clip)
    for number, index in shown.items():
        misses = np.abs(times - 1000 * (number - 1) / clip.camera.fps)
        assert misses[index] <= min(misses.min() + 0.01, max(45, 500 / clip.camera.fps) + 0.01)
    assert len(set(shown.values())) > 0.25 * len(times)


def test_a_fast_video_is_thinned(tmp_path, video):
    clip = clip_at(video(tmp_path / "a.mp4", counting(40), 120, "libx264", qp="1"))
    assert (clip.camera.fps, list(indices(clip).values())) == (60, list(range(0, 40, 2)))


@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_a_phones_rotation_and_wide_pixels_are_undone(tmp_path, video, drawn, turns):
    def as_stored(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(90 * turns)

    upright = list(drawn(12))
    stored = [np.rot90(image, -turns)[:, ::2] for image in upright]
    clip = clip_at(video(tmp_path / "a.mp4", stored, codec="libx264", prepare=as_stored))
    assert clip.camera == Camera(128, 96, 25)
    assert np.abs(dict(clip.frames())[11].astype(int) - upright[10]).mean() < 3


@pytest.mark.parametrize("bars", [(16, 0), (0, 24), (8, 8)])
def test_black_bars_are_not_picture(tmp_path, video, drawn, bars):
    padded = [np.pad(image, [(n, n) for n in (*bars, 0)]) for image in drawn(12)]
    clip = clip_at(video(tmp_path / "a.mp4", padded, codec="libx264"))
    assert clip.camera == Camera(128, 96, 25)
    assert np.abs(dict(clip.frames())[11].astype(int) - list(drawn(12))[10]).mean() < 3


def test_a_black_scene_or_ceiling_is_no_bar(tmp_path, video, drawn):
    night = [image * (image[..., :1] > 128) for image in drawn(55)]
    ceiling = [np.pad(image[20:], [(20, 0), (0, 0), (0, 0)]) for image in drawn()]
    for name, images in (("night", night), ("ceiling", ceiling)):
        assert clip_at(video(tmp_path / f"{name}.mp4", images)).camera == Camera(128, 96, 25)


def test_other_tools_files_are_whole(cases):
    lengths = {p.name: len(list(clip_at(p).frames())) for p in (cases / "containers").iterdir()}
    same = dict.fromkeys(("base.mp4", "browser.webm", "longaudio.mkv"), 106)
    assert lengths == same | {"trimmed.mp4": 91, "vfr.mp4": 211}


def test_memory_does_not_grow_with_the_clips_length(tmp_path, video, drawn, figures):
    def peak(count):
        path = video(tmp_path / f"{count}.avi", [*drawn(40), *drawn(count, visible=False)])
        tracemalloc.start()
        assert len(video_geis(path)) == 1
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(600) < 1.2 * peak(60)


def test_importing_loads_neither_jax_nor_mediapipe():
    code = "import sys, gaitjax.vision.extract; print({'jax', 'ai_edge_litert'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
