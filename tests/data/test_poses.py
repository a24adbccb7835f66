import json

import numpy as np
import pytest

from gaitjax.data.poses import pose_walk, to_coco
from gaitjax.data.skeleton import JOINTS
from gaitjax.data.synthetic import keypoint_walk
from gaitjax.data.walk import MAX_FRAMES
from gaitjax.errors import GaitjaxError
from gaitjax.io.pose_json import read_pose_json

# In the order of OpenPose's documentation.
ARMS = "nose neck right_shoulder right_elbow right_wrist left_shoulder left_elbow left_wrist"
LEGS = "right_hip right_knee right_ankle left_hip left_knee left_ankle"
FACE = "right_eye left_eye right_ear left_ear"
SKELETONS = {18: f"{ARMS} {LEGS} {FACE}", 25: f"{ARMS} mid_hip {LEGS} {FACE}" + " foot" * 6}
POSES = keypoint_walk(1, "nm", 1, 90).keypoints[:20]


def as_openpose(pose, joints):
    named = dict(zip(JOINTS, pose.tolist(), strict=True))
    values = [v for joint in SKELETONS[joints].split() for v in named.get(joint, [1, 2, 0.5])]
    return {"pose_keypoints_2d": values}


def as_alphapose(frame, pose):
    return {"image_id": f"{frame}.jpg", "keypoints": pose.ravel().tolist()}


def saved(path, document):
    path.write_text(json.dumps(document))
    return path


@pytest.mark.parametrize("joints", SKELETONS)
def test_openpose_joints_are_matched_by_name(tmp_path, joints):
    files = [
        saved(tmp_path / f"v_{frame:012d}_keypoints.json", {"people": [as_openpose(pose, joints)]})
        for frame, pose in enumerate(POSES)
    ]
    saved(files[4], {"people": []})
    (walk,) = read_pose_json("v", files)
    np.testing.assert_array_equal(walk.keypoints, np.delete(POSES, 4, axis=0))
    assert walk.frames.tolist() == [0, 1, 2, 3, *range(5, 20)]


def test_alphapose_frames_are_ordered_by_number(tmp_path):
    entries = sorted(
        map(as_alphapose, range(20), POSES, strict=False), key=lambda entry: entry["image_id"]
    )
    (walk,) = read_pose_json("v", [saved(tmp_path / "v.json", entries)])
    np.testing.assert_array_equal(walk.keypoints, POSES)


def test_two_people_in_a_file_stay_apart(tmp_path):
    other = POSES + np.float32([400, 0, 0])
    pairs = [(a, b) if n % 3 else (b, a) for n, (a, b) in enumerate(zip(POSES, other, strict=True))]
    entries = [as_alphapose(frame, pose) for frame, pair in enumerate(pairs) for pose in pair]
    walks = read_pose_json("v", [saved(tmp_path / "v.json", entries)])
    found = sorted((walk.keypoints for walk in walks), key=np.sum)
    np.testing.assert_array_equal(found, [POSES, other])


@pytest.mark.parametrize("document", [{"a": 1}, [1], 3, [{"image_id": "1", "keypoints": [1, 2]}]])
def test_other_json_is_refused(tmp_path, document):
    with pytest.raises(GaitjaxError, match=r"v\.json is not a pose file"):
        read_pose_json("v", [saved(tmp_path / "v.json", document)])


def test_an_unknown_skeleton_is_not_taken_for_coco():
    with pytest.raises(GaitjaxError, match="33 joints"):
        to_coco("walk", np.ones((5, 33, 3)))


def test_a_joint_that_is_never_seen_sits_on_a_neighbour():
    keypoints = POSES.copy()
    keypoints[:, JOINTS.index("left_wrist")] = 0
    keypoints[5] = np.nan
    walk = pose_walk("walk", keypoints)
    expected = np.delete(POSES, 5, axis=0)
    expected[:, JOINTS.index("left_wrist")] = expected[:, JOINTS.index("left_elbow")] * [1, 1, 0]
    np.testing.assert_array_equal(walk.keypoints, expected)
    assert 6 not in walk.frames


def test_walks_with_nobody_or_without_end_are_refused():
    with pytest.raises(GaitjaxError, match="no frame with a person"):
        pose_walk("walk", np.zeros((3, 17, 3)))
    with pytest.raises(GaitjaxError, match="more than 200,000 frames"):
        pose_walk("walk", np.broadcast_to(POSES[0], (MAX_FRAMES + 1, 17, 3)))
