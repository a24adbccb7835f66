import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.matching import fit_projections

PEOPLE = np.arange(200) % 5


def images(pixels):
    noise = np.random.default_rng(0).normal(size=(200, pixels))
    return (noise + noise[PEOPLE]).astype(np.float32)


def test_the_stored_projection_is_scikit_learns_pipeline():
    x = images(30)
    wanted = make_pipeline(PCA(10), LinearDiscriminantAnalysis()).fit_transform(x, PEOPLE)
    found = fit_projections(x, PEOPLE, 10)["pca_lda"](x)
    np.testing.assert_allclose(found @ found.T, wanted @ wanted.T, atol=1e-2)


def test_images_that_vary_in_few_pixels_keep_only_those_directions():
    x = np.pad(images(3), ((0, 0), (0, 597)))
    projections = fit_projections(x, PEOPLE, 64)
    assert projections["pca"].matrix.shape == (600, 3)
    assert np.abs(projections["pca_lda"](x + 0.01)).max() < 100


def test_identical_images_cannot_be_matched():
    with pytest.raises(GaitjaxError, match="different images"):
        fit_projections(np.zeros((200, 30), np.float32), PEOPLE, 10)
