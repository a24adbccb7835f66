"""ResGCN-N39-R8: GaitGraph's network, and the paper's version with CSP and XBNBlock."""

from collections.abc import Callable
from functools import partial

import chex
import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from gaitjax.data import skeleton
from gaitjax.layers.blocks import ALL_BATCH_NORM, CSP, Basic, Block, Bottleneck, Norms
from gaitjax.layers.normalisation import BatchNorm, Norm, unit_length


class ResGCN(nn.Module):
    """The paper's Table 1. With the defaults, it is GaitGraph as released.

    `csp` and `norms` apply to the four bottlenecks that Table 1 calls BottleneckCSP_XBN. Every
    normalisation outside their three convolutions is `norms.other`.
    """

    input_norm: Norm = BatchNorm
    norms: Norms = ALL_BATCH_NORM
    block: Callable[..., nn.Module] = Bottleneck
    csp: bool = False
    graph: str = "column"
    width: int = 64
    reduction: int = 8
    embedding_size: int = 128
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, clips: Float[Array, "batch frames 17 3"]
    ) -> Float[Array, "batch embedding_size"]:
        chex.assert_shape(clips, (None, None, len(skeleton.JOINTS), None))
        adjacency = skeleton.adjacency(self.graph)
        width = self.width
        # Block 0. Pixels are normalised in float32: bfloat16 would round them to whole ones.
        x = self.input_norm(name="input_norm")(clips).astype(self.dtype)
        blocks: tuple[Callable[..., nn.Module], ...] = (
            # Block 1
            partial(Block, partial(Basic, width, self.norms.other)),
            self.bottleneck_csp_xbn(width),
            self.bottleneck_csp_xbn(width // 2),
            # Block 2
            self.bottleneck(2 * width, stride=2),
            self.bottleneck_csp_xbn(2 * width),
            self.bottleneck(4 * width, stride=2),
            self.bottleneck_csp_xbn(4 * width),
        )
        for index, block in enumerate(blocks):
            x = block(name=f"block{index}")(x, adjacency)
        # Block 3
        x = x.mean((1, 2), dtype=jnp.float32)
        x = nn.Dense(self.embedding_size, kernel_init=nn.initializers.normal(0.001), name="fcn")(x)
        return unit_length(x)

    @nn.nowrap
    def bottleneck(self, features: int, stride: int) -> Callable[..., nn.Module]:
        norms = Norms(*[self.norms.other] * 4)
        part = partial(self.block, features=features, inner=features // self.reduction, norms=norms)
        return partial(Block, part, stride)

    @nn.nowrap
    def bottleneck_csp_xbn(self, features: int) -> Callable[..., nn.Module]:
        width = features // 2 if self.csp else features
        part = partial(
            self.block, features=width, inner=features // self.reduction, norms=self.norms
        )
        block = partial(Block, part)
        return partial(CSP, block, self.norms.other) if self.csp else block
