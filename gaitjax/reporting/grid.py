"""A table as text, and what all tables' cells share."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gaitjax.evaluation.scoring import RANK_1, Results
from gaitjax.experiments import spec
from gaitjax.reporting.uncertainty import Interval

RATES = {rate: RANK_1[rate] for rate in ("cross_view", "same_view")}
Rows = Iterator[list[Any]]


class Grid(NamedTuple):
    """A table as text. Its first row is the header; one that was not run has no rows."""

    title: str
    rows: list[list[str]]
    note: str


def spread(values: Sequence[float | None]) -> str:
    """The mean over seeds ± their standard deviation."""
    known = np.array([value for value in values if value is not None])
    if not len(known):
        return "-"
    return f"{known.mean():.1f}" + (f" ± {known.std(ddof=1):.1f}" if len(known) > 1 else "")


def ends(interval: Interval) -> str:
    return "-" if interval.low is None else f"[{interval.low:.1f}, {interval.high:.1f}]"


def comparable(table: spec.Table, results: Results) -> bool:
    """Whether these results are on the whole data set and the protocol of the published ones."""
    about, published = results["about"], table.published
    return (
        published is not None
        and about["dataset"].split("/")[0] == published.dataset
        and about["protocol"] in published.protocols
        and about["all_people"]
    )
