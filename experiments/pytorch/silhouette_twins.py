"""GaitSet, GaitPart and GaitBase in plain PyTorch. Each layer has the name of its Flax twin."""

from functools import partial
from typing import Any

import torch
from gaitjax.experiments.pytorch.twins import Maps, Norm, normalisation
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

Clips = Float[Tensor, "batch frames 64 64"]
Parts = Float[Tensor, "batch parts features"]


def _norm(model: Any, place: str) -> Norm:
    return normalisation(model.norm[place], model.groups, model.group_epsilon)


def _images(clips: Clips) -> Maps:
    return clips[..., 10:54].flatten(0, 1)[:, None]


def _strips(x: Maps, count: int) -> Parts:
    bands = x.reshape(*x.shape[:2], count, -1)
    return (bands.mean(-1) + bands.max(-1).values).transpose(1, 2)


def _over_frames(x: Tensor, clips: Clips) -> Tensor:
    return x.unflatten(0, clips.shape[:2]).max(1).values


class StripDense(nn.Module):
    def __init__(self, strips: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.matrices = nn.Parameter(torch.zeros(strips, inputs, outputs))

    def forward(self, x: Parts) -> Parts:
        return (x.transpose(0, 1) @ self.matrices).transpose(0, 1)


class Pair(nn.Module):
    def __init__(self, inputs: int, outputs: int, model: Any, bands: int = 1) -> None:
        super().__init__()
        size, self.bands = 5 if inputs == 1 else 3, bands
        self.conv1 = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.norm1, self.norm2 = _norm(model, "middle")(outputs), _norm(model, "up")(outputs)

    def forward(self, x: Maps) -> Maps:
        for conv, norm in ((self.conv1, self.norm1), (self.conv2, self.norm2)):
            y = conv(x) if self.bands == 1 else torch.cat([*map(conv, x.chunk(self.bands, 2))], 2)
            x = functional.leaky_relu(norm(y))
        return x


class GaitSet(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        width, self.order = model.width, model.strip_order
        self.block1 = Pair(1, width, model)
        self.block2, self.global2 = (Pair(width, 2 * width, model) for _ in range(2))
        self.block3, self.global3 = (Pair(2 * width, 4 * width, model) for _ in range(2))
        self.dense = StripDense(62, 4 * width, model.embedding_size)

    def forward(self, clips: Clips) -> Parts:
        x = functional.max_pool2d(self.block1(_images(clips)), 2)
        whole = functional.max_pool2d(self.global2(_over_frames(x, clips)), 2)
        x = functional.max_pool2d(self.block2(x), 2)
        whole = self.global3(whole + _over_frames(x, clips))
        x = _over_frames(self.block3(x), clips)
        maps = (x, whole + x)
        if self.order == "opengait":
            pyramid = [_strips(one, count) for one in maps for count in (16, 8, 4, 2, 1)]
        else:
            pyramid = [_strips(one, count) for count in (1, 2, 4, 8, 16) for one in maps]
        return self.dense(torch.cat(pyramid, 1))


class MicroMotion(nn.Module):
    def __init__(self, channels: int, window: int, second_taps: int) -> None:
        super().__init__()
        self.window, inner = window, max(channels // 4, 1)
        self.down = nn.Parameter(torch.zeros(16, 3, channels, inner))
        self.up = nn.Parameter(torch.zeros(16, second_taps, inner, channels))

    def forward(self, x: Float[Tensor, "batch strips*channels frames"]) -> Tensor:
        def by_strip(x: Tensor, kernel: Tensor) -> Tensor:
            weight = kernel.permute(0, 3, 2, 1).flatten(0, 1)
            return functional.conv1d(x, weight, padding="same", groups=16)

        gate = by_strip(functional.leaky_relu(by_strip(x, self.down)), self.up).sigmoid()
        sliding = (x, self.window, 1, self.window // 2)
        return (functional.avg_pool1d(*sliding) + functional.max_pool1d(*sliding)) * gate


class GaitPart(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        inputs, self.depth = 1, len(model.bands)
        for n, bands in enumerate(model.bands):
            self.add_module(f"block{n + 1}", Pair(inputs, inputs := model.width << n, model, bands))
        self.short, self.long = MicroMotion(inputs, 3, 1), MicroMotion(inputs, 5, 3)
        self.dense = StripDense(16, inputs, model.embedding_size)

    def forward(self, clips: Clips) -> Parts:
        x = _images(clips)
        for n in range(1, self.depth + 1):
            x = getattr(self, f"block{n}")(x)
            x = functional.max_pool2d(x, 2) if n <= 2 else x
        x = _strips(x, 16).reshape(*clips.shape[:2], -1).transpose(1, 2)
        return self.dense((self.short(x) + self.long(x)).max(2).values.unflatten(1, (16, -1)))


class ConvNorm(nn.Module):
    def __init__(self, inputs: int, outputs: int, norm: Norm, size: int, stride: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        self.norm = norm(outputs)

    def forward(self, x: Maps) -> Maps:
        return self.norm(self.conv(x))


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, model: Any) -> None:
        super().__init__()
        norm = partial(_norm, model)
        self.first = ConvNorm(inputs, outputs, norm("middle"), 3, stride)
        self.second = ConvNorm(outputs, outputs, norm("up"), 3, 1)
        same = inputs == outputs
        self.shortcut = (
            nn.Identity() if same else ConvNorm(inputs, outputs, norm("other"), 1, stride)
        )

    def forward(self, x: Maps) -> Maps:
        return (self.second(self.first(x).relu()) + self.shortcut(x)).relu()


class GaitBase(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        inputs = model.width
        self.stem = ConvNorm(1, inputs, _norm(model, "other"), 3, 1)
        for n, stride in enumerate((1, 2, 2, 1)):
            block = BasicBlock(inputs, inputs := model.width << n, stride, model)
            self.add_module(f"block{n + 1}", block)
        self.dense = StripDense(16, inputs, model.embedding_size)

    def forward(self, clips: Clips) -> Parts:
        x = self.stem(_images(clips)).relu()
        for n in range(1, 5):
            x = getattr(self, f"block{n}")(x)
        return self.dense(_strips(_over_frames(x, clips), 16))


TWINS = {"gaitset": GaitSet, "gaitpart": GaitPart, "gaitbase": GaitBase}
