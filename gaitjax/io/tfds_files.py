"""Datasets on disk, in TFDS's layout: DATA_DIR/NAME/KIND/FORMAT.0.BUILD/.

Each build is a new TFDS version, which one rename puts in place. So a reader sees the old
dataset or the new one, whole, whenever a build stops.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from gaitjax.data.dataset import Labels
from gaitjax.errors import GaitjaxError
from gaitjax.io.storage import check_format, read_arrays, read_json, write_arrays, write_json

FORMAT = 1
_METADATA = "metadata.json"
_LABELS = "labels.npz"
_READ_AT_ONCE = 512


def data_root(data_dir: str | Path | None) -> Path:
    chosen = data_dir or os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets"
    return Path(chosen).expanduser().absolute()


def versions(folder: Path) -> list[Path]:
    """The builds in DATA_DIR/NAME/KIND, oldest first."""
    found = [path for path in folder.glob("*.*.*") if re.fullmatch(r"\d+\.\d+\.\d+", path.name)]
    return sorted(found, key=_numbers)


def next_version(folder: Path) -> str:
    stored = versions(folder)
    if not stored:
        return f"{FORMAT}.0.0"
    format_version, minor, build = _numbers(stored[-1])
    check_format(stored[-1], format_version, FORMAT)
    return f"{FORMAT}.{minor}.{build + 1}"


def write_metadata(draft: Path, metadata: dict[str, Any]) -> None:
    write_json(draft / _METADATA, {"format": FORMAT, **metadata})


def publish(draft: Path, folder: Path) -> Path:
    """Moves a finished build into `folder`, and then removes the earlier ones."""
    for path in draft.iterdir():
        with open(path, "rb+") as file:
            os.fsync(file.fileno())
    folder.mkdir(exist_ok=True)
    earlier = versions(folder)
    published = draft.rename(folder / draft.name)
    for path in earlier:
        shutil.rmtree(path)
    return published


def read_metadata(version: Path) -> dict[str, Any]:
    check_format(version, _numbers(version)[0], FORMAT)
    path = version / _METADATA
    metadata = read_json(path) if path.is_file() else None
    if not isinstance(metadata, dict):
        raise damaged(path)
    check_format(version, metadata.get("format"), FORMAT)
    if not metadata.keys() >= {"builder", "fingerprint", "walks", "camera", "protocol"}:
        raise damaged(path)
    return metadata


class Records:
    """The records of all shards, by their place. Several threads may read at once."""

    def __init__(self, version: Path) -> None:
        from array_record.python.array_record_module import ArrayRecordReader

        self._version, at_random = version, "readahead_buffer_size:0,max_parallelism:0"
        # Open files outlast a build that replaces them.
        self._readers = [ArrayRecordReader(str(shard), at_random) for shard in _shards(version)]
        self._starts = np.cumsum([0, *(reader.num_records() for reader in self._readers)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, place: int) -> Mapping[str, Any]:
        shard = int(np.searchsorted(self._starts, place, "right")) - 1
        try:
            return _features(*self._readers[shard].read([place - self._starts[shard]]))
        except RuntimeError as error:
            raise damaged(self._version) from error


def read_examples(version: Path) -> Iterator[dict[str, Any]]:
    """Every record's features: bytes or an integer. Of a list, the first entry."""
    from array_record.python.array_record_module import ArrayRecordReader

    for shard in _shards(version):
        reader = ArrayRecordReader(str(shard))
        try:
            count = reader.num_records()
            for start in range(0, count, _READ_AT_ONCE):
                for record in reader.read(start, min(count, start + _READ_AT_ONCE)):
                    yield {
                        name: (feature.bytes_list.value or feature.int64_list.value)[0]
                        for name, feature in _features(record).items()
                    }
            reader.close()
        except RuntimeError as error:
            raise damaged(shard) from error


def _shards(version: Path) -> list[Path]:
    return sorted(version.glob("*.array_record-*"))


def _features(record: bytes) -> Mapping[str, Any]:
    """This is far quicker than TFDS's decoders."""
    from tensorflow_datasets.proto import tf_example_pb2

    return tf_example_pb2.Example.FromString(record).features.feature


def labels_of(examples: Iterable[dict[str, Any]]) -> Labels:
    names = [field.name for field in fields(Labels)]
    rows = [[example[name] for name in names] for example in examples]
    decoded = ([value.decode() if isinstance(value, bytes) else value for value in r] for r in rows)
    return Labels(*map(np.array, zip(*decoded, strict=True)))


def write_labels(draft: Path, labels: Labels) -> None:
    """In the records' order. They spare a reader the pass over all records."""
    write_arrays(draft / _LABELS, vars(labels))


def read_labels(version: Path) -> Labels:
    try:
        return Labels(**read_arrays(version / _LABELS))
    except (GaitjaxError, FileNotFoundError, TypeError) as error:
        raise damaged(version / _LABELS) from error


def damaged(path: Path) -> GaitjaxError:
    return GaitjaxError(f"{path} is damaged or incomplete. Run gaitjax prepare for it again.")


def _numbers(version: Path) -> list[int]:
    return [int(number) for number in version.name.split(".")]
