"""Finding the length of the gait cycle in aligned silhouettes."""

from typing import Literal

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

# Whether to average whole cycles only: as many as fit, or "one".
Cycles = bool | Literal["one"]

# From the side, one step looks like the next. Only its duration tells a step from a cycle of two.
_CYCLE_SECONDS = (0.75, 1.7)
_LEAST_LIKENESS = 0.1
_FEWEST_PAIRS = 4


def cycle_length(
    silhouettes: UInt8[np.ndarray, "frames 64 64"], numbers: Int[np.ndarray, " frames"], fps: float
) -> int | None:
    """The lag at which the legs look most like themselves; None if too short, or without rhythm."""
    shortest, longest = (round(seconds * fps) for seconds in _CYCLE_SECONDS)
    lags = min(numbers[-1] - numbers[0] - _FEWEST_PAIRS, longest + 1)
    if lags <= max(shortest, 2):
        return None
    likeness = _self_similarity(silhouettes, numbers - numbers[0], lags + 1)
    inner = likeness[1:-1]
    peaks = np.flatnonzero((inner > likeness[:-2]) & (inner >= likeness[2:])) + 1
    peaks = peaks[(peaks >= shortest) & (likeness[peaks] > _LEAST_LIKENESS)]
    # One and a half cycles may look as alike as one, so the first of the near equals wins.
    good = peaks[likeness[peaks] >= 0.8 * likeness[peaks].max(initial=0)]
    return int(good[0]) if len(good) else None


def whole_cycles(
    silhouettes: UInt8[np.ndarray, "frames 64 64"],
    numbers: Int[np.ndarray, " frames"],
    fps: float,
    only_one: bool = False,
) -> Bool[np.ndarray, " frames"]:
    """As many whole cycles as fit, from the walk's middle; all frames if no cycle is found."""
    span = numbers[-1] - numbers[0] + 1
    length = cycle_length(silhouettes, numbers, fps) or span
    spare = span - length if only_one else span % length
    keep = (numbers >= numbers[0] + spare // 2) & (numbers <= numbers[-1] - (spare + 1) // 2)
    return keep if keep.any() else ~keep


def _self_similarity(
    silhouettes: UInt8[np.ndarray, "frames 64 64"], times: Int[np.ndarray, " frames"], lags: int
) -> Float[np.ndarray, " lags"]:
    """The correlation of the legs with themselves at each lag. Gaps count for nothing."""
    legs = silhouettes[:, 32:].reshape(-1, 16, 2, 32, 2).mean((2, 4), dtype=np.float32)
    legs = legs.reshape(len(times), -1)
    # A walker who nears the camera changes slowly, which is no rhythm.
    trend = np.vander(times / times[-1], 3).astype(np.float32)
    signal = np.zeros((times[-1] + 1, legs.shape[1]), np.float32)
    signal[times] = legs - trend @ np.linalg.lstsq(trend, legs)[0]
    present = np.isin(np.arange(len(signal)), times).astype(np.float32)
    sums, pairs = (
        np.array([np.vdot(x[lag:], x[: len(x) - lag]) for lag in range(lags)])
        for x in (signal, present)
    )
    means = sums / np.maximum(pairs, _FEWEST_PAIRS)
    return means / max(means[0], 1.0)
