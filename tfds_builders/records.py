"""A labelled walk as a TFDS record, and the jobs that make records."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import tensorflow_datasets as tfds
from array_record.python.array_record_module import ArrayRecordWriter
from tensorflow_datasets.core.writer import ExampleWriter

from gaitjax.data.names import Label
from gaitjax.data.walk import CASIA_B_CAMERA, Kind, Skipped, Walk
from gaitjax.modalities import MODALITIES


class Record(NamedTuple):
    """`origin` is the file that the walk came from."""

    label: Label
    walk: Walk
    origin: str


# A job reads one recording. It can be pickled, so Beam runs the same code as a plain build.
Job = Callable[[], Iterable[Record | Skipped]]


class RecordWriter(ExampleWriter):
    """Writes without compression: keypoints would gain little, and silhouettes come packed."""

    def write(self, path: Any, examples: Iterable[tuple[Any, bytes]]) -> None:
        writer = ArrayRecordWriter(os.fspath(path), "group_size:1,uncompressed")
        for _, serialized in examples:
            _or_os_error(writer.write, serialized)
        _or_os_error(writer.close)


def _or_os_error(operation: Callable[..., None], *arguments: bytes) -> None:
    try:
        operation(*arguments)
    except RuntimeError as error:
        raise OSError(str(error).partition(";")[0]) from error


def features(kind: Kind) -> tfds.features.FeaturesDict:
    modality = MODALITIES[kind]
    # TFDS needs TensorFlow for its Image feature, and is slow with tensors that are not bytes.
    own = {
        name: tfds.features.Tensor(shape=shape, dtype=dtype, encoding="bytes") if shape else dtype
        for name, (shape, dtype) in modality.features.items()
    }
    if modality.stays_on_disk:
        note = f"Frames of {modality.main_feature.shape[1:]}, each compressed with zlib."
        own[modality.main_feature.name] = tfds.features.Tensor(
            shape=(None,), dtype=np.str_, doc=note
        )
    return tfds.features.FeaturesDict(
        {
            **dict.fromkeys(("name", "person", "condition", "content"), np.str_),
            **dict.fromkeys(("walk", "view", "frame_count"), np.int64),
            **own,
        }
    )


def rivalry(name: str, contents: Mapping[str, str]) -> Skipped | None:
    """`contents` has each origin's digest. Copies count once; different walks are refused."""
    if len(set(contents.values())) == 1:
        return None
    places = " and ".join(sorted(contents))
    return Skipped(name, f"{places} hold different walks of this name. Keep one of them.")


def longest(name: str, label: Label, walks: list[Walk], origin: str) -> Iterator[Record | Skipped]:
    """A label is for one walk: the longest, if a recording shows several walkers or passes."""
    for rank, walk in enumerate(sorted(walks, key=lambda walk: -walk.frame_count)):
        reason = f"Another walk in {origin} is in view for longer, and counts as {name}."
        yield (
            Skipped(walk.name, reason) if rank else Record(label, replace(walk, name=name), origin)
        )


def example(kind: Kind, record: Record) -> dict[str, Any]:
    walk = record.walk.as_seen_by(CASIA_B_CAMERA)
    return {
        "name": walk.name,
        **record.label._asdict(),
        "frame_count": walk.frame_count,
        "content": walk.digest[:32],
        **MODALITIES[kind].stored(walk),
    }
