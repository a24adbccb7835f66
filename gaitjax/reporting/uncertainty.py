"""How much a rate depends on the people tested, and on the seed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import stats

RESAMPLES = 2000
# One probe set's scores, from each seed.
Seeds = Sequence[dict[str, Any]]


class Interval(NamedTuple):
    """A value and its 95% interval, in points. The ends are None if they cannot be estimated."""

    value: float
    low: float | None
    high: float | None


def _resampled(seeds: Seeds, rate: str) -> Float[np.ndarray, " resamples"]:
    """The seeds' mean rate on people drawn with replacement. Each call draws the same people."""
    hits, trials = (
        np.mean([scores["per_person"][rate][key] for scores in seeds], axis=0)
        for key in ("hits", "trials")
    )
    drawn = np.random.RandomState(0).randint(len(hits), size=(RESAMPLES, len(hits)))
    return 100 * hits[drawn].sum(1) / np.maximum(trials[drawn].sum(1), 1e-9)


def over_people(seeds: Seeds, rate: str) -> Interval:
    low, high = np.percentile(_resampled(seeds, rate), [2.5, 97.5])
    return Interval(float(np.mean([scores[rate] for scores in seeds])), float(low), float(high))


class Gain(NamedTuple):
    """A difference of two methods, with its variances over people and over each one's seeds."""

    value: float
    variances: Float[np.ndarray, " 3"]
    counts: Int[np.ndarray, " 3"]

    def margin(self, counts: Sequence[int] | np.ndarray | None = None) -> float:
        """Half the 95% interval, by default as measured. Student's, with Welch's freedom."""
        counts = self.counts if counts is None else np.asarray(counts)
        variances = self.variances * self.counts / counts
        if not variances.any():
            return 0.0
        freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
        return float(stats.t.ppf(0.975, freedom) * np.sqrt(variances.sum()))

    @property
    def interval(self) -> Interval:
        if self.counts.min() < 2:
            return Interval(self.value, None, None)
        return Interval(self.value, self.value - self.margin(), self.value + self.margin())

    def needs(self, margin: float) -> tuple[int, int]:
        """The test people and the seeds for this margin: more seeds first, then more people."""
        people, seeds = int(self.counts[0]), int(self.counts[1:].min())
        while self.margin([people, seeds, seeds]) > margin:
            shares = self.variances * self.counts / [people, seeds, seeds]
            if shares[0] > 4 * shares[1:].sum():
                people += 1
            else:
                seeds += 1
        return people, seeds


def gain_of(better: Seeds, worse: Seeds, rate: str) -> Gain:
    """On the same people. Their variance is that of a paired bootstrap."""
    rates = [np.array([scores[rate] for scores in seeds]) for seeds in (better, worse)]
    people = better[0]["per_person"]["people"]
    if people != worse[0]["per_person"]["people"]:
        raise ValueError("a paired comparison needs the same test people")
    of_people = np.var(_resampled(better, rate) - _resampled(worse, rate))
    of_seeds = [values.var() / max(len(values) - 1, 1) for values in rates]
    value = float(rates[0].mean() - rates[1].mean())
    return Gain(value, np.array([of_people, *of_seeds]), np.array([len(people), *map(len, rates)]))


def paired_gain(better: Seeds, worse: Seeds, rate: str) -> Interval:
    return gain_of(better, worse, rate).interval
