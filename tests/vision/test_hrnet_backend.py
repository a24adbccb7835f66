"""The path from frames to joints, with networks whose answers are known."""

import numpy as np

from gaitjax.vision.clips import find_clip, open_clip
from gaitjax.vision.hrnet_backend import HRNetBackend
from gaitjax.vision.scene import views


def red_box_detector(images):
    heads = [np.full((len(images), 416 // s, 416 // s, 255), -20.0) for s in (32, 16, 8)]
    for head, image in zip(heads[0], images, strict=True):
        rows, columns = np.nonzero(image[..., 0] > 0.7)
        if len(rows):
            cell, within = np.divmod([columns.mean() / 32, rows.mean() / 32], 1)
            offset = np.log((within + 1e-6) / (1 - within))
            size = np.log([np.ptp(columns) / 116, np.ptp(rows) / 90])
            head[int(cell[1]), int(cell[0]), :6] = *offset, *size, 9, 9
    return heads


def top_left_estimator(crops):
    """Each joint's heatmap peaks at the top left corner of what is red."""
    rows, columns = np.mgrid[:96, :72]
    heatmaps = (crops[:, ::4, ::4, 0] > 1) * (1 - (rows + columns) / 1000)
    return heatmaps[..., None].repeat(17, axis=-1)


def test_joints_return_to_their_frame_and_place_across_batches(tmp_path, video, drawn):
    images = [*drawn(3, visible=False), *list(drawn(16))[3:]]
    clip = open_clip(find_clip(video(tmp_path / "walk.avi", [*images, images[0]])))
    seen = HRNetBackend(red_box_detector, top_left_estimator).sightings(
        views(clip.frames(), 25), 25
    )
    poses = {view.number: people for view, people in seen}
    assert [len(people) for people in poses.values()] == [0] * 3 + [1] * 13 + [0]
    for number in range(4, 17):
        np.testing.assert_allclose(
            poses[number][0].keypoints[0, :2], (2 * (number - 1), 20), atol=1.5
        )
