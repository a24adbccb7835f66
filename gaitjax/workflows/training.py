"""`gaitjax train`: checks a run, trains or resumes it, then evaluates it."""

import contextlib
import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from gaitjax import devices
from gaitjax.data.dataset import Dataset
from gaitjax.datasets import load_dataset
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.protocols import Protocol, protocol_for
from gaitjax.evaluation.scoring import Results, check_scorable, headline
from gaitjax.io import tfds_files
from gaitjax.io.storage import write_json
from gaitjax.runs import Model, checkpoints, load_model
from gaitjax.runs.config import ConfigSource, essential, flatten, load_config, stored_form
from gaitjax.runs.folder import RunFolder, RunRecord, current_versions
from gaitjax.runs.networks import Variables, input_kind
from gaitjax.runs.validation import check_config
from gaitjax.training.loop import fit
from gaitjax.training.objectives import make_task
from gaitjax.training.task import Task
from gaitjax.workflows.evaluation import check_unseen, score_model

logger = logging.getLogger(__name__)


def train(
    config: ConfigSource,
    workdir: str | Path,
    overrides: Mapping[str, Any] | None = None,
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
    source, config = config, load_config(config, overrides)
    check_config(config)
    devices.check_batch_size(config.batch_size)
    folder = RunFolder(workdir)
    folder.check_usable()
    dataset = load_dataset(
        _dataset_name(config, folder, data_dir), data_dir, kind=input_kind(config)
    )
    config.dataset = dataset.name

    stated = protocol = protocol_for(dataset, config.protocol)
    if config.validation_people:
        protocol = stated.for_validation(dataset.labels, config.validation_people)
    training = _training_walks(config, dataset, protocol)
    check_scorable(dataset.labels, protocol)
    task = make_task(config, training)
    network_shapes = _check_traceable(task)

    resuming = folder.exists() and bool(checkpoints.steps(folder.checkpoints))
    parent = load_model(config.init_from) if config.init_from and not resuming else None
    if parent:
        _check_parent(parent, network_shapes, config.init_from)
        check_unseen(parent, dataset, protocol)
    record = _record(config, training, stated, parent)

    def validate(variables: Variables, step: int) -> dict[str, float]:
        model = Model(record, config, variables, step)
        means = flatten({"validation": headline(score_model(model, dataset, protocol))})
        return {name.replace(".", "/"): mean for name, mean in means.items() if mean is not None}

    first_host = devices.is_first_host()
    with folder.locked() if first_host else contextlib.nullcontext():
        if folder.exists():
            _check_same_run(folder, record)
        elif first_host:
            folder.create(record, source)
        logger.info("Training on %d walks of %s", len(training.labels), dataset.name)
        start_from = parent.variables if parent else None
        fit(task, config, folder, start_from, validate if config.validation_people else None)
        if not first_host:
            return None
        model = load_model(folder.path, config=config)
        results = score_model(model, dataset, protocol, with_controls=True)
        if config.validation_people:
            results["notes"].append(
                f"These are held-out training subjects. `gaitjax evaluate {folder.path}` scores "
                "the test subjects."
            )
        write_json(folder.results, results)
        return results


def _dataset_name(config: ConfigDict, folder: RunFolder, data_dir: str | Path | None) -> str:
    if config.dataset:
        return config.dataset
    if folder.exists() and (own := folder.read().dataset):
        return own["name"].split("/")[0]
    kind = input_kind(config)
    if tfds_files.versions(tfds_files.data_root(data_dir) / "casia_b" / kind):
        return "casia_b"
    logger.warning(
        "casia_b/%s is not prepared, so this run uses the synthetic walkers. "
        "--config.dataset=NAME picks another dataset.",
        kind,
    )
    return "synthetic"


def _training_walks(config: ConfigDict, dataset: Dataset, protocol: Protocol) -> Dataset:
    long_enough = dataset.labels.long_enough(config.min_training_frames)
    training = dataset.select(protocol.is_training(dataset.labels) & long_enough)
    if len(set(training.labels.person)) < 2:
        raise GaitjaxError(
            f"Under protocol {protocol.name}, {dataset.name} has fewer than two training subjects. "
            'State a protocol whose "train" lists them, or evaluate a trained model on it.'
        )
    return training


def _check_traceable(task: Task) -> Variables:
    """Traces the sampler and the network, where a bad setting shows. Returns its shapes."""
    key = jax.random.key(0)
    try:
        jax.eval_shape(task.draw, key, np.int32(0))
        return jax.eval_shape(task.init, key)["network"]
    except (TypeError, ValueError, ZeroDivisionError) as error:
        raise GaitjaxError(f"The config's model cannot be built: {error}") from error


def _check_parent(parent: Model, wanted: Variables, name: str) -> None:
    def shapes(variables: Variables) -> dict[str, tuple[int, ...]]:
        return {path: leaf.shape for path, leaf in flatten(variables).items()}

    if differing := set(shapes(parent.variables).items()) ^ set(shapes(wanted).items()):
        raise GaitjaxError(
            f"config.init_from={name} is another network than this config's: they differ in "
            f"{min(differing)[0]}. Fine-tune with the config that it was trained with."
        )


def _record(
    config: ConfigDict, training: Dataset, protocol: Protocol, parent: Model | None
) -> RunRecord:
    identity = {"name": training.name, "fingerprint": training.fingerprint}
    seen = identity | {"people": np.unique(training.labels.person).tolist()}
    return RunRecord(
        config=stored_form(config),
        dataset=identity | {"builder": training.builder, "protocol": protocol.to_dict()},
        camera=list(training.camera) if training.camera else None,
        trained_on=[*(parent.record.trained_on if parent else []), seen],
        versions=current_versions(),
    )


def _check_same_run(folder: RunFolder, record: RunRecord) -> None:
    stored = folder.read()
    if stored.dataset is None:
        raise GaitjaxError(
            f"{folder.path} holds an imported model. To fine-tune it, use another workdir and "
            f"--config.init_from={folder.path}."
        )
    before, now = essential(stored.config), essential(record.config)
    changes = [
        f"{path} is {before.get(path)!r} there and {now.get(path)!r} here"
        for path in sorted((before | now).keys() - {"checkpoint_every"})
        if before.get(path) != now.get(path)
    ]
    if changes:
        raise GaitjaxError(
            f"{folder.path} holds a run with another config: {'; '.join(changes[:3])}. "
            "Use another workdir, or the same config to resume."
        )
    if stored.dataset != json.loads(json.dumps(record.dataset)):
        raise GaitjaxError(
            f"The walks or the protocol of {stored.dataset['name']} have changed since "
            f"{folder.path} began. Use another workdir."
        )
