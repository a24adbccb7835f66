"""Graph convolution over the joints of each frame."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from gaitjax import devices
from gaitjax.layers.pointwise import FOLD_FROM_RATIO, normalised_projection
from gaitjax.layers.products import mix, project

Frames = Float[Array, "frames joints channels"]
Adjacency = Float[Array, "hops joints joints"]
Kernel = Float[Array, "hops channels features"]
# From this width on, a CPU gains more from the fewer operations than it loses by transposing.
FACTORED_FROM_CHANNELS = 16


def as_one_product(x: Frames, adjacency: Adjacency, kernel: Kernel) -> Frames:
    """Over (joints × channels), with the matrix Σ_d A_d ⊗ W_d."""
    matrix = sum(map(jnp.kron, adjacency, kernel))
    y = project(x.reshape(len(x), -1), jnp.asarray(matrix, x.dtype))
    return y.reshape(*x.shape[:2], -1)


def neighbourhoods(x: Frames, adjacency: Adjacency) -> Frames:
    """Each joint's sums over its neighbours at each distance, side by side."""
    frames, joints, channels = x.shape
    stacked = adjacency.swapaxes(1, 2).reshape(-1, joints).astype(x.dtype)
    sums = mix(stacked, x.swapaxes(0, 1).reshape(joints, -1)).reshape(-1, joints, frames, channels)
    return sums.transpose(2, 1, 0, 3).reshape(frames, joints, -1)


def factored(x: Frames, adjacency: Adjacency, kernel: Kernel) -> Frames:
    weights = kernel.reshape(-1, kernel.shape[-1]).astype(x.dtype)
    return project(neighbourhoods(x, adjacency), weights)


class GraphConv(nn.Module):
    """Equation 1: Σ_d (x W_d + b_d) A_d, over the graph distances d in `adjacency`; then `norm`."""

    features: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch frames joints channels"], adjacency: Adjacency, norm: nn.Module
    ) -> Float[Array, "batch frames joints features"]:
        hops, channels = len(adjacency), x.shape[-1]
        he_normal = nn.initializers.normal((2 / (hops * self.features)) ** 0.5)
        kernel = self.param("kernel", he_normal, (hops, channels, self.features))
        bias = self.param("bias", nn.initializers.zeros, (hops, self.features))
        frames = x.reshape(-1, *x.shape[2:])
        if self.features >= FOLD_FROM_RATIO * hops * (channels + 1):
            # A channel of ones carries the bias, which then is part of the kernel.
            with_ones = jnp.pad(frames, ((0, 0), (0, 0), (0, 1)), constant_values=1)
            narrow = neighbourhoods(with_ones, adjacency).reshape(*x.shape[:3], -1)
            kernel = jnp.concatenate([kernel, bias[:, None]], axis=1).reshape(-1, self.features)
            return normalised_projection(narrow, kernel, jnp.zeros(self.features), norm)

        wide = devices.on_cpu() and channels >= FACTORED_FROM_CHANNELS
        y = (factored if wide else as_one_product)(frames, adjacency, kernel)
        offset = (adjacency.sum(1)[:, :, None] * bias[:, None, :]).sum(0).astype(x.dtype)
        return norm(devices.kept(y.reshape(*x.shape[:3], -1) + offset)).astype(x.dtype)
