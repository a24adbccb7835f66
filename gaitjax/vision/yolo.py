"""YOLOv3 (Redmon and Farhadi, 2018) as a person detector, on the official `yolov3.weights`."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Float, UInt8
from scipy.special import expit

from gaitjax.errors import GaitjaxError
from gaitjax.io.limits import MAX_CHECKPOINT_BYTES, check_file
from gaitjax.io.torch_tensors import Variables, from_torch
from gaitjax.vision import pretrained
from gaitjax.vision.pretrained import Maps

INPUT_SIZE = 416
ANCHORS = {
    32: ((116, 90), (156, 198), (373, 326)),
    16: ((30, 61), (62, 45), (59, 119)),
    8: ((10, 13), (16, 30), (33, 23)),
}
_ROW_LENGTH = 85  # a box, its objectness, and COCO's 80 classes, of which the first is a person
# GaitGraph suppresses among boxes above 0.8, then keeps those above 0.96. A box never suppresses a
# better one, so that is the same as starting from 0.96.
_MIN_OBJECTNESS = 0.96
_MAX_OVERLAP = 0.4
_HEADER_BYTES = 20


class YoloV3(nn.Module):
    """Returns the raw heads at strides 32, 16 and 8. Layers are numbered in the file's order."""

    @nn.compact
    def __call__(self, images: Maps) -> list[Maps]:
        numbers = itertools.count()

        def unit(x: Maps, width: int, size: int, stride: int = 1) -> Maps:
            layer = next(numbers)
            x = pretrained.conv(x, f"{layer}.conv", width, size, stride)
            return nn.leaky_relu(pretrained.norm(x, f"{layer}.bn"), 0.1)

        x, stages = unit(images, 32, 3), []
        for width, blocks in ((64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)):
            x = unit(x, width, 3, stride=2)
            for _ in range(blocks):
                x += unit(unit(x, width // 2, 1), width, 3)
            stages.append(x)

        heads: list[Maps] = []
        for width in (512, 256, 128):
            stage = stages.pop()
            if heads:
                x = jnp.concatenate([pretrained.upsample(unit(x, width, 1), 2), stage], axis=-1)
            for _ in range(2):
                x = unit(unit(x, width, 1), 2 * width, 3)
            x = unit(x, width, 1)
            head = unit(x, 2 * width, 3)
            heads.append(
                pretrained.conv(head, f"{next(numbers)}.conv", 3 * _ROW_LENGTH, 1, bias=True)
            )
        return heads


def load_yolo(path: Path) -> Variables:
    """Reads Darknet's format: a header, then each layer's tensors with nothing between."""
    check_file(path, MAX_CHECKPOINT_BYTES)
    like = pretrained.variable_shapes(YoloV3())
    layers = like["params"]
    shapes: dict[str, tuple[int, ...]] = {}
    for layer in range(sum(name.endswith("conv") for name in layers)):
        *size, inputs, width = layers[f"{layer}.conv"]["kernel"].shape
        vectors = ("bn.bias", "bn.weight", "bn.running_mean", "bn.running_var")
        for vector in vectors if f"{layer}.bn" in layers else ("conv.bias",):
            shapes[f"{layer}.{vector}"] = (width,)
        shapes[f"{layer}.conv.weight"] = (width, inputs, *size)
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
    if path.stat().st_size != (expected := _HEADER_BYTES + 4 * ends[-1]):
        raise GaitjaxError(
            f"{path} has {path.stat().st_size:,} bytes, and YOLOv3's weights have {expected:,}. "
            "Download yolov3.weights again (not the tiny or SPP variant)."
        )
    tensors = np.split(np.fromfile(path, "<f4", offset=_HEADER_BYTES), ends[:-1])
    return from_torch(
        {key: flat.reshape(shapes[key]) for key, flat in zip(shapes, tensors, strict=True)}, like
    )


def _placement(height: int, width: int) -> tuple[int, int, int, int]:
    """Left, top, width and height of a picture inside the network's square."""
    scale = INPUT_SIZE / max(height, width)
    width, height = max(round(width * scale), 1), max(round(height * scale), 1)
    return (INPUT_SIZE - width) // 2, (INPUT_SIZE - height) // 2, width, height


def letterbox(image: UInt8[np.ndarray, "height width 3"]) -> Float[np.ndarray, "416 416 3"]:
    """The RGB picture in 0-1, centred on a mid-grey square."""
    left, top, width, height = _placement(*image.shape[:2])
    square = np.full((INPUT_SIZE, INPUT_SIZE, 3), 128, np.uint8)
    method = cv2.INTER_AREA if width < image.shape[1] else cv2.INTER_CUBIC
    square[top : top + height, left : left + width] = cv2.resize(
        image, (width, height), interpolation=method
    )
    return square / np.float32(255)


def decode(
    heads: Sequence[Float[np.ndarray, "rows columns 255"]],
) -> Float[np.ndarray, "boxes 85"]:
    """Centre x, centre y, width, height, objectness and classes, by head, anchor, row, column."""
    decoded = []
    for head, (stride, anchors) in zip(heads, ANCHORS.items(), strict=True):
        raw = head.reshape(*head.shape[:2], len(anchors), _ROW_LENGTH).transpose(2, 0, 1, 3)
        cells = np.stack(np.meshgrid(np.arange(head.shape[1]), np.arange(head.shape[0])), axis=-1)
        rows = expit(raw)
        rows[..., :2] = (rows[..., :2] + cells) * stride
        rows[..., 2:4] = np.exp(raw[..., 2:4]) * np.array(anchors)[:, None, None]
        decoded.append(rows.reshape(-1, _ROW_LENGTH))
    return np.concatenate(decoded)


def person_boxes(
    rows: Float[np.ndarray, "boxes 85"], height: int, width: int
) -> Float[np.ndarray, "people 4"]:
    """Left, top, right and bottom of each person, surest first, in the picture's own pixels."""
    rows = rows[(rows[:, 4] > _MIN_OBJECTNESS) & (rows[:, 5:].argmax(1) == 0)]
    corner, size = rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]
    kept = cv2.dnn.NMSBoxes(
        np.hstack([corner, size]).tolist(), rows[:, 4].tolist(), 0, _MAX_OVERLAP
    )
    left, top, inner_width, inner_height = _placement(height, width)
    corners = np.stack([corner, corner + size], axis=1)[list(kept)]
    return ((corners - [left, top]) * [width / inner_width, height / inner_height]).reshape(-1, 4)
