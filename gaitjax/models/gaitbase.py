"""GaitBase (Fan et al., 2023): a small ResNet on each frame."""

from functools import partial

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from gaitjax.layers.blocks import Norms, starting_at
from gaitjax.layers.convolution import Conv, Images
from gaitjax.layers.normalisation import Norm, near_one
from gaitjax.layers.strips import StripDense, strips
from gaitjax.models.frame_sets import Clips, FrameSet, Parts, Present, as_images, by_clip, xavier

STRIDES = (1, 2, 2, 1)


class ConvNorm(nn.Module):
    features: int
    norm: Norm
    size: int = 3
    stride: int = 1

    @nn.compact
    def __call__(self, x: Images) -> Images:
        y = Conv(self.features, self.size, self.stride, xavier, name="conv")(x)
        return starting_at(near_one, self.norm)(name="norm")(y).astype(x.dtype)


class BasicBlock(nn.Module):
    features: int
    stride: int
    norms: Norms

    @nn.compact
    def __call__(self, x: Images) -> Images:
        layer = partial(ConvNorm, self.features)
        y = nn.relu(layer(self.norms.middle, stride=self.stride, name="first")(x))
        y = layer(self.norms.up, name="second")(y)
        if y.shape != x.shape:
            x = layer(self.norms.other, 1, self.stride, name="shortcut")(x)
        return nn.relu(y + x)


class GaitBase(FrameSet):
    """Its BatchNorm neck and classifier serve training alone, so they belong to the loss."""

    norms: Norms
    width: int = 64
    embedding_size: int = 256
    dtype: DTypeLike = jnp.float32

    def setup(self) -> None:
        self.stem = ConvNorm(self.width, self.norms.other)
        self.blocks = [
            BasicBlock(self.width * 2**n, stride, self.norms, name=f"block{n + 1}")
            for n, stride in enumerate(STRIDES)
        ]
        self.dense = StripDense(self.embedding_size)

    def per_frame(self, clips: Clips, present: Present) -> Float[Array, "batch frames 16 11 _"]:
        x = nn.relu(self.stem(as_images(clips, self.dtype)))
        for block in self.blocks:
            x = block(x)
        return by_clip(x, clips)

    def head(self, maxima: Images) -> Parts:
        return self.dense(strips(maxima, 16))
