"""Attention over joints and long temporal kernels: the network of `skeleton_best`."""

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from gaitjax.data.skeleton import PARENTS
from gaitjax.layers.blocks import ALL_BATCH_NORM, Norms, numbered
from gaitjax.layers.convolution import LongTemporalConv
from gaitjax.layers.normalisation import Norm, RunningWhitening, unit_length

Tokens = Float[Array, "batch frames joints channels"]
Frames = Float[Array, "batch frames channels"]


def body_geometry(clips: Float[Array, "batch frames 17 3"]) -> Float[Array, "batch frames 17 9"]:
    """Each joint's place and bone, in units of the body's size in that frame.

    Under any fixed camera, a joint's height above the ground is close to linear in y / size and
    1 / size, however far away the walker is.
    """
    points, confidence = clips[..., :2], clips[..., 2:]
    y = points[..., 1:]
    size = jnp.sqrt(
        y.var(2, keepdims=True) + 1e-2 * points.var(2).mean((1, 2)).reshape(-1, 1, 1, 1)
    )
    size = jnp.broadcast_to(jnp.where(size > 0, size, 1), y.shape)
    place = (points - points[:, :, 11:13].mean(2, keepdims=True)) / size
    bone = (points - points[:, :, PARENTS, :]) / size
    length = jnp.linalg.norm(bone, axis=-1, keepdims=True)
    return jnp.concatenate([y, y / size, 100 / size, place, abs(bone), length, confidence], axis=-1)


def pool_frames(x: Float[Array, "batch frames ..."]) -> Float[Array, "batch features"]:
    """Mean and deviation over time, which gaps between the frames do not change."""
    x = x.reshape(*x.shape[:2], -1).astype(jnp.float32)
    return jnp.concatenate([x.mean(1), jnp.sqrt(x.var(1) + 1e-6)], axis=-1)


class JointAttention(nn.Module):
    heads: int
    norm: Norm

    @nn.compact
    def __call__(self, x: Tokens) -> Tokens:
        projected = nn.Dense(3 * x.shape[-1], dtype=x.dtype)(numbered(self.norm, 0)(x))
        query, key, value = projected.reshape(
            -1, x.shape[2], 3, self.heads, x.shape[-1] // self.heads
        ).transpose(2, 0, 3, 1, 4)
        weights = jax.nn.softmax(query @ key.swapaxes(-1, -2) * key.shape[-1] ** -0.5)
        mixed = (weights @ value).swapaxes(1, 2).reshape(x.shape)
        return x + nn.Dense(x.shape[-1], dtype=x.dtype)(nn.relu(mixed))


class TemporalMixer(nn.Module):
    taps: int
    norm: Norm

    @nn.compact
    def __call__(self, x: Frames) -> Frames:
        x = x + LongTemporalConv(self.taps)(numbered(self.norm, 0)(x).astype(x.dtype))
        hidden = nn.gelu(nn.Dense(2 * x.shape[-1], dtype=x.dtype)(numbered(self.norm, 1)(x)))
        return x + nn.Dense(x.shape[-1], dtype=x.dtype)(hidden)


class SkeletonMixer(nn.Module):
    """Two embeddings side by side: one of learned motion features, one of the body's geometry.

    The first follows GaitMixer's layout. The second is linear in whitened statistics of the input,
    which leaves it too little capacity to memorise the training walks.
    """

    width: int = 32
    depth: int = 2
    heads: int = 2
    taps: int = 31
    embedding_size: int = 64
    dtype: DTypeLike = jnp.float32
    norms: Norms = ALL_BATCH_NORM

    @nn.compact
    def __call__(self, clips: Float[Array, "batch frames 17 3"]) -> Float[Array, "batch 2 size"]:
        chex.assert_shape(clips, (None, None, len(PARENTS), 3))
        geometry = body_geometry(clips)
        batch, frames, joints, _ = geometry.shape

        x = numbered(self.norms.other, 0)(geometry.reshape(batch, frames, -1))
        x = nn.Dense(self.width, dtype=self.dtype)(x.reshape(geometry.shape))
        x += self.param("joints", nn.initializers.normal(0.5), (joints, self.width)).astype(x.dtype)
        for _ in range(self.depth):
            x = JointAttention(self.heads, self.norms.down)(x)
        x = nn.Dense(8 * self.width, dtype=self.dtype)(x.reshape(batch, frames, -1))
        for _ in range(self.depth):
            x = TemporalMixer(self.taps, self.norms.middle)(x)

        motion = numbered(self.norms.other, 1)(pool_frames(x))
        parts = [
            nn.Dense(self.embedding_size, kernel_init=nn.initializers.normal(1e-2))(features)
            for features in (motion, RunningWhitening()(pool_frames(geometry)))
        ]
        return unit_length(jnp.stack(parts, axis=1)) / len(parts) ** 0.5
