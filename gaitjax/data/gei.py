"""The gait energy image (Han and Bhanu, 2006): the mean of a walk's aligned silhouettes."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import UInt8

from gaitjax.data.cycles import Cycles, whole_cycles
from gaitjax.data.pixels import content_of
from gaitjax.data.sequences import aligned_frames
from gaitjax.data.silhouettes import align, fills_height, rescale
from gaitjax.data.walk import CASIA_B_CAMERA, GeiWalk
from gaitjax.errors import GaitjaxError


def gait_energy_image(
    name: str,
    silhouettes: Iterable[np.ndarray],
    *,
    cycles: Cycles = False,
    leftward: bool = False,
    fps: float = CASIA_B_CAMERA.fps,
) -> GeiWalk:
    """Averages silhouettes of any size, raw or already aligned, holding only 64 × 64 of each.

    Args:
        name: the walk's name.
        silhouettes: in time order; boolean, or valued up to 1, 255 or 65,535.
        cycles: average whole gait cycles only, or "one" of them, in place of the whole walk.
        leftward: mirror a walk that crosses the frame from left to right.
        fps: the frame rate, which tells a cycle from a step.
    """
    numbers, images = aligned_frames(name, silhouettes, leftward)
    if cycles:
        images = images[whole_cycles(images, numbers, fps, only_one=cycles == "one")]
    return GeiWalk(name, np.rint(images.mean(0)).astype(np.uint8), len(images))


def ready_made_gei(name: str, image: UInt8[np.ndarray, "height width"]) -> GeiWalk:
    """A GEI of any size at 64 × 64. It is cropped and centred only if it has margins."""
    content = content_of(image)
    is_two_tone = content == "silhouette" and len(np.unique(image)) == 2
    if is_two_tone or (content == "silhouette" and not fills_height(image)):
        return gait_energy_image(name, [image])
    if content == "photo":
        raise GaitjaxError(f"{name} is one photo. Give a video, or the folder of all its frames.")
    if content == "blank" or image.max() <= 8:
        raise GaitjaxError(f"{name} is blank.")
    return GeiWalk(name, rescale(image) if fills_height(image) else align(image))
