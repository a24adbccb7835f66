"""Image convolutions without bias, padded by one pixel: 3×3 of stride 1, and 4×4 of stride 2.

XLA's gradients of these are up to 50 times slower than the convolutions themselves on a CPU, so
there they are written as matrix products. `devices.kept` stops XLA from folding a transpose back
into the product that it was taken out of.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from gaitjax import devices
from gaitjax.layers import winograd
from gaitjax.layers.pixels import Images, Kernel, padded_blocks, regroup, taps_of_blocks

# From this many input channels on, fewer multiplications repay more passes over the data.
WINOGRAD_FROM_CHANNELS = 64


def _stride(kernel: Kernel) -> int:
    return len(kernel) // 2


def plain_convolution(x: Images, kernel: Kernel) -> Images:
    stride = _stride(kernel)
    return jax.lax.conv_general_dilated(
        x, kernel, (stride, stride), ((1, 1), (1, 1)), dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def plain_transposed(y: Images, kernel: Kernel) -> Images:
    stride = _stride(kernel)
    return jax.lax.conv_transpose(y, kernel, (stride, stride), "SAME", transpose_kernel=True)


def _kernel_gradient(x: Images, gradient: Images, kernel: Kernel) -> Kernel:
    """One matrix product per tap, over blocks of stride × stride pixels."""
    _, height, width, wide = gradient.shape
    stride = _stride(kernel)
    taps = len(kernel) // stride
    blocks, gradient = devices.kept(padded_blocks(x, stride)), gradient.reshape(-1, wide)
    shifted = [
        blocks[:, a : a + height, b : b + width].reshape(len(gradient), -1)
        for a in range(taps)
        for b in range(taps)
    ]
    # Transposes whichever is smaller: the inputs, or the gradient and then the result.
    if len(shifted) * shifted[0].size < 2 * (gradient.size + kernel.size):
        by_tap = jnp.concatenate([devices.kept(inputs.T) for inputs in shifted]) @ gradient
    else:
        by_channel = devices.kept(gradient.T)
        by_tap = jnp.stack(devices.kept([by_channel @ inputs for inputs in shifted])).swapaxes(1, 2)
    return regroup(by_tap, (taps, taps, stride, -1), kernel.shape, 1)


def _transposed(y: Images, kernel: Kernel) -> Images:
    if _stride(kernel) == 1:
        return plain_convolution(y, devices.kept(kernel[::-1, ::-1].swapaxes(2, 3)))
    batch, height, width, wide = y.shape
    by_tap = taps_of_blocks(kernel)
    blocks = sum(
        jnp.pad(
            (y.reshape(-1, wide) @ by_tap[a, b].T).reshape(batch, height, width, -1),
            ((0, 0), (a, 1 - a), (b, 1 - b), (0, 0)),
        )
        for a in range(2)
        for b in range(2)
    )
    padded_shape = (batch, 2 * height + 2, 2 * width + 2, -1)
    blocks = devices.kept(jnp.asarray(blocks))
    padded = regroup(blocks, (batch, height + 1, width + 1, 2, -1), padded_shape, 2)
    return padded[:, 1:-1, 1:-1]


fast_convolution = jax.custom_vjp(plain_convolution)
fast_convolution.defvjp(
    lambda x, kernel: (plain_convolution(x, kernel), (x, kernel)),
    lambda saved, g: (_transposed(g, saved[1]), _kernel_gradient(saved[0], g, saved[1])),
)
fast_transposed = jax.custom_vjp(_transposed)
fast_transposed.defvjp(
    lambda y, kernel: (_transposed(y, kernel), (y, kernel)),
    lambda saved, g: (plain_convolution(g, saved[1]), _kernel_gradient(g, *saved)),
)


def _suits_winograd(layer: nn.Module, kernel: Kernel, height: int, width: int) -> bool:
    """`height` and `width` are those of the larger image."""
    size, _, narrow, _ = kernel.shape
    # Only training reads a kernel often enough to repay transforming it.
    training = layer.is_mutable_collection("batch_stats") and not layer.is_initializing()
    whole_tiles = size == 4 and height % 4 == width % 4 == 0
    return devices.on_cpu() and training and whole_tiles and narrow >= WINOGRAD_FROM_CHANNELS


class Conv(nn.Module):
    """Size 3 keeps the image's size, and size 4 halves it."""

    features: int
    size: int
    kernel_init: nn.initializers.Initializer

    @nn.compact
    def __call__(self, x: Images) -> Images:
        shape = (self.size, self.size, x.shape[-1], self.features)
        kernel = self.param("kernel", self.kernel_init, shape).astype(x.dtype)
        if _suits_winograd(self, kernel, *x.shape[1:3]):
            return winograd.convolution(x, kernel)
        return (fast_convolution if devices.on_cpu() else plain_convolution)(x, kernel)


class ConvTranspose(nn.Module):
    """Doubles the image's size, as PyTorch's ConvTranspose2d(4, stride=2, padding=1) does."""

    features: int
    kernel_init: nn.initializers.Initializer

    @nn.compact
    def __call__(self, x: Images) -> Images:
        shape = (4, 4, self.features, x.shape[-1])
        kernel = self.param("kernel", self.kernel_init, shape).astype(x.dtype)
        if _suits_winograd(self, kernel, 2 * x.shape[1], 2 * x.shape[2]):
            return winograd.transposed(x, kernel)
        return (fast_transposed if devices.on_cpu() else plain_transposed)(x, kernel)
