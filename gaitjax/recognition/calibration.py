"""The distance beyond which a walk is "unknown", for a stated false-accept rate.

The rate is that of a stranger being accepted as anyone. It rises with every person and every walk
that is enrolled, so a calibration stores no threshold. It stores how near strangers come to a
person who has k walks, and the threshold follows from that and the gallery of the moment.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped

from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.distances import between

_MOST_WALKS_PER_PERSON = 16
# Past this many pairs of walks, each person is compared with a random part of the others.
_MOST_PAIRS = 8_000_000
_CURVE_POINTS = 512


class Threshold(NamedTuple):
    """A walk nearer than `distance` is accepted. So is a stranger's, at up to `false_accept_rate`.

    That is None where no rate can be promised.
    """

    distance: float
    false_accept_rate: float | None


@dataclass(frozen=True)
class Calibration:
    """Strangers come nearer than `distances[k - 1]` to a person with k walks at `rates[k - 1]`.

    `pairs` of people were compared, whose walks `front_end` had made. A `doubt` voids the rates.
    """

    target_rate: float
    distances: Float[np.ndarray, "walks points"]
    rates: Float[np.ndarray, "walks points"]
    pairs: int = 0
    front_end: str = ""
    doubt: str = ""

    def threshold(self, walks_per_person: Sequence[int]) -> Threshold:
        """The widest that keeps the target rate, or else the strictest that was measured.

        The people's rates are added up, which errs on the safe side. Many walks of a few people do
        not show how alike others can be: of n + 1 pairs, a new one is the nearest once. Each
        enrolled person adds that chance (conformal risk control: Angelopoulos et al., 2022).
        """
        candidates, rates = self._rates(walks_per_person)
        unseen = len(walks_per_person) / (self.pairs + 1) if self.pairs else 0
        allowed = max(self.target_rate - unseen, self.target_rate / 2, rates[0])
        best = np.flatnonzero(rates <= allowed)[-1]
        rate = max(float(rates[best]) + unseen, self.target_rate)
        return Threshold(float(candidates[best]), None if self.doubt else min(rate, 1))

    def lowest_rate(self, walks_per_person: Sequence[int]) -> float:
        """That this many walks can show."""
        return min(float(self._rates(walks_per_person)[1][0]), 1)

    def _rates(self, walks_per_person: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        sizes, people = np.unique(walks_per_person, return_counts=True)
        measured = sizes.clip(max=len(self.distances))
        candidates = np.unique(self.distances[measured - 1])
        total = np.zeros(len(candidates))
        for k, weight in zip(measured, people * sizes / measured, strict=True):
            points = np.searchsorted(self.distances[k - 1], candidates)
            total += weight * np.append(self.rates[k - 1], 1)[points]
        return candidates, total


def measure(
    embeddings: Float[np.ndarray, "walks *parts features"],
    people: Shaped[np.ndarray, " walks"],
    views: Int[np.ndarray, " walks"],
    target_rate: float,
) -> Calibration:
    """Compares different people in the same view, where they look most alike."""
    samples: list[list[np.ndarray]] = [[] for _ in range(_MOST_WALKS_PER_PERSON)]
    pairs: Counter[int] = Counter()
    for view, groups in _circles(people, views):
        pairs[view] += len(groups) * (len(groups) - 1) // 2
        circle = embeddings[np.concatenate(groups)]
        apart = between(circle, circle).astype(np.float32)
        owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        for index, own in enumerate(groups):
            nearest = distances = apart[:, owners == index][owners != index]
            for extra in range(len(own)):
                nearest = np.minimum(nearest, np.roll(distances, extra, axis=1))
                samples[extra].append(nearest.ravel())
    if not samples[0]:
        raise GaitjaxError("A calibration needs walks of at least two people, in the same view.")
    # A curve that rests on a few people only would be coarser than a multiple of the one before.
    curves = [_curve(np.concatenate(part)) for part in samples if 2 * len(part) >= len(samples[0])]
    distances, rates = map(np.array, zip(*curves, strict=True))
    return Calibration(target_rate, distances, rates, max(pairs.values()))


def _circles(
    people: Shaped[np.ndarray, " walks"], views: Int[np.ndarray, " walks"]
) -> Iterator[tuple[int, list[Int[np.ndarray, " own_walks"]]]]:
    """Each view's people, at random, in circles that are compared within themselves."""
    random, by_view = np.random.default_rng(0), defaultdict[int, dict](lambda: defaultdict(list))
    for walk in random.permutation(len(people)).tolist():
        by_view[int(views[walk])][people[walk]].append(walk)
    for view, by_person in sorted(by_view.items()):
        groups = [np.array(walks[:_MOST_WALKS_PER_PERSON]) for walks in by_person.values()]
        count = math.ceil(sum(map(len, groups)) * len(people) / _MOST_PAIRS)
        count = min(count, len(groups) // 2)
        yield from ((view, groups[first::count]) for first in range(count))


def _curve(distances: Float[np.ndarray, " pairs"]) -> tuple[np.ndarray, np.ndarray]:
    """Order statistics, dense among the nearest. Each pair occurs twice, so ranks count from 2."""
    ranks = np.geomspace(1, len(distances), _CURVE_POINTS).round().astype(int)
    return np.sort(distances)[ranks - 1], (ranks + 1) / (len(distances) + 1)
