"""The gait energy image (Han and Bhanu, 2006): the mean of a walk's aligned silhouettes."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Bool, Int, UInt8

from gaitjax.data.cycles import whole_cycles
from gaitjax.data.pixels import content_of, to_8_bits
from gaitjax.data.silhouettes import (
    align,
    fills_height,
    find_body,
    is_aligned,
    rescale,
    white_on_black,
)
from gaitjax.data.walk import CASIA_B_CAMERA, GeiWalk, check_frames
from gaitjax.errors import GaitjaxError

_SAMPLED_FRAMES = 9

_Numbered = tuple[int, UInt8[np.ndarray, "height width"]]
_Aligned = tuple[Int[np.ndarray, " frames"], UInt8[np.ndarray, "frames 64 64"]]


def gait_energy_image(
    name: str,
    silhouettes: Iterable[np.ndarray],
    *,
    cycles: bool = False,
    leftward: bool = False,
    fps: float = CASIA_B_CAMERA.fps,
) -> GeiWalk:
    """Averages silhouettes of any size, raw or already aligned, holding only 64 × 64 of each.

    Args:
        name: the walk's name.
        silhouettes: in time order; boolean, or valued up to 1, 255 or 65,535.
        cycles: average whole gait cycles only, in place of the whole walk.
        leftward: mirror a walk that crosses the frame from left to right.
        fps: the frame rate, which tells a cycle from a step.
    """
    frames = _frames_with_content(name, silhouettes)
    sample = list(itertools.islice(frames, _SAMPLED_FRAMES))
    frames = itertools.chain(sample, frames)
    # Aligning twice would move and blur a silhouette, so this is decided once per walk.
    if 2 * sum(is_aligned(frame) for _, frame in sample) > len(sample):
        kept = {number: rescale(frame) for number, frame in frames}
        numbers, images = np.array(list(kept)), np.stack(list(kept.values()))
    else:
        numbers, images = _align_walk(name, frames, leftward)
    if cycles:
        images = images[whole_cycles(images, numbers, fps)]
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


def _frames_with_content(name: str, silhouettes: Iterable[np.ndarray]) -> Iterator[_Numbered]:
    for number, silhouette in enumerate(silhouettes):
        check_frames(name, number + 1)
        if silhouette.ndim != 2 or not silhouette.size:
            raise GaitjaxError(
                f"{name} has a silhouette of shape {silhouette.shape}, not (height, width)."
            )
        frame = white_on_black(to_8_bits(silhouette))
        if frame.any():
            yield number, frame


def _align_walk(name: str, frames: Iterable[_Numbered], leftward: bool) -> _Aligned:
    bodies = {number: body for number, frame in frames if (body := find_body(frame))}
    if not bodies:
        raise GaitjaxError(f"{name} has no usable frame: all are blank, or hold only specks.")
    images, heights, centres, cut = map(np.array, zip(*bodies.values(), strict=True))
    keep = _has_plausible_height(heights)
    if (keep & ~cut).sum() >= min(_SAMPLED_FRAMES, keep.sum() / 2):
        keep &= ~cut
    travel = centres[keep][-1] - centres[keep][0]
    if leftward and travel > 0.5 * np.median(heights[keep]):
        # Column 32 is the centre, so mirroring about it is a flip and a shift by one.
        images = np.roll(images[..., ::-1], 1, axis=-1)
    return np.array(list(bodies))[keep], images[keep]


def _has_plausible_height(heights: Int[np.ndarray, " frames"]) -> Bool[np.ndarray, " frames"]:
    """False for a stray blob, half a body, or a body joined to its shadow.

    A walker who nears the camera grows severalfold, so frames are compared with their neighbours.
    """
    nearby = np.lib.stride_tricks.sliding_window_view(np.pad(heights, 7, mode="reflect"), 15)
    usual = np.median(nearby, axis=1)
    plausible = (np.abs(heights - usual) <= 0.15 * usual) & (heights >= 0.2 * usual.max())
    return plausible if plausible.any() else heights == heights.max()
