"""ResGCN's blocks: a spatial part, then a temporal part, both basic or both bottlenecks."""

import functools
import inspect
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gaitjax import devices
from gaitjax.layers.graph import Graph, GraphConv
from gaitjax.layers.normalisation import BatchNorm, Norm
from gaitjax.layers.pointwise import Pointwise, total
from gaitjax.layers.temporal import TemporalConv

Clip = Float[Array, "batch frames joints channels"]
# Builds a part's graph or temporal convolution, of this width, and applies it and a normalisation.
Convolve = Callable[[int, Clip, nn.Module], Clip]


@jax.custom_jvp
def relu(x: Clip) -> Clip:
    """Its gradient reads the result, which the next layer keeps anyway."""
    return devices.kept(jnp.maximum(x, 0))


relu.defjvps(lambda change, result, _: jnp.where(result > 0, devices.kept(change), 0))


class BottleneckNorms(NamedTuple):
    """The normalisations after a bottleneck's three convolutions."""

    down: Norm = BatchNorm
    middle: Norm = BatchNorm
    up: Norm = BatchNorm


def starting_at_zero(norm: Norm) -> Norm:
    """A residual branch that ends in this starts as the identity."""
    if "scale_init" in inspect.signature(norm).parameters:
        return functools.partial(norm, scale_init=nn.initializers.zeros)
    return norm


class Basic(nn.Module):
    """Convolution, BatchNorm, ReLU. It opens the network, and has no residual."""

    features: int

    @nn.compact
    def __call__(self, x: Clip, convolve: Convolve, stride: int) -> Clip:
        return relu(convolve(self.features, x, BatchNorm(name="norm")))


class Bottleneck(nn.Module):
    """1×1 down, the convolution, 1×1 up, and the residual (Figures 3 and 4).

    With a batch-free `norms.middle`, this is an XBNBlock.
    """

    features: int
    inner: int
    norms: BottleneckNorms

    @nn.compact
    def __call__(self, x: Clip, convolve: Convolve, stride: int) -> Clip:
        y = relu(total(Pointwise(self.inner, self.norms.down, name="down")(x)))
        y = relu(convolve(self.inner, y, self.norms.middle(name="norm")))
        up = Pointwise(self.features, starting_at_zero(self.norms.up), name="up")(y)
        if stride == 1 and x.shape[-1] == self.features:
            return relu(x + total(up))
        return relu(total(up, Pointwise(self.features, name="residual")(x[:, ::stride])))


class Block(nn.Module):
    """A graph convolution with a learned edge mask, then a temporal one, each inside a `part`."""

    part: Callable[..., nn.Module]
    stride: int = 1
    hops: int = 3
    taps: int = 9

    @nn.compact
    def __call__(self, x: Clip, adjacency: Float[np.ndarray, "distances joints joints"]) -> Clip:
        # As in GaitGraph's checkpoints, the mask also covers distances that no weight uses.
        masked = adjacency * self.param("edge_mask", nn.initializers.ones, adjacency.shape)
        graph = Graph(adjacency[: self.hops] != 0, masked[: self.hops])

        def over_joints(features: int, y: Clip, norm: nn.Module) -> Clip:
            return GraphConv(features, name="conv")(y, graph, norm)

        def over_frames(features: int, y: Clip, norm: nn.Module) -> Clip:
            convolved = TemporalConv(features, self.taps, self.stride, name="conv")(y)
            return norm(convolved).astype(y.dtype)

        x = self.part(name="spatial")(x, over_joints, 1)
        return self.part(name="temporal")(x, over_frames, self.stride)


class CSP(nn.Module):
    """Figure 5: half of the channels take `block`, and half one convolution, norm and ReLU."""

    block: Callable[..., nn.Module]

    @nn.compact
    def __call__(self, x: Clip, adjacency: Float[np.ndarray, "distances joints joints"]) -> Clip:
        deep, shallow = jnp.split(x, 2, axis=-1)
        deep = self.block(name="deep")(deep, adjacency)
        shallow = relu(total(Pointwise(deep.shape[-1], name="shallow")(shallow)))
        return jnp.concatenate([deep, shallow], axis=-1)
