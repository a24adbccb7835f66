"""Embeddings and labels → a protocol's results."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from gaitjax.data.dataset import Dataset, Labels
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.metrics import Walks, score_pooled, score_probes
from gaitjax.evaluation.protocols import PROTOCOLS, RESERVED_NAMES, Protocol

Results = dict[str, Any]
Chosen = Bool[np.ndarray, " walks"]
# The kinds of rank-1. The first that a probe set has is its main one.
RANK_1 = {"pooled_rank1": "Pooled", "cross_view": "Cross-view", "same_view": "Identical view"}


def score(
    embeddings: Float[np.ndarray, "walks *parts features"],
    labels: Labels,
    protocol: Protocol,
    *,
    verify: bool = True,
) -> Results:
    """One entry per probe set that has walks, and `notes` on whatever qualifies them.

    Where only ranks are wanted, `verify=False` spares sorting all pairs of views.
    """
    embeddings = np.asarray(embeddings)
    if embeddings.ndim not in (2, 3) or len(embeddings) != len(labels):
        raise GaitjaxError(f"{embeddings.shape} does not hold {len(labels)} embeddings.")
    check_finite(embeddings, labels)
    check_scorable(labels, protocol)
    sets, notes = galleries_and_probes(labels, protocol)

    def walks(chosen: np.ndarray) -> Walks:
        return Walks(embeddings, np.flatnonzero(chosen), labels.select(chosen))

    results: Results = {
        name: _scores(walks(gallery), walks(probes), protocol, verify)
        for name, (gallery, probes) in sets.items()
    }
    if missing := sum(scores["unmatchable"] for scores in results.values()):
        where = " in that view" * ("by_view" in protocol.scoring)
        notes.append(
            f"In {missing} trials the probe's person has no gallery walk{where}. "
            "They count as misses."
        )
    if skipped := sum(scores.get("pooled_skipped", 0) for scores in results.values()):
        notes.append(f"The pooled rates leave out {skipped} probes that have no true match.")
    return results | {"notes": notes}


def galleries_and_probes(
    labels: Labels, protocol: Protocol
) -> tuple[dict[str, tuple[Chosen, Chosen]], list[str]]:
    """Those of each probe set that can be scored, and notes on what is left out."""
    tested, sets, notes = protocol.is_test(labels), {}, []
    for name, selection in protocol.probes.items():
        in_gallery = tested & protocol.gallery_for(name).matches(labels)
        copied = np.isin(labels.content, labels.content[in_gallery]) & (labels.content != "")
        chosen = tested & selection.matches(labels) & ~in_gallery
        if (copies := labels.name[chosen & copied]).size:
            notes.append(
                f"{name}: {len(copies)} probes, such as {copies[0]}, are the same recording as a "
                "gallery walk, and are left out."
            )
        if (chosen := chosen & ~copied).any() and in_gallery.any():
            sets[name] = in_gallery, chosen
        elif chosen.any():
            notes.append(f"{name} is not scored: no walk matches its gallery.")
    if not sets:
        raise GaitjaxError("Every probe is the same recording as a gallery walk. Add other walks.")
    return sets, notes


def check_finite(embeddings: Float[np.ndarray, "walks ..."], labels: Labels) -> None:
    if not (finite := np.isfinite(embeddings).reshape(len(labels), -1).all(1)).all():
        raise GaitjaxError(f"The embedding of {labels.name[~finite][0]} is not finite.")


def _scores(gallery: Walks, probes: Walks, protocol: Protocol, verify: bool) -> dict[str, Any]:
    if "pooled" not in protocol.scoring:
        return score_probes(gallery, probes, verify=verify)
    skips = {"skip_unmatchable": protocol.skip_unmatchable, "skip_own_view": protocol.skip_own_view}
    pooled = score_pooled(gallery, probes, **skips)
    if "by_view" not in protocol.scoring:
        return pooled
    by_view = score_probes(gallery, probes, verify=verify)
    both = {"per_person": pooled["per_person"] | by_view["per_person"]}
    return pooled | by_view | both | {"all_views": round(float(np.mean(by_view["table"])), 4)}


def check_scorable(labels: Labels, protocol: Protocol) -> None:
    """Fails where `score` would have no gallery or no probes, so a training can know in advance."""
    tested, names = protocol.is_test(labels), protocol.probes
    galleries = np.array([tested & protocol.gallery_for(name).matches(labels) for name in names])
    probes = np.array([tested & selection.matches(labels) for selection in names.values()])
    for found, what in (
        (tested, "test subjects"),
        (galleries, "gallery walks"),
        ((probes & ~galleries)[galleries.any(1)], "probes outside the gallery"),
    ):
        if not found.any():
            people = np.unique(labels.person)
            held = f" (people {people[0]} to {people[-1]})" if len(people) else ""
            raise GaitjaxError(
                f"Under protocol {protocol.name}, the dataset{held} has no {what}. "
                "Add them, or state another protocol."
            )


def about(dataset: Dataset, protocol: Protocol) -> dict[str, Any]:
    people = dataset.labels.person
    return {
        "dataset": dataset.name,
        "fingerprint": dataset.fingerprint,
        "protocol": protocol.name,
        "test_people": len(set(people[protocol.is_test(dataset.labels)])),
        "all_people": len(set(people)) >= protocol.people,
    } | ({"view_names": dict(protocol.view_names)} if protocol.view_names else {})


def caveats(dataset: Dataset, protocol: Protocol) -> list[str]:
    labels = dataset.labels
    people, short = len(set(labels.person)), (~labels.long_enough(protocol.min_frames)).sum()
    empty = [name for name, probes in protocol.probes.items() if not probes.matches(labels).any()]
    notes = {
        f"{dataset.name} holds {people} of the protocol's {protocol.people} subjects, so these "
        "figures are not comparable with those on all of them.": people < protocol.people,
        f"The protocol leaves out {short} walks under {protocol.min_frames} frames.": short,
        "Walks of unknown length, such as ready-made GEIs, pass the length filter.": (
            protocol.min_frames and not labels.frame_count.all()
        ),
        "Without its partition file, all of SUSTech1K's people are tested, and published figures "
        "are for 800 of them. Give the file as the protocol.": protocol == PROTOCOLS["sustech1k"],
        f"No walk matches the probes {', '.join(empty)}.": empty and not protocol.people,
    }
    return [note for note, applies in notes.items() if applies]


def probe_sets(results: Results) -> dict[str, dict[str, Any]]:
    return {name: scores for name, scores in results.items() if name not in RESERVED_NAMES}


def headline(results: Results) -> dict[str, dict[str, float | None]]:
    """The rank-1 means of each probe set."""
    return {
        name: {key: scores[key] for key in RANK_1 if key in scores}
        for name, scores in probe_sets(results).items()
    }


def main_rate(scores: dict[str, Any]) -> str:
    return next(rate for rate in RANK_1 if scores.get(rate) is not None)


def view_name(results: Results, view: int) -> str:
    return results["about"].get("view_names", {}).get(str(view), f"{view}°")
