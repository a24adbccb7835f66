"""Which network a PyTorch state dict is of, and where each of our variables is in it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gaitjax.io.torch_tensors import Place, same_name

State = dict[str, np.ndarray]


class Layout(NamedTuple):
    """`on_casia_b` if the network has the size that its authors give it for that data set."""

    config: str
    overrides: dict[str, Any]
    state: State
    name_of: Callable[[Place], str]
    on_casia_b: bool


_BLOCKS = [f"input_branches.0.layers.{i}" for i in range(3)] + [
    f"main_stream.{i}" for i in range(4)
]
_LAYERS = {
    "down": "conv_down",
    "down.norm": "bn_down",
    "up": "conv_up",
    "up.norm": "bn_up",
    "residual": "residual.0",
    "residual.norm": "residual.1",
    "norm": "bn",
    "conv": "conv",
}


def torch_name(path: tuple[str, ...]) -> str:
    """GaitGraph's name for one of our variables, such as ("block1", "spatial", "up", "kernel")."""
    first, *inner, last = path
    if last == "edge_mask":
        return f"{_BLOCKS[int(first[-1])]}.edge"
    if not inner:
        return same_name(({"input_norm": "input_branches.0.bn", "fcn": "fcn"}[first], last))
    part = {"spatial": "scn", "temporal": "tcn"}[inner[0]]
    layer = "conv.gcn" if inner == ["spatial", "conv"] else _LAYERS[".".join(inner[1:])]
    return same_name((_BLOCKS[int(first[-1])], part, layer, last))


def hops_apart(name: str, tensor: np.ndarray) -> np.ndarray:
    """GaitGraph stacks a graph convolution's three hops along its outputs."""
    if name.endswith("gcn.weight"):
        return tensor.reshape(3, -1, tensor.shape[1]).transpose(1, 2, 0)
    return tensor.reshape(3, -1) if name.endswith("gcn.bias") else tensor


def _gaitgraph(state: State) -> Layout:
    state = {name: hops_apart(name, tensor) for name, tensor in state.items()}
    sizes = {"model.embedding_size": len(state["fcn.bias"])}
    return Layout("gaitgraph", sizes, state, torch_name, True)


def _sizes(first: np.ndarray, head: np.ndarray) -> dict[str, Any]:
    return {"model.width": len(first), "model.embedding_size": head.shape[2]}


def _opengait_gaitset(state: State) -> Layout:
    def name_of(place: Place) -> str:
        if place[0] == "dense":
            return "Head.fc_bin"
        block, layer = place[0][-1], 2 * int(place[1][-1]) - 2
        start = f"gl_block{block}" if "global" in place[0] else f"set_block{block}.forward_block"
        return f"{start}.{layer}.conv.weight"

    sizes = _sizes(state[name_of(("block1", "conv1"))], state["Head.fc_bin"])
    return Layout("gaitset", sizes, state, name_of, sizes["model.width"] == 32)


def _original_gaitset(state: State) -> Layout:
    def name_of(place: Place) -> str:
        if place[0] == "dense":
            return "fc_bin.0"
        layer = 2 * int(place[0][-1]) + int(place[1][-1]) - 2
        start = (
            f"gl_layer{layer - 2}" if "global" in place[0] else f"set_layer{layer}.forward_block"
        )
        return f"{start}.conv.weight"

    sizes = _sizes(state[name_of(("block1", "conv1"))], state["fc_bin.0"])
    sizes |= {"model.strip_order": "original", "test.distance": "euclidean"}
    return Layout("gaitset", sizes, state, name_of, sizes["model.width"] == 32)


def _gaitpart(state: State) -> Layout:
    def name_of(place: Place) -> str:
        if place[0] == "dense":
            return "Head.fc_bin"
        if place[0] in ("short", "long"):
            return ".".join(place)
        block = int(place[0][-1]) - 1
        # Each convolution is followed by its activation, and the first two blocks by a pool.
        layer = 4 * block + min(block, 2) + 2 * int(place[1][-1]) - 2
        return f"Backbone.forward_block.feature.{layer}.conv.weight"

    state = dict(state)
    for ours, theirs in (("short", "conv1d3x1"), ("long", "conv1d3x3")):
        for name, layer in (("down", 0), ("up", 2)):
            names = (
                f"TFA.pooling_func.{theirs}.{strip}.{layer}.conv.weight" for strip in range(16)
            )
            state[f"{ours}.{name}"] = np.stack([state.pop(name).T for name in names])
    # No tensor shows the bands. These are the two settings that OpenGait trains.
    is_large = name_of(("block4", "conv1")) in state
    sizes = _sizes(state[name_of(("block1", "conv1"))], state["Head.fc_bin"])
    sizes |= {"model.bands": (1, 1, 8, 8)} if is_large else {}
    return Layout("gaitpart", sizes, state, name_of, not is_large)


_RESNET = {
    "stem": ("conv1.conv", "bn1"),
    "first": ("conv1", "bn1"),
    "second": ("conv2", "bn2"),
    "shortcut": ("downsample.0", "downsample.1"),
}


def _gaitbase(state: State) -> Layout:
    def name_of(place: Place) -> str:
        if place[0] == "dense":
            return "FCs.fc_bin"
        *block, pair, layer, last = place
        layers = [f"layer{name[-1]}.0" for name in block]
        return same_name(("Backbone.forward_block", *layers, _RESNET[pair][layer == "norm"], last))

    sizes = _sizes(state[name_of(("stem", "conv", "kernel"))], state["FCs.fc_bin"])
    on_casia_b = "BNNecks.fc_bin" in state and state["BNNecks.fc_bin"].shape[2] == 74
    network = {name: tensor for name, tensor in state.items() if not name.startswith("BNNecks.")}
    return Layout("gaitbase", sizes, network, name_of, on_casia_b)


# By a tensor that only this network has.
_LAYOUTS = {
    "fcn.bias": _gaitgraph,
    "gl_block2.0.conv.weight": _opengait_gaitset,
    "gl_layer1.conv.weight": _original_gaitset,
    "TFA.pooling_func.conv1d3x1.0.0.conv.weight": _gaitpart,
    "FCs.fc_bin": _gaitbase,
}


def layout_of(state: State) -> Layout:
    """Raises KeyError, IndexError or ValueError where it is none of them."""
    for name, read in _LAYOUTS.items():
        if name in state:
            return read(state)
    raise ValueError("it has the tensors of none of them")
