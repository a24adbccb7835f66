import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaitjax.data.walk import CASIA_B_CAMERA, Camera, PoseWalk
from gaitjax.errors import GaitjaxError
from gaitjax.io import camera_notes as cameras


def filmed(camera, frames):
    """A point that moves half a picture height per second, from the picture's centre."""
    frames = np.array(frames)
    keypoints = np.ones((len(frames), 17, 3), np.float32)
    keypoints[..., 0] = (camera.width / 2 + camera.height / 2 * frames / camera.fps)[:, None]
    keypoints[..., 1] = camera.height * np.linspace(0.2, 0.8, 17)
    return PoseWalk("walk", keypoints, frames, camera)


@given(
    size=st.sampled_from([(1280, 960), (1920, 1080), (1080, 1920), (160, 120)]),
    fps=st.sampled_from([10, 24, 25, 29.97, 50, 120]),
)
def test_any_camera_gives_what_the_models_camera_would_have_filmed(size, fps):
    walk = filmed(Camera(*size, fps), range(round(3 * fps))).as_seen_by(CASIA_B_CAMERA)
    inner = (walk.frames >= 0) & (walk.frames < 70)
    assert walk.camera == CASIA_B_CAMERA
    assert walk.frames[inner].tolist() == list(range(70))
    expected = filmed(CASIA_B_CAMERA, range(70)).keypoints
    np.testing.assert_allclose(walk.keypoints[inner], expected, atol=1e-3)


def test_gaps_stay_gaps():
    walk = filmed(Camera(320, 240, 50), [*range(20), *range(40, 60)])
    frames = walk.as_seen_by(CASIA_B_CAMERA).frames
    assert frames.tolist() == [*range(10), *range(20, 30)]


def test_a_missing_joint_is_not_blended_into_its_neighbours():
    walk = filmed(Camera(1920, 1080, 30), range(30))
    walk.keypoints[::2, 4] = 0
    joint = walk.as_seen_by(CASIA_B_CAMERA).keypoints[:, 4]
    assert set(joint[:, 2]) == {0, 1}
    assert not joint[joint[:, 2] == 0].any()


def test_one_frame_survives_and_an_unknown_camera_changes_nothing():
    assert len(filmed(Camera(320, 240, 100), [1]).as_seen_by(CASIA_B_CAMERA).frames) == 1
    walk = PoseWalk("walk", np.ones((2, 17, 3)), np.arange(2))
    assert walk.as_seen_by(CASIA_B_CAMERA) is walk


def test_cameras_are_noted_beside_the_csv(tmp_path):
    csv, camera = tmp_path / "walks.csv", Camera(1920, 1080, 29.97)
    walks = [PoseWalk(name, np.ones((1, 17, 3)), np.arange(1)) for name in "ab"]
    assert [walk.camera for walk in cameras.with_recorded_cameras(csv, walks)] == [None, None]
    cameras.write_origins(csv, {"a": cameras.Origin(camera, "a", "a.mp4", "00")})
    assert [walk.camera for walk in cameras.with_recorded_cameras(csv, walks)] == [camera, None]
    (tmp_path / "walks.cameras.json").write_text('{"format": 1, "walks": {"a": 3}}')
    with pytest.raises(GaitjaxError, match=r"walks\.cameras\.json is damaged"):
        cameras.with_recorded_cameras(csv, walks)
