"""Each probe's nearest true and nearest wrong match, where `metrics` keeps only the ranks."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from gaitjax.evaluation.distances import to_gallery
from gaitjax.evaluation.metrics import Walks
from gaitjax.evaluation.protocols import Protocol

_BLOCK_PAIRS = 2_000_000


class Trials(NamedTuple):
    """The trials that the protocol's main rank-1 counts. The first three are rows of embeddings.

    `margin` is (wrong - true) / (wrong + true) of the two distances, so a hit is above 0. It is -1
    where the probe's person has no gallery walk.
    """

    probe: Int[np.ndarray, " trials"]
    true: Int[np.ndarray, " trials"]
    wrong: Int[np.ndarray, " trials"]
    margin: Float[np.ndarray, " trials"]

    def select(self, keep: np.ndarray) -> "Trials":
        return Trials(*(column[keep] for column in self))

    @property
    def rank1(self) -> float:
        return round(100 * float(np.mean(self.margin > 0)), 4)


def joined(parts: list[Trials]) -> Trials:
    return Trials(*map(np.concatenate, zip(*parts, strict=True)))


def trials(gallery: Walks, probes: Walks, protocol: Protocol) -> Trials:
    pooled, views = "pooled" in protocol.scoring, gallery.labels.view
    crossed = len({*views, *probes.labels.view}) > 1
    parts = []
    for view in [None] if pooled else np.unique(views):
        shown = np.flatnonzero((views == view) | pooled)
        asked = np.flatnonzero((probes.labels.view != view) | (not crossed))
        distances_from = to_gallery(gallery.vectors(shown))
        for block in np.array_split(asked, 1 + len(asked) * len(shown) // _BLOCK_PAIRS):
            distances = np.add(*distances_from(probes.vectors(block))).clip(min=0)
            distances = np.sqrt(distances) if gallery.embeddings.ndim == 2 else distances
            same = probes.labels.person[block, None] == gallery.labels.person[shown]
            dropped = (probes.labels.view[block, None] == views[shown]) & protocol.skip_own_view
            own = np.where(same & ~(dropped & pooled), distances, np.inf)
            others = np.where(same, np.inf, distances)
            with np.errstate(invalid="ignore"):
                margin = 2 / (1 + own.min(1) / others.min(1)) - 1
            true, wrong = (gallery.rows[shown[each.argmin(1)]] for each in (own, others))
            found = Trials(probes.rows[block], true, wrong, np.nan_to_num(margin))
            parts.append(
                found.select((found.margin > -1) | (not (pooled and protocol.skip_unmatchable)))
            )
    return joined(parts)
