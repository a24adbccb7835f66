"""A model and a gallery: enrol people, and put a name to a walk."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from gaitjax.data.dataset import Dataset
from gaitjax.data.walk import Skipped, Walk
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.distances import between
from gaitjax.inputs import read_walks
from gaitjax.modalities import MODALITIES
from gaitjax.recognition.calibration import Threshold, measure
from gaitjax.recognition.gallery import Entry, editing, forget, person_name, read_gallery
from gaitjax.recognition.results import Enrolment, Identification, Match, Verdict
from gaitjax.runs import Model, load_model
from gaitjax.tracking import clip_name

Input = str | Path | Walk
Inputs = Input | Sequence[Input]

logger = logging.getLogger(__name__)
_WALKS_AT_ONCE = 512


class Recognizer:
    """Inputs are walks, or files and folders of anything that the model can be fed from.

    The gallery is read anew at each call, so several processes can share it. `backend` finds the
    keypoints in videos.
    """

    def __init__(
        self, model: str | Path | Model, gallery: str | Path, *, backend: str = "mediapipe"
    ) -> None:
        self.model = load_model(model)
        self.gallery = Path(gallery).expanduser()
        self.backend = backend

    @property
    def people(self) -> dict[str, int]:
        """How many walks each enrolled person has."""
        return dict(read_gallery(self.gallery, self.model.fingerprint, create=True).people)

    def enroll(self, person: str, inputs: Inputs, *, only: Collection[str] = ()) -> Enrolment:
        """Adds a person's walks. A clip with several walkers needs `only`, the walks to take."""
        person = person_name(person)
        read_gallery(self.gallery, self.model.fingerprint, create=True)  # Fails before slow work.
        walks, skipped = self._one_persons_walks(inputs, only)
        embeddings = self.model.embed(walks)
        with editing(self.gallery, self.model.fingerprint) as gallery:
            person = gallery.spelling_of(person)
            enrolment = Enrolment(person, [], [], skipped)
            owners = {entry.content: entry.person for entry in gallery.entries}
            for walk, embedding in zip(walks, embeddings, strict=True):
                content = walk.digest
                if content not in owners:
                    owners[content] = person
                    gallery.entries.append(Entry(person, walk.name, content, embedding))
                    enrolment.added.append(walk.name)
                elif owners[content] == person:
                    enrolment.already.append(walk.name)
                else:
                    raise GaitjaxError(
                        f"{walk.name} is already enrolled in {self.gallery}, as {owners[content]}. "
                        "Leave it out, or forget that person first."
                    )
        return enrolment

    def identify(self, inputs: Inputs) -> Identification:
        gallery = read_gallery(self.gallery, self.model.fingerprint)
        if not gallery.entries:
            raise GaitjaxError(f"Nobody is enrolled in {self.gallery}. Use gaitjax enroll.")
        walks, skipped = self._read(inputs)
        threshold = None
        if gallery.calibration:
            threshold = gallery.calibration.threshold(gallery.walks_per_person)
            _warn_if_missed(threshold, gallery.calibration.target_rate)
        enrolled = np.stack([entry.embedding for entry in gallery.entries])
        verdicts = []
        for walk, distances in zip(walks, between(self.model.embed(walks), enrolled), strict=True):
            nearest: dict[str, float] = {}
            for index in distances.argsort(kind="stable"):
                nearest.setdefault(gallery.entries[index].person, float(distances[index]))
            matches = [Match(*match) for match in nearest.items()]
            accepted = threshold is None or matches[0].distance < threshold.distance
            verdicts.append(Verdict(walk.name, matches[0].person if accepted else None, matches))
        return Identification(verdicts, threshold, skipped)

    def forget(self, person: str) -> int:
        return forget(self.gallery, person)

    def calibrate(
        self, people: Dataset | Mapping[str, Inputs], false_accept_rate: float = 0.01
    ) -> Threshold:
        """Lets `identify` say "unknown", and returns the threshold for the gallery as it is now.

        Args:
            people: a dataset, of which the test subjects are left out; or each person's walks.
            false_accept_rate: the share of strangers who may be accepted as anyone enrolled.
        """
        if not 0 < false_accept_rate < 1:
            raise GaitjaxError(
                f"The false-accept rate is a share between 0 and 1, not {false_accept_rate}. "
                "For 1%, give 0.01."
            )
        read_gallery(self.gallery, self.model.fingerprint, create=True)
        if isinstance(people, Dataset):
            dataset = self._without_test_subjects(people)
            owners, views = dataset.labels.person, dataset.labels.view
            embeddings = np.concatenate([*map(self.model.embed, _blocks_of(dataset))])
        else:
            walks, owners = self._labelled_walks(people)
            embeddings, views = self.model.embed(walks), np.zeros(len(walks), int)
        calibration = measure(embeddings, owners, views, false_accept_rate)
        with editing(self.gallery, self.model.fingerprint) as gallery:
            gallery.calibration = calibration
            threshold = calibration.threshold(gallery.walks_per_person)
            if threshold.false_accept_rate > false_accept_rate:
                raise GaitjaxError(
                    f"{len(owners)} walks of {len(set(owners))} people are too few to measure a "
                    f"rate of {false_accept_rate} for {self.gallery}. The lowest they can show is "
                    f"{threshold.false_accept_rate:.3g}. Give more people."
                )
        return threshold

    def _read(self, inputs: Inputs) -> tuple[list[Walk], list[Skipped]]:
        given = [inputs] if isinstance(inputs, Input) else inputs
        paths = [item for item in given if isinstance(item, str | Path)]
        walks, skipped = read_walks(paths, self.model.kind, backend=self.backend)
        walks += [item for item in given if isinstance(item, Walk)]
        _require(walks, skipped)
        return walks, skipped

    def _one_persons_walks(
        self, inputs: Inputs, only: Collection[str] = ()
    ) -> tuple[list[Walk], list[Skipped]]:
        walks, skipped = self._read(inputs)
        if missing := set(only) - {walk.name for walk in walks}:
            found = ", ".join(walk.name for walk in walks[:20])
            raise GaitjaxError(f"The inputs have no walk {min(missing)!r}. They have: {found}.")
        walks = [walk for walk in walks if not only or walk.name in only]
        walkers = defaultdict(set)
        for walk in walks:
            walkers[clip_name(walk.name)].add(walk.name)
        crowded = {clip: names for clip, names in walkers.items() if len(names) > 1 and not only}
        for clip, names in crowded.items():
            reason = (
                f"{clip} shows {len(names)} walkers: {', '.join(sorted(names))}. See who is who "
                "with gaitjax extract --overlay, and choose with enroll --walk=NAME."
            )
            skipped.append(Skipped(clip, reason))
        walks = [walk for walk in walks if clip_name(walk.name) not in crowded]
        _require(walks, skipped)
        return walks, skipped

    def _labelled_walks(self, people: Mapping[str, Inputs]) -> tuple[list[Walk], np.ndarray]:
        walks: list[Walk] = []
        owners: list[str] = []
        for person, inputs in people.items():
            found, skipped = self._one_persons_walks(inputs)
            for failure in skipped:
                logger.warning("Skipped %s", failure)
            walks += found
            owners += [person] * len(found)
        if len(people) < 2:
            raise GaitjaxError("A calibration needs two people or more: one file or folder each.")
        return walks, np.array(owners)

    def _without_test_subjects(self, dataset: Dataset) -> Dataset:
        """Those whom the model never saw either, if there are any."""
        if dataset.kind != self.model.kind:
            raise GaitjaxError(
                f"{dataset.name} holds {dataset.kind}, and the model takes {self.model.kind}."
            )
        people = dataset.labels.person
        tested = people[self.model.protocol_for(dataset).is_test(dataset.labels)]
        allowed = ~np.isin(people, tested)
        unseen = allowed & ~np.isin(people, list(self.model.people_trained_on(dataset)))
        if len(set(people[unseen])) >= 2:
            return dataset.select(unseen)
        if len(set(people[allowed])) < 2:
            raise GaitjaxError(
                f"{dataset.name} has fewer than two people who are not test subjects. List some "
                'under "train" in its protocol, or give each person\'s walks as a folder.'
            )
        logger.warning(
            "The model was trained on the calibration's people and tells them apart better than "
            "others, so it will accept more strangers than stated. Prefer people it never saw."
        )
        return dataset.select(allowed)


def enroll(
    model: str | Path | Model,
    gallery: str | Path,
    person: str,
    inputs: Inputs,
    *,
    only: Collection[str] = (),
    backend: str = "mediapipe",
) -> Enrolment:
    """See `Recognizer.enroll`."""
    return Recognizer(model, gallery, backend=backend).enroll(person, inputs, only=only)


def identify(
    model: str | Path | Model, gallery: str | Path, inputs: Inputs, *, backend: str = "mediapipe"
) -> Identification:
    """Ranks the enrolled people for each walk in `inputs`."""
    return Recognizer(model, gallery, backend=backend).identify(inputs)


def calibrate(
    model: str | Path | Model,
    gallery: str | Path,
    people: Dataset | Mapping[str, Inputs],
    false_accept_rate: float = 0.01,
    *,
    backend: str = "mediapipe",
) -> Threshold:
    """See `Recognizer.calibrate`."""
    return Recognizer(model, gallery, backend=backend).calibrate(people, false_accept_rate)


def _require(walks: list[Walk], skipped: list[Skipped]) -> None:
    if not walks:
        raise GaitjaxError("\n".join(map(str, skipped)) or "Give at least one input.")


def _blocks_of(dataset: Dataset) -> Iterator[list[Walk]]:
    restored, names = MODALITIES[dataset.kind].restored, dataset.labels.name.tolist()
    for start in range(0, len(names), _WALKS_AT_ONCE):
        block = slice(start, start + _WALKS_AT_ONCE)
        walks = zip(names[block], dataset.arrays[block], strict=True)
        yield [restored(name, array, dataset.camera) for name, array in walks]


def _warn_if_missed(threshold: Threshold, target_rate: float) -> None:
    if threshold.false_accept_rate > target_rate:
        logger.warning(
            "The gallery has outgrown its calibration: the false-accept rate is about %.3g, not "
            "%g. Calibrate on more people.",
            threshold.false_accept_rate,
            target_rate,
        )
