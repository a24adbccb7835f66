"""Image convolutions with square kernels, and their transposes.

On a CPU, XLA's gradients of these are up to 50 times slower than the convolutions themselves, so
they are written as matrix products. `kept` stops XLA from folding a transpose back into the product
that it was taken out of.
"""

import itertools
from functools import partial

import jax
import jax.numpy as jnp

from gaitjax.kernels import device, tiles, unfolded, winograd
from gaitjax.kernels.device import kept
from gaitjax.kernels.pixels import (
    Geometry,
    Images,
    Kernel,
    bordered,
    padded_blocks,
    regroup,
    taps_of_blocks,
)
from gaitjax.layers.convolution import CHANNELS_LAST

# Up to this many taps on a grey image, a CPU sums them inside the pass that reads the result.
_MOST_FUSED_TAPS = 25


def _forward(geometry: Geometry, x: Images, kernel: Kernel) -> Images:
    strides = [geometry.stride] * 2
    return jax.lax.conv_general_dilated(
        x, kernel, strides, geometry.padding, None, None, CHANNELS_LAST
    )


def _in_the_next_pass(geometry: Geometry, x: Images, kernel: Kernel) -> Images:
    x, size = device.stored(bordered(x, geometry.borders(len(kernel)))), len(kernel)
    height, width = (side - size + 1 for side in x.shape[1:3])
    taps = itertools.product(range(size), repeat=2)
    return jnp.asarray(sum(x[:, a : a + height, b : b + width] * kernel[a, b] for a, b in taps))


def _kernel_gradient(geometry: Geometry, x: Images, gradient: Images, kernel: Kernel) -> Kernel:
    """One matrix product per tap, over blocks of stride × stride pixels."""
    if not device.on_cpu():
        return jax.linear_transpose(partial(_forward, geometry, x), kernel)(gradient)[0]
    _, height, width, wide = gradient.shape
    size, stride, taps = len(kernel), geometry.stride, geometry.taps(len(kernel))
    blocks, gradient = kept(padded_blocks(geometry, x, size)), gradient.reshape(-1, wide)
    shifted = [
        blocks[:, a : a + height, b : b + width].reshape(len(gradient), -1)
        for a in range(taps)
        for b in range(taps)
    ]
    # Transposes whichever is smaller: the inputs, or the gradient and then the result.
    if len(shifted) * shifted[0].size < 2 * (gradient.size + kernel.size):
        by_tap = jnp.concatenate([kept(inputs.T) for inputs in shifted]) @ gradient
    else:
        by_channel = kept(gradient.T)
        by_tap = jnp.stack(kept([by_channel @ inputs for inputs in shifted])).swapaxes(1, 2)
    whole = (taps * stride, taps * stride, *kernel.shape[2:])
    return regroup(by_tap, (taps, taps, stride, -1), whole, 1)[:size, :size]


def _backward(geometry: Geometry, y: Images, kernel: Kernel) -> Images:
    size, stride = len(kernel), geometry.stride
    if not device.on_cpu():
        image = jax.ShapeDtypeStruct((len(y), *geometry.image, kernel.shape[2]), y.dtype)
        return jax.linear_transpose(lambda x: _forward(geometry, x, kernel), image)(y)[0]
    if stride == 1:
        padding = tuple((size - 1 - before, size - 1 - after) for before, after in geometry.padding)
        turned = kept(kernel[::-1, ::-1].swapaxes(2, 3))
        return _forward(geometry._replace(padding=padding), y, turned)
    batch, height, width, wide = y.shape
    by_tap, last = taps_of_blocks(geometry, kernel), geometry.taps(size) - 1
    blocks = sum(
        bordered(
            (y.reshape(-1, wide) @ by_tap[a, b].T).reshape(batch, height, width, -1),
            [(a, last - a), (b, last - b)],
        )
        for a in range(last + 1)
        for b in range(last + 1)
    )
    rows, columns = height + last, width + last
    shapes = (batch, rows, columns, stride, -1), (batch, stride * rows, stride * columns, -1)
    padded = regroup(kept(jnp.asarray(blocks)), *shapes, 2)
    return bordered(padded, [(-before, -after) for before, after in geometry.borders(size)])


_convolution = jax.custom_vjp(_forward, (0,))
_convolution.defvjp(
    lambda at, x, kernel: (_forward(at, x, kernel), (x, kernel)),
    lambda at, saved, g: (_backward(at, g, saved[1]), _kernel_gradient(at, saved[0], g, saved[1])),
)
_transposed = jax.custom_vjp(_backward, (0,))
_transposed.defvjp(
    lambda at, y, kernel: (_backward(at, y, kernel), (y, kernel)),
    lambda at, saved, g: (_forward(at, g, saved[1]), _kernel_gradient(at, g, *saved)),
)


def convolution(geometry: Geometry, x: Images, kernel: Kernel, training: bool) -> Images | None:
    """None where the device's own is the fastest."""
    if not device.on_cpu():
        return unfolded.convolution(geometry, x, kernel) if unfolded.suits(kernel) else None
    if tiles.suits(geometry, x, kernel):
        return tiles.convolution(x, kernel)
    grey = (geometry.stride, x.shape[3], x.dtype) == (1, 1, "float32")
    if grey and not training and len(kernel) ** 2 <= _MOST_FUSED_TAPS:
        return _in_the_next_pass(geometry, x, kernel)
    # Only training reads a kernel often enough to repay transforming it.
    by_winograd = training and winograd.suits(geometry, kernel)
    return (winograd.convolution if by_winograd else _convolution)(geometry, x, kernel)


def transposed(geometry: Geometry, y: Images, kernel: Kernel, training: bool) -> Images:
    if not device.on_cpu():
        # XLA's own gradient of the kernel would transpose both of its operands.
        return (unfolded.transposed if unfolded.suits(kernel) else _transposed)(geometry, y, kernel)
    by_winograd = training and winograd.suits(geometry, kernel)
    return (winograd.transposed if by_winograd else _transposed)(geometry, y, kernel)
