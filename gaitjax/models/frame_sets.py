"""What GaitSet, GaitPart and GaitBase share: features of each frame, and their maximum."""

from typing import Any, ClassVar

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from gaitjax.layers.blocks import Norms
from gaitjax.layers.convolution import Conv, Images
from gaitjax.layers.strips import maximum

Clips = Float[Array, "batch frames 64 64"]
Present = Bool[Array, "batch frames"]
Parts = Float[Array, "batch parts features"]
# Aligned bodies leave these columns on each side almost empty.
MARGIN = 10
xavier = nn.initializers.xavier_uniform()


class FrameSet(nn.Module):
    """A walk of any length can pass through `per_frame` in pieces, and then through `head`."""

    # A frame's features depend on this many frames on each side of it.
    context: ClassVar[int] = 0

    def per_frame(self, clips: Clips, present: Present) -> Any:
        """Arrays of (batch, frames, ...). Frames that are not `present` lie outside the walk."""
        raise NotImplementedError

    def head(self, maxima: Any) -> Parts:
        raise NotImplementedError

    def __call__(self, clips: Clips) -> Parts:
        features = self.per_frame(clips, jnp.ones(clips.shape[:2], bool))
        return self.head(jax.tree.map(lambda x: maximum(x, 1), features))


def as_images(clips: Clips, dtype: DTypeLike) -> Float[Array, "images 64 44 1"]:
    chex.assert_rank(clips, 4)
    return clips[..., MARGIN:-MARGIN].reshape(-1, 64, 64 - 2 * MARGIN, 1).astype(dtype)


def by_clip(x: Float[Array, "images ..."], clips: Clips) -> Float[Array, "batch frames ..."]:
    return x.reshape(*clips.shape[:2], *x.shape[1:])


class Pair(nn.Module):
    """Two convolutions, each with LeakyReLU. Each of `bands` bands of rows is padded by itself."""

    features: int
    norms: Norms
    first_size: int = 3
    bands: int = 1

    @nn.compact
    def __call__(self, x: Images) -> Images:
        for n, size, norm in ((1, self.first_size, self.norms.middle), (2, 3, self.norms.up)):
            banded = x.reshape(len(x) * self.bands, -1, *x.shape[2:])
            y = Conv(self.features, size, kernel_init=xavier, name=f"conv{n}")(banded)
            y = norm(name=f"norm{n}")(y.reshape(*x.shape[:3], -1))
            x = nn.leaky_relu(y.astype(x.dtype))
        return x
