"""Graph convolution over the joints of each frame."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from gaitjax.layers.pointwise import project


class GraphConv(nn.Module):
    """Equation 1: Σ_d (x W_d + b_d) A_d, over the graph distances d in `adjacency`."""

    features: int

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "batch frames joints channels"],
        adjacency: Float[Array, "hops joints joints"],
    ) -> Float[Array, "batch frames joints features"]:
        hops, joints, _ = adjacency.shape
        channels = x.shape[-1]
        he_normal = nn.initializers.normal((2 / (hops * self.features)) ** 0.5)
        kernel = self.param("kernel", he_normal, (hops, channels, self.features))
        bias = self.param("bias", nn.initializers.zeros, (hops, self.features))
        # One product over (joints × channels), with the matrix Σ_d A_d ⊗ W_d.
        matrix = sum(
            a[:, None, :, None] * w[None, :, None, :]
            for a, w in zip(adjacency, kernel, strict=True)
        )
        matrix = jnp.reshape(matrix, (joints * channels, -1)).astype(x.dtype)
        offset = (adjacency.sum(1)[:, :, None] * bias[:, None, :]).sum(0).astype(x.dtype)
        y = project(x.reshape(*x.shape[:2], -1), matrix)
        return y.reshape(*x.shape[:3], -1) + offset
