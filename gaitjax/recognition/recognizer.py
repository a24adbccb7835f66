"""A model and a gallery: enrol people, and put a name to a walk."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gaitjax.data.camera import Camera, stated_camera
from gaitjax.data.dataset import Dataset
from gaitjax.data.names import clip_of, is_called, walker_of
from gaitjax.data.walk import Skipped, Walk
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.distances import between
from gaitjax.inputs import WalkStream
from gaitjax.modalities import MODALITIES
from gaitjax.modalities.base import Reading
from gaitjax.recognition.calibration import Threshold, measure
from gaitjax.recognition.gallery import Entry, Gallery, editing, forget, person_name, read_gallery
from gaitjax.recognition.results import Enrolment, Identification, Match, Verdict
from gaitjax.runs import Model, load_model

Input = str | Path | Walk
Inputs = Input | Sequence[Input]

logger = logging.getLogger(__name__)
_WALKS_AT_ONCE = 512
_TRAINED_ON = "the model was trained on the calibration's people, and tells them apart better"
_MIXED = (
    "gaitjax cannot tell whether all these walks and the gallery's were made in the same way. If "
    "they were not, enrol again from the same source."
)


class Recognizer:
    """Inputs are walks, or files and folders of anything that the model can be fed from.

    The gallery is read anew at each call, so several processes can share it. `backend` finds the
    keypoints in videos: by default that of the gallery's walks, or else "mediapipe". `camera`
    filmed the files that do not say, as in "1920x1080@30".
    """

    def __init__(
        self,
        model: str | Path | Model,
        gallery: str | Path,
        *,
        backend: str | None = None,
        camera: Camera | str | None = None,
    ) -> None:
        self.backend, self.camera = backend, stated_camera(camera)
        self.model = load_model(model)
        self.gallery = Path(gallery).expanduser()

    @property
    def people(self) -> dict[str, int]:
        """How many walks each enrolled person has."""
        return dict(self._stored().people)

    def enroll(self, person: str, inputs: Inputs, *, only: Collection[str] = ()) -> Enrolment:
        """Adds a person's walks. A clip with several walkers needs `only`, those to take."""
        person = person_name(person)
        walks, skipped = self._one_persons_walks(inputs, self._stored(), only)
        embeddings = self.model.embed(walks)
        with editing(self.gallery, self.model.fingerprint) as gallery:
            person = gallery.spelling_of(person)
            enrolment = Enrolment(person, [], [], skipped)
            owners = {entry.content: entry.person for entry in gallery.entries}
            for walk, embedding in zip(walks, embeddings, strict=True):
                content = walk.digest
                self._check_front_end(walk, gallery.front_end)
                if content not in owners:
                    owners[content] = person
                    entry = Entry(person, walk.name, content, embedding, walk.front_end)
                    gallery.entries.append(entry)
                    enrolment.added.append(walk.name)
                elif owners[content] == person:
                    enrolment.already.append(walk.name)
                else:
                    raise GaitjaxError(
                        f"{walk.name} is already enrolled in {self.gallery}, as {owners[content]}. "
                        "Leave it out, or forget that person first."
                    )
        return enrolment

    def identify(self, inputs: Inputs, *, overlay: str | Path | None = None) -> Identification:
        """`overlay` is a folder for copies of the clips, with the names drawn in."""
        gallery = read_gallery(self.gallery, self.model.fingerprint)
        if not gallery.entries:
            raise GaitjaxError(f"Nobody is enrolled in {self.gallery}. Use gaitjax enroll.")
        walks, skipped = self._read(inputs, gallery)
        front_ends = {walk.front_end for walk in walks}
        threshold, caveats = _threshold(gallery, front_ends)
        if len(front_ends | {entry.front_end for entry in gallery.entries}) > 1:
            caveats.append(_MIXED)
        enrolled = np.stack([entry.embedding for entry in gallery.entries])
        owners, verdicts = np.array([entry.person for entry in gallery.entries]), []
        numbers = np.unique(owners, return_inverse=True)[1]
        for walk, distances in zip(walks, between(self.model.embed(walks), enrolled), strict=True):
            order = distances.argsort(kind="stable")
            nearest = order[np.sort(np.unique(numbers[order], return_index=True)[1])]
            names, gaps = owners[nearest].tolist(), distances[nearest].tolist()
            matches = [*map(Match, names, gaps, strict=True)]
            accepted = threshold is None or matches[0].distance < threshold.distance
            verdicts.append(Verdict(walk.name, matches[0].person if accepted else None, matches))
        result = Identification(verdicts, threshold, skipped, caveats)
        if overlay is not None:
            from gaitjax.recognition.overlays import write_overlays

            write_overlays(Path(overlay).expanduser(), walks, result)
        return result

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
        stored, front_end, doubt = self._stored(), "", ""
        if isinstance(people, Dataset):
            dataset, doubt = self._without_test_subjects(people)
            owners, views = dataset.labels.person, dataset.labels.view
            embeddings = np.concatenate([*map(self.model.embed, _blocks_of(dataset))])
        else:
            walks, owners = self._labelled_walks(people, stored)
            embeddings, views = self.model.embed(walks), np.zeros(len(walks), int)
            front_end = " and ".join(sorted({walk.front_end for walk in walks}))
        calibration = measure(embeddings, owners, views, false_accept_rate)
        with editing(self.gallery, self.model.fingerprint) as gallery:
            gallery.calibration = replace(calibration, front_end=front_end, doubt=doubt)
            if (lowest := calibration.lowest_rate(gallery.walks_per_person)) > false_accept_rate:
                raise GaitjaxError(
                    f"{len(owners)} walks of {len(set(owners))} people are too few to measure a "
                    f"rate of {false_accept_rate} for {self.gallery}. The lowest they can show is "
                    f"{lowest:.3g}. Give more people."
                )
        threshold, caveats = _threshold(gallery, {gallery.front_end or front_end})
        for caveat in caveats:
            logger.warning("%s", caveat)
        assert threshold
        return threshold

    def _stored(self) -> Gallery:
        return read_gallery(self.gallery, self.model.fingerprint, create=True)

    def _read(self, inputs: Inputs, gallery: Gallery) -> tuple[list[Walk], list[Skipped]]:
        given = [inputs] if isinstance(inputs, Input) else inputs
        paths = [item for item in given if isinstance(item, str | Path)]
        # A front end is named by its back end, or as "METHOD masks".
        name, _, is_method = gallery.front_end.partition(" ")
        enrolled: Any = {"masks" if is_method else "backend": name} if name else {}
        reading = Reading(camera=self.camera, **enrolled)
        reading = reading._replace(backend=self.backend or reading.backend)
        walks, skipped = WalkStream(paths, self.model.kind, reading, self.model.camera).read()
        walks += [item.filmed_by(self.camera) for item in given if isinstance(item, Walk)]
        _require(walks, skipped)
        for walk in walks:
            self._check_front_end(walk, gallery.front_end)
        return walks, skipped

    def _check_front_end(self, walk: Walk, enrolled: str) -> None:
        if walk.front_end and enrolled and walk.front_end != enrolled:
            raise GaitjaxError(
                f"{walk.name} was made with {walk.front_end}, and the walks in {self.gallery} with "
                f"{enrolled}. They cannot be compared. Give the video itself, with no --backend, "
                "or enrol into a new gallery."
            )

    def _one_persons_walks(
        self, inputs: Inputs, gallery: Gallery, only: Collection[str] = ()
    ) -> tuple[list[Walk], list[Skipped]]:
        walks, skipped = self._read(inputs, gallery)
        if missing := [n for n in only if not any(is_called(walk.name, n) for walk in walks)]:
            found = ", ".join(walk.name for walk in walks[:20])
            raise GaitjaxError(f"The inputs have no walk {missing[0]!r}. They have: {found}.")
        walks = [w for w in walks if not only or any(is_called(w.name, name) for name in only)]
        walkers = defaultdict(set)
        for walk in walks:
            walkers[clip_of(walk.name)].add(walker_of(walk.name))
        crowded = {clip: names for clip, names in walkers.items() if len(names) > 1 and not only}
        for clip, names in crowded.items():
            reason = (
                f"{clip} shows {len(names)} walkers: {', '.join(sorted(names))}. See who is who "
                "with gaitjax extract --overlay, and choose with enroll --walk=NAME."
            )
            skipped.append(Skipped(clip, reason))
        walks = [walk for walk in walks if clip_of(walk.name) not in crowded]
        _require(walks, skipped)
        return walks, skipped

    def _labelled_walks(
        self, people: Mapping[str, Inputs], gallery: Gallery
    ) -> tuple[list[Walk], np.ndarray]:
        if len(people) < 2:
            raise GaitjaxError("A calibration needs two people or more: one file or folder each.")
        walks: list[Walk] = []
        owners: list[str] = []
        for person, inputs in people.items():
            found, skipped = self._one_persons_walks(inputs, gallery)
            for failure in skipped:
                logger.warning("Skipped %s", failure)
            walks += found
            owners += [person] * len(found)
        return walks, np.array(owners)

    def _without_test_subjects(self, dataset: Dataset) -> tuple[Dataset, str]:
        """Those whom the model never saw either. If there are none, the others and the doubt."""
        if dataset.kind != self.model.kind:
            raise GaitjaxError(
                f"{dataset.name} holds {dataset.kind}, and the model takes {self.model.kind}."
            )
        people = dataset.labels.person
        tested = people[self.model.protocol_for(dataset).is_test(dataset.labels)]
        allowed = ~np.isin(people, tested)
        unseen = allowed & ~np.isin(people, list(self.model.people_trained_on(dataset)))
        if len(set(people[unseen])) >= 2:
            return dataset.select(unseen), ""
        if len(set(people[allowed])) < 2:
            raise GaitjaxError(
                f"{dataset.name} has fewer than two people who are not test subjects. List some "
                'under "train" in its protocol, or give each person\'s walks as a folder.'
            )
        return dataset.select(allowed), _TRAINED_ON


def enroll(
    model: str | Path | Model,
    gallery: str | Path,
    person: str,
    inputs: Inputs,
    *,
    only: Collection[str] = (),
    **options: Any,
) -> Enrolment:
    """See `Recognizer.enroll`. The options are `Recognizer`'s: `backend` and `camera`."""
    return Recognizer(model, gallery, **options).enroll(person, inputs, only=only)


def identify(
    model: str | Path | Model,
    gallery: str | Path,
    inputs: Inputs,
    *,
    overlay: str | Path | None = None,
    **options: Any,
) -> Identification:
    """Ranks the enrolled people for each walk in `inputs`, with the same options."""
    return Recognizer(model, gallery, **options).identify(inputs, overlay=overlay)


def calibrate(
    model: str | Path | Model,
    gallery: str | Path,
    people: Dataset | Mapping[str, Inputs],
    false_accept_rate: float = 0.01,
    **options: Any,
) -> Threshold:
    """See `Recognizer.calibrate`, with the same options."""
    return Recognizer(model, gallery, **options).calibrate(people, false_accept_rate)


def _require(walks: list[Walk], skipped: list[Skipped]) -> None:
    if not walks:
        raise GaitjaxError("\n".join(map(str, skipped)) or "Give at least one input.")


def _blocks_of(dataset: Dataset) -> Iterator[list[Walk]]:
    restored, names = MODALITIES[dataset.kind].restored, dataset.labels.name.tolist()
    for start in range(0, len(names), _WALKS_AT_ONCE):
        block = slice(start, start + _WALKS_AT_ONCE)
        walks = zip(names[block], dataset.arrays[block], strict=True)
        yield [restored(name, array, dataset.camera) for name, array in walks]


def _threshold(gallery: Gallery, front_ends: set[str]) -> tuple[Threshold | None, list[str]]:
    """For walks of these front ends, and why its rate is not the one that was asked for."""
    if not (calibration := gallery.calibration):
        return None, []
    if front_ends != {calibration.front_end} and not calibration.doubt:
        doubt = "the calibration's walks come from another source than these"
        calibration = replace(calibration, doubt=doubt)
    threshold = calibration.threshold(gallery.walks_per_person)
    if threshold.false_accept_rate is None:
        remedy = "Calibrate on people whom the model never saw, filmed by your camera."
        return threshold, [f"No false-accept rate can be promised: {calibration.doubt}. {remedy}"]
    if threshold.false_accept_rate > calibration.target_rate:
        return threshold, [
            f"The calibration is too small to promise {100 * calibration.target_rate:.3g}% for a "
            "gallery of this size. Calibrate on more people."
        ]
    return threshold, []
