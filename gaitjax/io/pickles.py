"""Reading pickles without running them.

No name in a pickle is ever imported. The few that describe NumPy arrays map to the checked
stand-ins below, because even NumPy's own constructors trust what a pickle tells them.
"""

import collections
import io
import math
import pickle
import pickletools
import re
from pathlib import Path
from typing import Any

import numpy as np

from gaitjax.errors import GaitjaxError
from gaitjax.io.limits import MAX_ARRAY_BYTES, check_file


class _NumberType:
    def __init__(self, code: str, *_: Any) -> None:
        if not re.fullmatch(r"[biuf]\d|[SU]\d{1,4}", code):
            raise pickle.UnpicklingError(f"it holds an array of type {code!r}, not of numbers")
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(np.ndarray):
    def __setstate__(self, state: Any, /) -> None:
        _, shape, number_type, fortran_order, data = state
        if math.prod(shape) * number_type.dtype.itemsize != len(data):
            raise pickle.UnpicklingError("an array's shape does not fit its data")
        super().__setstate__((1, shape, number_type.dtype, fortran_order, data))


def _empty_array(*_: Any) -> _Array:
    return _Array(0)


def _array_from_buffer(data: bytes, number_type: _NumberType, shape: Any, order: Any) -> np.ndarray:
    return np.frombuffer(data, number_type.dtype).reshape(shape, order=order)


def _scalar(number_type: _NumberType, data: bytes | str) -> Any:
    return np.frombuffer(_latin1(data) if isinstance(data, str) else data, number_type.dtype)[0]


def _latin1(text: str = "", *_: Any) -> bytes:
    """Protocol 2 spells bytes as a call on text."""
    return text.encode("latin1")


_STAND_INS = {
    "collections.OrderedDict": collections.OrderedDict,
    "_codecs.encode": _latin1,
    "__builtin__.bytes": _latin1,
    "numpy.dtype": _NumberType,
    "numpy.ndarray": _empty_array,
    "numpy.core.multiarray._reconstruct": _empty_array,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _array_from_buffer,
}


class ArrayUnpickler(pickle.Unpickler):
    """Builds numbers, text, lists, dicts and NumPy arrays, and nothing else."""

    def __init__(self, stream: io.BytesIO) -> None:
        # The unpickler reserves memory for any length or memo index that it is told: check first.
        start = stream.tell()
        for count, (opcode, argument, _) in enumerate(pickletools.genops(stream)):
            if opcode.name.endswith("PUT") and int(argument or 0) > count:
                raise pickle.UnpicklingError("a memo index is out of range")
        stream.seek(start)
        super().__init__(stream, encoding="latin1")

    def find_class(self, module: str, name: str) -> Any:
        full_name = f"{module}.{name}".replace("numpy._core.", "numpy.core.")
        return _STAND_INS.get(full_name) or self.foreign(full_name)

    def foreign(self, name: str) -> Any:
        raise pickle.UnpicklingError(f"it asks to run {name}, and gaitjax runs no code from files")


def read_pickle(path: Path) -> Any:
    """The arrays in a .pkl file, in the lists and dicts that hold them."""
    check_file(path, MAX_ARRAY_BYTES)
    stream = io.BytesIO(path.read_bytes())
    try:
        return ArrayUnpickler(stream).load()
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise GaitjaxError(
            f"{path} is cut off or is not a pickle of plain arrays: {error}. "
            "Copy it again, or save the array with numpy.save."
        ) from error
