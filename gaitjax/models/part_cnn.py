"""A part-based CNN on one gait energy image: the network of `gei_best`."""

import chex
import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from gaitjax.layers.blocks import ALL_BATCH_NORM, Norms, numbered
from gaitjax.layers.convolution import Conv, Images
from gaitjax.layers.normalisation import unit_length

# Aligned bodies leave these columns on each side almost empty.
MARGIN = 8


class Stage(nn.Module):
    """A convolution to `features` channels, then residual ones."""

    features: int
    size: int
    stride: int
    depth: int
    norms: Norms

    @nn.compact
    def __call__(self, x: Images) -> Images:
        y = Conv(self.features, self.size, self.stride)(x)
        x = nn.relu(numbered(self.norms.down, 0)(y).astype(y.dtype))
        for layer in range(1, self.depth + 1):
            y = numbered(self.norms.middle, layer)(Conv(self.features, 3)(x))
            x = nn.relu(x + y.astype(x.dtype))
        return x


class PartCNN(nn.Module):
    """Embeds each of 16 horizontal strips by itself, so a coat or a bag spoils only some."""

    width: int = 64
    depth: int = 2
    embedding_size: int = 64
    dtype: DTypeLike = jnp.float32
    norms: Norms = ALL_BATCH_NORM

    @nn.compact
    def __call__(
        self, geis: Float[Array, "batch 64 64"]
    ) -> Float[Array, "batch 16 embedding_size"]:
        chex.assert_rank(geis, 3)
        x = geis[:, :, MARGIN:-MARGIN, None].astype(self.dtype)
        for factor, size, stride in ((1, 4, 2), (2, 4, 2), (4, 3, 1)):
            x = Stage(factor * self.width, size, stride, self.depth, self.norms)(x)

        # `layers.strips.strips`, in the order of operations that stored galleries were made with.
        strongest = nn.one_hot(x.argmax(2), x.shape[2], axis=2)
        strips = (x * (strongest + 1 / x.shape[2])).sum(2)
        batch, count, channels = strips.shape
        shape = (count, channels, self.embedding_size)
        kernel = self.param("strips", nn.initializers.normal(channels**-0.5), shape)
        parts = jnp.einsum("bsc,scf->bsf", strips, kernel)
        parts = numbered(self.norms.other, 0)(parts.reshape(batch, -1)).reshape(parts.shape)
        return unit_length(parts) / count**0.5
