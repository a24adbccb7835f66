"""`gaitjax reproduce`: every run of an experiment, then its report."""

import contextlib
import logging
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from gaitjax.data.dataset import Dataset
from gaitjax.errors import GaitjaxError, NotPrepared, TrainingFailed, check_among
from gaitjax.experiments.catalogue import EXPERIMENTS
from gaitjax.experiments.spec import Run
from gaitjax.io.storage import read_json, write_json
from gaitjax.reporting.collecting import MANIFEST
from gaitjax.reporting.page import check_can_write, report
from gaitjax.runs import Model, load_model
from gaitjax.runs.config import flatten, load_config
from gaitjax.runs.folder import RunFolder
from gaitjax.runs.networks import input_kind
from gaitjax.runs.validation import check_config
from gaitjax.workflows.evaluation import evaluated
from gaitjax.workflows.planning import Planner, refuse_unused
from gaitjax.workflows.training import train_with

logger = logging.getLogger(__name__)
SEEDS = 5
_TIMED_WALKS = 64


def reproduce(
    experiment: str,
    workdir: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    size: str = "full",
    seeds: int | None = None,
    only: Sequence[str] = (),
    data_dir: str | Path | None = None,
) -> Path:
    """Trains what is not finished yet, and returns the path of the report.

    Args:
        experiment: a name in `gaitjax.experiments.catalogue`, such as skeleton_paper.
        workdir: gets a run folder for each run and seed.
        overrides: config fields to change in every run.
        size: "full" is the paper's, "cpu" is for two cores, "quick" is on synthetic walkers.
        seeds: how many; by default 5, or 1 at the quick size.
        only: the names of the runs to make; by default all.
        data_dir: where the datasets are; by default TFDS_DATA_DIR.
    """
    check_among("experiment", [experiment], list(EXPERIMENTS))
    plan = EXPERIMENTS[experiment]
    check_among("size", [size], list(plan.sizes))
    check_among("run", only, [run.name for run in plan.runs])
    seeds = (1 if size == "quick" else SEEDS) if seeds is None else seeds
    if seeds < 1:
        raise GaitjaxError(f"--seeds must be at least 1, not {seeds}.")
    changes = {"dataset": plan.dataset, **plan.sizes[size], **(overrides or {})}
    wanted = {run.name: _changes_for(run, changes) for run in plan.runs}
    configs = {run.name: load_config(run.config, wanted[run.name]) for run in plan.runs}
    for config in configs.values():
        check_config(config)

    root = Path(workdir).expanduser()
    fields = flatten(configs[plan.runs[0].name].to_dict())
    identity = {"name": experiment, "size": size, "changes": {k: fields[k] for k in changes}}
    check_can_write(root / "report.html")
    missing = _open_manifest(root, identity)
    runs = [run for run in plan.runs if not only or run.name in only]
    planner, used = Planner(data_dir), {}
    for run in runs:
        with contextlib.suppress(NotPrepared):
            used[run.name] = planner.effective(run.config, wanted[run.name])[0]
    if used:
        refuse_unused(set(overrides or ()).difference(*used.values()))
    # Seed by seed, so that a reproduction that is cut short still has whole tables.
    for offset in range(seeds):
        for run in runs:
            config = configs[run.name]
            seed = config.seed + offset
            folder = RunFolder(root / run.name / f"seed{seed}")
            place = f"{run.name}/{folder.path.name}"
            logger.info("%s, seed %d", run.label, seed)
            missing = {key: why for key, why in missing.items() if not key.startswith(f"{place}:")}
            try:
                dataset = planner.load(config.dataset, kind=input_kind(config))
                if not _finished_on(dataset, folder):
                    train_with(planner, run.config, folder, used[run.name] | {"seed": seed})
                reasons = _evaluate_further(run, folder, dataset, size == "quick", planner.load)
            except (NotPrepared, TrainingFailed) as error:
                logger.warning("%s", error)
                reasons = {"": str(error)}
            missing |= {f"{place}:{evaluation}": why for evaluation, why in reasons.items()}
            write_json(root / MANIFEST, identity | {"not_run": missing})
    return report([root], root / "report.html")


def _changes_for(run: Run, changes: Mapping[str, Any]) -> dict[str, Any]:
    own = {**run.overrides, **changes}
    config = load_config(run.config, own)
    own |= {path: max(round(config[path] * factor), 1) for path, factor in run.scaled.items()}
    name, slash, kind = config.dataset.partition("/")
    return own | {"dataset": name + run.variant + slash + kind}


def _open_manifest(root: Path, identity: dict[str, Any]) -> dict[str, str]:
    """Why the runs and evaluations that are missing so far are missing."""
    if not (root / MANIFEST).exists():
        write_json(root / MANIFEST, identity | {"not_run": {}})
    stored = read_json(root / MANIFEST)
    if not isinstance(stored, dict) or "not_run" not in stored:
        raise GaitjaxError(f"gaitjax did not write {root / MANIFEST}. Use another workdir.")
    differing = [key for key in identity if stored.get(key) != identity[key]]
    if differing and any(root.glob("*/*/run.json")):
        raise GaitjaxError(
            f"{root} holds an experiment whose {differing[0]} is {stored.get(differing[0])}, not "
            f"{identity[differing[0]]}. Use another workdir."
        )
    return {} if differing else stored["not_run"]


def _finished_on(dataset: Dataset, folder: RunFolder) -> bool:
    return (
        folder.results.exists()
        and read_json(folder.results)["about"]["fingerprint"] == dataset.fingerprint
    )


def _evaluate_further(
    run: Run, folder: RunFolder, own: Dataset, own_data_only: bool, load: Callable[..., Dataset]
) -> dict[str, str]:
    """Makes the run's further evaluations, and returns why some could not be made."""
    reasons = {}
    model = None if folder.cost.exists() else load_model(folder.path)
    if model:
        write_json(folder.cost, _cost(model, own))
    for name, dataset_name, overrides in run.evaluations:
        file = folder.evaluations / f"{name}.json"
        if dataset_name and own_data_only:
            reasons[name] = "The quick size uses the synthetic walkers only."
            continue
        try:
            dataset = load(dataset_name, kind=own.kind) if dataset_name else own
        except NotPrepared as error:
            reasons[name] = str(error)
            continue
        if not file.exists() or read_json(file)["about"]["fingerprint"] != dataset.fingerprint:
            model = model or load_model(folder.path)
            changed = load_model(model, overrides=overrides)
            write_json(file, evaluated(changed, dataset.name, None, load)[0])
    return reasons


def _cost(model: Model, dataset: Dataset) -> dict[str, float]:
    arrays = dataset.arrays[:_TIMED_WALKS]
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        model.outputs(arrays)
        seconds.append(time.perf_counter() - started)
    return {
        "parameters": sum(np.size(leaf) for leaf in jax.tree.leaves(model.variables["params"])),
        "ms_per_walk": round(1000 * statistics.median(seconds) / len(arrays), 3),
    }
