"""A person's silhouette, from the person model's mask and from the scene behind them.

The model knows what is body, but its outline is soft, and it may leave out a bag. Subtracting the
scene gives the sharp outline, but also shadows, and misses clothes that match the wall. So each
pixel adds the model's odds to its difference from the scene, in the shade that lies around it.
The constants were tuned on KTH's and CASIA-B's videos.
"""

import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Literal

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

from gaitjax.vision.scene import KEY_SECONDS, Transform, View
from gaitjax.vision.sightings import Seen, Sighting, cropped

Method = Literal["auto", "background", "mediapipe"]
Mask = UInt8[np.ndarray, "height width"]
Region = Bool[np.ndarray, "height width"]
Plane = Float[np.ndarray, "height width"]
Colours = Float[np.ndarray, "height width 3"]

# Seconds before and after a frame, in which the scene behind a walker comes into view.
_REACH = 6 * KEY_SECONDS
_MOST_ROWS = 200
_MIN_CONTRAST = 12  # of 255: video compression changes a still scene by less
_CONTRAST = 0.2  # of the scene's brightness
_STARK = 0.47
_SHADES = (0.5, 1.15)  # what a shadow or a reflection multiplies that by
_SURE = 3.0  # log-odds
# In window heights: how far a bag, and below the knees a shoe, may stand out of the model's mask.
_BAG, _KNEES, _SHOE = 0.15, 0.72, 0.02
_AGREEMENT = 0.94


def with_masks(
    seen: Iterator[Seen], fps: float, method: Method | None
) -> Iterator[tuple[Seen, list[Mask | None]]]:
    """A cropped mask for each whole body, if `method` can make one."""
    if method is None:
        for now in seen:
            yield now, [None] * len(now[1])
        return
    waiting: deque[Seen] = deque()
    keys: deque[Seen] = deque()
    for ahead in itertools.chain(seen, [None]):
        if ahead:
            waiting.append(ahead)
            keys += [ahead] * (ahead[0].moving is not None)
        while waiting and (not ahead or ahead[0].number - waiting[0][0].number > _REACH * fps):
            now = view, people = waiting.popleft()
            while keys and view.number - keys[0][0].number > _REACH * fps:
                keys.popleft()
            yield now, [_mask(now, one, keys, method) if one.is_whole else None for one in people]


def _mask(now: Seen, person: Sighting, keys: Sequence[Seen], method: Method) -> Mask | None:
    assert person.window
    (view, people), (x, y, side) = now, person.window
    step = max(side / _MOST_ROWS, 1)
    size = round(0.7 * side / step) + 1, round(side / step) + 1
    left, top = np.rint([x - 0.35 * side, y - side / 2]) + (step - 1) / 2
    to_picture = np.array([[step, 0, left], [0, step, top], [0, 0, 1]])
    odds, inside = person.body_in(to_picture, size), _in_picture(view, to_picture, size)
    body = odds > 0
    if method != "mediapipe":
        image = cropped(view, to_picture, size).astype(np.float32)
        scene, known = _scene_behind(view, to_picture, size, keys)
        others = [other.body_in(to_picture, size) > -2 for other in people if other is not person]
        known &= inside & ~np.any(others, axis=0)
        if method == "background" and (known & body).sum() < 0.8 * body.sum():
            return None
        body = _subtracted(image, scene, known) | (body & ~known)
        if method == "auto":
            weighed = _weighed(image, scene, known, odds) > 0
            # With no shadow and no clothes that match, plain subtraction has the truest edge.
            body = body if (body & weighed).sum() > _AGREEMENT * (body | weighed).sum() else weighed
    # A body that reaches the picture's side also reaches the mask's, and so counts as cut off.
    mask = np.pad(body & inside, 1)[:, np.pad(inside.any(0), 1, "edge")]
    return mask.view(np.uint8) * np.uint8(255) if mask.any() else None


def _in_picture(view: View, to_picture: Transform, size: tuple[int, int]) -> Region:
    height, width = view.image.shape[:2]
    x, y = (to_picture[n, n] * np.arange(size[n]) + to_picture[n, 2] for n in (0, 1))
    return ((y >= 0) & (y <= height - 1))[:, None] & (x >= 0) & (x <= width - 1)


def _scene_behind(
    view: View, to_picture: Transform, size: tuple[int, int], keys: Sequence[Seen]
) -> tuple[Colours, Region]:
    """The median of the key frames in which nobody covers a place, and where there are such."""
    layers, filler = [], np.zeros(size[::-1], np.uint8)
    count = np.zeros(size[::-1], np.uint8)
    grown = np.ones((size[1] // 40 * 2 + 1,) * 2, np.uint8)
    for key, people in keys:
        to_key = np.linalg.solve(key.to_scene, view.to_scene @ to_picture)
        hidden = ~_in_picture(key, to_key, size)
        for person in people:
            hidden |= cv2.dilate((person.body_in(to_key, size) > -4).view(np.uint8), grown) > 0
        layer = cv2.convertScaleAbs(cropped(key, to_key, size), alpha=key.gain / view.gain)
        # Hidden pixels are black and white in turn, which leaves the others' median as it is.
        cv2.copyTo(cv2.merge([filler] * 3), hidden.view(np.uint8), layer)
        filler ^= hidden * np.uint8(255)
        count += ~hidden
        layers.append(layer)
    if not layers:
        return np.zeros((*size[::-1], 3), np.float32), count > 0
    return _median(layers).astype(np.float32), count >= 2


def _median(layers: list[np.ndarray]) -> np.ndarray:
    """The upper one of an even count. Sorting by whole images is many times as fast as NumPy's."""
    for last in range(len(layers) - 1, len(layers) // 2 - 1, -1):
        for n in range(last):
            layers[n : n + 2] = cv2.min(*layers[n : n + 2]), cv2.max(*layers[n : n + 2])
    return layers[len(layers) // 2]


def _mean_nearby(values: Plane, where: Region, share: float, otherwise: float) -> Plane:
    """Within about this share of the height."""
    box, weights = (round(share * len(values)) // 2 * 2 + 3,) * 2, where.astype(np.float32)
    sums, counts = (cv2.blur(cv2.blur(x, box), box) for x in (values * weights, weights))
    return (sums + 1e-3 * otherwise) / (counts + 1e-3)


def _brightest(colours: Colours) -> Plane:
    return np.maximum(np.maximum(colours[..., 0], colours[..., 1]), colours[..., 2])


def _changed(image: Colours, scene: Colours, limit: Plane) -> Plane:
    """Above 1 where they differ. A stark edge is cut halfway up, or blur would widen the body."""
    difference = _brightest(np.abs(image - scene))
    peak = cv2.dilate(difference, np.ones((5, 5), np.uint8))
    return difference / np.maximum(limit, np.minimum(peak / 2, peak - _STARK * _brightest(scene)))


def _subtracted(image: Colours, scene: Colours, known: Region) -> Region:
    limit = np.maximum(_MIN_CONTRAST, _CONTRAST * _brightest(scene))
    differs = (_changed(image, scene, limit) > 1) & known
    return cv2.medianBlur(differs.view(np.uint8), 3) > 0


def _weighed(image: Colours, scene: Colours, known: Region, odds: Plane) -> Plane:
    """The log-odds of the body, by the model and by the scene."""
    grey, behind = (cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY) for colours in (image, scene))
    ratio = (grey + 4) / (behind + 4)
    shaded = (odds < -_SURE) & known & (ratio > _SHADES[0]) & (ratio < _SHADES[1])
    shade = _mean_nearby(ratio, shaded, 0.1, otherwise=1)

    # A shadow is uneven, and the scene's edges may be off by a little.
    share = 0.9 * _CONTRAST * shade + 0.7 * np.abs(1 - shade)
    edges = cv2.morphologyEx(behind, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    limit = np.maximum(_MIN_CONTRAST, share * _brightest(scene)) + 0.2 * edges
    change = _changed(image, scene * cv2.merge([shade] * 3), limit)
    # No change speaks against the body only as far as the body nearby differs from the scene.
    visible = _mean_nearby((change > 1).astype(np.float32), (odds > _SURE) & known, 0.12, 0)
    evidence = (8 * (change - 1)).clip(-5, 11) * np.where(change > 1, 1, visible) * known

    total = 0.55 * odds.clip(-3.5, 8) + evidence
    away = cv2.distanceTransform((odds < 0).view(np.uint8), cv2.DIST_L2, 3) / len(odds)
    total[away > np.where(np.arange(len(odds)) < _KNEES * len(odds), _BAG, _SHOE)[:, None]] = -8
    return cv2.GaussianBlur(total, (0, 0), 0.7)
