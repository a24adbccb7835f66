"""A walk's silhouettes, of any size, as aligned frames of 64 × 64."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Bool, Int, UInt8

from gaitjax.data.pixels import to_8_bits
from gaitjax.data.silhouettes import find_body, is_aligned, rescale, white_on_black
from gaitjax.data.walk import CASIA_B_CAMERA, SilhouetteWalk, check_frames
from gaitjax.errors import GaitjaxError

_SAMPLED_FRAMES = 9

_Numbered = tuple[int, UInt8[np.ndarray, "height width"]]
_Aligned = tuple[Int[np.ndarray, " frames"], UInt8[np.ndarray, "frames 64 64"]]


def silhouette_walk(
    name: str,
    silhouettes: Iterable[np.ndarray],
    *,
    leftward: bool = False,
    fps: float = CASIA_B_CAMERA.fps,
    as_supplied: bool = False,
) -> SilhouetteWalk:
    """Aligns silhouettes of any size, and leaves out those that show no body.

    Args:
        name: the walk's name.
        silhouettes: in time order; boolean, or valued up to 1, 255 or 65,535.
        leftward: mirror a walk that crosses the frame from left to right.
        fps: their frame rate. Frames are dropped or repeated to make it 25.
        as_supplied: they are aligned already, whatever they look like.
    """
    numbers, images = aligned_frames(name, silhouettes, leftward, as_supplied)
    ticks = np.floor((numbers[:, None] + [0, 1]) * (CASIA_B_CAMERA.fps / fps) + 0.5).astype(int)
    repeats = np.diff(ticks)[:, 0]
    check_frames(name, repeats.sum())
    return SilhouetteWalk(name, images.repeat(repeats, axis=0) if repeats.any() else images[:1])


def aligned_frames(
    name: str, silhouettes: Iterable[np.ndarray], leftward: bool, as_supplied: bool = False
) -> _Aligned:
    """The usable frames, with their numbers. Only 64 × 64 of each is held."""
    frames = _frames_with_content(name, silhouettes)
    sample = list(itertools.islice(frames, _SAMPLED_FRAMES))
    frames = itertools.chain(sample, frames)
    # Aligning twice would move and blur a silhouette, so this is decided once per walk.
    if sample and (as_supplied or 2 * sum(is_aligned(frame) for _, frame in sample) > len(sample)):
        kept = {number: rescale(frame) for number, frame in frames}
        return np.array(list(kept)), np.stack(list(kept.values()))
    return _align_walk(name, frames, leftward)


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
