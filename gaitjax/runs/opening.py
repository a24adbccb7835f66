"""From a run folder, an exported file or a shipped model's name to a `Model`."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import traverse_util

from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.matching import Projection
from gaitjax.io.storage import read_arrays
from gaitjax.runs.config import ConfigSource, load_config
from gaitjax.runs.folder import RunFolder, RunRecord
from gaitjax.runs.model import Model
from gaitjax.runs.provenance import restore_config
from gaitjax.runs.validation import check_config, fields_for_testing

SHIPPED = Path(__file__).parent.parent / "shipped"


def load_model(
    model: "str | Path | Model",
    *,
    step: int | str | None = None,
    config: ConfigSource | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Model:
    """Opens a run folder, an exported .npz file, or a shipped model by name.

    `step` is that of a kept checkpoint, or "best"; by default the newest. `overrides` changes
    test-time fields, such as {"test.sampling": "scattered"}. `config` supplies the code of a run
    that was trained with code of its own.
    """
    loaded = model if isinstance(model, Model) else _open(Path(model).expanduser(), step, config)
    if (loaded is model or not loaded.folder) and step not in (None, loaded.step):
        raise GaitjaxError(f"This model holds step {loaded.step} only. Name a run folder.")
    if not overrides:
        return loaded
    changeable = [*fields_for_testing(loaded.config), "precision"]
    changed = load_config(loaded.config, overrides)
    if fixed := [path for path in overrides if path not in changeable]:
        raise GaitjaxError(
            f"config.{fixed[0]} is fixed by the training. This trained model takes changes to "
            f"{', '.join(changeable)}."
        )
    check_config(changed)
    return replace(loaded, config=changed, precision=overrides.get("precision", loaded.precision))


def _open(path: Path, step: int | str | None, source: ConfigSource | None) -> Model:
    folder = RunFolder(path)
    if folder.exists():
        record = folder.read()
        return Model(record, restore_config(folder, record, source), {}, 0, folder).restored(step)

    shipped = {file.stem: file for file in SHIPPED.glob("*.npz")}
    file = shipped.get(str(path), path)
    if file.suffix in (".pth", ".pt", ".ptm"):
        raise GaitjaxError(f"Import it first: gaitjax import-torch {file} --workdir=DIR")
    arrays = read_arrays(file) if file.is_file() and file.suffix == ".npz" else {}
    if "record" not in arrays:
        raise GaitjaxError(
            f"{path} is not a run folder (it has no run.json), an exported model, or a shipped one "
            f"({', '.join(shipped)})."
        )
    tree = traverse_util.unflatten_dict(arrays, sep=".")
    record = RunRecord.parse(json.loads(tree["record"].item()), file)
    if str(path) in shipped and (walks := file.with_suffix(".walks")).is_file():
        record.trained_on[0]["walks"] = walks.read_text(encoding="ascii")
    variables = jax.tree.map(lambda leaf: leaf.astype(np.float32), tree["variables"])
    matcher = Projection(**tree["matcher"]) if "matcher" in tree else None
    config = restore_config(folder, record, source)
    return Model(record, config, variables, int(tree["step"]), matcher=matcher)
