"""`gaitjax evaluate`: a model and a dataset → a protocol's results."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gaitjax.data.camera import check_lie_in
from gaitjax.data.dataset import Dataset
from gaitjax.datasets import load_dataset
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.choosing import protocol_for
from gaitjax.evaluation.matching import Projection, fit_projections, with_and_without_l2
from gaitjax.evaluation.protocols import Protocol
from gaitjax.evaluation.scoring import Results, about, caveats, check_scorable, score
from gaitjax.io.storage import read_json, write_json
from gaitjax.runs import Model, load_model
from gaitjax.runs.config import ConfigSource, flatten
from gaitjax.runs.folder import RunFolder
from gaitjax.runs.seen import packed_walks
from gaitjax.runs.validation import fields_for_testing
from gaitjax.sampling.gei_augmentation import to_unit_range


def evaluate(
    model: str | Path | Model,
    dataset: str | None = None,
    *,
    protocol: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    step: int | str | None = None,
    config: ConfigSource | None = None,
    data_dir: str | Path | None = None,
) -> Results:
    """Scores a model on people that it has not seen. A run folder keeps the results.

    Args:
        model: a run folder, or a shipped model's name.
        dataset: by default, the one it was trained on.
        protocol: a protocol's name or a JSON file; by default, the run's or the dataset's own.
        overrides: test-time fields, such as {"test.sampling": "scattered", "test.frames": 30}.
        step: that of a kept checkpoint, or "best"; by default the newest.
        config: supplies the code of a run that was trained with code of its own.
        data_dir: where the datasets are; by default TFDS_DATA_DIR.
    """
    loaded = load_model(model, step=step, config=config, overrides=overrides)
    results, chosen = evaluated(loaded, dataset, protocol, partial(load_dataset, data_dir=data_dir))
    if (folder := loaded.folder) and os.access(folder.path, os.W_OK):
        label = _what_is_special(loaded, results["about"], chosen)
        # An imported model has no training to leave results in its folder.
        first = not (loaded.record.dataset or protocol or overrides)
        if not folder.results.exists() and (first or not label):
            write_json(folder.results, results)
        elif label and not (folder.results.exists() and read_json(folder.results) == results):
            save_evaluation(folder, results, label, chosen.to_dict())
    return results


def data_for(
    model: Model, name: str | None, protocol: str | Path | None, load: Callable[..., Dataset]
) -> tuple[Dataset, Protocol]:
    own = model.record.dataset
    dataset = load(name or (own["name"] if own else "casia_b"), kind=model.kind)
    if own and own["name"] != dataset.name:
        recall_walks(model, load)
        if model.generates_images and model.matcher is None:
            _fit_matcher(model, load(own["name"], kind=model.kind))
    asked = protocol and protocol_for(dataset, protocol, asked=True).checked(dataset)
    return dataset, asked or model.protocol_for(dataset)


def evaluated(
    model: Model, name: str | None, protocol: str | Path | None, load: Callable[..., Dataset]
) -> tuple[Results, Protocol]:
    dataset, chosen = data_for(model, name, protocol, load)
    results = score_model(model, dataset, chosen, with_controls=True)
    if not protocol and model.protocol and model.protocol != chosen:
        results["notes"].append(
            f"The model was trained under protocol {model.protocol.name}. This is protocol "
            f"{chosen.name} of {dataset.name}; --protocol chooses another."
        )
    return results, chosen


def recall_walks(model: Model, load: Callable[..., Dataset]) -> None:
    """Format 1 recorded no walks, but the datasets that it names may still be there."""
    for entry in model.record.trained_on:
        if "walks" not in entry and entry["fingerprint"]:
            with contextlib.suppress(GaitjaxError):
                labels = load(entry["name"], kind=model.kind).labels
                entry["walks"] = packed_walks(
                    labels.select(np.isin(labels.person, entry["people"]))
                )


def _what_is_special(model: Model, scored: dict[str, Any], protocol: Protocol) -> str:
    """How an evaluation differs from that at the end of the training."""
    record, own = model.record, model.record.dataset or {}
    before, now = flatten(record.config), flatten(model.config.to_dict())
    on_own = (own.get("name"), own.get("fingerprint")) == (scored["dataset"], scored["fingerprint"])
    special = {
        scored["dataset"]: not on_own,
        "test subjects": on_own and record.config["validation_people"],
        f"protocol {protocol.name}": protocol != model.protocol,
        f"step {model.step}": own and model.step != record.config["steps"],
        f"precision={model.precision}": model.precision != "float32",
    }
    special |= {f"{p}={now[p]}": now[p] != before[p] for p in fields_for_testing(model.config)}
    return ", ".join(name for name, applies in special.items() if applies)


def save_evaluation(folder: RunFolder, results: Results, label: str, protocol: Any = None) -> None:
    """The same evaluation of another seed gets the same file name."""
    digest = hashlib.sha256(json.dumps([results["about"], protocol]).encode()).hexdigest()[:8]
    name = f"{re.sub(r'[^a-z0-9.=]+', '_', label.lower())[:100]}-{digest}.json"
    write_json(folder.evaluations / name, results | {"about": results["about"] | {"label": label}})


def check_unseen(model: Model, dataset: Dataset, protocol: Protocol) -> None:
    tested = set(dataset.labels.person[protocol.is_test(dataset.labels)])
    if seen := sorted(tested & model.people_trained_on(dataset)):
        raise GaitjaxError(
            f"Protocol {protocol.name} tests {len(seen)} people of {dataset.name} that the model "
            f"was trained on, such as {seen[0]}. Use a protocol that tests only other people."
        )


def walks_to_test(model: Model, dataset: Dataset, protocol: Protocol) -> Dataset:
    """After the checks that a test needs. It also fits a GAN's matcher."""
    check_scorable(dataset.labels, protocol)
    check_unseen(model, dataset, protocol)
    if model.generates_images and model.matcher is None:
        _fit_matcher(model, dataset)
    test = dataset.select(protocol.is_test(dataset.labels))
    _check_camera(model, test)
    return test


def score_model(
    model: Model, dataset: Dataset, protocol: Protocol, *, with_controls: bool = False
) -> Results:
    """`with_controls` sets a GAN's result beside those of the same matcher with no GAN."""
    test = walks_to_test(model, dataset, protocol)
    outputs = model.outputs(test.arrays)
    results = score(model.match_on(outputs), test.labels, protocol)
    results["about"] = about(dataset, protocol) | {
        "step": model.step,
        "test_settings": dict(model.config.get("test", model.config.get("matching", {}))),
    }
    if model.precision != "float32":
        results["about"]["precision"] = model.precision
    results["notes"] += caveats(dataset, protocol) + _caveats(model, dataset)
    if with_controls and model.matcher:
        pixels = _pixels(test)
        features = {"model": model.matcher(outputs), "pixels": pixels}
        training = _training_subjects(model, dataset, protocol)
        if len(set(training.labels.person)) > 1:
            controls = _projections(model, _pixels(training), training)
            features |= {name: project(pixels) for name, project in controls.items()}
        results["controls"] = with_and_without_l2(features, test.labels, protocol)
    return results


def _check_camera(model: Model, dataset: Dataset) -> None:
    if model.camera and not dataset.camera:
        some = dataset.arrays[:: 1 + len(dataset.arrays) // 100]
        check_lie_in(f"The dataset {dataset.name}", np.concatenate(some), model.camera)


def _caveats(model: Model, dataset: Dataset) -> list[str]:
    own, finished = model.record.dataset, [n for n in model.record.extended_at if n < model.step]
    notes = {
        f"This {dataset.name} is not the copy that the model was trained on.": (
            own and own["name"] == dataset.name and own["fingerprint"] != dataset.fingerprint
        ),
        "The checkpoint does not say whom it was trained on, so gaitjax cannot check that it never "
        "saw these people.": not model.record.trained_on,
        f"This is step {model.step} of {model.config.steps}.": own
        and model.step < model.config.steps,
        f"The run had finished at step {', '.join(map(str, finished))}, and was trained further. "
        "That is not the same as one run of this length.": finished,
    }
    return [note for note, applies in notes.items() if applies]


def _pixels(dataset: Dataset) -> np.ndarray:
    return np.asarray(to_unit_range(np.stack(dataset.arrays))).reshape(len(dataset.arrays), -1)


def _training_subjects(model: Model, dataset: Dataset, protocol: Protocol | None) -> Dataset:
    """The model's own if it has some in this dataset, else the protocol's."""
    seen = np.isin(dataset.labels.person, list(model.people_trained_on(dataset)))
    return dataset.select(
        protocol.is_training(dataset.labels) if protocol and not seen.any() else seen
    )


def _projections(model: Model, images: np.ndarray, training: Dataset) -> dict[str, Projection]:
    return fit_projections(images, training.labels.person, model.config.matching.pca_components)


def _fit_matcher(model: Model, own_dataset: Dataset) -> None:
    training = _training_subjects(model, own_dataset, None)
    if not len(training.labels):
        raise GaitjaxError(f"{own_dataset.name} no longer holds the run's training subjects.")
    generated = model.outputs(training.arrays)
    model.store_matcher(_projections(model, generated, training)["pca_lda"])
