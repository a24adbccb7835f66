"""Decoding a video as a player shows it: upright, with square pixels, each frame at its time."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from jaxtyping import UInt8

from gaitjax.data.walk import CASIA_B_CAMERA, Camera, check_frames
from gaitjax.errors import GaitjaxError
from gaitjax.io import limits

Image = UInt8[np.ndarray, "height width 3"]  # RGB
Frames = Iterator[tuple[int, Image]]

_MAX_VIDEO_BYTES = 65536 * limits.MB
_TOLERATED_SHORTFALL = 0.1
# Of a faster video, only every second or third frame is taken.
_HIGHEST_RATE = 61
# Seconds by which a frame may stand in for a missing one. A longer wait is a gap.
_NEAR = 0.045


class Timing(NamedTuple):
    camera: Camera
    length: int


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    try:
        # A playlist could name other files and addresses. With no protocol allowed, it cannot.
        options = {"protocol_whitelist": "none"}
        with path.open("rb") as file, av.open(file, options=options) as video:
            if not ((stream := video.streams.best("video")) and stream.codec_context):
                raise _unreadable(path)
            yield video, stream
    except av.FFmpegError as error:
        raise _unreadable(path) from error


def _unreadable(path: Path) -> GaitjaxError:
    return GaitjaxError(
        f"{path} is cut off or is not a video: its frames cannot be read. "
        "Copy it again, or convert it to H.264."
    )


def _check_pixels(path: Path, count: int) -> None:
    if count > limits.MAX_IMAGE_PIXELS:
        raise GaitjaxError(
            f"{path} has frames of over {limits.MAX_IMAGE_PIXELS:,} pixels. Scale it down."
        )


def probe(path: Path) -> Timing:
    """Reads all time stamps, but decodes only one frame."""
    limits.check_file(path, _MAX_VIDEO_BYTES)
    with _opened(path) as (video, stream):
        _check_pixels(path, stream.codec_context.width * stream.codec_context.height)
        if (first := next(_decoded(video, stream), None)) is None:
            raise _unreadable(path)
        size = round(first.width * float(stream.sample_aspect_ratio or 1)), first.height
        width, height = size[::-1] if _quarter_turns(first) % 2 else size
        _check_pixels(path, width * height)
    with _opened(path) as (video, stream):
        times = _time_stamps(path, video, stream)
        rate = _rate(times, float(stream.guessed_rate or CASIA_B_CAMERA.fps))
    rate /= math.ceil(rate / _HIGHEST_RATE)
    return Timing(Camera(width, height, rate), round(np.ptp(times or [0]) * rate) + 1)


def _time_stamps(path: Path, video: Any, stream: Any) -> list[float]:
    times, first, last = [], math.inf, -math.inf
    for packet in video.demux():
        if (stamp := packet.dts if packet.pts is None else packet.pts) is None:
            continue
        time = float(stamp * packet.time_base)
        # The stated length is that of the longest stream, which may be the sound.
        first = min(first, time)
        last = max(last, time + float((packet.duration or 0) * packet.time_base))
        if packet.stream_index == stream.index and not packet.is_discard:
            times.append(time)
            check_frames(str(path), len(times))
    stated = (video.duration or 0) / av.time_base
    if video.format.name == "avi":  # FFmpeg shortens that of a cut AVI file, but not its count.
        stated = float(stream.frames * stream.time_base)
    if times and max(last, last - first) < (1 - _TOLERATED_SHORTFALL) * stated:
        raise GaitjaxError(
            f"{path} is cut off: it ends after {last:.1f} of its {stated:.1f} seconds. "
            "Copy it again, or re-encode it to use what is left."
        )
    return times


def _rate(times: list[float], stated: float) -> float:
    """That of the usual steps, whatever their jitter, and however many frames were dropped."""
    steps = np.diff(np.unique(times))
    if not len(steps):
        return stated
    usual = np.quantile(steps, 0.5, method="lower")
    measured = 1 / float(steps[(steps > 0.4 * usual) & (steps < 1.6 * usual)].mean())
    return stated if abs(measured / stated - 1) < 0.01 else round(measured, 2)


def _decoded(video: Any, stream: Any) -> Iterator[Any]:
    for packet in video.demux(stream):
        # A stream that was cut out of a broadcast begins between two key frames.
        with contextlib.suppress(av.InvalidDataError):
            yield from packet.decode()


def _quarter_turns(frame: Any) -> int:
    return round(frame.rotation / 90) % 4


def _timed(video: Any, stream: Any, fps: float) -> Iterator[tuple[float, Any]]:
    """Frames with their times from the first, counted in frames."""
    start, place = None, -1.0
    for frame in _decoded(video, stream):
        # AVI has no time stamps, so FFmpeg's are in the order of decoding.
        stamp = frame.dts if video.format.name == "avi" else frame.pts
        time = math.nan if stamp is None else float(stamp * stream.time_base) * fps
        if start is None or not time - start > place - 1:
            start = time - (place + 1)
        place = place + 1 if math.isnan(time) else max(time - start, place)
        yield place, frame


def frames(path: Path, fps: float, size: tuple[int, int]) -> Frames:
    """At each tick of `fps`, the frame that is nearest in time, as (width, height) `size`."""
    near = max(_NEAR * fps, 0.5)

    def picture(frame: Any) -> Image:
        turns = _quarter_turns(frame)
        width, height = size[::-1] if turns % 2 else size
        method = "BILINEAR" if height < frame.height else "BICUBIC"
        # Scaling before the colours are converted takes half the time of doing both at once.
        coded = frame.format.name if frame.format.name.startswith("yuv") else "rgb24"
        scaled = scaler.reformat(frame, width, height, coded, interpolation=method)
        image = converter.reformat(scaled, format="rgb24").to_ndarray()
        return np.ascontiguousarray(np.rot90(image, turns))

    def shown(place: float, frame: Any, first: int, end: float) -> Frames:
        ticks = range(max(first, math.ceil(place - near)), math.ceil(min(end, place + near)))
        image = picture(frame) if ticks else None
        for tick in ticks:
            check_frames(str(path), tick + 1)
            yield tick + 1, np.asarray(image)

    scaler, converter, first, held = VideoReformatter(), VideoReformatter(), 0, None
    with _opened(path) as (video, stream):
        stream.codec_context.thread_type = "AUTO"
        for place, frame in _timed(video, stream, fps):
            if held:
                border = (held[0] + place) / 2 + 1e-6
                yield from shown(*held, first, border)
                first = math.ceil(border)
            held = place, frame
        if held:
            yield from shown(*held, first, held[0] + 0.5)
