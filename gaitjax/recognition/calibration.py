"""The distance beyond which a walk is "unknown", for a stated false-accept rate.

The rate is that of a stranger being accepted as anyone. It rises with every person and every walk
that is enrolled, so a calibration stores no threshold. It stores how near strangers come to a
person who has k walks, and the threshold follows from that and the gallery of the moment.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped

from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.distances import between

_MOST_WALKS_PER_PERSON = 16
_MOST_WALKS_PER_VIEW = 1500
_CURVE_POINTS = 512


class Threshold(NamedTuple):
    """A walk nearer than `distance` is accepted. So is a stranger's, at `false_accept_rate`."""

    distance: float
    false_accept_rate: float


@dataclass(frozen=True)
class Calibration:
    """Strangers come nearer than `distances[k - 1]` to a person with k walks at `rates[k - 1]`."""

    target_rate: float
    distances: Float[np.ndarray, "walks points"]
    rates: Float[np.ndarray, "walks points"]

    def threshold(self, walks_per_person: Sequence[int]) -> Threshold:
        """The widest that keeps the target rate, or else the strictest that was measured.

        The people's rates are added up, which errs on the safe side.
        """
        sizes, people = np.unique(walks_per_person, return_counts=True)
        measured = sizes.clip(max=len(self.distances))
        candidates = np.unique(self.distances[measured - 1])
        total = np.zeros(len(candidates))
        for k, weight in zip(measured, people * sizes / measured, strict=True):
            points = np.searchsorted(self.distances[k - 1], candidates)
            total += weight * np.append(self.rates[k - 1], 1)[points]
        best = np.flatnonzero(total <= max(self.target_rate, total[0]))[-1]
        return Threshold(float(candidates[best]), min(max(float(total[best]), self.target_rate), 1))


def measure(
    embeddings: Float[np.ndarray, "walks *parts features"],
    people: Shaped[np.ndarray, " walks"],
    views: Int[np.ndarray, " walks"],
    target_rate: float,
) -> Calibration:
    """Compares different people in the same view, where they look most alike."""
    random = np.random.default_rng(0)
    samples: list[list[np.ndarray]] = [[] for _ in range(_MOST_WALKS_PER_PERSON)]
    for view in np.unique(views):
        chosen = np.flatnonzero(views == view)
        groups = [chosen[people[chosen] == person] for person in np.unique(people[chosen])]
        groups = [random.permutation(group)[:_MOST_WALKS_PER_PERSON] for group in groups]
        fitting = np.cumsum([len(group) for group in groups]) <= _MOST_WALKS_PER_VIEW
        groups = groups[: fitting.sum()]
        if len(groups) < 2:
            continue
        rows = embeddings[np.concatenate(groups)]
        apart = between(rows, rows).astype(np.float32)
        groups = np.split(np.arange(len(rows)), np.cumsum([len(group) for group in groups[:-1]]))
        for index, own in enumerate(groups):
            strangers = np.concatenate(groups[:index] + groups[index + 1 :])
            nearest = distances = apart[np.ix_(strangers, own)]
            for extra in range(len(own)):
                nearest = np.minimum(nearest, np.roll(distances, extra, axis=1))
                samples[extra].append(nearest.ravel())
    if not samples[0]:
        raise GaitjaxError("A calibration needs walks of at least two people, in the same view.")
    # A curve that rests on a few people only would be coarser than a multiple of the one before.
    curves = [_curve(np.concatenate(part)) for part in samples if 2 * len(part) >= len(samples[0])]
    return Calibration(target_rate, *map(np.array, zip(*curves, strict=True)))


def _curve(distances: Float[np.ndarray, " pairs"]) -> tuple[np.ndarray, np.ndarray]:
    """Order statistics, dense among the nearest. Each pair occurs twice, so ranks count from 2."""
    ranks = np.geomspace(1, len(distances), _CURVE_POINTS).round().astype(int)
    return np.sort(distances)[ranks - 1], (ranks + 1) / (len(distances) + 1)
