"""What an experiment declares: its runs, its sizes, and the tables made from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple

MAIN = "main"
NO_GAN = ""
Overrides = Mapping[str, Any]
NOTHING: Mapping[str, Any] = MappingProxyType({})


class Evaluation(NamedTuple):
    """A further scoring of a trained run. With no `dataset`, it is on the run's own."""

    name: str
    dataset: str | None = None
    overrides: Overrides = NOTHING


class Run(NamedTuple):
    """`scaled` multiplies fields, whatever the size. `variant` ends its dataset's name."""

    name: str
    label: str
    config: str
    overrides: Overrides = NOTHING
    evaluations: Sequence[Evaluation] = ()
    scaled: Mapping[str, float] = NOTHING
    variant: str = ""


class Published(NamedTuple):
    """Figures by row and probe set. They stand beside measurements of the same kind only."""

    dataset: str
    protocols: Sequence[str]
    figures: Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Table:
    title: str
    runs: Sequence[str]
    evaluation: str = MAIN
    published: Published | None = None
    note: str = ""


class Means(Table):
    """Rank-1 means. Published: (cross-view, identical view) for each probe set."""


class Pooled(Table):
    """Ranks, mAP and mINP against one gallery."""


class PerView(Table):
    """Cross-view rank-1 by probe view. Published: one figure per view, then their mean."""


class Matrices(Table):
    """Gallery view × probe view."""


class Controls(Table):
    """GANs beside the same matcher with no GAN."""


class Costs(Table):
    """Size and embedding time."""


class Evaluations(Table):
    """Each run's further evaluations, side by side."""


@dataclass(frozen=True)
class Claim(Table):
    """That `runs[0]` is better than `runs[1]`, by `gains` points per probe set."""

    gains: Mapping[str, float] = field(default_factory=dict)
    rates: Sequence[str] = ("cross_view",)


class Contrast(NamedTuple):
    """That one run is better than another, or than `NO_GAN`: its own matcher on its inputs."""

    claim: str
    better: str
    worse: str
    evaluation: str = MAIN
    rate: str = "cross_view"


@dataclass(frozen=True)
class Verdicts(Table):
    """One row per contrast. Those that are `headlines` open the results page."""

    contrasts: Sequence[Contrast] = ()
    headlines: bool = False


def verdicts(title: str, *contrasts: Contrast, headlines: bool = False) -> Verdicts:
    runs = dict.fromkeys(run for one in contrasts for run in (one.better, one.worse) if run)
    return Verdicts(title, list(runs), contrasts=contrasts, headlines=headlines)


class Quoted(NamedTuple):
    """Published figures that no run here is comparable with."""

    title: str
    rows: Sequence[Sequence[Any]]
    note: str = ""


class Experiment(NamedTuple):
    """`sizes` maps "quick", "cpu" and "full" to overrides. `figures` numbers the plots."""

    title: str
    dataset: str
    runs: Sequence[Run]
    sizes: Mapping[str, Overrides]
    tables: Sequence[Table | Quoted]
    figures: Mapping[str, str] = NOTHING
