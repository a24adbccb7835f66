"""Graph convolution over the joints of each frame."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from gaitjax import devices
from gaitjax.layers.pointwise import FOLD_FROM_RATIO, normalised_projection, total
from gaitjax.layers.products import project
from gaitjax.layers.sparse import sparse_product

Frames = Float[Array, "frames joints channels"]
Kernel = Float[Array, "hops channels features"]
# From this width on, a CPU gains more from the fewer operations than it loses in extra passes.
FACTORED_FROM_CHANNELS = 16


class Graph(NamedTuple):
    """One matrix per graph distance. `adjacency` is 0 where there is no edge."""

    edges: Bool[np.ndarray, "hops joints joints"]
    adjacency: Float[Array, "hops joints joints"]


def as_one_product(x: Frames, graph: Graph, kernel: Kernel) -> Frames:
    """Over (joints × channels), with the matrix Σ_d A_d ⊗ W_d."""
    matrix = jnp.asarray(sum(map(jnp.kron, graph.adjacency, kernel)))
    return project(x.reshape(len(x), -1), matrix).reshape(*x.shape[:2], -1)


def neighbourhoods(x: Frames, graph: Graph) -> Frames:
    """Each joint's sums over its neighbours at each distance, side by side."""
    frames, joints, _ = x.shape
    edges = graph.edges.transpose(2, 0, 1).reshape(-1, joints)
    weights = graph.adjacency.transpose(2, 0, 1).reshape(-1, joints)
    return sparse_product(edges, weights, x).reshape(frames, joints, -1)


def factored(x: Frames, graph: Graph, kernel: Kernel) -> Frames:
    return project(neighbourhoods(x, graph), kernel.reshape(-1, kernel.shape[-1]))


class GraphConv(nn.Module):
    """Equation 1: Σ_d (x W_d + b_d) A_d, over the graph distances d in `graph`; then `norm`."""

    features: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch frames joints channels"], graph: Graph, norm: nn.Module
    ) -> Float[Array, "batch frames joints features"]:
        hops, channels = len(graph.edges), x.shape[-1]
        he_normal = nn.initializers.normal((2 / (hops * self.features)) ** 0.5)
        kernel = self.param("kernel", he_normal, (hops, channels, self.features))
        bias = self.param("bias", nn.initializers.zeros, (hops, self.features))
        frames = x.reshape(-1, *x.shape[2:])
        if self.features >= FOLD_FROM_RATIO * hops * (channels + 1):
            # A channel of ones carries the bias, which then is part of the kernel.
            with_ones = jnp.pad(frames, ((0, 0), (0, 0), (0, 1)), constant_values=1)
            narrow = neighbourhoods(with_ones, graph).reshape(*x.shape[:3], -1)
            kernel = jnp.concatenate([kernel, bias[:, None]], axis=1).reshape(-1, self.features)
            return total(normalised_projection(narrow, kernel, jnp.zeros(self.features), norm))

        wide = devices.on_cpu() and channels >= FACTORED_FROM_CHANNELS
        y = (factored if wide else as_one_product)(frames, graph, kernel)
        offset = (graph.adjacency.sum(1)[:, :, None] * bias[:, None, :]).sum(0).astype(x.dtype)
        return norm(devices.kept(y.reshape(*x.shape[:3], -1) + offset)).astype(x.dtype)
