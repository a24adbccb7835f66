"""Walks that stay on disk: a record each, whose frames are compressed one by one."""

import copy
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Int, Shaped

from gaitjax.data.dataset import OnDisk
from gaitjax.io import tfds_files

# A mask is runs of equal pixels, so no search for longer matches and no large table pays.
_ZLIB = (1, zlib.DEFLATED, 12, 5, zlib.Z_RLE)


def packed(frames: Shaped[np.ndarray, "frames ..."]) -> list[bytes]:
    packers = ((zlib.compressobj(*_ZLIB), frame.tobytes()) for frame in frames)
    return [packer.compress(frame) + packer.flush() for packer, frame in packers]


class PackedWalks(OnDisk):
    """`records` are the walks' places in the files, and `blank` is a frame of their type."""

    def __init__(
        self,
        version: Path,
        feature: str,
        blank: np.ndarray,
        records: Int[np.ndarray, " walks"],
        lengths: Int[np.ndarray, " walks"],
    ) -> None:
        self._files, self._feature, self._blank = tfds_files.Records(version), feature, blank
        self._records, self.lengths = records, lengths
        if len(self._files) != len(records):
            raise tfds_files.damaged(version)

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.select(np.arange(len(self))[index])
        return self.frames(index, range(self.lengths[index]))

    def select(self, walks: Int[np.ndarray, " chosen"]) -> "PackedWalks":
        chosen = copy.copy(self)
        chosen._records, chosen.lengths = self._records[walks], self.lengths[walks]
        return chosen

    def frames(self, walk: int, numbers: Sequence[int]) -> Shaped[np.ndarray, "numbers ..."]:
        stored = self._files[int(self._records[walk])][self._feature].bytes_list.value
        unpacked = b"".join(zlib.decompress(stored[number]) for number in numbers)
        return np.frombuffer(unpacked, self._blank.dtype).reshape(-1, *self._blank.shape)
