"""Scores of one probe set against a gallery. Every rate is in percent."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from gaitjax.data.dataset import Labels

CMC_RANKS = 20
ROC_FALSE_ACCEPTS = np.geomspace(1e-4, 1, 41)
# Past this many pairs, EER and ROC take every n-th probe's distances to other people.
MAX_IMPOSTOR_PAIRS = 20_000_000
_BLOCK_PAIRS = 500_000


class Walks(NamedTuple):
    embeddings: Float[np.ndarray, "walks *parts features"]
    labels: Labels


class _Matches(NamedTuple):
    """Each probe against one gallery view. A probe whose person is absent has no finite rank."""

    rank: Float[np.ndarray, " probes"]
    average_precision: Float[np.ndarray, " probes"]
    genuine: Float[np.ndarray, "probes own_walks"]
    impostor: Float[np.ndarray, "sampled_probes gallery"]


def _to_gallery(gallery: np.ndarray) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """For probes: what ranks the gallery, and what to add to compare different probes' rows."""
    gallery_norms, scaled = np.square(gallery).sum(-1).T, -2 * np.moveaxis(gallery, 0, -1)

    def squared(probes: Float[np.ndarray, "probes features"]) -> tuple[np.ndarray, np.ndarray]:
        distances = probes @ scaled
        distances += gallery_norms
        return distances, np.square(probes).sum(1, keepdims=True)

    def by_parts(probes: Float[np.ndarray, "probes parts _"]) -> tuple[np.ndarray, np.ndarray]:
        total = np.zeros((len(probes), len(gallery)))
        for part, kernel, norms in zip(probes.swapaxes(0, 1), scaled, gallery_norms, strict=True):
            squares = part @ kernel + norms + np.square(part).sum(1, keepdims=True)
            total += np.sqrt(squares.clip(min=0))
        return total, np.zeros((len(probes), 1))

    scaled = np.ascontiguousarray(scaled)
    return squared if gallery.ndim == 2 else by_parts


def _match(
    probes: Float[np.ndarray, "probes *parts features"],
    own: Int[np.ndarray, "probes own_walks"],
    gallery: Float[np.ndarray, "gallery *parts features"],
    sample_every: int,
) -> _Matches:
    """`own` lists the gallery rows of each probe's person, padded with -1."""
    distances_from = _to_gallery(gallery)
    step = sample_every * max(_BLOCK_PAIRS // (len(gallery) * sample_every), 1)
    genuine, nearer, impostor = [], [], []
    for start in range(0, len(probes), step):
        block, columns = probes[start : start + step], own[start : start + step]
        distances, norms = distances_from(block)
        rows = np.broadcast_to(np.arange(len(block))[:, None], columns.shape)
        to_own = np.sort(np.where(columns >= 0, distances[rows, columns], np.inf), axis=1)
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
    return _Matches(ranks[:, 0], precision, np.concatenate(genuine), np.concatenate(impostor))


def _own_rows(probe_people: np.ndarray, gallery_people: np.ndarray) -> Int[np.ndarray, "probes k"]:
    order = np.argsort(gallery_people, kind="stable")
    first = np.searchsorted(gallery_people[order], probe_people, "left")[:, None]
    end = np.searchsorted(gallery_people[order], probe_people, "right")[:, None]
    places = first + np.arange(max((end - first).max(), 1))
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


def score_probes(gallery: Walks, probes: Walks) -> dict[str, Any]:
    """Matches each probe within one gallery view at a time, by Euclidean distance.

    For embeddings in parts, the distance is the mean of the parts'.

    `table[g][p]` is rank-1 for gallery view g and probe view p. `cross_view` and `same_view` are
    the means of its cells off and on the diagonal. The other scores leave out identical views,
    unless there are no others.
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
        matches.append(_match(probes.embeddings, own, gallery.embeddings[shown], sample_every))
    ranks = np.stack([match.rank for match in matches])

    def table(values: Float[np.ndarray, "gallery_views probes"]) -> np.ndarray:
        sums = np.stack([np.bincount(view_index, row) for row in values])
        return 100 * sums / np.bincount(view_index)

    rank1 = table(ranks == 1)
    cmc = [table(ranks <= k)[counted].mean() for k in range(1, CMC_RANKS + 1)]
    precision = table(np.stack([match.average_precision for match in matches]))
    pairs = list(zip(matches, counted_probes, strict=True))
    people, person_index = np.unique(probes.labels.person, return_inverse=True)

    def by_person(cells: np.ndarray) -> dict[str, list[int]]:
        trials = cells[:, view_index]
        counts = {"hits": (trials & (ranks == 1)).sum(0), "trials": trials.sum(0)}
        return {key: np.bincount(person_index, n).astype(int).tolist() for key, n in counts.items()}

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
            "people": people.tolist(),
            "cross_view": by_person(crossed),
            "same_view": by_person(~crossed),
        },
    }


def _rounded(values: Any) -> Any:
    return np.round(values, 4).tolist()
