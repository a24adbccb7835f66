"""`gaitjax sweep`: every combination of some fields' values, against the first."""

import hashlib
import itertools
import logging
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gaitjax.errors import GaitjaxError, TrainingFailed
from gaitjax.reporting.page import check_can_write, report
from gaitjax.runs.config import ConfigSource, open_config
from gaitjax.runs.folder import RunFolder
from gaitjax.runs.stored_config import name_of
from gaitjax.workflows.planning import Overrides, Planner, refuse_unused
from gaitjax.workflows.training import train_with

logger = logging.getLogger(__name__)
MAX_RUNS = 10_000


def sweep(
    config: ConfigSource,
    workdir: str | Path,
    vary: Mapping[str, Sequence[Any]],
    overrides: Overrides | None = None,
    *,
    seeds: int = 3,
    data_dir: str | Path | None = None,
) -> Path:
    """Trains what is not finished yet, and returns the path of the report.

    Args:
        config: a config's name, a Python file, or a ConfigDict.
        workdir: gets a run folder for each combination and seed.
        vary: each field's values. A combination leaves out the fields that it does not read.
        overrides: fields to change in every run.
        seeds: how many, from the config's seed on. A verdict needs two.
        data_dir: where the datasets are; by default TFDS_DATA_DIR.
    """
    overrides, root = dict(overrides or {}), Path(workdir).expanduser()
    _check_request(vary, overrides, seeds)
    check_can_write(root / "report.html")
    planner = Planner(data_dir)
    rows, used = _rows(planner, config, vary, overrides)
    first_seed = open_config(config, next(iter(rows.values()))).config.seed

    folders = []
    # Seed by seed, so that a sweep that is cut short still has whole tables.
    for seed, (name, changes) in itertools.product(
        range(first_seed, first_seed + seeds), rows.items()
    ):
        folders.append(RunFolder(root / name / f"seed{seed}"))
        logger.info("Run %d of %d: %s, seed %d", len(folders), seeds * len(rows), name, seed)
        try:
            changes = changes | {"seed": seed}
            train_with(planner, config, folders[-1], changes, excused=used, score_again=False)
        except TrainingFailed as error:
            logger.warning("%s", error)
    baselines = [folder.path for folder in folders[:: len(rows)] if folder.results.exists()]
    if not baselines:
        logger.warning("The first combination has no result, so nothing is compared with it.")
    paths = [folder.path for folder in folders]
    return report(paths, root / "report.html", baseline=next(iter(baselines), None))


def _rows(
    planner: Planner, config: ConfigSource, vary: Mapping[str, Sequence[Any]], overrides: Overrides
) -> tuple[dict[str, dict[str, Any]], set[str]]:
    """Each distinct combination's changes by its folder's name, and the fields that any reads."""
    rows, used, wasted = {}, set(), set()
    for values in itertools.product(*vary.values()):
        asked = {**overrides, **dict(zip(vary, values, strict=True))}
        changes, plan = planner.effective(config, asked)
        name = _folder_name({path: changes[path] for path in vary if path in changes})
        if name not in rows:
            plan.check_traceable()
            rows[name] = changes
            used |= plan.used
            wasted |= plan.wasted
    unused = asked.keys() - set().union(*rows.values())
    open_config(config, {path: asked[path] for path in unused})  # It names a misspelled field.
    refuse_unused(unused | wasted - used)
    return rows, used


def _check_request(vary: Mapping[str, Sequence[Any]], overrides: Overrides, seeds: int) -> None:
    if not vary or any(isinstance(values, str) or not len(values) for values in vary.values()):
        raise GaitjaxError("Give each field a list of values, as in --vary model.csp=false,true.")
    if "seed" in vary:
        raise GaitjaxError("Seeds are pooled, not compared. Give their number with --seeds.")
    if both := vary.keys() & overrides.keys():
        raise GaitjaxError(f"{min(both)} is both varied and set. Leave out --config.{min(both)}.")
    if not 1 <= seeds * math.prod(map(len, vary.values())) <= MAX_RUNS:
        raise GaitjaxError(f"A sweep has at least one seed, and at most {MAX_RUNS:,} runs.")


def _folder_name(values: Mapping[str, Any]) -> str:
    """Readable, and different for different values on any file system."""
    text = ",".join(f"{p}={v if isinstance(v, str) else name_of(v)}" for p, v in values.items())
    plain = re.sub(r"[^A-Za-z0-9_.,=+-]", "_", text)[:120].rstrip(".")
    digest = hashlib.sha256(text.encode()).hexdigest()[:6]
    return (plain if plain == text.lower() else f"{plain}-{digest}") or "as_configured"
