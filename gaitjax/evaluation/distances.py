"""Euclidean distance; for embeddings in parts, the mean of the parts' distances."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

Rows = Float[np.ndarray, "walks *parts features"]
# Products are right to about 1e-8 of an embedding's length, which only small distances notice.
_BY_DIFFERENCES_BELOW, _PROBES_AT_ONCE = 1e-4, 256


def between(probes: Rows, gallery: Rows) -> Float[np.ndarray, "probes gallery"]:
    """A walk is at exactly 0 from itself."""
    others = _in_parts(gallery)
    distances_from, length = to_gallery(others), np.sqrt(np.vecdot(others, others).max())

    def from_some(block: Float[np.ndarray, "block parts _"]) -> Float[np.ndarray, "block gallery"]:
        distances = distances_from(block)[0] / block.shape[1]
        for probe, row in zip(block, distances, strict=True):
            near = row < _BY_DIFFERENCES_BELOW * length
            row[near] = np.linalg.norm(others[near] - probe, axis=-1).mean(1)
        return distances

    starts = range(0, len(probes), _PROBES_AT_ONCE)
    return np.concatenate([from_some(_in_parts(probes[n : n + _PROBES_AT_ONCE])) for n in starts])


def _in_parts(walks: Rows) -> Float[np.ndarray, "walks parts features"]:
    return walks.reshape(len(walks), -1, walks.shape[-1]).astype(np.float64)


def to_gallery(gallery: np.ndarray) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """By products, for many probes: what ranks the gallery, and what to add to compare rows."""
    gallery_norms, scaled = np.vecdot(gallery, gallery).T, np.moveaxis(-2 * gallery, 0, -1)

    def squared(probes: Float[np.ndarray, "probes features"]) -> tuple[np.ndarray, np.ndarray]:
        distances = probes @ scaled
        distances += gallery_norms
        return distances, np.vecdot(probes, probes)[:, None]

    def by_parts(probes: Float[np.ndarray, "probes parts _"]) -> tuple[np.ndarray, np.ndarray]:
        total = np.zeros((len(probes), len(gallery)))
        for part, kernel, norms in zip(probes.swapaxes(0, 1), scaled, gallery_norms, strict=True):
            squares = part @ kernel
            squares += norms
            squares += np.vecdot(part, part)[:, None]
            total += np.sqrt(squares.clip(min=0, out=squares), out=squares)
        return total, np.zeros((len(probes), 1))

    return squared if gallery.ndim == 2 else by_parts
