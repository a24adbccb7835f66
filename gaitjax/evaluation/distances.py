"""Euclidean distance; for embeddings in parts, the mean of the parts' distances."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

Rows = Float[np.ndarray, "walks *parts features"]


def between(probes: Rows, gallery: Rows) -> Float[np.ndarray, "probes gallery"]:
    """By differences, so that a walk is at exactly 0 from itself."""
    others = gallery.reshape(len(gallery), -1, gallery.shape[-1]).astype(np.float64)

    # SciPy's function for this would take a fifth of `identify`'s time to import.
    def from_one(probe: np.ndarray) -> Float[np.ndarray, " gallery"]:
        differences = others - probe
        return np.sqrt(np.einsum("gpf,gpf->gp", differences, differences)).mean(1)

    return np.array([*map(from_one, probes)])


def among(walks: Rows) -> Float[np.ndarray, "walks walks"]:
    """`between(walks, walks)` by products, which is right to about 1e-8 of their length."""
    parts = walks.reshape(len(walks), -1, walks.shape[-1]).astype(np.float64)
    return to_gallery(parts)(parts)[0] / parts.shape[1]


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
