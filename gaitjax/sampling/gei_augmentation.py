"""Random changes to one gait energy image."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, UInt8

Image = Float[Array, "height width"]


def to_unit_range(geis: UInt8[Array | np.ndarray, "*shape"]) -> Float[Array, "*shape"]:
    """Networks take images from 0 (background) to 1.

    From -1 to 1, a narrow generator without biases does not learn the background, and collapses.
    """
    return jnp.asarray(geis, jnp.float32) / 255


def to_grey_levels(images: Float[Array | np.ndarray, "*shape"]) -> UInt8[np.ndarray, "*shape"]:
    return np.round(np.clip(images, 0, 1) * 255).astype(np.uint8)


def augment_gei(
    key: PRNGKeyArray,
    image: Image,
    *,
    rotation: float,
    scale: float,
    shift: float,
    coat: float,
    mirror_probability: float = 0.0,
) -> Image:
    """Turns by up to `rotation` degrees, scales by up to ±`scale`, moves by up to `shift` pixels.

    With probability `coat`, it also widens a random band of the trunk, as clothes and bags do.
    """
    if not (rotation or scale or shift or coat or mirror_probability):
        return image
    height, width = image.shape
    draws = jax.random.uniform(key, (11,), minval=-1)
    turn, wider, taller, right, down, dressed, top, length, bulk, side, mirrored = draws
    image = jnp.where(mirrored < 2 * mirror_probability - 1, image[:, ::-1], image)
    y, x = jnp.mgrid[:height, :width] - jnp.array([height - 1, width - 1])[:, None, None] / 2
    angle = jnp.radians(rotation * turn)
    row = (y * jnp.cos(angle) + x * jnp.sin(angle)) * (1 + scale * taller) + shift * down
    column = (x * jnp.cos(angle) - y * jnp.sin(angle)) * (1 + scale * wider) + shift * right

    level = row / height + 0.5
    band = jax.nn.sigmoid(50 * (level - 0.22 - 0.08 * top))
    band *= jax.nn.sigmoid(50 * (0.58 + 0.12 * length - level)) * (dressed < 2 * coat - 1)
    column /= 1 + band * 0.2 * (1 + bulk) * (1 + side * jnp.sign(column))
    places = [row + (height - 1) / 2, column + (width - 1) / 2]
    return jax.scipy.ndimage.map_coordinates(image, places, order=1)
