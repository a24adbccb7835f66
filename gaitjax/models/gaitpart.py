"""GaitPart (Fan et al., 2020): each band of the body has its own short-range motion."""

from collections.abc import Sequence
from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from gaitjax.layers.blocks import Norms
from gaitjax.layers.strips import StripDense, Strips, max_pool, maximum, strips
from gaitjax.models.frame_sets import Clips, FrameSet, Pair, Parts, Present, as_images, by_clip

Sequences = Float[Array, "batch frames strips channels"]
SQUEEZE = 4
_xavier_by_strip = nn.initializers.xavier_uniform(batch_axis=0)


def windows(
    x: Sequences, present: Present, size: int, outside: float = 0
) -> Float[Array, "size batch frames strips channels"]:
    """Each frame with its neighbours. Beyond the walk's ends, they hold `outside`."""
    x, reach = jnp.where(present[..., None, None], x, outside), size // 2
    padded = jnp.pad(x, [(0, 0), (reach, reach), (0, 0), (0, 0)], constant_values=outside)
    return jnp.stack([padded[:, shift : shift + x.shape[1]] for shift in range(size)])


class MicroMotion(nn.Module):
    """A sliding mean + maximum, times a gate of two convolutions along each strip's frames."""

    window: int
    taps: tuple[int, int]

    @nn.compact
    def __call__(self, x: Sequences, present: Present) -> Sequences:
        def convolve(name: str, x: Sequences, taps: int, features: int) -> Sequences:
            kernel = self.param(name, _xavier_by_strip, (x.shape[2], taps, x.shape[3], features))
            return jnp.einsum("kbtsc,skcf->btsf", windows(x, present, taps), kernel)

        channels = x.shape[-1]
        squeezed = nn.leaky_relu(convolve("down", x, self.taps[0], max(channels // SQUEEZE, 1)))
        gate = nn.sigmoid(convolve("up", squeezed, self.taps[1], channels))
        largest = maximum(windows(x, present, self.window, jnp.finfo(x.dtype).min / 2), 0)
        return (windows(x, present, self.window).mean(0) + largest) * gate


class GaitPart(FrameSet):
    """`bands` has an entry for each block. Each block is twice as wide as the one before."""

    norms: Norms
    width: int = 32
    bands: Sequence[int] = (1, 4, 8)
    embedding_size: int = 128
    dtype: DTypeLike = jnp.float32
    context: ClassVar[int] = 2

    def setup(self) -> None:
        self.blocks = [
            Pair(self.width * 2**n, self.norms, 3 if n else 5, bands, name=f"block{n + 1}")
            for n, bands in enumerate(self.bands)
        ]
        self.short, self.long = MicroMotion(3, (3, 1)), MicroMotion(5, (3, 3))
        self.dense = StripDense(self.embedding_size)

    def per_frame(self, clips: Clips, present: Present) -> Sequences:
        x = as_images(clips, self.dtype)
        for n, block in enumerate(self.blocks):
            x = max_pool(block(x)) if n < 2 else block(x)
        x = by_clip(strips(x, 16), clips)
        return self.short(x, present) + self.long(x, present)

    def head(self, maxima: Strips) -> Parts:
        return self.dense(maxima)
