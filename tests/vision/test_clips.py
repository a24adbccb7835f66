import subprocess
import sys
import tracemalloc

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaitjax.data.walk import Camera
from gaitjax.errors import GaitjaxError
from gaitjax.io import limits
from gaitjax.vision import video_geis, video_keypoints
from gaitjax.vision.background import Background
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
    monkeypatch.setattr("gaitjax.data.walk.MAX_FRAMES", 29)
    with pytest.raises(GaitjaxError, match="more than 29 frames"):
        clip_at(path)


def test_an_address_is_only_a_path_that_does_not_exist():
    with pytest.raises(GaitjaxError, match="does not exist"):
        video_keypoints("http://walk.invalid/walk.mp4")


def test_memory_does_not_grow_with_the_clips_length(tmp_path, video, drawn):
    def peak(count):
        clip = clip_at(video(tmp_path / f"{count}.avi", drawn(count)))
        tracemalloc.start()
        background = Background(clip)
        assert sum(len(background.blobs(image)) for _, image in clip.frames()) == count
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(720) < 1.2 * peak(90)


def test_the_background_ignores_exposure_and_notices_a_moving_camera(tmp_path, video):
    scene = cv2.resize(np.random.default_rng(0).integers(60, 180, (12, 24, 3), np.uint8), (192, 96))
    flicker = [cv2.convertScaleAbs(scene, alpha=1 + 0.3 * np.sin(n)) for n in range(30)]
    background = Background(clip_at(video(tmp_path / "flicker.avi", flicker)))
    assert background.is_steady
    assert not any(background.blobs(image) for image in flicker)

    pan = video(tmp_path / "pan.avi", [np.roll(scene, 2 * n, axis=1) for n in range(30)])
    with pytest.raises(GaitjaxError, match="fixed camera"):
        video_geis(pan, method="background")


def test_importing_loads_neither_jax_nor_mediapipe():
    code = "import sys, gaitjax.vision.extract; print({'jax', 'mediapipe'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
