"""Drawn scenes, whose true silhouettes are known."""

import cv2
import numpy as np
import pytest

from gaitjax.data import synthetic
from gaitjax.vision.matting import with_masks
from gaitjax.vision.scene import views
from gaitjax.vision.sightings import Sighting, Window

RANDOM = np.random.default_rng(0)
WALL = cv2.resize(RANDOM.integers(110, 200, (30, 40, 3), np.uint8), (360, 280), interpolation=0)
BODIES = np.array(synthetic.silhouettes(3, "nm", 1, 90)) > 0
SHAKE = np.cumsum(RANDOM.integers(-1, 2, (len(BODIES), 2)), 0).clip(-10, 10)


def filmed(shadow=1.0, flicker=0.0, shake=0, shirt=False):
    for index, body in enumerate(BODIES):
        x, y = 20 + shake * SHAKE[index]
        image = WALL[y : y + 240, x : x + 320].astype(np.float32)
        shade = cv2.GaussianBlur(np.roll(body, (6, 14), (0, 1)).astype(np.float32), (0, 0), 4)
        worn = body & ~(shirt & (np.abs(np.arange(240) - 100) < 15))[:, None]
        image *= np.where(body, 1, 1 - (1 - shadow) * shade)[..., None]
        image[worn] = 40
        yield index + 1, cv2.convertScaleAbs(image, alpha=1 + flicker * np.sin(index / 3))


def soft_sighting(body):
    """As a person model's: blurred, and a little too wide."""
    x = np.nonzero(body)[1].mean()
    crop = cv2.getRectSubPix(np.pad(body, 100).astype(np.float32), (180, 180), (x + 100, 220))
    odds = 16 * (cv2.GaussianBlur(crop, (0, 0), 2.5) - 0.35)
    return Sighting(np.zeros((17, 3)), 40 < x < 280, Window(x + 0.5, 120.5, 180), odds)


def overlap(frames, method):
    seen = ((view, [soft_sighting(BODIES[view.number - 1])]) for view in views(frames, 25))
    shares = []
    for (view, (person,)), (mask,) in with_masks(seen, 25, method):
        if mask is not None and person.window.x > 65 < 320 - person.window.x:
            left, top = round(person.window.x - 63) - 1, 29
            true = BODIES[view.number - 1][top:, left:][: mask.shape[0], : mask.shape[1]]
            found = mask[:, : true.shape[1]] > 0
            shares.append((true & found).sum() / (true | found).sum())
    assert len(shares) > 20
    return np.mean(shares)


@pytest.mark.parametrize(
    "trouble", [{}, {"flicker": 0.2}, {"shake": 1}, {"shadow": 0.65}, {"shirt": True}], ids=str
)
def test_both_sources_together_give_the_body_alone(trouble):
    together, model = (overlap(filmed(**trouble), method) for method in ("auto", "mediapipe"))
    assert together > max(0.92, model + 0.05)
    if trouble.keys() & {"shadow", "shirt"}:
        assert together > overlap(filmed(**trouble), "background") + 0.05


def test_the_cameras_way_is_found_and_a_walker_does_not_move_a_bare_wall():
    places = np.array([view.to_scene[:2, 2] for view in views(filmed(shake=1), 25)])
    np.testing.assert_allclose(places, SHAKE - SHAKE[0], atol=0.7)
    bare = ((n, np.dstack([200 - 150 * body.view(np.uint8)] * 3)) for n, body in enumerate(BODIES))
    assert all((view.to_scene == np.eye(3)).all() for view in views(bare, 25))
