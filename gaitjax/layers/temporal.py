"""Convolution along the frames of each joint."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gaitjax import devices
from gaitjax.layers.pointwise import he_normal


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
    """Real matrices S, K and R for which the convolution is R (S signal · K kernel).

    This is the convolution theorem, with each complex product taken as three real ones.
    """
    period = max(frames + taps // 2, taps)
    frequency = np.arange(period // 2 + 1)[:, None]
    turn = 2j * np.pi * frequency / period
    signal = np.exp(-turn * np.arange(frames))
    kernel = np.exp(turn * (np.arange(taps) - taps // 2))
    weight = np.where(2 * frequency % period == 0, 1, 2) / period
    result = weight * np.exp(turn * np.arange(0, frames, stride))
    bases = (
        [signal.real, signal.imag, signal.real + signal.imag],
        [kernel.real, kernel.imag, kernel.real + kernel.imag],
        [result.real + result.imag, result.imag - result.real, -result.imag],
    )
    return tuple(np.concatenate(basis).astype(np.float32) for basis in bases)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _transform(basis: Float[np.ndarray, "b a"], x: Float[Array, "a n"]) -> Float[Array, "b n"]:
    """`basis @ x`. Its gradient gets the basis already transposed, which is twice as fast."""
    return jnp.matmul(basis, x)


_transform.defvjp(
    lambda basis, x: (_transform(basis, x), None),
    lambda basis, _, gradient: (jnp.matmul(basis.T, gradient),),
)


def spectral_convolution(
    x: Float[Array, "batch frames joints a"], kernel: Float[Array, "taps a b"], stride: int
) -> Float[Array, "batch strided joints b"]:
    """The same as matrix products, which a CPU differentiates many times faster."""
    batch, frames, joints, channels = x.shape
    of_signal, of_kernel, to_result = _fourier_bases(frames, len(kernel), stride)
    spectrum = _transform(of_signal, x.swapaxes(0, 1).reshape(frames, -1).astype(jnp.float32))
    spectrum = spectrum.reshape(len(of_signal), -1, channels) @ jnp.tensordot(of_kernel, kernel, 1)
    y = _transform(to_result.T, spectrum.reshape(len(of_signal), -1))
    return y.reshape(-1, batch, joints, kernel.shape[-1]).swapaxes(0, 1).astype(x.dtype)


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
        return (y.reshape(-1, self.features) + bias.astype(x.dtype)).reshape(y.shape)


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
