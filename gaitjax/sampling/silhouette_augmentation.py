"""Random changes to a clip of silhouettes, with one draw for all its frames."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

Clip = Float[Array, "frames 64 64"]
# The columns that OpenGait's models see, and augment.
_LEFT, _WIDTH = 10, 44


def augment_silhouettes(
    key: PRNGKeyArray,
    clip: Clip,
    *,
    rotation: float = 10.0,
    rotation_probability: float = 0.0,
    erase_probability: float = 0.0,
    mirror_probability: float = 0.0,
) -> Clip:
    """Mirrors it, turns it by up to `rotation` degrees, and blanks a box in it."""
    changes = (
        (mirror_probability, lambda key, clip: clip[..., ::-1]),
        (rotation_probability, lambda key, clip: _rotated(key, clip, rotation)),
        (erase_probability, _erased),
    )
    keys = jax.random.split(key, (len(changes), 2))
    for (probability, change), (coin, own) in zip(changes, keys, strict=True):
        if probability:
            clip = jnp.where(jax.random.bernoulli(coin, probability), change(own, clip), clip)
    return clip


def _rotated(key: PRNGKeyArray, clip: Clip, degrees: float) -> Clip:
    """About the point that OpenGait turns about: the middle, with x and y swapped."""
    angle = jnp.radians(degrees * jax.random.uniform(key, minval=-1))
    y, x = jnp.mgrid[:64, :_WIDTH] - jnp.array([22, 32])[:, None, None]
    rows = 22 + y * jnp.cos(angle) + x * jnp.sin(angle)
    columns = 32 + x * jnp.cos(angle) - y * jnp.sin(angle)
    turn = jax.vmap(lambda frame: jax.scipy.ndimage.map_coordinates(frame, [rows, columns], 1))
    return jnp.pad(turn(clip[..., _LEFT:-_LEFT]), [(0, 0), (0, 0), (_LEFT, _LEFT)])


def _erased(key: PRNGKeyArray, clip: Clip) -> Clip:
    """The box has 5 to 20% of the area, and is 0.3 to 3.3 times as high as it is wide."""
    share, shape, down, right = jax.random.uniform(key, (4,))
    area, aspect = 64 * _WIDTH * (0.05 + 0.15 * share), 0.3 + 3 * shape
    height, width = jnp.rint(jnp.sqrt(area * aspect)), jnp.rint(jnp.sqrt(area / aspect))

    def within(room: int, size: Array, place: Array, offset: int) -> Array:
        places = jnp.arange(64) - offset - jnp.floor(place * (room - size + 1))
        return (places >= 0) & (places < size)

    box = within(64, height, down, 0)[:, None] & within(_WIDTH, width, right, _LEFT)
    return jnp.where(box, 0, clip)
