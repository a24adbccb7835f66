"""Convolution along the frames of each joint."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gaitjax import devices
from gaitjax.layers.pointwise import he_normal
from gaitjax.layers.spectrum import spectral_convolution


def direct_convolution(
    x: Float[Array, "batch frames joints a"], kernel: Float[Array, "taps a b"], stride: int
) -> Float[Array, "batch strided joints b"]:
    padding = len(kernel) // 2
    return jax.lax.conv_general_dilated(
        x,
        kernel[:, None],
        (stride, 1),
        ((padding, padding), (0, 0)),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )


class TemporalConv(nn.Module):
    """A `taps` × 1 convolution, padded with zeros as PyTorch pads it."""

    features: int
    taps: int = 9
    stride: int = 1

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch frames joints channels"]
    ) -> Float[Array, "batch strided joints features"]:
        kernel = self.param("kernel", he_normal, (self.taps, x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        convolve = spectral_convolution if devices.on_cpu() else direct_convolution
        y = convolve(x, kernel.astype(x.dtype), self.stride)
        return devices.kept(y.reshape(-1, self.features) + bias.astype(x.dtype)).reshape(y.shape)


class LongTemporalConv(nn.Module):
    """Each channel's own long kernel, as one banded matrix over the frames."""

    taps: int

    @nn.compact
    def __call__(self, x: Float[Array, "batch frames c"]) -> Float[Array, "batch frames c"]:
        _, frames, channels = x.shape
        kernel = self.param("kernel", nn.initializers.normal(0.02), (channels, self.taps))
        tap = np.arange(frames)[:, None] - np.arange(frames) + self.taps // 2
        band = jnp.tensordot(kernel, jax.nn.one_hot(tap, self.taps, axis=0), 1)
        return jnp.einsum("bsc,cst->btc", x, band.astype(x.dtype))
