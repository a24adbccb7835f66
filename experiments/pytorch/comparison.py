"""`gaitjax compare-torch`: does a model compute what its PyTorch twin computes?"""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gaitjax.experiments.pytorch.availability import require_torch
from ml_collections import ConfigDict

from gaitjax import kernels
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.text import text_table
from gaitjax.io.storage import atomic_write, check_replaceable, mark_zip
from gaitjax.modalities import MODALITIES
from gaitjax.runs import load_model
from gaitjax.runs.config import config_names, load_config
from gaitjax.runs.networks import Variables, build_network, example_input, input_kind
from gaitjax.runs.settings import Settings
from gaitjax.runs.stored_config import code_fields, stored_form
from gaitjax.runs.validation import check_config
from gaitjax.training.task import apply_training

# By norm, relative to PyTorch's in float64.
LIMITS = {
    "outputs": 1e-4,
    "outputs in training": 1e-3,
    "running statistics": 1e-4,
    "gradients": 1e-2,
}
# Rounding switches some ReLUs, so float32 gradients are off by 1e-2 or more in PyTorch too. Their
# limit then rises to this many times PyTorch's own error on the same weights. Which ReLUs switch is
# luck, so PyTorch gets several runs, whose inputs differ in their last bits.
ROUNDING_MARGIN, _ROUNDINGS = 3, 12
_WITH_TWINS = ("resgcn", "generator", "gaitset", "gaitpart", "gaitbase")


class Comparison(NamedTuple):
    differences: dict[str, float]
    limits: dict[str, float]

    @property
    def agrees(self) -> bool:
        return all(self.differences[name] <= self.limits[name] for name in self.differences)

    def summary(self) -> str:
        rows = [
            [name, f"{gap:.1e}", f"{self.limits[name]:.1e}"]
            for name, gap in self.differences.items()
        ]
        title = (
            f"gaitjax in float32 {'equals' if self.agrees else 'DIFFERS FROM'} PyTorch in float64"
        )
        return text_table(title, [["", "Relative difference", "Limit"], *rows])


def compare_torch(
    model: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    export: str | Path | None = None,
) -> Comparison:
    """Runs both on synthetic walks. `model` is a run folder, or a config for random weights.

    `export` is a file for the twin's state dict.
    """
    require_torch()
    if export:
        check_replaceable(Path(export).expanduser(), "compare-torch")
    import torch
    from gaitjax.experiments.pytorch import silhouette_twins, twins, weights

    config, variables = _model(str(model), {**(overrides or {}), "precision": "float32"})
    makers: dict[str, Any] = {"resgcn": twins.ResGCN, **silhouette_twins.TWINS}
    twin = makers.get(config.model.name, twins.Generator)(config.model)
    weights.load_into(twin, variables)
    if export:
        with atomic_write(Path(export).expanduser()) as file:
            torch.save(twin.state_dict(), file)
            mark_zip(file, "compare-torch")

    inputs, network = _walks(config), build_network(Settings(config))
    weighting = np.random.default_rng(0).normal(
        size=jax.eval_shape(network.apply, variables, inputs).shape
    )

    def in_pytorch(dtype: torch.dtype, gain: float = 1) -> dict[str, Any]:
        module, tensor = copy.deepcopy(twin).to(dtype), torch.tensor(gain * inputs, dtype=dtype)
        outputs = module.eval()(tensor).detach().numpy()
        output = module.train()(tensor)
        output.backward(torch.tensor(weighting, dtype=dtype))
        gradients = {name: p.grad for name, p in module.named_parameters() if p.grad is not None}
        found = (
            outputs,
            output.detach().numpy(),
            weights.to_flax(module.state_dict(), variables).get("batch_stats"),
            weights.to_flax(gradients, {"params": variables["params"]})["params"],
        )
        return dict(zip(LIMITS, found, strict=True))

    def in_jax(variables: Variables) -> dict[str, Any]:
        output, pull_back, moved = jax.vjp(
            lambda params: apply_training(network, variables, params, inputs),
            variables["params"],
            has_aux=True,
        )
        found = (kernels.fast(network.apply)(variables, inputs), output, moved.get("batch_stats"))
        return dict(zip(LIMITS, (*found, *pull_back(weighting.astype(np.float32))), strict=True))

    with jax.default_matmul_precision("highest"):
        ours = kernels.compiled(in_jax)(variables)
    theirs = in_pytorch(torch.float64)
    compared = [name for name in LIMITS if theirs[name] is not None]
    differences = {name: relative_difference(ours[name], theirs[name]) for name in compared}
    limit = LIMITS["gradients"]
    for gain in 1 + np.finfo(np.float32).eps * np.arange(_ROUNDINGS):
        if differences["gradients"] <= limit:
            break
        rounded = in_pytorch(torch.float32, gain)["gradients"]
        limit = max(limit, ROUNDING_MARGIN * relative_difference(rounded, theirs["gradients"]))
    return Comparison(differences, LIMITS | {"gradients": limit})


def relative_difference(ours: Any, theirs: Any) -> float:
    a, b = (np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(t)]) for t in (ours, theirs))
    return float(np.linalg.norm(a - b) / np.linalg.norm(b))


def _model(name: str, overrides: Mapping[str, Any]) -> tuple[ConfigDict, Variables]:
    is_config = name in config_names() or ".py" in Path(name).suffix
    loaded = None if is_config else load_model(name, overrides=overrides)
    config = loaded.config if loaded else load_config(name, overrides)
    check_config(config)
    if config.model.name not in _WITH_TWINS or code_fields(stored_form(config.model)):
        raise GaitjaxError(
            f"{name} has no PyTorch twin. ResGCN, GaitSet, GaitPart and GaitBase with built-in "
            "normalisations do, and so do the GANs."
        )
    if loaded:
        return config, loaded.variables
    random = np.random.default_rng(config.seed)

    def drawn(path: Any, wanted: jax.ShapeDtypeStruct) -> np.ndarray:
        """No weight is 0 or 1, which would hide a mistake."""
        if path[-1].key in ("scale", "var", "edge_mask"):
            return random.uniform(0.5, 1.5, wanted.shape).astype(np.float32)
        deviation = np.prod(wanted.shape[:-1]) ** -0.5 if path[-1].key == "kernel" else 0.1
        return random.normal(0, deviation, wanted.shape).astype(np.float32)

    shapes = jax.eval_shape(
        build_network(Settings(config)).init, jax.random.key(0), example_input(config)
    )
    return config, jax.tree.map_with_path(drawn, shapes)


def _walks(config: ConfigDict) -> Any:
    modality, shape = MODALITIES[input_kind(config)], example_input(config).shape[1:]
    # PyTorch is slow with many images in float64.
    count, shape = (2, (6, *shape[1:])) if modality.stays_on_disk else (8, shape)
    walks = [modality.synthetic(person, "nm", 1, 18 * person) for person in range(1, count + 1)]
    return np.asarray(modality.as_input(jnp.stack([np.resize(w.values, shape) for w in walks])))
