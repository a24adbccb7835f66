"""HRNet (Sun et al., CVPR 2019) for COCO's 17 joints, on the official `pose_hrnet_*.pth`."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from flax import linen as nn
from jaxtyping import Float, UInt8

from gaitjax.data.skeleton import JOINTS
from gaitjax.errors import GaitjaxError
from gaitjax.io.torch_file import read_torch
from gaitjax.io.torch_tensors import Variables, from_torch
from gaitjax.vision import pretrained
from gaitjax.vision.pretrained import Maps, conv, norm

CROP_SIZE = (288, 384)  # width, height
_MARGIN = 1.25
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)

Box = Float[np.ndarray, " 4"]  # left, top, right, bottom


class HRNet(nn.Module):
    """Returns a heatmap per joint, at a quarter of the resolution. `width` is 32 or 48."""

    width: int

    @nn.compact
    def __call__(self, images: Maps) -> Maps:
        x = nn.relu(norm(conv(images, "conv1", 64, 3, stride=2), "bn1"))
        x = nn.relu(norm(conv(x, "conv2", 64, 3, stride=2), "bn2"))
        for block in range(4):
            x = _residual(x, f"layer1.{block}", ((64, 1), (64, 3), (256, 1)))

        branches = [nn.relu(_unit(x, "transition1.0", self.width, 3))]
        for stage, modules in ((2, 1), (3, 4), (4, 3)):
            level = stage - 1
            x = _unit(x, f"transition{level}.{level}.0", self.width * 2**level, 3, stride=2)
            branches.append(nn.relu(x))
            for module in range(modules):
                outputs = 1 if (stage, module) == (4, 2) else stage
                branches = _exchange(branches, f"stage{stage}.{module}", outputs)
            x = branches[-1]
        return conv(branches[0], "final_layer", len(JOINTS), 1, bias=True)


def _unit(x: Maps, name: str, width: int, size: int, stride: int = 1) -> Maps:
    return norm(conv(x, f"{name}.0", width, size, stride), f"{name}.1")


def _residual(x: Maps, name: str, layers: tuple[tuple[int, int], ...]) -> Maps:
    """A ResNet block, with one convolution per (width, size)."""
    y = x
    for number, (width, size) in enumerate(layers, 1):
        y = norm(conv(y, f"{name}.conv{number}", width, size), f"{name}.bn{number}")
        y = nn.relu(y) if number < len(layers) else y
    return nn.relu(y + (x if x.shape == y.shape else _unit(x, f"{name}.downsample", width, 1)))


def _exchange(branches: list[Maps], name: str, outputs: int) -> list[Maps]:
    """Four blocks on each resolution. Then each output sums all of them, at its own resolution."""
    refined = []
    for level, x in enumerate(branches):
        for block in range(4):
            x = _residual(x, f"{name}.branches.{level}.{block}", ((x.shape[-1], 3),) * 2)
        refined.append(x)
    fused = []
    for target, total in enumerate(refined[:outputs]):
        for source, x in enumerate(refined):
            if source != target:
                path = f"{name}.fuse_layers.{target}.{source}"
                total += _to_level(x, path, target - source, total.shape[-1])
        fused.append(nn.relu(total))
    return fused


def _to_level(x: Maps, name: str, halvings: int, width: int) -> Maps:
    if halvings < 0:
        return pretrained.upsample(_unit(x, name, width, 1), 2**-halvings)
    for step in range(halvings - 1):
        x = nn.relu(_unit(x, f"{name}.{step}", x.shape[-1], 3, stride=2))
    return _unit(x, f"{name}.{halvings - 1}", width, 3, stride=2)


def load_hrnet(path: Path, width: int) -> Variables:
    state: Any = read_torch(path)
    try:
        return from_torch(state, pretrained.variable_shapes(HRNet(width)))
    except AttributeError, KeyError, TypeError, ValueError:
        raise GaitjaxError(
            f"{path} does not hold HRNet-W{width} for COCO's 17 joints. "
            f"Download pose_hrnet_w{width}_384x288.pth."
        ) from None


def _region(box: Box) -> tuple[Float[np.ndarray, " 2"], Float[np.ndarray, " 2"]]:
    """Corner and size of what the network sees: the box, widened to 3:4, with a margin."""
    size = np.max((box[2:] - box[:2]) / CROP_SIZE) * _MARGIN * np.array(CROP_SIZE)
    return (box[:2] + box[2:] - size) / 2, size


def crop(image: UInt8[np.ndarray, "height width 3"], box: Box) -> Float[np.ndarray, "384 288 3"]:
    """The network's input for one person in an RGB picture."""
    corner, size = _region(box)
    to_image = np.column_stack([np.diag(size / CROP_SIZE), corner])
    warped = cv2.warpAffine(
        image, to_image, CROP_SIZE, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    )
    return (warped / np.float32(255) - _IMAGENET_MEAN) / _IMAGENET_DEVIATION


def decode(heatmaps: Float[np.ndarray, "rows columns 17"], box: Box) -> Float[np.ndarray, "17 3"]:
    """Each heatmap's peak in the picture's pixels, a quarter cell toward its higher neighbour."""
    rows, columns, joints = heatmaps.shape
    joint = np.arange(joints)
    y, x = np.divmod(heatmaps.reshape(-1, joints).argmax(0), columns)
    # Mirrored borders give a peak on the edge two equal neighbours, so it stays where it is.
    padded = np.pad(heatmaps, ((1, 1), (1, 1), (0, 0)), mode="reflect")
    slope_x = padded[y + 1, x + 2, joint] - padded[y + 1, x, joint]
    slope_y = padded[y + 2, x + 1, joint] - padded[y, x + 1, joint]
    cells = np.column_stack([x + np.sign(slope_x) / 4, y + np.sign(slope_y) / 4])
    corner, size = _region(box)
    return np.column_stack([corner + cells * size / (columns, rows), heatmaps[y, x, joint]])
