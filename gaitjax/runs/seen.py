"""Who and what a model's weights have seen, so that none of it is ever tested."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import UInt64

from gaitjax.data.dataset import Dataset, Labels


def _short_digests(labels: Labels) -> UInt64[np.ndarray, " walks"]:
    return np.array([int(content[:16], 16) for content in labels.content.tolist()], "<u8")


def packed_walks(labels: Labels) -> str:
    """The first 8 bytes of each walk's digest, in Base64."""
    return base64.b64encode(np.unique(_short_digests(labels)).tobytes()).decode()


def entry(training: Dataset) -> dict[str, Any]:
    """One of a record's `trained_on`."""
    return {
        "name": training.name,
        "fingerprint": training.fingerprint,
        "people": np.unique(training.labels.person).tolist(),
        "walks": packed_walks(training.labels),
    }


def people_seen(trained_on: Sequence[Mapping[str, Any]], dataset: Dataset) -> set[str]:
    """Those with a walk that was trained on, under any name; and those of the same dataset."""
    people = set()
    for seen in trained_on:
        same_name = seen["name"].split("/")[0] == dataset.name.split("/")[0]
        if same_name or seen["fingerprint"] == dataset.fingerprint:
            people |= set(seen["people"])
        if "walks" in seen:
            walks = np.frombuffer(base64.b64decode(seen["walks"]), "<u8")
            people |= set(
                dataset.labels.person[np.isin(_short_digests(dataset.labels), walks)].tolist()
            )
    return people
