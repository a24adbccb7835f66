"""What enrolling, identifying and calibrating return, and how it reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from gaitjax.data.walk import Skipped
from gaitjax.recognition.calibration import Threshold

_RANKING_ONLY = (
    "This is only a ranking: the gallery is not calibrated, so a stranger also gets the name of "
    "the nearest person. See gaitjax calibrate."
)
_MATCHES_SHOWN = 5


@dataclass(frozen=True)
class Enrolment:
    """The names of the walks that were `added`, and of those that the gallery `already` had."""

    person: str
    added: list[str]
    already: list[str]
    skipped: list[Skipped]

    def summary(self) -> str:
        lines = [f"{name}: enrolled as {self.person}" for name in self.added]
        lines += [f"{name}: already enrolled as {self.person}" for name in self.already]
        return "\n".join(lines)


class Match(NamedTuple):
    """A person, and the distance to the nearest of their walks."""

    person: str
    distance: float


class Verdict(NamedTuple):
    """One walk. `person` is None if it is unknown; `matches` has everyone, nearest first."""

    name: str
    person: str | None
    matches: list[Match]


@dataclass(frozen=True)
class Identification:
    """Without a `threshold`, each walk's `person` is simply the nearest."""

    walks: list[Verdict]
    threshold: Threshold | None
    skipped: list[Skipped]
    caveats: Sequence[str] = ()

    @property
    def note(self) -> str:
        main = describe(self.threshold) if self.threshold else _RANKING_ONLY
        return " ".join([main, *self.caveats])

    def to_json(self) -> list[dict[str, Any]]:
        distance, rate = self.threshold or (None, None)
        return [
            {
                "name": walk.name,
                "person": walk.person,
                "matches": [match._asdict() for match in walk.matches],
                "threshold": distance,
                "false_accept_rate": rate,
                "note": self.note,
            }
            for walk in self.walks
        ]

    def summary(self) -> str:
        lines = []
        for name, person, matches in self.walks:
            verdict = (person or "unknown") if self.threshold else f"nearest is {person}"
            lines.append(f"{name}: {verdict}")
            lines += [
                f"  {rank}. {match.distance:.3f}  {match.person}"
                for rank, match in enumerate(matches[:_MATCHES_SHOWN], 1)
            ]
        return "\n".join([*lines, self.note])


def describe(threshold: Threshold) -> str:
    start = f"A walk is unknown from a distance of {threshold.distance:.3f}."
    if threshold.false_accept_rate is None:
        return f"{start} How many strangers that accepts is not known."
    return (
        f"{start} That accepts up to {100 * threshold.false_accept_rate:.3g}% of strangers who are "
        "filmed as the calibration's people were."
    )
