"""Flax variables ↔ a twin's state dict."""

from collections.abc import Mapping

import torch

from gaitjax.io.torch_tensors import Variables, from_torch, to_torch


def load_into(twin: torch.nn.Module, variables: Variables) -> torch.nn.Module:
    own = twin.state_dict()
    state = {name: own[name] for name in own if name.endswith("num_batches_tracked")}
    for name, array in to_torch(variables).items():
        state[name] = torch.from_numpy(array).reshape(own[name].shape)
    twin.load_state_dict(state)
    return twin


def to_flax(state: Mapping[str, torch.Tensor], like: Variables) -> Variables:
    """A twin's state dict, or its gradients by name, in the structure of `like`."""
    return from_torch({name: tensor.detach().cpu().numpy() for name, tensor in state.items()}, like)
