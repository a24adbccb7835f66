"""A prepared dataset, in memory."""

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

    def select(self, keep: Bool[np.ndarray, " walks"]) -> "Labels":
        return Labels(*(getattr(self, field.name)[keep] for field in fields(self)))


@dataclass(frozen=True)
class Dataset:
    """Walks sorted by name. Each of `arrays` is float32 (frames, 17, 3) or uint8 (64, 64).

    `name` is what results call it; `builder` made it. `fingerprint` is a digest of all records.
    `camera` is that of the keypoints, if known. `protocol` is one that the user stated for it.
    """

    name: str
    builder: str
    kind: Kind
    fingerprint: str
    labels: Labels
    arrays: list[np.ndarray]
    camera: Camera | None = None
    protocol: dict[str, Any] | None = None

    def select(self, keep: Bool[np.ndarray, " walks"]) -> "Dataset":
        arrays = [self.arrays[index] for index in np.flatnonzero(keep)]
        return replace(self, labels=self.labels.select(keep), arrays=arrays)
