"""GREW's official test, whose answers only its organisers have."""

from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float

from gaitjax.data.dataset import Dataset, Labels
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.distances import to_gallery
from gaitjax.evaluation.scoring import check_finite
from gaitjax.io.storage import atomic_write

RANKS = 20
_PROBES_AT_ONCE = 256


def _roles(labels: Labels) -> tuple[Bool[np.ndarray, " walks"], Bool[np.ndarray, " walks"]]:
    in_gallery = np.isin(labels.condition, ["01", "02"]) & np.char.isdecimal(labels.person)
    return in_gallery, labels.condition == "03"


def submitted_walks(dataset: Dataset, file: Path) -> Bool[np.ndarray, " walks"]:
    """The walks that a submission needs. Fails now if it could not be written."""
    gallery, probes = _roles(dataset.labels)
    if dataset.builder.split("/")[0] != "grew" or gallery.sum() < RANKS or not probes.any():
        raise GaitjaxError(
            f"A submission needs GREW's probe/03 walks, and at least {RANKS} test walks of the "
            f"types 01 and 02. {dataset.name} does not have them."
        )
    # The format has no place for a mark that would tell our file from another program's.
    if file.exists():
        raise GaitjaxError(f"{file} exists. Choose another name, or remove it yourself.")
    return gallery | probes


def write_submission(
    file: Path, embeddings: Float[np.ndarray, "walks *parts features"], labels: Labels
) -> None:
    """For each unlabelled walk, the people of the 20 nearest gallery walks."""
    check_finite(embeddings, labels)
    gallery, probes = map(np.flatnonzero, _roles(labels))
    distances_from = to_gallery(embeddings[gallery].astype(np.float64))
    people = labels.person[gallery].astype(int)
    lines = [["videoId", *(f"rank{rank}" for rank in range(1, RANKS + 1))]]
    for block in np.array_split(probes, -(-len(probes) // _PROBES_AT_ONCE)):
        nearest = distances_from(embeddings[block].astype(np.float64))[0].argsort(1, "stable")
        for name, found in zip(labels.name[block], people[nearest[:, :RANKS]], strict=True):
            lines.append([name.rpartition("-")[2], *map(str, found)])
    with atomic_write(file) as stream:
        stream.write("".join(",".join(line) + "\n" for line in lines).encode())
