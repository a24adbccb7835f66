"""Convolution along the frames as three matrix products, which a CPU differentiates quickly.

A clip is padded to 2n frames and folded about their middle, into its even half and its odd half
in reverse. One n × n matrix, the DCT-IV, then gives the cosine and the sine parts of n frequencies,
and the convolution acts on each frequency by itself.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gaitjax.kernels import device
from gaitjax.kernels.sparse import sparse_sums

Clip = Float[Array, "batch frames joints channels"]
Spectrum = Float[Array, "frequencies signals 2 channels"]


class Window(NamedTuple):
    """The frames `[:frames:stride]` out of 2 × `frequencies`. The others are 0."""

    frequencies: int
    batch: int
    frames: int
    joints: int
    stride: int = 1


def _angles(frequencies: int, times: np.ndarray) -> Float[np.ndarray, "frequencies times"]:
    return np.pi / frequencies * np.outer(np.arange(frequencies) + 0.5, times)


def _cosine_transform(x: Spectrum) -> Spectrum:
    """Twice in a row, it multiplies by n / 2."""
    basis = np.cos(_angles(len(x), np.arange(len(x)) + 0.5)).astype(np.float32)
    return jnp.matmul(basis, x.reshape(len(x), -1)).reshape(x.shape)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def to_spectrum(window: Window, x: Clip) -> Spectrum:
    identity = np.eye(2 * window.frequencies, window.frames, dtype=np.float32)
    early, late = np.split(identity[:, :: window.stride], 2)
    fold = np.stack([late + early[::-1], late[::-1] - early], axis=1).reshape(len(identity), -1)
    halves = sparse_sums(fold != 0, fold, x).reshape(len(x), -1, 2, *x.shape[2:])
    halves = halves.transpose(1, 0, 3, 2, 4).reshape(window.frequencies, -1, 2, x.shape[-1])
    # With an even number of signals, all frequencies of one would compete for the same cache lines.
    halves = jnp.pad(halves, ((0, 0), (0, 1 - halves.shape[1] % 2), (0, 0), (0, 0)))
    return _cosine_transform(device.row_major(halves))


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def from_spectrum(window: Window, spectrum: Spectrum) -> Clip:
    """The transpose of `to_spectrum`, and n times its inverse."""
    halves = _cosine_transform(spectrum)[:, : window.batch * window.joints]
    even, odd = jnp.unstack(halves.reshape(len(halves), window.batch, window.joints, 2, -1), axis=3)
    padded = jnp.concatenate([even[::-1] - odd, even + odd[::-1]])
    return padded[: window.frames : window.stride].swapaxes(0, 1)


to_spectrum.defvjp(
    lambda window, x: (to_spectrum(window, x), None),
    lambda window, _, gradient: (from_spectrum(window, gradient),),
)
from_spectrum.defvjp(
    lambda window, spectrum: (from_spectrum(window, spectrum), None),
    lambda window, _, gradient: (to_spectrum(window, gradient),),
)


def _response(
    kernel: Float[Array, "taps a b"], before: int, frequencies: int
) -> Float[Array, "frequencies 2*a 2*b"]:
    """At each frequency, the complex product with the kernel as a real matrix, over n."""
    taps, channels, features = kernel.shape
    angles = _angles(frequencies, np.arange(taps) - before)
    # Reversing the odd half turns every other sine over.
    cos, sin = np.cos(angles), np.sin(angles) * (-1) ** np.arange(frequencies)[:, None]
    turns = np.stack([cos, -sin, sin, cos], axis=1).astype(np.float32) / frequencies
    blocks = device.kept(jnp.matmul(turns.reshape(-1, taps), kernel.reshape(taps, -1)))
    blocks = blocks.reshape(frequencies, 2, 2, channels, features).swapaxes(2, 3)
    return blocks.reshape(frequencies, 2 * channels, 2 * features)


def convolution(
    x: Float[Array, "batch frames joints a"],
    kernel: Float[Array, "taps a b"],
    stride: int,
    before: int,
) -> Float[Array, "batch strided joints b"]:
    """With `before` zeros in front, and as many behind as keep the length."""
    batch, frames, joints, _ = x.shape
    # With this much padding, what wraps around is 0.
    frequencies = (frames + max(before, len(kernel) - 1 - before) + 1) // 2
    window = Window(frequencies, batch, frames, joints)
    spectrum = to_spectrum(window, x.astype(jnp.float32))
    spectrum = spectrum.reshape(*spectrum.shape[:2], -1) @ _response(kernel, before, frequencies)
    spectrum = spectrum.reshape(*spectrum.shape[:2], 2, -1)
    return from_spectrum(window._replace(stride=stride), spectrum).astype(x.dtype)
