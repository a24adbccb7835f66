"""`gaitjax evaluate`: a model and a dataset → a protocol's results."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gaitjax.data.dataset import Dataset
from gaitjax.datasets import load_dataset
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.matching import Projection, fit_projections, with_and_without_l2
from gaitjax.evaluation.protocols import Protocol, find_protocol
from gaitjax.evaluation.scoring import Results, check_scorable, score
from gaitjax.io.storage import write_json
from gaitjax.runs import Model, load_model
from gaitjax.runs.config import ConfigSource
from gaitjax.sampling.gei_augmentation import to_unit_range


def evaluate(
    model: str | Path | Model,
    dataset: str | None = None,
    *,
    protocol: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    step: int | None = None,
    config: ConfigSource | None = None,
    data_dir: str | Path | None = None,
) -> Results:
    """Scores a model on people that it has not seen.

    Args:
        model: a run folder, or a shipped model's name.
        dataset: by default, the one it was trained on.
        protocol: a protocol's name or a JSON file; by default, the run's or the dataset's own.
        overrides: test-time fields, such as {"test.sampling": "scattered", "test.frames": 30}.
        step: which checkpoint; by default the newest.
        config: supplies the code of a run that was trained with code of its own.
        data_dir: where the datasets are; by default TFDS_DATA_DIR.
    """
    loaded = load_model(model, step=step, config=config, overrides=overrides)
    own = loaded.record.dataset
    walks = load_dataset(dataset or (own["name"] if own else "casia_b"), data_dir, kind=loaded.kind)
    if loaded.generates_images and loaded.matcher is None and own and own["name"] != walks.name:
        _fit_matcher(loaded, load_dataset(own["name"], data_dir))
    chosen = find_protocol(protocol) if protocol else loaded.protocol_for(walks)
    results = score_model(loaded, walks, chosen, with_controls=True)
    # An imported model has no training to leave results in its folder.
    folder, as_stored = loaded.folder, not (own or protocol or overrides)
    if folder and as_stored and not folder.results.exists() and os.access(folder.path, os.W_OK):
        write_json(folder.results, results)
    return results


def check_unseen(model: Model, dataset: Dataset, protocol: Protocol) -> None:
    tested = set(dataset.labels.person[protocol.is_test(dataset.labels)])
    if seen := sorted(tested & model.people_trained_on(dataset)):
        raise GaitjaxError(
            f"Protocol {protocol.name} tests {len(seen)} people of {dataset.name} that the model "
            f"was trained on, such as {seen[0]}. Use a protocol that tests only other people."
        )


def score_model(
    model: Model, dataset: Dataset, protocol: Protocol, *, with_controls: bool = False
) -> Results:
    """`with_controls` sets a GAN's result beside those of the same matcher with no GAN."""
    check_scorable(dataset.labels, protocol)
    check_unseen(model, dataset, protocol)
    if model.generates_images and model.matcher is None:
        _fit_matcher(model, dataset)
    test = dataset.select(protocol.is_test(dataset.labels))
    outputs = model.outputs(test.arrays)
    results = score(model.match_on(outputs), test.labels, protocol)
    results["about"] = {
        "dataset": dataset.name,
        "fingerprint": dataset.fingerprint,
        "protocol": protocol.name,
        "test_people": len(set(test.labels.person)),
        "all_people": len(set(dataset.labels.person)) >= protocol.people,
        "step": model.step,
        "test_settings": dict(model.config.get("test", model.config.get("matching", {}))),
    }
    results["notes"] += _caveats(model, dataset, protocol)
    if with_controls and model.matcher:
        pixels = _pixels(test)
        features = {"model": model.matcher(outputs), "pixels": pixels}
        training = _training_subjects(model, dataset, protocol)
        if len(set(training.labels.person)) > 1:
            controls = _projections(model, _pixels(training), training)
            features |= {name: project(pixels) for name, project in controls.items()}
        results["controls"] = with_and_without_l2(features, test.labels, protocol)
    return results


def _caveats(model: Model, dataset: Dataset, protocol: Protocol) -> list[str]:
    people, frames = len(set(dataset.labels.person)), dataset.labels.frame_count
    own = model.record.dataset
    short = int((~dataset.labels.long_enough(protocol.min_frames)).sum())
    return [
        note
        for applies, note in (
            (
                people < protocol.people,
                f"{dataset.name} holds {people} of the protocol's {protocol.people} subjects, so "
                "these figures are not comparable with those on all of them.",
            ),
            (short, f"The protocol leaves out {short} walks under {protocol.min_frames} frames."),
            (
                protocol.min_frames and not frames.all(),
                "Walks of unknown length, such as ready-made GEIs, pass the length filter.",
            ),
            (
                own and own["name"] == dataset.name and own["fingerprint"] != dataset.fingerprint,
                f"This {dataset.name} is not the copy that the model was trained on.",
            ),
            (
                own and model.step < model.config.steps,
                f"This is step {model.step} of {model.config.steps}.",
            ),
        )
        if applies
    ]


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
