"""ResGCN and the GAN's players in plain PyTorch. Each layer has the name of its Flax twin."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from gaitjax.data import skeleton

Maps = Float[Tensor, "batch channels rows columns"]
Images = Float[Tensor, "batch 64 64"]
Norm = Callable[[int], nn.Module]


def normalisation(kind: str, groups: int, epsilon: float) -> Norm:
    def grouped(channels: int) -> nn.Module:
        limit = {"group": groups, "layer": 1, "instance": channels}[kind]
        return nn.GroupNorm(
            max(g for g in range(1, limit + 1) if channels % g == 0), channels, epsilon
        )

    return {"batch": nn.BatchNorm2d, "none": nn.Identity}.get(kind, grouped)


class Pointwise(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int, norm: Norm, stride: int = 1) -> None:
        super().__init__(inputs, outputs, 1, (stride, 1))
        self.norm = norm(outputs)

    def forward(self, input: Maps) -> Maps:
        return self.norm(super().forward(input))


class GraphConv(nn.Module):
    def __init__(self, inputs: int, outputs: int, hops: int = 3) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(outputs, inputs, hops))
        self.bias = nn.Parameter(torch.zeros(hops, outputs))

    def forward(self, x: Maps, adjacency: Float[Tensor, "distances 17 17"]) -> Maps:
        hops = len(self.bias)
        weight = self.weight.permute(2, 0, 1).flatten(0, 1)[..., None, None]
        by_hop = functional.conv2d(x, weight, self.bias.flatten()).unflatten(1, (hops, -1))
        return torch.einsum("ndctv,dvw->nctw", by_hop, adjacency[:hops]).contiguous()


class TemporalConv(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.weight = nn.Parameter(torch.zeros(outputs, inputs, 9))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Maps, adjacency: Tensor) -> Maps:
        return functional.conv2d(x, self.weight[..., None], self.bias, (self.stride, 1), (4, 0))


class Basic(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, conv: Callable[..., nn.Module], stride: int, norm: Norm
    ) -> None:
        super().__init__()
        self.conv, self.norm = conv(inputs, outputs), norm(outputs)

    def forward(self, x: Maps, adjacency: Tensor) -> Maps:
        return self.norm(self.conv(x, adjacency)).relu_()


class Bottleneck(nn.Module):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        conv: Callable[..., nn.Module],
        stride: int,
        inner: int,
        norms: list[Norm],
    ) -> None:
        super().__init__()
        self.down = Pointwise(inputs, inner, norms[0])
        self.conv, self.norm = conv(inner, inner), norms[1](inner)
        self.up = Pointwise(inner, outputs, norms[2])
        same = inputs == outputs and stride == 1
        self.residual = nn.Identity() if same else Pointwise(inputs, outputs, norms[3], stride)

    def forward(self, x: Maps, adjacency: Tensor) -> Maps:
        y = self.norm(self.conv(self.down(x).relu_(), adjacency)).relu_()
        return (self.up(y) + self.residual(x)).relu_()


class Block(nn.Module):
    def __init__(
        self, part: Callable[..., nn.Module], inputs: int, outputs: int, stride: int = 1
    ) -> None:
        super().__init__()
        self.edge_mask = nn.Parameter(torch.ones(4, 17, 17))
        self.spatial = part(inputs, outputs, GraphConv, 1)
        self.temporal = part(outputs, outputs, partial(TemporalConv, stride=stride), stride)

    def forward(self, x: Maps, adjacency: Tensor) -> Maps:
        return self.temporal(self.spatial(x, adjacency * self.edge_mask), adjacency)


class CSP(nn.Module):
    def __init__(
        self, part: Callable[..., nn.Module], inputs: int, outputs: int, norm: Norm
    ) -> None:
        super().__init__()
        self.deep = Block(part, inputs // 2, outputs // 2)
        self.shallow = Pointwise(inputs // 2, outputs // 2, norm)

    def forward(self, x: Maps, adjacency: Tensor) -> Maps:
        deep, shallow = x.chunk(2, dim=1)
        return torch.cat([self.deep(deep, adjacency), self.shallow(shallow).relu_()], dim=1)


class ResGCN(nn.Module):
    """`model` is a config's `model`, with the built-in normalisations."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.register_buffer("adjacency", torch.tensor(skeleton.adjacency(model.graph)), False)
        self.input_norm = normalisation(model.norm.input, model.input_groups, model.group_epsilon)(
            3
        )
        norms = [
            normalisation(model.norm.get(place, "batch"), model.groups, model.group_epsilon)
            for place in ("down", "middle", "up", "other")
        ]
        inputs = model.width
        self.block0 = Block(partial(Basic, norm=norms[3]), 3, inputs)
        for index, (halves, stride) in enumerate(
            [(2, 1), (1, 1), (4, 2), (4, 1), (8, 2), (8, 1)], 1
        ):
            outputs = model.width * halves // 2
            chosen: list[Norm] = norms if stride == 1 else [norms[3]] * 4
            part = partial(Bottleneck, inner=outputs // model.reduction, norms=chosen)
            split = model.csp and stride == 1
            sizes = inputs, outputs
            block = CSP(part, *sizes, norms[3]) if split else Block(part, *sizes, stride)
            self.add_module(f"block{index}", block)
            inputs = outputs
        self.fcn = nn.Linear(inputs, model.embedding_size)

    def forward(self, clips: Float[Tensor, "batch frames 17 3"]) -> Float[Tensor, "batch size"]:
        x = self.input_norm(clips.permute(0, 3, 1, 2).contiguous())
        for name, block in self.named_children():
            if name.startswith("block"):
                x = block(x, self.adjacency)
        return functional.normalize(self.fcn(x.mean((2, 3))).float())


class Encoder(nn.Sequential):
    def __init__(
        self, inputs: int, width: int, down: Norm = nn.BatchNorm2d, middle: Norm = nn.BatchNorm2d
    ) -> None:
        super().__init__()
        for layer, outputs in enumerate((width, 2 * width, 4 * width, 8 * width), 1):
            self.add_module(f"conv{layer}", nn.Conv2d(inputs, outputs, 4, 2, 1, bias=False))
            if layer > 1:
                self.add_module(f"norm{layer}", (middle if layer == 4 else down)(outputs))
            self.add_module(f"activation{layer}", nn.LeakyReLU(0.2, inplace=True))
            inputs = outputs


class Generator(nn.Sequential):
    def __init__(self, model: Any) -> None:
        super().__init__()
        # A run of format 1 has no such fields.
        kinds, width = model.get("norm", {}), model.width
        down, middle, up = (
            normalisation(
                kinds.get(place, "batch"), model.get("groups"), model.get("group_epsilon")
            )
            for place in ("down", "middle", "up")
        )
        self.encoder, inputs = Encoder(1, width, down, middle), 8 * width
        for layer, outputs in enumerate((4 * width, 2 * width, width, 1), 1):
            self.add_module(
                f"deconv{layer}", nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False)
            )
            if layer < 4:
                self.add_module(f"norm{layer}", up(outputs))
                self.add_module(f"activation{layer}", nn.ReLU(inplace=True))
            inputs = outputs

    def forward(self, input: Images) -> Images:
        return super().forward(input[:, None])[:, 0].float().tanh()


class Discriminator(nn.Module):
    def __init__(self, images: int, width: int) -> None:
        super().__init__()
        self.encoder, self.logit = Encoder(images, width), nn.Linear(128 * width, 1, bias=False)

    def forward(self, *images: Images) -> Float[Tensor, " batch"]:
        features = self.encoder(torch.stack(images, dim=1)).permute(0, 2, 3, 1)
        return self.logit(features.flatten(1))[:, 0].float()
