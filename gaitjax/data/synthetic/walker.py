"""A person's proportions and gait, the motion of their joints, and the cameras that film it."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from gaitjax.data.walk import CASIA_B_CAMERA
from gaitjax.errors import GaitjaxError

CONDITIONS = ("nm", "bg", "cl")
_FOCAL_PIXELS = 480
_CAMERA_METRES = 6.5
_CAMERA_HEIGHT = 0.9


class Walker(NamedTuple):
    """Lengths are in metres and angles in radians. `cadence` is in cycles a second."""

    thigh: float
    shin: float
    trunk: float
    neck: float
    head: float
    upper_arm: float
    forearm: float
    half_shoulders: float
    half_hips: float
    girth: float
    cadence: float
    hip_swing: float
    knee_bend: float
    knee_timing: float
    arm_swing: float
    arm_imbalance: float
    elbow_bend: float
    arm_spread: float
    leg_spread: float
    lean: float
    head_lean: float
    sway: float
    twist: float


# Each trait's mean, its deviation between people, and its deviation between one person's walks.
_TRAITS = np.array(
    [
        (0.43, 0.022, 0), (0.42, 0.022, 0), (0.51, 0.028, 0), (0.20, 0.018, 0), (0.10, 0.007, 0),
        (0.30, 0.020, 0), (0.26, 0.020, 0), (0.185, 0.018, 0), (0.10, 0.012, 0), (1.0, 0.12, 0.015),
        (0.92, 0.07, 0.02), (0.36, 0.045, 0.015), (1.0, 0.12, 0.04), (0.0, 0.15, 0.05),
        (0.32, 0.11, 0.04), (0.0, 0.20, 0.07), (0.35, 0.13, 0.04), (0.12, 0.04, 0.012),
        (0.0, 0.022, 0.007), (0.05, 0.04, 0.012), (0.2, 0.12, 0.05), (0.022, 0.008, 0.003),
        (0.10, 0.04, 0.015),
    ]
)  # fmt: skip
_LENGTHS = slice(0, 9)
# Ahead of, above and beside the head's centre, in head radii: nose, eyes, ears.
_FACE = np.array([(1, -0.2, 0), (0.85, 0.15, 0.33), (0.85, 0.15, -0.33), (0, 0, 0.8), (0, 0, -0.8)])


class Take(NamedTuple):
    """One walk, as all cameras see it. Axes are ahead, up and to the walker's left."""

    walker: Walker
    joints: Float[np.ndarray, "frames 17 3"]
    bag_side: int


def random_numbers(person: int, condition: str, *more: int) -> np.random.Generator:
    if condition not in CONDITIONS or min(person, *more) < 0:
        raise GaitjaxError(f"A synthetic walk has a condition of {CONDITIONS}, and numbers from 0.")
    return np.random.default_rng([person, CONDITIONS.index(condition), len(more), *more])


@functools.lru_cache(maxsize=8)
def take(person: int, condition: str, walk: int) -> Take:
    """The motion of one walk. A bag stills one arm, and a coat shortens the swing of both."""
    random = random_numbers(person, condition, walk)
    own = np.random.default_rng(person)
    mean, between_people, between_walks = _TRAITS.T
    traits = mean + between_people * own.standard_normal(len(mean)).clip(-2.5, 2.5)
    traits[_LENGTHS] *= 1 + 0.04 * own.standard_normal()
    walker = Walker(*(traits + between_walks * random.standard_normal(len(mean))))
    bag_side = int(random.integers(2))
    arm_swings = walker.arm_swing * (1 + walker.arm_imbalance * np.array([1, -1]))
    if condition == "bg":
        arm_swings[bag_side] *= 0.2
    if condition == "cl":
        arm_swings *= 0.75
    frames = int(random.integers(50, 96))
    seconds = (np.arange(frames) - frames / 2) / CASIA_B_CAMERA.fps
    phase = 2 * np.pi * (walker.cadence * seconds + random.random())
    joints = _pose(walker, phase, arm_swings)
    stride = 4 * (walker.thigh + walker.shin) * np.sin(walker.hip_swing)
    joints[..., 0] += stride * walker.cadence * seconds[:, None] + random.normal(0, 0.1)
    joints[..., 2] += random.normal(0, 0.08)
    joints.flags.writeable = False
    return Take(walker, joints, bag_side)


def film(
    points: Float[np.ndarray, "*points 3"], view: int
) -> tuple[Float[np.ndarray, "*points 2"], Float[np.ndarray, "*points"]]:
    """Pixels, and pixels per metre. View 0 faces the walker, who walks leftward at 90."""
    sin, cos = np.sin(np.radians(view)), np.cos(np.radians(view))
    ahead, up, left = points[..., 0], points[..., 1], points[..., 2]
    scale = _FOCAL_PIXELS / (_CAMERA_METRES - ahead * cos - left * sin)
    x = CASIA_B_CAMERA.width / 2 + scale * (left * cos - ahead * sin)
    y = CASIA_B_CAMERA.height / 2 - scale * (up - _CAMERA_HEIGHT)
    return np.stack([x, y], axis=-1), scale


def _pose(
    walker: Walker, phase: Float[np.ndarray, " frames"], arm_swings: Float[np.ndarray, " 2"]
) -> Float[np.ndarray, "frames 17 3"]:
    """COCO's joints, walking on the spot. Pairs are (left, right), half a cycle apart."""
    side = np.array([1, -1])
    swing = phase[:, None] + np.array([0, np.pi])
    hip_angle = 0.08 + walker.hip_swing * np.sin(swing)
    # The knee bends most while the leg swings forward, and a little as it takes the weight.
    knee_angle = 0.08 + walker.knee_bend * (
        ((1 + np.cos(swing + 0.35 + walker.knee_timing)) / 2) ** 4
        + 0.2 * ((1 + np.cos(swing - 2.4)) / 2) ** 6
    )
    arm_angle = -arm_swings * np.sin(swing)
    turn = walker.twist * np.sin(swing)
    hips = walker.half_hips * _vectors(turn, 0, side)
    knees = hips + walker.thigh * _limb(hip_angle, side * walker.leg_spread)
    ankles = knees + walker.shin * _limb(hip_angle - knee_angle, side * walker.leg_spread)
    chest = -walker.trunk * _limb(-walker.lean, 0)
    shoulders = chest + walker.half_shoulders * _vectors(-turn, 0, side)
    elbows = shoulders + walker.upper_arm * _limb(arm_angle, side * walker.arm_spread)
    wrists = elbows + walker.forearm * _limb(1.5 * arm_angle + walker.elbow_bend, 0)
    head = chest - walker.neck * _limb(-walker.head_lean, 0)
    face = np.broadcast_to(head + walker.head * _FACE, (len(phase), 5, 3))
    joints = np.concatenate([face, shoulders, elbows, wrists, hips, knees, ankles], axis=1)
    joints[..., 1] += 0.08 - ankles[..., 1].min(1, keepdims=True)
    joints[:, :15, 2] -= walker.sway * np.cos(phase)[:, None]
    return joints


def _limb(forward: np.ndarray | float, outward: np.ndarray | float) -> Float[np.ndarray, "... 3"]:
    """The unit vector of a limb that hangs down, swung forward and to the left by these angles."""
    upright = np.cos(outward)
    return _vectors(np.sin(forward) * upright, -np.cos(forward) * upright, np.sin(outward))


def _vectors(*components: np.ndarray | float) -> Float[np.ndarray, "... 3"]:
    return np.stack(np.broadcast_arrays(*components), axis=-1)
