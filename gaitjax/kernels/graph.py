"""The graph convolution Σ_d (x W_d + b_d) A_d, without the wide array of each x W_d."""

import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from jaxtyping import Array, Bool, Float

from gaitjax.kernels import device
from gaitjax.kernels.affine import FOLD_FROM_RATIO, Affine
from gaitjax.kernels.products import project
from gaitjax.kernels.program import Atom, Program
from gaitjax.kernels.sparse import sparse_product

Clip = Float[Array, "batch frames joints channels"]
Adjacency = Float[Array, "hops joints joints"]
Edges = Bool[np.ndarray, "hops joints joints"]
# From this width on, a CPU gains more from the fewer operations than it loses in extra passes.
GATHERED_FROM_CHANNELS = 16


def neighbourhoods(x: Clip, adjacency: Adjacency, edges: Edges) -> Clip:
    """Each joint's sums over its neighbours at each distance, side by side."""
    joints = x.shape[2]
    pattern, weights = (a.transpose(2, 0, 1).reshape(-1, joints) for a in (edges, adjacency))
    return sparse_product(pattern, weights, x.reshape(-1, *x.shape[2:])).reshape(*x.shape[:3], -1)


def graph_convolution(
    x: Clip,
    kernel: Float[Array, "hops channels features"],
    bias: Float[Array, "hops features"],
    adjacency: Adjacency,
    edges: Edges,
) -> Array | Affine:
    """`adjacency` is 0 outside `edges`."""
    hops, channels, features = kernel.shape
    sparse = 0 < edges.sum(1).max() <= x.shape[2] / 2
    if sparse and features >= FOLD_FROM_RATIO * hops * (channels + 1):
        # A channel of ones carries the bias, which then is part of the kernel.
        with_ones = jnp.pad(x, ((0, 0), (0, 0), (0, 0), (0, 1)), constant_values=1)
        kernel = jnp.concatenate([kernel, bias[:, None]], axis=1).reshape(-1, features)
        return Affine.of(neighbourhoods(with_ones, adjacency, edges), kernel)
    if sparse and device.on_cpu() and channels >= GATHERED_FROM_CHANNELS:
        y = project(neighbourhoods(x, adjacency, edges), kernel.reshape(-1, features))
    else:
        # One product over (joints × channels), with the matrix Σ_d A_d ⊗ W_d.
        matrix = (adjacency[:, :, None, :, None] * kernel[:, None, :, None]).sum(0)
        matrix = matrix.reshape(x.shape[2] * channels, -1)
        y = project(x.reshape(-1, len(matrix)), matrix).reshape(*x.shape[:3], -1)
    offset = (adjacency.sum(1)[:, :, None] * bias[:, None, :]).sum(0)
    return device.kept(y + device.kept(offset.astype(x.dtype)))


def possibly_nonzero(program: Program, atom: Atom) -> Bool[np.ndarray, "*shape"]:
    """False only where a constant 0 makes the value 0, whatever the weights are."""
    if not isinstance(value := program.array(atom), Tracer):
        return np.asarray(value) != 0
    if product := program.made_by(atom, "mul"):
        first, second = (possibly_nonzero(program, factor) for factor in product.invars)
        return first & second
    if cast := program.made_by(atom, "convert_element_type"):
        return possibly_nonzero(program, cast.invars[0])
    if cut := program.made_by(atom, "slice"):
        starts, limits = cut.params["start_indices"], cut.params["limit_indices"]
        window = map(slice, starts, limits, cut.params["strides"] or [1] * len(starts), strict=True)
        return possibly_nonzero(program, cut.invars[0])[tuple(window)]
    return np.ones(atom.aval.shape, bool)
