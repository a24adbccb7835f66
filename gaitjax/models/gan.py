"""The three players of GaitGAN and Slack-GAN. Images are 64 × 64, from 0 to 1."""

from functools import partial

import chex
import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from gaitjax.layers.blocks import ALL_BATCH_NORM, Norms
from gaitjax.layers.convolution import Conv, ConvTranspose

Images = Float[Array, "batch 64 64"]
small_normal = nn.initializers.normal(0.02)
Down = partial(Conv, size=4, stride=2, kernel_init=small_normal)
Up = partial(ConvTranspose, kernel_init=small_normal)


class Encoder(nn.Module):
    """Four 4×4 convolutions of stride 2: 96, 192, 384 and 768 channels at the paper's width."""

    width: int
    norms: Norms = ALL_BATCH_NORM

    @nn.compact
    def __call__(self, x: Float[Array, "batch 64 64 channels"]) -> Float[Array, "batch 4 4 wide"]:
        x = nn.leaky_relu(Down(self.width, name="conv1")(x), 0.2)
        down, middle = self.norms.down, self.norms.middle
        for layer, factor, norm in ((2, 2, down), (3, 4, down), (4, 8, middle)):
            x = Down(factor * self.width, name=f"conv{layer}")(x)
            x = nn.leaky_relu(norm(name=f"norm{layer}")(x).astype(x.dtype), 0.2)
        return x


class Generator(nn.Module):
    """Any GEI → the same person's GEI from the side, with no bag or coat."""

    width: int = 96
    dtype: DTypeLike = jnp.float32
    norms: Norms = ALL_BATCH_NORM

    @nn.compact
    def __call__(self, source: Images) -> Images:
        chex.assert_rank(source, 3)
        x = Encoder(self.width, self.norms, name="encoder")(source[..., None].astype(self.dtype))
        for layer, factor in ((1, 4), (2, 2), (3, 1)):
            x = Up(factor * self.width, name=f"deconv{layer}")(x)
            x = nn.relu(self.norms.up(name=f"norm{layer}")(x).astype(x.dtype))
        return jnp.tanh(Up(1, name="deconv4")(x)[..., 0].astype(jnp.float32))


class Discriminator(nn.Module):
    """One logit. Given one image: is it real? Given a source and a candidate: one person?"""

    width: int = 96
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, *images: Images) -> Float[Array, " batch"]:
        x = Encoder(self.width, name="encoder")(jnp.stack(images, axis=-1).astype(self.dtype))
        logit = nn.Dense(1, use_bias=False, kernel_init=small_normal, name="logit")
        return logit(x.reshape(len(x), -1).astype(jnp.float32))[:, 0]
