"""A small CNN on a few motion-blurred silhouettes: the network of `silhouette_best`."""

from functools import reduce
from operator import add

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from gaitjax.errors import GaitjaxError
from gaitjax.layers.blocks import Norms
from gaitjax.layers.convolution import Conv, Images
from gaitjax.layers.normalisation import EXACT, BatchNorm, Norm, is_training, unit_length
from gaitjax.layers.strips import StripDense, max_pool, maximum, strips
from gaitjax.models.frame_sets import Clips, Parts, by_clip

Blurs = Float[Array, "batch images 32 24"]
COLUMNS = 24
# The share of training clips that are left facing the wrong way, as some will be in a test.
DOUBT = 0.05
lecun = nn.initializers.lecun_normal()


def blurred(clips: Clips, exposure: int) -> Blurs:
    """Means of `exposure` frames at half the size, about the clip's centre of mass.

    A mirrored clip gives the mirrored result, wherever its alignment has put the body.
    """
    chex.assert_shape(clips, (None, None, 64, 64))
    if clips.shape[1] % exposure or clips.shape[1] == exposure:
        raise GaitjaxError(
            f"A clip of {clips.shape[1]} frames is not two or more exposures of {exposure}. Give "
            "a multiple of config.model.exposure."
        )
    x = reduce(add, jnp.unstack(clips.reshape(len(clips), -1, exposure, 64, 64), axis=2)) / exposure
    x = (x[:, :, 0::2] + x[:, :, 1::2]) / 2
    mass, columns = x.sum((1, 2)), jnp.arange(64) - 31.5
    centre = (mass * columns).sum(1) / jnp.maximum(mass.sum(1), 1e-6)
    places = centre[:, None, None] + 2 * jnp.arange(COLUMNS) - (COLUMNS - 1)
    # Each new pixel covers two old ones, and takes each by its overlap.
    overlap = jnp.clip(1.5 - jnp.abs(columns[:, None] - places), 0, 1) / 2
    return jnp.einsum("birc,bcn->birn", x, overlap, precision=EXACT)


class Facing(nn.Module):
    """Mirrors a clip that faces the other way than most training walks do.

    Learning both directions would cost the rest of the network several points. The mirror image's
    score is exactly the opposite, so a clip and its mirror image come out the same.
    """

    @nn.compact
    def __call__(self, x: Blurs) -> Blurs:
        both = jnp.stack([x, x[..., ::-1]])
        hidden = nn.relu(nn.Dense(32)(both.reshape(*both.shape[:3], -1))).mean(2)
        usual = jnp.subtract(*nn.Dense(1, use_bias=False)(hidden)[..., 0])
        if is_training(self):
            errors = (1 - DOUBT) * nn.softplus(-usual) + DOUBT * nn.softplus(usual)
            self.sow("losses", "facing_loss", errors.mean())
            usual += jax.random.logistic(self.make_rng("params"), usual.shape)
        return jnp.where((usual >= 0)[:, None, None, None], both[0], both[1])


class Activation(nn.Module):
    norm: Norm

    @nn.compact
    def __call__(self, x: Images) -> Images:
        return nn.relu(self.norm(name="norm")(x).astype(x.dtype))


class BlurSet(nn.Module):
    """Wide and shallow: a strip that sees much more than its own rows learns people by heart."""

    norms: Norms
    width: int = 64
    exposure: int = 3
    embedding_size: int = 64
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, clips: Clips) -> Parts:
        def widened(x: Images, factor: int, name: str) -> Images:
            return nn.Dense(factor * self.width, False, self.dtype, name=name)(x)

        images = Facing(name="facing")(blurred(clips, self.exposure))
        before, after = images[:, :-1], images[:, 1:]
        x = jnp.stack([before + after - 0.5, after - before], -1).astype(self.dtype)
        x = Conv(self.width, 4, 2, lecun, name="stem")(x.reshape(-1, *x.shape[2:]))
        x = Activation(self.norms.other, name="after_stem")(max_pool(x, rows=1))
        x = Conv(3 * self.width // 2, 3, 1, lecun, name="conv")(x)
        x = Activation(self.norms.middle, name="after_conv")(x)

        # The widest maps are pooled over the images first, and only then normalised.
        peaks = maximum(by_clip(widened(x, 4, "peaks"), before), 1)
        peaks = Activation(self.norms.up, name="after_peaks")(peaks)
        pooled = jnp.concatenate([peaks, 2 * by_clip(x, before).mean(1)], -1)
        mixed = Activation(self.norms.other, name="after_mix")(widened(pooled, 5, "mix"))

        features = jnp.concatenate([strips(pooled, 16), strips(mixed, 16)], -1)
        start = nn.initializers.lecun_normal(batch_axis=0)
        parts = StripDense(self.embedding_size, start, name="dense")(features)
        parts = BatchNorm(name="neck")(parts.reshape(len(clips), -1)).reshape(parts.shape)
        return unit_length(parts) / 4
