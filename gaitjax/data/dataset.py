"""A prepared dataset: its labels in memory, and its walks there or on disk."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Int, Shaped

from gaitjax.data.walk import Camera, Kind


@dataclass(frozen=True)
class Labels:
    """Who walks, and how: one entry per walk.

    `075-nm-01-090` has person "075", condition "nm", walk 1 and view 90. `content` is a digest of
    the walk's values, so equal digests mean the same recording.
    """

    name: Shaped[np.ndarray, " walks"]
    person: Shaped[np.ndarray, " walks"]
    condition: Shaped[np.ndarray, " walks"]
    walk: Int[np.ndarray, " walks"]
    view: Int[np.ndarray, " walks"]
    frame_count: Int[np.ndarray, " walks"]
    content: Shaped[np.ndarray, " walks"]

    def __len__(self) -> int:
        return len(self.name)

    def long_enough(self, min_frames: int) -> Bool[np.ndarray, " walks"]:
        """A walk of unknown length, such as a ready-made GEI, passes."""
        return (self.frame_count == 0) | (self.frame_count >= min_frames)

    def select(self, keep: Bool[np.ndarray, " walks"] | Int[np.ndarray, " kept"]) -> "Labels":
        return Labels(*(getattr(self, field.name)[keep] for field in fields(self)))


class OnDisk(Sequence[np.ndarray]):
    """Walks that are read when they are asked for."""

    lengths: Int[np.ndarray, " walks"]

    @abc.abstractmethod
    def select(self, walks: Int[np.ndarray, " chosen"]) -> "OnDisk": ...

    @abc.abstractmethod
    def frames(self, walk: int, numbers: Sequence[int]) -> Shaped[np.ndarray, "numbers ..."]:
        """`self[walk][numbers]`, without unpacking the other frames."""


@dataclass(frozen=True)
class Dataset:
    """Walks sorted by name. Each of `arrays` is a walk's `values`.

    `name` is what results call it; `builder` made it. `fingerprint` is a digest of all records.
    `camera` is that of the keypoints, if known. `protocol` is one that the user stated for it.
    """

    name: str
    builder: str
    kind: Kind
    fingerprint: str
    labels: Labels
    arrays: Sequence[np.ndarray]
    camera: Camera | None = None
    protocol: dict[str, Any] | None = None

    def select(self, keep: Bool[np.ndarray, " walks"]) -> "Dataset":
        arrays: Sequence[np.ndarray]
        if isinstance(self.arrays, OnDisk):
            arrays = self.arrays.select(np.flatnonzero(keep))
        else:
            arrays = [self.arrays[index] for index in np.flatnonzero(keep).tolist()]
        return replace(self, labels=self.labels.select(keep), arrays=arrays)
