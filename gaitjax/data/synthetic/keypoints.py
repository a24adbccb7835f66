"""A synthetic walk as a pose estimator would report it."""

import numpy as np

from gaitjax.data.names import Label
from gaitjax.data.skeleton import MIRRORED_JOINTS
from gaitjax.data.synthetic.walker import film, random_numbers, take
from gaitjax.data.walk import CASIA_B_CAMERA, PoseWalk

_JITTER_PIXELS = 0.6
_SWAP_CHANCE = 0.02
_LEGS = slice(13, 17)
_UNDER_A_COAT = slice(5, 13)


def keypoint_walk(person: int, condition: str, walk: int, view: int) -> PoseWalk:
    """Keypoints with an estimator's faults: jitter, doubt about the far side, and swapped legs."""
    random = random_numbers(person, condition, walk, view)
    motion = take(person, condition, walk)
    pixels, _ = film(motion.joints, view)
    sideways = abs(np.sin(np.radians(view)))
    doubt = np.ones(17)
    doubt[2::2] += 0.8 * sideways
    doubt[:3] += max(0, -np.cos(np.radians(view)))
    if condition == "bg":
        doubt[[9 + motion.bag_side, 11 + motion.bag_side]] += 1
    if condition == "cl":
        doubt[_UNDER_A_COAT] += 0.6
        # A coat moves where these joints seem to be, for the whole walk.
        pixels[:, _UNDER_A_COAT] += random.normal(0, 0.8, (8, 2))
    noise = random.standard_normal((len(pixels), 17, 3), np.float32)
    pixels += _JITTER_PIXELS * doubt[:, None] * noise[..., :2]
    swapped = random.random(len(pixels)) < _SWAP_CHANCE * sideways
    pixels[swapped, _LEGS] = pixels[swapped][:, MIRRORED_JOINTS[_LEGS]]
    confidence = (1.05 - 0.13 * doubt + 0.03 * noise[..., 2]).clip(0.05, 1)
    keypoints = np.dstack([pixels, confidence]).astype(np.float32)
    name = Label(f"{person:03d}", condition, walk, view).name
    return PoseWalk(name, keypoints, np.arange(1, len(keypoints) + 1), CASIA_B_CAMERA)
