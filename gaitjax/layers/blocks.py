"""ResGCN's blocks: a spatial part, then a temporal part, both basic or both bottlenecks."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from gaitjax.layers.convolution import Clip, TemporalConv, he_normal
from gaitjax.layers.graph import GraphConv
from gaitjax.layers.normalisation import BatchNorm, Norm

Adjacency = Float[np.ndarray, "distances joints joints"]
# Builds a part's graph or temporal convolution, of a given width.
Convolution = Callable[..., nn.Module]


class Norms(NamedTuple):
    """The normalisations after a bottleneck's three convolutions, and after any other.

    In a network without bottlenecks, `middle` is the one that XBNBlock's rule would replace.
    """

    down: Norm = BatchNorm
    middle: Norm = BatchNorm
    up: Norm = BatchNorm
    other: Norm = BatchNorm


ALL_BATCH_NORM = Norms()


def numbered(norm: Norm, number: int) -> nn.Module:
    """Under the name that Flax gives a BatchNorm, which is how checkpoints know this place."""
    return norm(name=f"BatchNorm_{number}")


def starting_at(scale_init: nn.initializers.Initializer, norm: Norm) -> Norm:
    if "scale_init" in inspect.signature(norm).parameters:
        return partial(norm, scale_init=scale_init)
    return norm


def starting_at_zero(norm: Norm) -> Norm:
    """A residual branch that ends in this starts as the identity."""
    return starting_at(nn.initializers.zeros, norm)


class ConvNorm(nn.Module):
    """A 1×1 convolution, then a normalisation."""

    features: int
    norm: Norm = BatchNorm

    @nn.compact
    def __call__(self, x: Clip) -> Clip:
        kernel = self.param("kernel", he_normal, (x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        y = x @ kernel.astype(x.dtype) + bias.astype(x.dtype)
        return self.norm(name="norm")(y).astype(x.dtype)


class Basic(nn.Module):
    """Convolution, norm, ReLU. It opens the network, and has no residual."""

    features: int
    norm: Norm = BatchNorm

    @nn.compact
    def __call__(self, x: Clip, convolution: Convolution, stride: int) -> Clip:
        y = convolution(self.features, name="conv")(x)
        return nn.relu(self.norm(name="norm")(y).astype(x.dtype))


class Bottleneck(nn.Module):
    """1×1 down, the convolution, 1×1 up, and the residual (Figures 3 and 4).

    With a batch-free `norms.middle`, this is an XBNBlock.
    """

    features: int
    inner: int
    norms: Norms

    @nn.compact
    def __call__(self, x: Clip, convolution: Convolution, stride: int) -> Clip:
        y = nn.relu(ConvNorm(self.inner, self.norms.down, name="down")(x))
        y = convolution(self.inner, name="conv")(y)
        y = nn.relu(self.norms.middle(name="norm")(y).astype(x.dtype))
        y = ConvNorm(self.features, starting_at_zero(self.norms.up), name="up")(y)
        if stride > 1 or x.shape[-1] != self.features:
            x = ConvNorm(self.features, self.norms.other, name="residual")(x[:, ::stride])
        return nn.relu(y + x)


class Block(nn.Module):
    """A graph convolution with a learned edge mask, then a temporal one, each inside a `part`."""

    part: Callable[..., nn.Module]
    stride: int = 1
    hops: int = 3
    taps: int = 9

    @nn.compact
    def __call__(self, x: Clip, adjacency: Adjacency) -> Clip:
        # As in GaitGraph's checkpoints, the mask also covers distances that no weight uses.
        masked = adjacency * self.param("edge_mask", nn.initializers.ones, adjacency.shape)
        over_joints = partial(GraphConv, adjacency=masked[: self.hops])
        over_frames = partial(TemporalConv, taps=self.taps, stride=self.stride)
        x = self.part(name="spatial")(x, over_joints, 1)
        return self.part(name="temporal")(x, over_frames, self.stride)


class CSP(nn.Module):
    """Figure 5: half of the channels take `block`, and half one convolution, norm and ReLU."""

    block: Callable[..., nn.Module]
    norm: Norm = BatchNorm

    @nn.compact
    def __call__(self, x: Clip, adjacency: Adjacency) -> Clip:
        deep, shallow = jnp.split(x, 2, axis=-1)
        deep = self.block(name="deep")(deep, adjacency)
        shallow = nn.relu(ConvNorm(deep.shape[-1], self.norm, name="shallow")(shallow))
        return jnp.concatenate([deep, shallow], axis=-1)
