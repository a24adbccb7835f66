"""A labelled walk as a TFDS record, and the jobs that make records."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import tensorflow_datasets as tfds
from array_record.python.array_record_module import ArrayRecordWriter
from tensorflow_datasets.core.writer import ExampleWriter

from gaitjax.data.camera import to_camera
from gaitjax.data.names import Label
from gaitjax.data.walk import (
    CASIA_B_CAMERA,
    GEI_SIZE,
    GeiWalk,
    Kind,
    Skipped,
    Walk,
    content_digest,
    frame_count,
)


class Record(NamedTuple):
    """`origin` is the file that the walk came from."""

    label: Label
    walk: Walk
    origin: str


# A job reads one recording. It can be pickled, so Beam runs the same code as a plain build.
Job = Callable[[], Iterable[Record | Skipped]]


class RecordWriter(ExampleWriter):
    """Writes without compression, which would save keypoints little space and cost time."""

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
    # TFDS needs TensorFlow for its Image feature, and is slow with tensors that are not bytes.
    def tensor(shape: tuple[int | None, ...], dtype: type) -> tfds.features.Tensor:
        return tfds.features.Tensor(shape=shape, dtype=dtype, encoding="bytes")

    keypoints = {
        "keypoints": tensor((None, 17, 3), np.float32),
        "frames": tensor((None,), np.int64),
        "has_camera": np.bool_,
    }
    return tfds.features.FeaturesDict(
        {
            **dict.fromkeys(("name", "person", "condition", "content"), np.str_),
            **dict.fromkeys(("walk", "view", "frame_count"), np.int64),
            **({"gei": tensor((GEI_SIZE, GEI_SIZE), np.uint8)} if kind == "gei" else keypoints),
        }
    )


def example(name: str, records: Iterable[Record]) -> dict[str, Any] | Skipped:
    """The one example of all records with this name. Copies count once; rivals are refused."""
    examples = {record.origin: _example(record) for record in records}
    first, *others = examples.values()
    if any(other["content"] != first["content"] for other in others):
        places = " and ".join(sorted(examples))
        return Skipped(name, f"{places} hold different walks of this name. Keep one of them.")
    return first


def longest(name: str, label: Label, walks: list[Walk], origin: str) -> Iterator[Record | Skipped]:
    """A label is for one walker: the one who is in view longest, if a recording shows several."""
    for rank, walk in enumerate(sorted(walks, key=lambda walk: -frame_count(walk))):
        reason = f"Someone else in {origin} is in view for longer, and counts as {label.person}."
        yield (
            Skipped(walk.name, reason) if rank else Record(label, replace(walk, name=name), origin)
        )


def _example(record: Record) -> dict[str, Any]:
    walk = record.walk
    arrays: dict[str, Any]
    if isinstance(walk, GeiWalk):
        arrays = {"gei": walk.gei}
    else:
        walk = to_camera(walk, CASIA_B_CAMERA)
        values = np.asarray(walk.keypoints, np.float32)
        frames = np.asarray(walk.frames, np.int64)
        arrays = {"keypoints": values, "frames": frames, "has_camera": walk.camera is not None}
    return {
        "name": walk.name,
        **record.label._asdict(),
        "frame_count": frame_count(walk),
        "content": content_digest(walk)[:32],
        **arrays,
    }
