"""Convolution along the frames of each joint."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gaitjax import devices
from gaitjax.layers.pointwise import he_normal
from gaitjax.layers.products import mix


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


@functools.cache
def _fourier_bases(frames: int, taps: int, stride: int) -> tuple[np.ndarray, ...]:
    """Complex matrices S, K and R for which the convolution is Re(R (S signal · K kernel)).

    Time counts from the clip's middle, so cosines are even and sines are odd. S therefore covers
    only the first half of the frames, and so does R at stride 1.
    """
    period = max(frames + taps // 2, taps)
    frequency = np.arange(period // 2 + 1)[:, None]
    turn = 2j * np.pi * frequency / period
    times = np.arange(frames) - (frames - 1) / 2
    half = times[times <= 0]
    # A middle frame is its own mirror image, and is added to itself.
    signal = np.exp(-turn * half) / np.where(half == 0, 2, 1)
    kernel = np.exp(turn * (np.arange(taps) - taps // 2))
    weight = np.where(2 * frequency % period == 0, 1, 2) / period
    result = weight * np.exp(turn * (half if stride == 1 else times[::stride]))
    return tuple(basis.astype(np.complex64) for basis in (signal, kernel, result.T))


def spectral_convolution(
    x: Float[Array, "batch frames joints a"], kernel: Float[Array, "taps a b"], stride: int
) -> Float[Array, "batch strided joints b"]:
    """The same as matrix products, which a CPU differentiates many times faster."""
    batch, frames, joints, channels = x.shape
    of_signal, of_kernel, to_result = _fourier_bases(frames, len(kernel), stride)
    frequencies, half = of_signal.shape
    early, late = (clip[:, :half].astype(jnp.float32) for clip in (x, x[:, ::-1]))
    real, imaginary = (
        mix(basis, part.swapaxes(0, 1).reshape(half, -1)).reshape(frequencies, -1, channels)
        for basis, part in ((of_signal.real, early + late), (of_signal.imag, early - late))
    )

    def times_kernel(spectrum: Array, basis: np.ndarray) -> Array:
        return (spectrum @ jnp.tensordot(basis, kernel, 1)).reshape(frequencies, -1)

    # Gauss's complex product, which takes three real ones.
    shared = times_kernel(real + imaginary, of_kernel.real)
    even, odd = (
        mix(basis, spectrum).reshape(len(basis), batch, joints, -1)
        for basis, spectrum in (
            (to_result.real, shared - times_kernel(imaginary, of_kernel.real + of_kernel.imag)),
            (-to_result.imag, shared + times_kernel(real, of_kernel.imag - of_kernel.real)),
        )
    )
    y = (even + odd).swapaxes(0, 1)
    if stride == 1:
        y = jnp.concatenate([y, (even - odd)[: frames // 2].swapaxes(0, 1)[:, ::-1]], axis=1)
    return y.astype(x.dtype)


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
