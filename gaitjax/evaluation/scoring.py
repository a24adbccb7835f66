"""Embeddings and labels → a protocol's results."""

from typing import Any

import chex
import numpy as np
from jaxtyping import Float

from gaitjax.data.dataset import Dataset, Labels
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.metrics import Walks, score_probes
from gaitjax.evaluation.protocols import RESERVED_NAMES, Protocol

Results = dict[str, Any]


def score(
    embeddings: Float[np.ndarray, "walks *parts features"], labels: Labels, protocol: Protocol
) -> Results:
    """One entry per probe set that has walks, and `notes` on whatever qualifies them."""
    embeddings = np.asarray(embeddings, np.float64)
    chex.assert_rank(embeddings, {2, 3})
    chex.assert_axis_dimension(embeddings, 0, len(labels))
    if not (finite := np.isfinite(embeddings).reshape(len(labels), -1).all(1)).all():
        raise GaitjaxError(f"The embedding of {labels.name[~finite][0]} is not finite.")
    check_scorable(labels, protocol)
    tested = protocol.is_test(labels)
    in_gallery = tested & protocol.gallery.matches(labels)
    gallery = Walks(embeddings[in_gallery], labels.select(in_gallery))
    copied = ~in_gallery & np.isin(labels.content, gallery.labels.content) & (labels.content != "")

    results: Results = {}
    notes = []
    for name, selection in protocol.probes.items():
        chosen = tested & selection.matches(labels) & ~in_gallery
        if (copies := labels.name[chosen & copied]).size:
            notes.append(
                f"{name}: {len(copies)} probes, such as {copies[0]}, are the same recording as a "
                "gallery walk, and are left out."
            )
        if (chosen := chosen & ~copied).any():
            results[name] = score_probes(gallery, Walks(embeddings[chosen], labels.select(chosen)))
    if not results:
        raise GaitjaxError("Every probe is the same recording as a gallery walk. Add other walks.")
    if missing := sum(scores["unmatchable"] for scores in results.values()):
        notes.append(
            f"In {missing} trials the probe's person has no gallery walk in that view. "
            "They count as misses."
        )
    return results | {"notes": notes}


def check_scorable(labels: Labels, protocol: Protocol) -> None:
    """Fails where `score` would have no gallery or no probes, so a training can know in advance."""
    tested = protocol.is_test(labels)
    in_gallery = protocol.gallery.matches(labels)
    probed = np.any([selection.matches(labels) for selection in protocol.probes.values()], axis=0)
    for found, what in (
        (tested, "test subjects"),
        (tested & in_gallery, "gallery walks"),
        (tested & probed & ~in_gallery, "probes outside the gallery"),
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
    }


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
        f"No walk matches the probes {', '.join(empty)}.": empty and not protocol.people,
    }
    return [note for note, applies in notes.items() if applies]


def probe_sets(results: Results) -> dict[str, dict[str, Any]]:
    return {name: scores for name, scores in results.items() if name not in RESERVED_NAMES}


def headline(results: Results) -> dict[str, dict[str, float | None]]:
    """The two rank-1 means of each probe set."""
    return {
        name: {key: scores[key] for key in ("cross_view", "same_view")}
        for name, scores in probe_sets(results).items()
    }
