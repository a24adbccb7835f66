"""Convolutions over pixels and over frames, padded with zeros as PyTorch pads them."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Images = Float[Array, "batch height width channels"]
Clip = Float[Array, "batch frames joints channels"]
he_normal = nn.initializers.variance_scaling(2.0, "fan_out", "normal")
CHANNELS_LAST = ("NHWC", "HWIO", "NHWC")


def padding(size: int, stride: int = 1) -> tuple[int, int]:
    """Zeros before and after. At stride 1 they keep the length, as PyTorch's "same" does."""
    before = (size - 1) // 2
    return before, size // 2 if stride == 1 else before


class Conv(nn.Module):
    """A `size` × `size` convolution without bias."""

    features: int
    size: int
    stride: int = 1
    kernel_init: nn.initializers.Initializer = he_normal

    @nn.compact
    def __call__(self, x: Images) -> Images:
        shape = (self.size, self.size, x.shape[-1], self.features)
        kernel = self.param("kernel", self.kernel_init, shape).astype(x.dtype)
        strides, pads = [self.stride] * 2, [padding(self.size, self.stride)] * 2
        return jax.lax.conv_general_dilated(x, kernel, strides, pads, None, None, CHANNELS_LAST)


class ConvTranspose(nn.Module):
    """Makes the image `stride` times as large. The defaults are PyTorch's (4, 2, padding=1)."""

    features: int
    size: int = 4
    stride: int = 2
    kernel_init: nn.initializers.Initializer = he_normal

    @nn.compact
    def __call__(self, x: Images) -> Images:
        shape = (self.size, self.size, self.features, x.shape[-1])
        kernel = self.param("kernel", self.kernel_init, shape).astype(x.dtype)
        return jax.lax.conv_transpose(x, kernel, [self.stride] * 2, "SAME", transpose_kernel=True)


class TemporalConv(nn.Module):
    """A `taps` × 1 convolution along the frames of each joint. It keeps every `stride`th frame."""

    features: int
    taps: int = 9
    stride: int = 1

    @nn.compact
    def __call__(self, x: Clip) -> Clip:
        kernel = self.param("kernel", he_normal, (self.taps, x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        kernel, pads = kernel[:, None].astype(x.dtype), (padding(self.taps), (0, 0))
        y = jax.lax.conv_general_dilated(
            x, kernel, (self.stride, 1), pads, None, None, CHANNELS_LAST
        )
        return y + bias.astype(x.dtype)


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
