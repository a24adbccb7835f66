"""PCA + LDA matching of images, and the controls that use it without a GAN."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Shaped

from gaitjax.data.dataset import Labels
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.protocols import Protocol
from gaitjax.evaluation.scoring import Results, headline, score

Rows = Float[np.ndarray, "walks features"]


class Projection(NamedTuple):
    mean: Float[np.ndarray, " pixels"]
    matrix: Float[np.ndarray, "pixels features"]

    def __call__(self, images: Float[np.ndarray, "walks pixels"]) -> Rows:
        return (images - self.mean) @ self.matrix


def l2_normalise(rows: Rows) -> Rows:
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)


def fit_projections(
    images: Float[np.ndarray, "walks pixels"], people: Shaped[np.ndarray, " walks"], components: int
) -> dict[str, Projection]:
    """ "pca", and "pca_lda": the same followed by LDA."""
    from sklearn.decomposition import PCA  # Slow to import, and only fitting needs it.
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    # LDA needs more walks than people plus dimensions.
    components = min(components, len(images) - len(set(people)), images.shape[1])
    if components < 1 or not np.ptp(images, axis=0).any():
        raise GaitjaxError("PCA + LDA needs several different images of each training subject.")
    fitted = PCA(components, random_state=0).fit(images)
    # LDA would blow up directions that hold only rounding, as in a young generator's images.
    varying = fitted.singular_values_ > 1e-5 * fitted.singular_values_[0]
    pca = Projection(fitted.mean_, fitted.components_[varying].T)
    lda = LinearDiscriminantAnalysis().fit(pca(images).astype(np.float64), people)
    matrix = pca.matrix @ lda.scalings_[:, : len(lda.classes_) - 1]
    return {"pca": pca, "pca_lda": Projection(pca.mean, matrix.astype(np.float32))}


def with_and_without_l2(features: dict[str, Rows], labels: Labels, protocol: Protocol) -> Results:
    """Each method's rank-1 under both matchers: `{"l2": {method: ...}, "no_l2": ...}`."""

    def rates(rows: Rows) -> Results:
        results = score(rows, labels, protocol, verify=False)
        return {
            probes: means | {"per_person": results[probes]["per_person"]}
            for probes, means in headline(results).items()
        }

    return {
        matcher: {method: rates(finish(rows)) for method, rows in features.items()}
        for matcher, finish in (("l2", l2_normalise), ("no_l2", np.asarray))
    }
