"""Scores of one probe set against a gallery. Every rate is in percent."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from gaitjax.data.dataset import Labels
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.distances import to_gallery

CMC_RANKS = 20
ROC_FALSE_ACCEPTS = np.geomspace(1e-4, 1, 41)
# Past this many pairs, EER and ROC take every n-th probe's distances to other people.
MAX_IMPOSTOR_PAIRS = 20_000_000
_BLOCK_PAIRS = 500_000


class Walks(NamedTuple):
    """The walks that `labels` describes are these `rows` of `embeddings`, which may be large."""

    embeddings: Float[np.ndarray, "all_walks *parts features"]
    rows: Int[np.ndarray, " walks"]
    labels: Labels

    def vectors(self, chosen: Any) -> Float[np.ndarray, "chosen *parts features"]:
        return self.embeddings[self.rows[chosen]].astype(np.float64)


class _Matches(NamedTuple):
    """Each probe against one gallery view. A probe whose person is absent has no finite rank."""

    rank: Float[np.ndarray, " probes"]
    average_precision: Float[np.ndarray, " probes"]
    inverse_penalty: Float[np.ndarray, " probes"]
    genuine: Float[np.ndarray, "probes own_walks"]
    impostor: Float[np.ndarray, "sampled_probes gallery"]


def _match(
    probes: Walks,
    own: Int[np.ndarray, "probes own_walks"],
    gallery: Float[np.ndarray, "gallery *parts features"],
    sample_every: int,
    dropped: Bool[np.ndarray, "probes own_walks"] | bool = False,
) -> _Matches:
    """`own` lists the gallery rows of each probe's person, padded with -1."""
    distances_from, counted = to_gallery(gallery), (own >= 0) & np.logical_not(dropped)
    step = sample_every * max(_BLOCK_PAIRS // (len(gallery) * sample_every), 1)
    genuine, nearer, impostor = [], [], []
    for start in range(0, len(own), step):
        block = slice(start, start + step)
        (distances, norms), columns = distances_from(probes.vectors(block)), own[block]
        rows = np.broadcast_to(np.arange(len(columns))[:, None], columns.shape)
        to_own = np.sort(np.where(counted[block], distances[rows, columns], np.inf), axis=1)
        distances[rows[columns >= 0], columns[columns >= 0]] = np.inf
        # A tie counts against the probe, or collapsed embeddings would score 100.
        counts = [(distances <= limit[:, None]).sum(1, dtype=np.int32) for limit in to_own.T]
        nearer.append(np.stack(counts, axis=1))
        genuine.append(to_own + norms)
        impostor.append(distances[::sample_every] + norms[::sample_every])
    found = np.isfinite(np.concatenate(genuine))
    place = np.arange(1, own.shape[1] + 1)
    ranks = np.where(found, np.concatenate(nearer) + place, np.inf)
    precision = (place / ranks).sum(1) / np.maximum(found.sum(1), 1)
    penalty = found.sum(1) / ranks.max(1, where=found, initial=1)
    return _Matches(ranks[:, 0], precision, penalty, *map(np.concatenate, (genuine, impostor)))


def _own_rows(probe_people: np.ndarray, gallery_people: np.ndarray) -> Int[np.ndarray, "probes k"]:
    order = np.argsort(gallery_people, kind="stable")
    first = np.searchsorted(gallery_people[order], probe_people, "left")[:, None]
    end = np.searchsorted(gallery_people[order], probe_people, "right")[:, None]
    places = first + np.arange((end - first).max(initial=1))
    return np.where(places < end, order[np.minimum(places, len(order) - 1)], -1)


def verification(
    genuine: Float[np.ndarray, " pairs"], impostor: Float[np.ndarray, " other_pairs"]
) -> dict[str, Any]:
    """The equal error rate and the ROC curve of distances between same and different people."""
    genuine, impostor = (np.sort(d[np.isfinite(d)]) for d in (genuine, impostor))
    if not len(genuine) or not len(impostor):
        return {"eer": None, "roc": None}
    # The false-reject rate only moves at a genuine distance: look on each, and just below it.
    false_accept, false_reject = (
        np.concatenate([np.searchsorted(d, genuine, side) for side in ("left", "right")]) / len(d)
        for d in (impostor, genuine)
    )
    eer = np.maximum(false_accept, 1 - false_reject).min()
    thresholds = np.append(impostor, np.inf)[(ROC_FALSE_ACCEPTS * len(impostor)).astype(int)]
    accepted = np.searchsorted(genuine, thresholds, "left") / len(genuine)
    roc = {"false_accept": _rounded(100 * ROC_FALSE_ACCEPTS), "accept": _rounded(100 * accepted)}
    return {"eer": _rounded(100 * eer), "roc": roc}


def score_probes(gallery: Walks, probes: Walks, *, verify: bool = True) -> dict[str, Any]:
    """Matches each probe within one gallery view at a time, by Euclidean distance.

    For embeddings in parts, the distance is the mean of the parts'.

    `table[g][p]` is rank-1 for gallery view g and probe view p. `cross_view` and `same_view` are
    the means of its cells off and on the diagonal. The other scores leave out identical views,
    unless there are no others. Without `verify`, the EER and the ROC curve are None.
    """
    gallery_views = np.unique(gallery.labels.view)
    probe_views, view_index = np.unique(probes.labels.view, return_inverse=True)
    crossed = gallery_views[:, None] != probe_views
    counted = crossed if crossed.any() else ~crossed
    counted_probes = counted[:, view_index]
    sample_every = 1 + len(gallery.labels) * len(probes.labels) // MAX_IMPOSTOR_PAIRS

    matches = []
    for view in gallery_views:
        shown = gallery.labels.view == view
        own = _own_rows(probes.labels.person, gallery.labels.person[shown])
        matches.append(_match(probes, own, gallery.vectors(shown), sample_every))
    ranks = np.stack([match.rank for match in matches])

    def table(values: Float[np.ndarray, "gallery_views probes"]) -> np.ndarray:
        sums = np.stack([np.bincount(view_index, row) for row in values])
        return 100 * sums / np.bincount(view_index)

    rank1 = table(ranks == 1)
    cmc = [table(ranks <= k)[counted].mean() for k in range(1, CMC_RANKS + 1)]
    precision = table(np.stack([match.average_precision for match in matches]))
    pairs = list(zip(matches, counted_probes & verify, strict=True))
    return {
        "cross_view": _rounded(rank1[crossed].mean()) if crossed.any() else None,
        "same_view": _rounded(rank1[~crossed].mean()) if not crossed.all() else None,
        "rank5": _rounded(cmc[4]),
        "map": _rounded(precision[counted].mean()),
        **verification(
            np.concatenate([m.genuine[keep].ravel() for m, keep in pairs]),
            np.concatenate([m.impostor[keep[::sample_every]].ravel() for m, keep in pairs]),
        ),
        "probes": len(probes.labels),
        "unmatchable": int(np.isinf(ranks).sum()),
        "gallery_views": gallery_views.tolist(),
        "probe_views": probe_views.tolist(),
        "table": _rounded(rank1),
        "per_view": [
            _rounded(column[keep].mean()) if keep.any() else None
            for column, keep in zip(rank1.T, counted.T, strict=True)
        ],
        "cmc": _rounded(cmc),
        "per_person": {
            "people": np.unique(probes.labels.person).tolist(),
            "cross_view": _by_person(probes, ranks, crossed[:, view_index]),
            "same_view": _by_person(probes, ranks, ~crossed[:, view_index]),
        },
    }


def score_pooled(
    gallery: Walks, probes: Walks, *, skip_unmatchable: bool, skip_own_view: bool
) -> dict[str, Any]:
    """Matches each probe against all of the gallery at once. The rates across views are None.

    INP is the number of a probe's true matches over the rank of the last.
    """
    own = _own_rows(probes.labels.person, gallery.labels.person)
    dropped = skip_own_view & (gallery.labels.view[own] == probes.labels.view[:, None])
    sample_every = 1 + len(gallery.labels) * len(probes.labels) // MAX_IMPOSTOR_PAIRS
    match = _match(probes, own, gallery.vectors(slice(None)), sample_every, dropped)
    counted = np.isfinite(match.rank) | (not skip_unmatchable)
    if not counted.any():
        raise GaitjaxError("No probe's person has a gallery walk that counts. Add their walks.")

    def mean(values: np.ndarray) -> float:
        return _rounded(100 * values[counted].mean())

    return {
        **dict.fromkeys(("cross_view", "same_view", "rank5", "map")),
        **{f"pooled_rank{k}": mean(match.rank <= k) for k in (1, 5, 10, 20)},
        "pooled_map": mean(match.average_precision),
        "pooled_minp": mean(match.inverse_penalty),
        "pooled_skipped": int((~counted).sum()),
        **verification(match.genuine.ravel(), match.impostor.ravel()),
        "probes": len(probes.labels),
        "unmatchable": int(np.isinf(match.rank[counted]).sum()),
        **{key: [] for key in ("gallery_views", "probe_views", "table", "per_view")},
        "cmc": [mean(match.rank <= k) for k in range(1, CMC_RANKS + 1)],
        "per_person": {
            "people": np.unique(probes.labels.person).tolist(),
            "pooled_rank1": _by_person(probes, match.rank[None], counted[None]),
        },
    }


def _by_person(
    probes: Walks, ranks: Float[np.ndarray, "galleries probes"], trials: np.ndarray
) -> dict[str, list[int]]:
    person = np.unique(probes.labels.person, return_inverse=True)[1]
    counts = {"hits": (trials & (ranks == 1)).sum(0), "trials": trials.sum(0)}
    return {key: np.bincount(person, n).astype(int).tolist() for key, n in counts.items()}


def _rounded(values: Any) -> Any:
    return np.round(values, 4).tolist()
