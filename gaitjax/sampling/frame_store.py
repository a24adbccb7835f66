"""All training frames, end to end, for walks in memory and on disk."""

import itertools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int, Shaped

from gaitjax.data.dataset import OnDisk


class FramesOnDisk:
    """Takes an array of frame numbers as an index, as the frames in one array would."""

    def __init__(self, walks: OnDisk) -> None:
        self._walks, self._starts = walks, np.cumsum(walks.lengths) - walks.lengths
        first = walks.frames(0, [0])
        self.shape, self.dtype = (int(walks.lengths.sum()), *first.shape[1:]), first.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Int[np.ndarray, "..."]) -> Shaped[np.ndarray, "... height width"]:
        owners = np.searchsorted(self._starts, np.ravel(rows), "right") - 1
        numbers = (np.ravel(rows) - self._starts[owners]).tolist()
        runs = itertools.pairwise([0, *np.flatnonzero(np.diff(owners)) + 1, len(owners)])
        clips = [self._walks.frames(owners[start], numbers[start:end]) for start, end in runs]
        return np.concatenate(clips).reshape(*np.shape(rows), *self.shape[1:])


Store = np.ndarray | FramesOnDisk


def end_to_end(walks: Sequence[np.ndarray]) -> tuple[Store, Int[np.ndarray, " walks"]]:
    """With each walk's length."""
    if isinstance(walks, OnDisk):
        return FramesOnDisk(walks), walks.lengths
    return np.concatenate(walks), np.array([len(walk) for walk in walks])
