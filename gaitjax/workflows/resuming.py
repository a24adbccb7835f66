"""Whether a workdir holds the very run that is asked for, or one that this trains further."""

import json
import logging
from dataclasses import replace
from typing import Any

from gaitjax.errors import GaitjaxError
from gaitjax.io.storage import read_json
from gaitjax.runs import Model, checkpoints, provenance
from gaitjax.runs.folder import RunFolder, RunRecord
from gaitjax.runs.stored_config import completed
from gaitjax.workflows.evaluation import save_evaluation

logger = logging.getLogger(__name__)


def resumed(asked: Model, folder: RunFolder, sources: provenance.Sources, write: bool) -> RunRecord:
    """The folder's record from now on. `asked` has the record that a new run would get."""
    stored, record = folder.read(), asked.record
    if stored.dataset is None:
        raise GaitjaxError(
            f"{folder.path} holds an imported model. To fine-tune it, use another workdir and "
            f"--config.init_from={folder.path}."
        )
    steps, saved = stored.config["steps"], checkpoints.steps(folder.checkpoints)
    further = record.config["steps"] > steps and saved[-1:] == [steps]
    _check_config(folder, stored, record, {"checkpoint_every", *(["steps"] if further else [])})
    if stored.dataset != _as_stored(record.dataset):
        raise GaitjaxError(
            f"The walks or the protocol of {stored.dataset['name']} have changed since "
            f"{folder.path} began. Use another workdir."
        )
    if place := provenance.difference(folder, stored, record, sources):
        own_copy = f", or resume with --config={folder.config_copy}" * folder.config_copy.is_file()
        raise GaitjaxError(
            f"{folder.path} was trained with other code for {place}. Use another workdir{own_copy}."
        )
    now = stored
    if saved:
        asked.restored()  # It fails if the network no longer computes what it did.
    if stored.code and record.code:
        code = stored.code
        if not saved:  # It starts again, from the weights and with the gaitjax of now.
            code = record.code | {"arguments": code["arguments"]}
            now = replace(now, trained_on=record.trained_on)
        elif code["gaitjax"][-1:] != record.code["gaitjax"]:
            logger.warning(
                "gaitjax's layers or training code have changed since %s trained its first %d "
                "steps. To train with the present code alone, use another workdir.",
                folder.path,
                saved[-1],
            )
            if saved[-1] < record.config["steps"]:
                code = code | {"gaitjax": code["gaitjax"] + record.code["gaitjax"]}
        now = replace(now, code=code)
    if further:
        logger.info(
            "Training further, on the schedules of a run of %d steps", record.config["steps"]
        )
        config = stored.config | {"steps": record.config["steps"]}
        now = replace(now, config=config, extended_at=[*stored.extended_at, steps])
        if write and folder.results.exists():
            held_out = " on the validation people" * bool(stored.config["validation_people"])
            save_evaluation(folder, read_json(folder.results), f"step {steps}{held_out}")
            folder.results.unlink()
    if write and now != stored:
        folder.write(now)
    return now


def _as_stored(value: Any) -> Any:
    return json.loads(json.dumps(value))


def _check_config(folder: RunFolder, stored: RunRecord, record: RunRecord, free: set[str]) -> None:
    before, now = completed(stored.config), completed(record.config)
    changes = [
        f"{path} is {before.get(path)!r} there and {now.get(path)!r} here"
        for path in sorted((before | now).keys() - free)
        if before.get(path) != now.get(path)
    ]
    if changes:
        raise GaitjaxError(
            f"{folder.path} holds a run with another config: {'; '.join(changes[:3])}. "
            "Use another workdir, or the same config to resume."
        )
