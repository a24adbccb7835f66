"""Reading the tensors in a PyTorch file, without PyTorch and without running its pickle."""

import io
import math
import struct
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gaitjax.errors import GaitjaxError
from gaitjax.io.limits import MAX_CHECKPOINT_BYTES, check_file, check_size
from gaitjax.io.pickles import ArrayUnpickler

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_BFLOAT16 = "<u2"  # NumPy has no such type, and PyTorch no storage class for uint16.
_STORAGE_TYPES = {
    "torch.DoubleStorage": "<f8",
    "torch.FloatStorage": "<f4",
    "torch.HalfStorage": "<f2",
    "torch.BFloat16Storage": _BFLOAT16,
    "torch.LongStorage": "<i8",
    "torch.IntStorage": "<i4",
    "torch.ShortStorage": "<i2",
    "torch.CharStorage": "i1",
    "torch.ByteStorage": "u1",
    "torch.BoolStorage": "?",
}


class Placeholder:
    """Stands for any class, function or object that a checkpoint names. It does nothing."""

    def _ignore(self, *args: Any, **kwargs: Any) -> None:
        pass

    __init__ = __setstate__ = __setitem__ = append = extend = add = _ignore

    def __call__(self, *args: Any, **kwargs: Any) -> "Placeholder":
        return Placeholder()


def read_torch(path: str | Path) -> Any:
    """What `torch.load` would return, from a zip or a legacy file.

    Tensors are NumPy arrays (bfloat16 becomes float32), in the same nested dicts and
    lists. Every other object, such as an optimiser, is a `Placeholder`.
    """
    path = Path(path)
    check_file(path, MAX_CHECKPOINT_BYTES)
    stream = io.BytesIO(path.read_bytes())
    try:
        return _read_zip(path, stream) if stream.read(2) == b"PK" else _read_legacy(stream)
    except GaitjaxError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise GaitjaxError(
            f"{path} is cut off or is not a PyTorch checkpoint ({error}). Download it again."
        ) from error


def _read_zip(path: Path, stream: io.BytesIO) -> Any:
    with zipfile.ZipFile(stream) as archive:
        check_size(path, sum(entry.file_size for entry in archive.infolist()), MAX_CHECKPOINT_BYTES)
        root = archive.namelist()[0].partition("/")[0]
        storages: dict[str, np.ndarray] = {}

        def storage(key: str, dtype: str) -> np.ndarray:
            if key not in storages:
                storages[key] = _numbers(archive.read(f"{root}/data/{key}"), dtype)
            return storages[key]

        return _TorchUnpickler(io.BytesIO(archive.read(f"{root}/data.pkl")), storage).load()


def _read_legacy(stream: io.BytesIO) -> Any:
    """Five pickles (magic, version, system, object, storage keys), then the storages."""
    stream.seek(0)
    if ArrayUnpickler(stream).load() != _LEGACY_MAGIC:
        raise ValueError("it does not start as one")
    ArrayUnpickler(stream).load()
    ArrayUnpickler(stream).load()
    start = stream.tell()
    # Only the object says what type each storage has, so it is read once for that alone.
    dtypes: dict[str, str] = {}
    _TorchUnpickler(stream, dtypes.__setitem__).load()
    storages = {}
    for key in ArrayUnpickler(stream).load():
        size = struct.unpack("<Q", stream.read(8))[0] * np.dtype(dtypes[key]).itemsize
        data = stream.read(size)
        if len(data) < size:
            raise ValueError("a tensor ends early")
        storages[key] = _numbers(data, dtypes[key])
    stream.seek(start)
    return _TorchUnpickler(stream, lambda key, _: storages[key]).load()


class _TorchUnpickler(ArrayUnpickler):
    def __init__(self, stream: io.BytesIO, storage: Callable[[str, str], Any]) -> None:
        super().__init__(stream)
        self._storage = storage

    def foreign(self, name: str) -> Any:
        if name in ("torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2"):
            return _tensor
        if name.startswith("torch._utils._rebuild_parameter"):
            return lambda tensor, *_: tensor
        return _STORAGE_TYPES.get(name.replace("torch.cuda.", "torch."), Placeholder)

    def persistent_load(self, pid: Any) -> Any:
        if pid[0] != "storage" or pid[1] not in _STORAGE_TYPES.values():
            return Placeholder
        return self._storage(pid[2], pid[1])


def _numbers(data: bytes, dtype: str) -> np.ndarray:
    values = np.frombuffer(data, dtype)
    return (values.astype(np.uint32) << 16).view(np.float32) if dtype == _BFLOAT16 else values


def _tensor(storage: Any, offset: int, shape: Any, strides: Any, *_: Any) -> Any:
    if not isinstance(storage, np.ndarray):
        return Placeholder()
    if math.prod(shape) > MAX_CHECKPOINT_BYTES:
        raise ValueError(f"a tensor has shape {shape}")
    # This constructor refuses a view that reaches outside its buffer.
    step = storage.itemsize
    return np.ndarray(shape, storage.dtype, storage, offset * step, [s * step for s in strides])
