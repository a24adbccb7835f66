"""Finding the length of the gait cycle in aligned silhouettes."""

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

# In frames: from a quick step at 10 frames a second to a slow one at 120.
_SHORTEST_STEP = 4
_LONGEST_STEP = 100
_LEAST_RHYTHM = 0.2


def cycle_length(
    silhouettes: UInt8[np.ndarray, "frames 64 64"], numbers: Int[np.ndarray, " frames"]
) -> int | None:
    """Frames per cycle of two steps, or None if the walk is too short or shows no rhythm."""
    span = numbers[-1] - numbers[0] + 1
    if len(numbers) < 3 * _SHORTEST_STEP:
        return None
    likeness = _self_similarity(silhouettes, numbers - numbers[0], min(span - 4, 3 * _LONGEST_STEP))
    inner = likeness[1:-1]
    peaks = np.flatnonzero((inner > likeness[:-2]) & (inner >= likeness[2:])) + 1
    # A step's peak rises out of the trough in which the legs are in the opposite phase.
    rise = likeness - np.minimum.accumulate(likeness)
    peaks = peaks[(peaks >= _SHORTEST_STEP) & (likeness[peaks] > 0) & (rise[peaks] > _LEAST_RHYTHM)]
    if not len(peaks):
        return None
    step = peaks[rise[peaks] >= 0.5 * rise[peaks].max()][0]
    # Left and right steps differ, so the peak near two steps is more exact than twice the first.
    near = peaks[np.abs(peaks - 2 * step) <= 0.3 * step]
    return int(near[likeness[near].argmax()] if len(near) else 2 * step)


def whole_cycles(
    silhouettes: UInt8[np.ndarray, "frames 64 64"], numbers: Int[np.ndarray, " frames"]
) -> Bool[np.ndarray, " frames"]:
    """As many whole cycles as fit, from the walk's middle; all frames if not even one does."""
    span = numbers[-1] - numbers[0] + 1
    length = cycle_length(silhouettes, numbers)
    spare = span % length if length and length <= span else 0
    return (numbers >= numbers[0] + spare // 2) & (numbers <= numbers[-1] - (spare + 1) // 2)


def _self_similarity(
    silhouettes: UInt8[np.ndarray, "frames 64 64"], times: Int[np.ndarray, " frames"], lags: int
) -> Float[np.ndarray, " lags"]:
    """The correlation of the legs with themselves at each lag. Gaps count for nothing."""
    legs = silhouettes[:, 32:].reshape(-1, 16, 2, 32, 2).mean((2, 4), dtype=np.float32)
    # Adding the mirror image makes a left step look like a right one from the front too.
    legs = (legs[..., :16] + legs[..., :15:-1]).reshape(len(times), -1)
    # A walker who nears the camera changes slowly, which is no rhythm.
    trend = np.vander(times / times[-1], 3).astype(np.float32)
    signal = np.zeros((times[-1] + 1, legs.shape[1]), np.float32)
    signal[times] = legs - trend @ np.linalg.lstsq(trend, legs)[0]
    present = np.isin(np.arange(len(signal)), times).astype(np.float32)
    sums, pairs = (
        np.array([np.vdot(x[lag:], x[: len(x) - lag]) for lag in range(lags)])
        for x in (signal, present)
    )
    means = sums / np.maximum(pairs, 1)
    return means / max(means[0], 1.0)
