"""Graph convolution over the joints of each frame."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from gaitjax import devices
from gaitjax.layers.pointwise import project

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


def factored(x: Frames, adjacency: Adjacency, kernel: Kernel) -> Frames:
    frames, joints, channels = x.shape
    by_joint = x.swapaxes(0, 1).reshape(joints, -1)
    y = sum(
        project((a.T @ by_joint).reshape(-1, channels), w)
        for a, w in zip(adjacency.astype(x.dtype), kernel.astype(x.dtype), strict=True)
    )
    return jnp.reshape(y, (joints, frames, -1)).swapaxes(0, 1)


class GraphConv(nn.Module):
    """Equation 1: Σ_d (x W_d + b_d) A_d, over the graph distances d in `adjacency`."""

    features: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch frames joints channels"], adjacency: Adjacency
    ) -> Float[Array, "batch frames joints features"]:
        hops, channels = len(adjacency), x.shape[-1]
        he_normal = nn.initializers.normal((2 / (hops * self.features)) ** 0.5)
        kernel = self.param("kernel", he_normal, (hops, channels, self.features))
        bias = self.param("bias", nn.initializers.zeros, (hops, self.features))
        wide = devices.on_cpu() and channels >= FACTORED_FROM_CHANNELS
        y = (factored if wide else as_one_product)(x.reshape(-1, *x.shape[2:]), adjacency, kernel)
        offset = (adjacency.sum(1)[:, :, None] * bias[:, None, :]).sum(0).astype(x.dtype)
        return (y.reshape(len(y), -1) + offset.ravel()).reshape(*x.shape[:3], -1)
