"""The Flax YOLOv3 and HRNet against PyTorch, and their decoding against known answers."""

import runpy
from pathlib import Path

import jax
import numpy as np
import pytest

from gaitjax.errors import GaitjaxError
from gaitjax.vision import hrnet, yolo


@pytest.fixture(scope="module")
def seeded(shared):
    return runpy.run_path(str(shared / "tools" / "seeded_weights.py"))


@pytest.fixture(scope="module")
def reference(shared):
    return np.load(shared / "reference" / "pose_nets_pytorch.npz")


def relative_error(found, expected):
    assert found.shape == expected.shape
    return np.abs(found - expected).max() / np.abs(expected).max()


def test_yolo_matches_pytorch(seeded, reference, tmp_path):
    path = tmp_path / "yolov3.weights"
    with path.open("wb") as file:
        for values in (np.int32([0, 2, 0, 0, 0]), *seeded["state_dict"]("yolov3").values()):
            values.tofile(file)
    variables = yolo.load_yolo(path)
    path.write_bytes(b"cut off")
    with pytest.raises(GaitjaxError, match="248,007,048"):
        yolo.load_yolo(path)

    heads = jax.jit(yolo.YoloV3().apply)(variables, seeded["image"](96, 96)[None])
    heads = [np.asarray(head[0]) for head in heads]
    for head, stride in zip(heads, (32, 16, 8), strict=True):
        assert relative_error(head, reference[f"yolov3_stride{stride}"]) < 1e-4
    np.testing.assert_allclose(yolo.decode(heads)[:, :6], reference["yolov3_decoded"], rtol=1e-4)


@pytest.mark.parametrize("width", [32, 48])
def test_hrnet_matches_pytorch(seeded, reference, monkeypatch, width):
    name = f"pose_hrnet_w{width}"
    state = seeded["state_dict"](name) | {"bn1.num_batches_tracked": np.array(7)}
    monkeypatch.setattr(hrnet, "read_torch", lambda path: state)
    variables = hrnet.load_hrnet(Path("hrnet.pth"), width)
    heatmaps = hrnet.HRNet(width).apply(variables, seeded["image"](128, 96)[None])
    assert relative_error(np.asarray(heatmaps[0]), reference[name]) < 1e-4


def test_another_network_is_refused(monkeypatch):
    monkeypatch.setattr(hrnet, "read_torch", lambda path: {"conv1.weight": np.zeros((64, 3, 7, 7))})
    with pytest.raises(GaitjaxError, match=r"resnet\.pth does not hold HRNet-W32"):
        hrnet.load_hrnet(Path("resnet.pth"), 32)


def test_letterbox_centres_the_picture_on_grey():
    square = yolo.letterbox(np.full((240, 320, 3), (255, 0, 51), np.uint8))
    np.testing.assert_allclose(square[52:364], np.broadcast_to([1, 0, 0.2], (312, 416, 3)))
    np.testing.assert_allclose(square[np.r_[:52, 364:416]], 128 / 255)


def test_boxes_are_decoded_suppressed_and_brought_back_to_the_picture():
    heads = [np.full((416 // stride,) * 2 + (3, 85), -20.0) for stride in (32, 16, 8)]

    def place(row, column, objectness, kind=0):
        heads[1][row, column, 2, :5] = 0, 0, 0, np.log(2), objectness
        heads[1][row, column, 2, 5 + kind] = 5

    place(12, 6, objectness=6)  # anchor (59, 119), twice as high, centred on (104, 200)
    place(12, 7, objectness=5)  # overlaps the first by 43 / 75
    place(12, 19, objectness=4)
    place(12, 13, objectness=2)  # 0.88: too unsure
    place(20, 24, objectness=9, kind=16)  # a dog
    rows = yolo.decode([head.reshape(*head.shape[:2], 255) for head in heads])
    # An 832 x 416 picture is halved, and lies 104 rows down.
    expected = [[149, -46, 267, 430], [565, -46, 683, 430]]
    np.testing.assert_allclose(yolo.person_boxes(rows, 416, 832), expected)
    assert yolo.person_boxes(rows[:100], 416, 832).shape == (0, 4)


def test_heatmap_peaks_move_a_quarter_cell():
    heatmaps = np.zeros((96, 72, 17))
    heatmaps[48, 36, 0] = 0.9
    heatmaps[10, 20, 1], heatmaps[10, 21, 1], heatmaps[9, 20, 1] = 0.8, 0.5, 0.3
    heatmaps[95, 0, 2], heatmaps[94, 0, 2] = 0.7, 0.6
    # Centred on (300, 400) and 153.6 high: the region is 144 x 192, and a cell is 2 pixels.
    joints = hrnet.decode(heatmaps, np.array([280, 323.2, 320, 476.8]))
    np.testing.assert_allclose(joints[:3], [[300, 400, 0.9], [268.5, 323.5, 0.8], [228, 494, 0.7]])


def test_a_wide_box_is_cropped_without_distortion_and_normalised():
    image = np.zeros((600, 600, 3), np.uint8)
    image[300, 336] = 255, 0, 0
    # 230.4 wide: the region is 288 x 384, so the crop keeps the picture's scale.
    crop = hrnet.crop(image, np.array([184.8, 290, 415.2, 310]))
    np.testing.assert_allclose(crop[192, 180], [2.2489, -2.0357, -1.8044], atol=1e-4)
    assert (crop[..., 0] > -2).sum() == 1
