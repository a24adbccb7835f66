"""The 4×4 convolution of stride 2 in 9/16 of the multiplications, by Winograd's F(2×2, 2×2).

Over blocks of 2 × 2 pixels, it has two taps and stride 1 along each axis. There, two results take
three products: d₀g₀ + d₁g₁ = m₀ + m₁ and d₁g₀ + d₂g₁ = m₁ + m₂, with
m = (d₀ - d₁)g₀, d₁(g₀ + g₁), (d₂ - d₁)g₁.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from gaitjax.kernels.device import stored
from gaitjax.kernels.pixels import Geometry, Images, Kernel, padded_blocks, taps_of_blocks

# From this many input channels on, fewer multiplications repay more passes over the data.
FROM_CHANNELS = 64


def suits(geometry: Geometry, kernel: Kernel) -> bool:
    size, _, narrow, _ = kernel.shape
    halves = (size, geometry.stride, geometry.padding) == (4, 2, ((1, 1), (1, 1)))
    return halves and narrow >= FROM_CHANNELS and all(side % 4 == 0 for side in geometry.image)


@jax.custom_vjp
def _times(tiles: Float[Array, "tiles a"], weights: Float[Array, "a b"]) -> Float[Array, "tiles b"]:
    return tiles @ weights


def _times_backward(inputs: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    tiles, weights = inputs
    # Transposes whichever is smaller: the weights, or the gradient and then the result.
    if len(tiles) >= weights.shape[1]:
        return gradient @ weights.T, tiles.T @ gradient
    return stored(weights @ stored(gradient.T)).T, tiles.T @ gradient


_times.defvjp(lambda *inputs: (_times(*inputs), inputs), _times_backward)


def _differences(blocks: Array, axis: int) -> list[Array]:
    end = blocks.shape[axis] - 2
    d = [jax.lax.slice_in_dim(blocks, first, end + first, 2, axis) for first in range(3)]
    return [d[0] - d[1], d[1], d[2] - d[1]]


def _sums(taps: Array) -> list[Array]:
    first, second = jnp.unstack(taps)
    return [first, first + second, second]


def _neighbours_added(m: list[Array]) -> list[Array]:
    return [m[0] + m[1], m[1] + m[2]]


def convolution(geometry: Geometry, x: Images, kernel: Kernel) -> Images:
    batch, height, width, narrow = x.shape
    wide = kernel.shape[-1]
    blocks, taps = stored(padded_blocks(geometry, stored(x), 4)), taps_of_blocks(geometry, kernel)

    def along_width(blocks: Array, taps: Array) -> Float[Array, "tiles 2 wide"]:
        m = [
            stored(_times(stored(d.reshape(-1, 4 * narrow)), stored(g)))
            for d, g in zip(_differences(blocks, 2), _sums(taps), strict=True)
        ]
        return jnp.stack(_neighbours_added(m), 1).reshape(-1, width // 2, wide)

    rows = _neighbours_added(
        list(map(along_width, _differences(blocks, 1), _sums(taps), strict=True))
    )
    return stored(jnp.stack(rows, 1).reshape(batch, height // 2, width // 2, wide))


def transposed(geometry: Geometry, y: Images, kernel: Kernel) -> Images:
    x = jnp.zeros((len(y), *geometry.image, kernel.shape[2]), y.dtype)
    return jax.vjp(lambda x: convolution(geometry, x, kernel), x)[1](y)[0]
