"""Flax variables ↔ a twin's state dict."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from flax import traverse_util

from gaitjax.runs.networks import Variables
from gaitjax.runs.torch_import import TENSOR_NAMES


def _name(path: tuple[str, ...]) -> str:
    return ".".join([*path[1:-1], TENSOR_NAMES.get(path[-1], path[-1])])


def _axes(path: tuple[str, ...], dimensions: int) -> list[int]:
    """A kernel is (taps..., in, out) in Flax, and (out, in, taps...) in PyTorch."""
    axes = list(range(dimensions))
    return [axes[-1], axes[-2], *axes[:-2]] if path[-1] == "kernel" else axes


def load_into(twin: torch.nn.Module, variables: Variables) -> torch.nn.Module:
    state = dict(twin.state_dict())
    unset = {name for name in state if not name.endswith("num_batches_tracked")}
    for path, array in traverse_util.flatten_dict(variables).items():
        moved = np.array(array).transpose(_axes(path, array.ndim))
        state[_name(path)] = torch.from_numpy(moved).reshape(state[_name(path)].shape)
        unset.remove(_name(path))
    if unset:
        raise KeyError(f"the Flax variables have nothing for {min(unset)}")
    twin.load_state_dict(state)
    return twin


def to_flax(state: Mapping[str, torch.Tensor], like: Variables) -> Variables:
    """A twin's state dict, or its gradients by name, in the structure of `like`."""

    def convert(path: Any, wanted: np.ndarray) -> np.ndarray:
        axes = _axes(path, wanted.ndim)
        array = state[_name(path)].detach().cpu().numpy()
        return (
            array.reshape([wanted.shape[axis] for axis in axes]).transpose(np.argsort(axes)).copy()
        )

    return dict(traverse_util.path_aware_map(convert, like))
