"""`gaitjax train`: checks a run, trains or resumes it, then evaluates it."""

import contextlib
import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from gaitjax import devices
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.scoring import Results, headline
from gaitjax.io.storage import read_json, write_json
from gaitjax.runs import Model, checkpoints, load_model, provenance, seen
from gaitjax.runs.config import ConfigSource, flatten
from gaitjax.runs.folder import RunFolder, RunRecord, current_versions
from gaitjax.runs.networks import Variables
from gaitjax.runs.stored_config import stored_form
from gaitjax.training.loop import Course, fit
from gaitjax.workflows.evaluation import check_unseen, recall_walks, score_model
from gaitjax.workflows.planning import Overrides, Plan, Planner, refuse_unused
from gaitjax.workflows.resuming import resumed

logger = logging.getLogger(__name__)


def train(
    config: ConfigSource,
    workdir: str | Path,
    overrides: Overrides | None = None,
    *,
    data_dir: str | Path | None = None,
) -> Results | None:
    """Trains, or resumes, and returns the results. Of several hosts, only the first has them.

    Args:
        config: a config's name, a Python file, or a ConfigDict.
        workdir: the run folder.
        overrides: fields to change, such as {"steps": 100, "model.csp": True}.
        data_dir: where the datasets are; by default TFDS_DATA_DIR.
    """
    return train_with(Planner(data_dir), config, RunFolder(workdir), overrides or {})


def train_with(
    planner: Planner,
    source: ConfigSource,
    folder: RunFolder,
    overrides: Overrides,
    *,
    excused: Collection[str] = (),
    score_again: bool = True,
) -> Results | None:
    """`excused` fields may have no effect. Unless `score_again`, stored results stand."""
    folder.check_usable()
    begun = folder.read() if folder.exists() else None
    plan = planner.plan(source, overrides, begun)
    config = plan.config
    # A run that has begun is held to the config that it began with.
    refuse_unused(plan.wasted.difference(excused, flatten(begun.config) if begun else ()))
    network_shapes = plan.check_traceable()

    resuming = bool(begun and checkpoints.steps(folder.checkpoints))
    parent = load_model(config.init_from) if config.init_from and not resuming else None
    if parent:
        _check_parent(parent, network_shapes, config.init_from)
        recall_walks(parent, planner.load)
        check_unseen(parent, plan.dataset, plan.protocol)
    code, sources = provenance.describe(plan.loaded)
    record = _record(plan, parent, code)

    first_host = devices.is_first_host()
    with folder.locked() if first_host else contextlib.nullcontext():
        model = Model(record, config, {}, 0, folder)
        if folder.exists():
            record = model.record = resumed(model, folder, sources, write=first_host)
        elif first_host:
            provenance.keep(folder, record, sources)
            folder.write(record)
        if folder.results.exists() and not score_again:
            return read_json(folder.results)
        logger.info("Training on %d walks of %s", len(plan.training.labels), plan.dataset.name)
        course = Course(
            config.steps,
            config.seed,
            config.get("deterministic", False),
            config.checkpoint_every,
            **config.get("keep", {}),
            extended_at=record.extended_at,
            made_from=plan.made_from,
        )
        fit(
            plan.task, course, folder, _Inspector(model, plan), parent.variables if parent else None
        )
        if not first_host:
            return None
        results = score_model(model.restored(), plan.dataset, plan.protocol, with_controls=True)
        if config.validation_people:
            results["notes"].append(
                "These are held-out training subjects. gaitjax evaluate on the run scores the test "
                "subjects."
            )
        write_json(folder.results, results)
        return results


class _Inspector(NamedTuple):
    model: Model
    plan: Plan

    def validate(self, variables: Variables, step: int) -> dict[str, float]:
        if not self.plan.config.validation_people:
            return {}
        model = self.model.with_weights(variables, step)
        model.folder = None
        means = headline(score_model(model, self.plan.dataset, self.plan.protocol))
        return {
            f"validation/{probes}/{rate}": mean
            for probes, rates in means.items()
            for rate, mean in rates.items()
            if mean is not None
        }

    def probe(self, variables: Variables) -> dict[str, Any]:
        return self.model.with_weights(variables, 0).probe()


def _check_parent(parent: Model, wanted: Variables, name: str) -> None:
    def shapes(variables: Variables) -> dict[str, tuple[int, ...]]:
        return {path: leaf.shape for path, leaf in flatten(variables).items()}

    if differing := set(shapes(parent.variables).items()) ^ set(shapes(wanted).items()):
        raise GaitjaxError(
            f"config.init_from={name} is another network than this config's: they differ in "
            f"{min(differing)[0]}. Fine-tune with the config that it was trained with."
        )


def _record(plan: Plan, parent: Model | None, code: dict[str, Any]) -> RunRecord:
    training = plan.training
    identity = {"name": training.name, "fingerprint": training.fingerprint}
    return RunRecord(
        config=stored_form(plan.config),
        dataset=identity | {"builder": training.builder, "protocol": plan.stated.to_dict()},
        camera=list(training.camera) if training.camera else None,
        trained_on=[*(parent.record.trained_on if parent else []), seen.entry(training)],
        versions=current_versions(),
        code=code | ({"parent": parent.fingerprint} if parent else {}),
    )
