import jax
import numpy as np
import pytest

from gaitjax.layers.convolution import LongTemporalConv
from gaitjax.layers.normalisation import GroupNorm, RunningWhitening

KEY = jax.random.key(0)


@pytest.mark.parametrize(("asked", "used"), [(32, 12), (None, 12), (5, 4), (1, 1)])
def test_group_norm_takes_the_largest_divisor(asked, used):
    x = np.random.default_rng(0).normal(100, 3, (2, 5, 17, 12)).astype(np.float32)
    grouped = x.reshape(2, -1, used, 12 // used).astype(float)
    wanted = (grouped - grouped.mean((1, 3), keepdims=True)) / grouped.std((1, 3), keepdims=True)
    found, _ = GroupNorm(asked).init_with_output(KEY, x)
    np.testing.assert_allclose(found, wanted.reshape(x.shape), atol=1e-4)


def test_whitening_decorrelates_all_batches_seen():
    random = np.random.default_rng(0)
    x = (50 + random.normal(size=(40, 3)) @ random.normal(size=(3, 3))).astype(np.float32)
    layer = RunningWhitening(ridge=0)
    variables = layer.init(KEY, x)
    for batch in np.split(x, 4):
        _, variables = layer.apply(variables, batch, mutable=["batch_stats"])
    np.testing.assert_allclose(np.cov(layer.apply(variables, x).T, ddof=0), np.eye(3), atol=1e-3)


def test_a_long_kernel_is_a_correlation_per_channel():
    x = np.random.default_rng(0).normal(size=(1, 9, 2)).astype(np.float32)
    found, variables = LongTemporalConv(5).init_with_output(KEY, x)
    for channel, kernel in enumerate(np.asarray(variables["params"]["kernel"])):
        wanted = np.correlate(x[0, :, channel], kernel, "same")
        np.testing.assert_allclose(found[0, :, channel], wanted, atol=1e-6)
