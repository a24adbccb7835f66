"""Random changes to a clip of silhouettes, with one draw for all its frames."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from gaitjax.models.frame_sets import MARGIN

Clip = Float[Array, "frames 64 64"]
# The columns that OpenGait's models see, and augment.
_WIDTH = 64 - 2 * MARGIN
# The phases of five smooth waves from head to foot. The shorter ones are weaker.
_WAVES = np.pi * np.outer(np.arange(1, 6), np.linspace(0, 1, 64))
_DAMPING = np.sqrt(np.arange(1, 6))[:, None]


def augment_silhouettes(
    key: PRNGKeyArray,
    clip: Clip,
    *,
    rotation: float = 10.0,
    rotation_probability: float = 0.0,
    erase_probability: float = 0.0,
    mirror_probability: float = 0.0,
    coat: float = 0.0,
    distortion: float = 0.0,
    build: float = 0.0,
    person_key: PRNGKeyArray | None = None,
) -> Clip:
    """Mirrors it, turns it by up to `rotation` degrees, and blanks a box in it.

    With probability `coat`, it widens the trunk. Half of the clips are also made wider or
    narrower, and are leant over, by up to the share `distortion`.

    `build` changes the body's proportions, by about that many pixels. The clips of one person in a
    batch change alike, so each batch shows people who have not been seen before.
    """
    body = key if person_key is None else person_key
    heights, widths = build * jax.random.normal(jax.random.fold_in(body, 2), (2, len(_WAVES)))
    if coat or distortion or build:
        girth = 1 + 0.04 * widths @ (np.cos(_WAVES - _WAVES[0]) / _DAMPING)
        clip = _stretched(jax.random.fold_in(key, 1), clip, coat, distortion, girth)
    if build:
        sources = np.arange(64) + 0.6 * heights @ (np.sin(_WAVES) / _DAMPING)
        clip = jnp.einsum("nr,trc->tnc", _shares(sources[:, None] - np.arange(64)), clip)
    changes = (
        (mirror_probability, lambda key, clip: clip[..., ::-1]),
        (rotation_probability, lambda key, clip: _rotated(key, clip, rotation)),
        (erase_probability, _erased),
    )
    keys = jax.random.split(jax.random.fold_in(key, 0), (len(changes), 2))
    for (probability, change), (coin, own) in zip(changes, keys, strict=True):
        if probability:
            clip = jnp.where(jax.random.bernoulli(coin, probability), change(own, clip), clip)
    return clip


def _shares(distances: Array | np.ndarray) -> Array:
    """Of pixels at these distances, in a linear interpolation."""
    return jnp.maximum(1 - jnp.abs(distances), 0)


def _stretched(
    key: PRNGKeyArray, clip: Clip, coat: float, distortion: float, girth: Float[Array, " 64"]
) -> Clip:
    """Each row is scaled and moved by itself."""
    dressed, top, hem, bulk, flare, side, distorted, *signed = jax.random.uniform(key, (9,))
    wider, lean = distortion * (distorted < 0.5) * (2 * jnp.array(signed) - 1)
    rows, columns = jnp.arange(64.0)[:, None], jnp.arange(64.0) - 31.5
    top, hem = 8 + 6 * top, 32 + 14 * hem
    trunk = (dressed < coat) * jax.nn.sigmoid((rows - top) / 1.5) * jax.nn.sigmoid(hem - rows)
    scale = (1 + wider) * (1 + trunk * (0.3 * bulk + 0.2 * flare * (rows - top) / (hem - top)))
    sources = (columns / scale + lean * (rows - 32) + trunk * (2 * side - 1)) / girth[:, None]
    return jnp.einsum("trc,rcn->trn", clip, _shares(columns[:, None] - sources[:, None]))


def _rotated(key: PRNGKeyArray, clip: Clip, degrees: float) -> Clip:
    """About the point that OpenGait turns about: the middle, with x and y swapped."""
    angle = jnp.radians(degrees * jax.random.uniform(key, minval=-1))
    y, x = jnp.mgrid[:64, :_WIDTH] - jnp.array([22, 32])[:, None, None]
    rows = 22 + y * jnp.cos(angle) + x * jnp.sin(angle)
    columns = 32 + x * jnp.cos(angle) - y * jnp.sin(angle)
    turn = jax.vmap(lambda frame: jax.scipy.ndimage.map_coordinates(frame, [rows, columns], 1))
    return jnp.pad(turn(clip[..., MARGIN:-MARGIN]), [(0, 0), (0, 0), (MARGIN, MARGIN)])


def _erased(key: PRNGKeyArray, clip: Clip) -> Clip:
    """The box has 5 to 20% of the area, and is 0.3 to 3.3 times as high as it is wide."""
    share, shape, down, right = jax.random.uniform(key, (4,))
    area, aspect = 64 * _WIDTH * (0.05 + 0.15 * share), 0.3 + 3 * shape
    height, width = jnp.rint(jnp.sqrt(area * aspect)), jnp.rint(jnp.sqrt(area / aspect))

    def within(room: int, size: Array, place: Array, offset: int) -> Array:
        places = jnp.arange(64) - offset - jnp.floor(place * (room - size + 1))
        return (places >= 0) & (places < size)

    box = within(64, height, down, 0)[:, None] & within(_WIDTH, width, right, MARGIN)
    return jnp.where(box, 0, clip)
