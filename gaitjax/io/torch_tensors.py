"""PyTorch's state dicts ↔ Flax's variables."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from flax import traverse_util

Variables = dict[str, Any]
# Where a variable is within its collection, such as ("block1", "spatial", "up", "kernel").
Place = tuple[str, ...]
TENSOR_NAMES = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "var": "running_var"}


def same_name(place: Place) -> str:
    """For a network whose layers have the same names in both libraries."""
    return ".".join([*place[:-1], TENSOR_NAMES.get(place[-1], place[-1])])


def _axes(place: Place, dimensions: int) -> list[int]:
    """A kernel is (taps..., in, out) in Flax, and (out, in, taps...) in PyTorch."""
    axes = list(range(dimensions))
    return [axes[-1], axes[-2], *axes[:-2]] if place[-1] == "kernel" else axes


def from_torch(
    state: Mapping[str, Any], like: Variables, name_of: Callable[[Place], str] = same_name
) -> Variables:
    """Raises KeyError or ValueError where `state` is not the network that `like` describes."""
    unused = {name.removeprefix("module."): tensor for name, tensor in state.items()}

    def convert(path: Any, wanted: Any) -> np.ndarray:
        tensor, axes = np.asarray(unused.pop(name_of(path[1:]))), _axes(path, wanted.ndim)
        shape = [wanted.shape[axis] for axis in axes]
        if tensor.squeeze().shape != tuple(size for size in shape if size != 1):
            raise ValueError(f"{name_of(path[1:])} has the shape {tensor.shape}")
        if tensor.dtype.kind != "f":
            raise ValueError(f"{name_of(path[1:])} holds {tensor.dtype}, as if it were quantised")
        return np.array(tensor.reshape(shape).transpose(np.argsort(axes)), np.float32, order="C")

    variables = dict(traverse_util.path_aware_map(convert, like))
    if extra := [name for name in unused if name.endswith(".weight")]:
        raise ValueError(f"the network has no place for {extra[0]}")
    return variables


def to_torch(variables: Variables) -> dict[str, np.ndarray]:
    """Without the axes of size 1 that PyTorch gives some kernels."""
    return {
        same_name(path[1:]): np.array(array).transpose(_axes(path, array.ndim))
        for path, array in traverse_util.flatten_dict(variables).items()
    }
