"""How much a rate depends on the people tested, and on the seed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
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


def paired_gain(better: Seeds, worse: Seeds, rate: str) -> Interval:
    """The difference of two methods on the same people.

    Its variance is that of a paired bootstrap over people, plus each method's over seeds. The
    interval is Student's, with Welch's degrees of freedom, so few seeds make it wide.
    """
    rates = [np.array([scores[rate] for scores in seeds]) for seeds in (better, worse)]
    gain = float(rates[0].mean() - rates[1].mean())
    people = better[0]["per_person"]["people"]
    if people != worse[0]["per_person"]["people"]:
        raise ValueError("a paired comparison needs the same test people")
    counts = np.array([len(people), *map(len, rates)])
    if counts.min() < 2:
        return Interval(gain, None, None)
    of_people = np.var(_resampled(better, rate) - _resampled(worse, rate))
    variances = np.array([of_people, *(values.var(ddof=1) / len(values) for values in rates)])
    if not variances.any():
        return Interval(gain, gain, gain)
    freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    margin = float(stats.t.ppf(0.975, freedom) * np.sqrt(variances.sum()))
    return Interval(gain, gain - margin, gain + margin)
