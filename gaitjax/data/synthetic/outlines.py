"""A synthetic walk as silhouettes, and as their gait energy image."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from gaitjax.data.names import Label
from gaitjax.data.silhouettes import align
from gaitjax.data.synthetic.walker import Take, film, random_numbers, take
from gaitjax.data.walk import CASIA_B_CAMERA, GEI_SIZE, GeiWalk, SilhouetteWalk

_SUBPIXEL_BITS = 4
_GEI_FRAMES = 16
_ZOOM = 2

# A body is a set of rods with round ends: their two end points, and their radii.
_Rods = tuple[Float[np.ndarray, "frames rods 2 2"], Float[np.ndarray, "frames rods"]]


def silhouettes(
    person: int, condition: str, walk: int, view: int
) -> UInt8[np.ndarray, "frames 240 320"]:
    """Every frame as the camera sees it, white on black. The walker may cross the frame's edge."""
    motion = take(person, condition, walk)
    ends, radii = _rods(motion, condition, view, np.arange(len(motion.joints)))
    images = np.zeros((len(ends), CASIA_B_CAMERA.height, CASIA_B_CAMERA.width), np.uint8)
    for image, frame_ends, frame_radii in zip(images, ends, radii, strict=True):
        _draw(image, frame_ends[None], frame_radii)
    return images


def gei_walk(person: int, condition: str, walk: int, view: int) -> GeiWalk:
    """Nearly `gait_energy_image` of `silhouettes`, and much quicker: 16 frames of one cycle."""
    motion = take(person, condition, walk)
    cycle = CASIA_B_CAMERA.fps / motion.walker.cadence
    chosen = len(motion.joints) / 2 + cycle * (np.arange(_GEI_FRAMES) / _GEI_FRAMES - 0.5)
    label = Label(f"{person:03d}", condition, walk, view)
    frames = _aligned(motion, label, np.rint(chosen).astype(int))
    mean = np.rint(frames.mean(0, np.float32)).astype(np.uint8)
    return GeiWalk(label.name, align(mean), _GEI_FRAMES)


def silhouette_walk(person: int, condition: str, walk: int, view: int) -> SilhouetteWalk:
    """Likewise the middle of `silhouettes`, about one cycle long."""
    motion, label = take(person, condition, walk), Label(f"{person:03d}", condition, walk, view)
    count = round(CASIA_B_CAMERA.fps / motion.walker.cadence)
    chosen = (len(motion.joints) - count) // 2 + np.arange(count)
    return SilhouetteWalk(label.name, _aligned(motion, label, chosen))


def _aligned(motion: Take, label: Label, frames: np.ndarray) -> UInt8[np.ndarray, "frames 64 64"]:
    """Draws them already aligned, each slightly off, as real alignment is."""
    ends, radii = _rods(motion, label.condition, label.view, frames)
    top = (ends[..., 1].min(2) - radii).min(1)
    bottom = (ends[..., 1].max(2) + radii).max(1)
    centre = ends[:, :2, :, 0].mean((1, 2))
    size = GEI_SIZE * _ZOOM
    scale = (size - 1) / (bottom - top)
    ends = (ends - np.stack([centre, top], -1)[:, None, None]) * scale[:, None, None, None]
    random = random_numbers(int(label.person), label.condition, label.walk, label.view)
    ends[..., 0] += size / 2 + random.normal(0, 0.8, (len(frames), 1, 1))
    # All frames go on one tall canvas, which takes one drawing call per rod.
    ends[..., 1] += size * np.arange(len(frames))[:, None, None]
    canvas = np.zeros((len(frames) * size, size), np.uint8)
    _draw(canvas, ends, (radii * scale[:, None]).mean(0) + random.normal(0, 0.25))
    small = cv2.resize(canvas, None, fx=1 / _ZOOM, fy=1 / _ZOOM, interpolation=cv2.INTER_AREA)
    return small.reshape(-1, GEI_SIZE, GEI_SIZE)


def _rods(motion: Take, condition: str, view: int, frames: np.ndarray) -> _Rods:
    """The first two rods are the trunk's."""
    joints, walker = motion.joints[frames], motion.walker
    shoulders, elbows, wrists, hips, knees, ankles = (joints[:, j : j + 2] for j in range(5, 17, 2))
    head, chest = joints[:, 3:5].mean(1, keepdims=True), shoulders.mean(1, keepdims=True)
    coat = 0.022 * (condition == "cl")
    hem = hips + (knees - hips) * (0.35 if coat else 0)
    girth = walker.girth
    parts = [
        (0.45 * shoulders + 0.55 * chest - (0, 0.06, 0), hem, 0.10 * girth + coat),
        (head + np.array([0, 0.02, 0]), head - (0, 0.02, 0), 0.9 * walker.head),
        (head, chest, 0.05 * girth + coat),
        (shoulders[:, :1], shoulders[:, 1:], 0.045 * girth + coat),
        (shoulders, elbows, 0.045 * girth + coat),
        (elbows, wrists + 0.3 * (wrists - elbows), 0.035 * girth + coat / 2),
        (hips, knees, 0.075 * girth),
        (knees, ankles, 0.052 * girth),
        (ankles - (0.02, 0.04, 0), ankles + np.array([0.14, -0.045, 0]), 0.035),
    ]
    if condition == "bg":
        outward = 0.14 * (1 - 2 * motion.bag_side)
        bag = hips[:, [motion.bag_side]] + np.array([-0.06, 0.02, outward])
        parts.append((bag - (0.07, 0, 0), bag + np.array([0.07, 0, 0]), 0.12))
    starts, stops = (np.concatenate([part[end] for part in parts], axis=1) for end in (0, 1))
    metres = np.array([radius for start, _, radius in parts for _ in range(start.shape[1])])
    ends, scale = film(np.stack([starts, stops], axis=2), view)
    return ends, metres * scale.mean(2)


def _draw(
    canvas: UInt8[np.ndarray, "height width"],
    ends: Float[np.ndarray, "frames rods 2 2"],
    radii: Float[np.ndarray, " rods"],
) -> None:
    fixed_point = np.rint(ends.swapaxes(0, 1) * 2**_SUBPIXEL_BITS).astype(np.int32, order="C")
    for lines, radius in zip(fixed_point, radii, strict=True):
        width = max(1, round(2 * radius - 1))
        cv2.polylines(canvas, list(lines), False, 255, width, shift=_SUBPIXEL_BITS)
