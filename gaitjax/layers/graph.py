"""Graph convolution over the joints of each frame."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from gaitjax.layers.convolution import Clip


class GraphConv(nn.Module):
    """Equation 1: Σ_d (x W_d + b_d) A_d, with one matrix A_d for each graph distance d."""

    features: int
    adjacency: Float[Array, "hops joints joints"]

    @nn.compact
    def __call__(self, x: Clip) -> Clip:
        hops = len(self.adjacency)
        he_normal = nn.initializers.normal((2 / (hops * self.features)) ** 0.5)
        kernel = self.param("kernel", he_normal, (hops, x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (hops, self.features))
        by_hop = jnp.einsum("ntvc,dcf->ntvdf", x, kernel.astype(x.dtype)) + bias.astype(x.dtype)
        return jnp.einsum("ntvdf,dvw->ntwf", by_hop, self.adjacency.astype(x.dtype))
