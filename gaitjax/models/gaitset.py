"""GaitSet (Chao et al., 2019): a walk as a set of frames."""

from typing import Literal

import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array

from gaitjax.layers.blocks import Norms
from gaitjax.layers.convolution import Images
from gaitjax.layers.strips import StripDense, max_pool, strips
from gaitjax.models.frame_sets import Clips, FrameSet, Pair, Parts, Present, as_images, by_clip

SCALES = (16, 8, 4, 2, 1)


class GaitSet(FrameSet):
    """`strip_order` says whose code the 62 strips are to line up with."""

    norms: Norms
    width: int = 32
    embedding_size: int = 256
    strip_order: Literal["opengait", "original"] = "opengait"
    dtype: DTypeLike = jnp.float32

    def setup(self) -> None:
        self.block1 = Pair(self.width, self.norms, first_size=5)
        self.block2, self.global2 = (Pair(2 * self.width, self.norms) for _ in range(2))
        self.block3, self.global3 = (Pair(4 * self.width, self.norms) for _ in range(2))
        self.dense = StripDense(self.embedding_size)

    def per_frame(self, clips: Clips, present: Present) -> list[Array]:
        first = max_pool(self.block1(as_images(clips, self.dtype)))
        second = max_pool(self.block2(first))
        return [by_clip(x, clips) for x in (first, second, self.block3(second))]

    def head(self, maxima: list[Images]) -> Parts:
        first, second, third = maxima
        whole = self.global3(max_pool(self.global2(first)) + second) + third
        if self.strip_order == "opengait":
            pyramid = [strips(x, count) for x in (third, whole) for count in SCALES]
        else:
            pyramid = [strips(x, count) for count in SCALES[::-1] for x in (third, whole)]
        return self.dense(jnp.concatenate(pyramid, 1))
