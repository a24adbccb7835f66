"""A training's state as an accelerator holds it between steps."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gaitjax.kernels import device

# The small arrays as one vector, and the others.
Packed = tuple[Float[Array, " values"], list[Array]]
_SMALL = 1 << 16
# cuDNN reads a kernel, and writes its gradient, with the last axis first.
_TO_CUDNN, _FROM_CUDNN = (3, 0, 1, 2), (1, 2, 3, 0)


class Packing:
    """Hundreds of small arrays would take a launch each to update, and kernels a transposition."""

    def __init__(self, like: Any) -> None:
        self._like = jax.tree.leaves(jax.eval_shape(lambda tree: tree, like))
        self._structure: Any = jax.tree.structure(like)
        self._packs = device.tuned_for_accelerator()

    def _is_small(self, leaf: Any) -> bool:
        return self._packs and leaf.dtype == "float32" and leaf.size <= _SMALL

    def _turned(self, leaf: Any, axes: tuple[int, ...]) -> Any:
        return leaf.transpose(axes) if self._packs and leaf.ndim == 4 else leaf

    def pack(self, tree: Any, numpy: Any = jnp) -> Packed:
        """With `numpy=np`, this stays on the host."""
        pairs = list(zip(self._like, self._structure.flatten_up_to(tree), strict=True))
        small = [numpy.ravel(leaf) for like, leaf in pairs if self._is_small(like)]
        others = [numpy.asarray(leaf) for like, leaf in pairs if not self._is_small(like)]
        vector = numpy.concatenate([np.zeros(0, np.float32), *small], dtype=np.float32)
        return vector, [self._turned(leaf, _TO_CUDNN) for leaf in others]

    def unpack(self, packed: Packed) -> Any:
        vector, others, start, leaves = packed[0], iter(packed[1]), 0, []
        for like in self._like:
            if self._is_small(like):
                end = start + math.prod(like.shape)
                leaves.append(vector[start:end].reshape(like.shape))
                start = end
            else:
                leaves.append(self._turned(next(others), _FROM_CUDNN))
        return self._structure.unflatten(leaves)
