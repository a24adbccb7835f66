"""Datasets on disk, in TFDS's layout: DATA_DIR/NAME/KIND/FORMAT.0.BUILD/.

Each build is a new TFDS version, which one rename puts in place. So a reader sees the old
dataset or the new one, whole, whenever a build stops.
"""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gaitjax.errors import GaitjaxError
from gaitjax.io.storage import check_format, read_json, write_json

FORMAT = 1
_METADATA = "metadata.json"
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


def read_examples(version: Path) -> Iterator[dict[str, Any]]:
    """Every record's features: bytes or an integer. This is far quicker than TFDS's decoders."""
    from array_record.python.array_record_module import ArrayRecordReader
    from tensorflow_datasets.proto import tf_example_pb2

    for shard in sorted(version.glob("*.array_record-*")):
        reader = ArrayRecordReader(str(shard))
        try:
            count = reader.num_records()
            for start in range(0, count, _READ_AT_ONCE):
                for record in reader.read(start, min(count, start + _READ_AT_ONCE)):
                    features = tf_example_pb2.Example.FromString(record).features.feature
                    yield {
                        name: (feature.bytes_list.value or feature.int64_list.value)[0]
                        for name, feature in features.items()
                    }
            reader.close()
        except RuntimeError as error:
            raise damaged(shard) from error


def damaged(path: Path) -> GaitjaxError:
    return GaitjaxError(f"{path} is damaged or incomplete. Run gaitjax prepare for it again.")


def _numbers(version: Path) -> list[int]:
    return [int(number) for number in version.name.split(".")]
