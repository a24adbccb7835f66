"""Random changes to one clip of keypoints."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from gaitjax.kernels import kept

Clip = Float[Array, "frames 17 3"]


def mirror(clip: Clip) -> Clip:
    """About each frame's mean x. As in GaitGraph, left and right keep their names."""
    x = clip[..., 0]
    return clip.at[..., 0].set(2 * x.mean(1, keepdims=True) - x)


def augment_clip(
    key: PRNGKeyArray,
    clip: Clip,
    *,
    mirror_probability: float,
    reverse_probability: float,
    point_noise: float,
    joint_noise: float,
) -> Clip:
    """GaitGraph's augmentation. `joint_noise` shifts each joint's x and y for the whole clip."""
    coin_key, noise_key = jax.random.split(key)
    coins = jax.random.uniform(coin_key, (2,))
    # In rows of three, a CPU would draw the numbers one at a time.
    noise = kept(jax.random.normal(noise_key, (clip.size + clip[0].size,)))
    noise = noise.reshape(-1, *clip.shape[1:])
    clip = jnp.where(coins[0] < mirror_probability, mirror(clip), clip)
    clip = jnp.where(coins[1] < reverse_probability, clip[::-1], clip)
    return clip + point_noise * noise[1:] + joint_noise * noise[0] * jnp.array([1, 1, 0])
