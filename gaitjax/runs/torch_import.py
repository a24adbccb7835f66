"""GaitGraph's PyTorch checkpoints → run folders, without PyTorch."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from gaitjax.data.walk import CASIA_B_CAMERA
from gaitjax.errors import GaitjaxError
from gaitjax.io.torch_file import read_torch
from gaitjax.io.torch_tensors import from_torch, same_name
from gaitjax.runs import checkpoints
from gaitjax.runs.config import load_config
from gaitjax.runs.folder import RunFolder, RunRecord, current_versions
from gaitjax.runs.networks import build_network, example_input
from gaitjax.runs.settings import Settings
from gaitjax.runs.stored_config import stored_form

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


def import_torch(file: str | Path, workdir: str | Path) -> Path:
    """Makes a run folder from a checkpoint of GaitGraph's ResGCN-N39-R8, and returns its path."""
    stored: Any = read_torch(Path(file).expanduser())
    try:
        tensors = stored.get("model", stored)
        state = {name.removeprefix("module."): hops_apart(name, t) for name, t in tensors.items()}
        config = load_config("gaitgraph", {"model.embedding_size": len(state["fcn.bias"])})
        network = build_network(Settings(config))
        shapes = jax.eval_shape(network.init, jax.random.key(0), example_input(config))
        variables = from_torch(state, shapes, torch_name)
    except (AttributeError, KeyError, IndexError, TypeError, ValueError) as error:
        raise GaitjaxError(
            f"{file} is not a checkpoint of GaitGraph's resgcn-n39-r8 ({error!r})."
        ) from None

    # GaitGraph trains on CASIA-B's first 74 subjects.
    seen = {"name": "casia_b", "fingerprint": "", "people": [f"{i:03d}" for i in range(1, 75)]}
    record = RunRecord(stored_form(config), None, list(CASIA_B_CAMERA), [seen], current_versions())
    folder = RunFolder(workdir)
    folder.check_usable()
    with folder.locked():
        if not folder.exists():
            folder.write(record)
        imported_before = folder.read().dataset is None
        if imported_before and not checkpoints.steps(folder.checkpoints):
            checkpoints.save(folder.checkpoints, checkpoints.Checkpoint(0, {"network": variables}))
        elif not imported_before or _stored_digest(folder) != checkpoints.digest(variables):
            raise GaitjaxError(f"{folder.path} holds another model. Use another workdir.")
    return folder.path


def _stored_digest(folder: RunFolder) -> str:
    return checkpoints.digest(checkpoints.restore(folder.checkpoints, ["network"]).items["network"])
