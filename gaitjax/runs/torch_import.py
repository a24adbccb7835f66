"""PyTorch checkpoints → run folders, without PyTorch."""

from pathlib import Path
from typing import Any

import jax

from gaitjax.data.walk import CASIA_B_CAMERA
from gaitjax.errors import GaitjaxError
from gaitjax.io.storage import read_arrays
from gaitjax.io.torch_file import read_torch
from gaitjax.io.torch_tensors import from_torch
from gaitjax.runs import checkpoints
from gaitjax.runs.config import load_config
from gaitjax.runs.folder import RunFolder, RunRecord, current_versions
from gaitjax.runs.networks import build_network, example_input
from gaitjax.runs.settings import Settings
from gaitjax.runs.stored_config import stored_form
from gaitjax.runs.torch_layouts import layout_of


def import_torch(file: str | Path, workdir: str | Path) -> Path:
    """Makes a run folder from a checkpoint, and returns its path.

    It is of GaitGraph's ResGCN-N39-R8, the original GaitSet, or OpenGait's GaitSet, GaitPart or
    GaitBase. An .npz file may hold the state dict.
    """
    path = Path(file).expanduser()
    stored: Any = read_arrays(path) if path.suffix == ".npz" else read_torch(path)
    try:
        tensors = stored.get("model", stored)
        layout = layout_of({name.removeprefix("module."): t for name, t in tensors.items()})
        config = load_config(layout.config, layout.overrides)
        network = build_network(Settings(config))
        shapes = jax.eval_shape(network.init, jax.random.key(0), example_input(config))
        variables = from_torch(layout.state, shapes, layout.name_of)
    except (AttributeError, KeyError, IndexError, TypeError, ValueError) as error:
        raise GaitjaxError(
            f"{file} is not a checkpoint of GaitGraph's resgcn-n39-r8, GaitSet, GaitPart or "
            f"GaitBase ({error!r})."
        ) from None

    # All of them train on CASIA-B's first 74 subjects.
    seen = {"name": "casia_b", "fingerprint": "", "people": [f"{i:03d}" for i in range(1, 75)]}
    camera = list(CASIA_B_CAMERA) if layout.config == "gaitgraph" else None
    trained_on = [seen] if layout.on_casia_b else []
    record = RunRecord(stored_form(config), None, camera, trained_on, current_versions())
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
