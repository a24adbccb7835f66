"""Products, scales and shifts of the channels, gathered until something needs their result.

A 1×1 convolution and the BatchNorm after it so become one product. If that product widens, even
the batch statistics come from its narrow input, and the wide array is written only once.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from gaitjax.kernels import device, moments
from gaitjax.kernels.products import ALIGNED, gram, project

Channels = Float[Array, " channels"]
# From this much widening on, the input's covariance is cheaper than the output's variance.
FOLD_FROM_RATIO = 4
_ONES_UP_TO = 32
_MOST_FUSED_PRODUCTS = 1 << 20


def _exact(a: Array, b: Array) -> Array:
    if not device.on_cpu() and a.size * b.shape[1] <= _MOST_FUSED_PRODUCTS:
        # As sums, it joins its neighbours' launch.
        return (a[..., None] * b).sum(-2)
    return jnp.matmul(a, b, precision=jax.lax.Precision.HIGHEST)


def _rows(x: Float[Array, "... channels"]) -> Float[Array, "rows channels"]:
    """XLA sums over one axis faster than over several."""
    return x.reshape(-1, x.shape[-1]).astype(jnp.float32)


@dataclass(eq=False)
class Source:
    """`x`, or `x @ kernel`. Several sums may share it, and its statistics are taken once."""

    x: Float[Array, "... a"]
    kernel: Float[Array, "a b"] | None = None
    # Whether the last channel of `x` is all ones, and the kernel's last row is 0.
    has_ones: bool = False

    @cached_property
    def _moments(self) -> tuple[Channels, Channels]:
        ratio = FOLD_FROM_RATIO if device.on_cpu() else 1 if "fold1" in device.ON else 2 if device.tries("fold2") else 4
        if self.kernel is not None and self.kernel.shape[1] < ratio * len(self.kernel):
            self.x, self.kernel = project(self.x, self.kernel), None
        elif self.kernel is None and device.on_cpu():
            self.x = device.kept(_rows(self.x))
        if self.kernel is None:
            return moments.mean_and_variance(self.x.reshape(-1, self.x.shape[-1]))
        in_one_pass = moments.in_one_pass(self.x)
        if in_one_pass and len(self.kernel) <= _ONES_UP_TO and device.tries("ones"):
            self._add_ones()
        rows = self.x.reshape(-1, len(self.kernel))
        if in_one_pass:
            products = gram(rows) / len(rows)
            mean = products[-1] if self.has_ones else _rows(rows).mean(0)
            covariance = products - jnp.outer(mean, mean)
        else:
            mean = _rows(rows).mean(0)
            # A covariance is flat in the mean, so its gradient needs no second pass over the batch.
            covariance = gram((rows - jax.lax.stop_gradient(mean)).astype(rows.dtype)) / len(rows)
        # The variance of a product is diag(WᵀΣW).
        variance = (_exact(covariance, self.kernel) * self.kernel).sum(0)
        return _exact(mean, self.kernel), jnp.maximum(variance, 0)

    def _add_ones(self) -> None:
        """The products that a GPU takes anyway then hold the mean, the shift and its gradient."""
        assert self.kernel is not None
        added = ALIGNED - len(self.kernel) % ALIGNED
        self.x = jnp.pad(self.x, [(0, 0)] * (self.x.ndim - 1) + [(0, added)], constant_values=1)
        self.kernel, self.has_ones = jnp.pad(self.kernel, ((0, added), (0, 0))), True

    @property
    def mean(self) -> Channels:
        return self._moments[0]

    @property
    def variance(self) -> Channels:
        return self._moments[1]


class Term(NamedTuple):
    source: Source
    scale: Channels | None = None

    def scaled(self, values: Any) -> Array:
        return values if self.scale is None else values * self.scale


@dataclass(frozen=True, eq=False)
class Affine:
    """The sum of the terms, plus `shift`."""

    terms: tuple[Term, ...]
    shape: tuple[int, ...]
    dtype: DTypeLike
    shift: Channels | None = None

    @classmethod
    def of(cls, x: Float[Array, "... a"], kernel: Float[Array, "a b"] | None = None) -> "Affine":
        shape = x.shape if kernel is None else (*x.shape[:-1], kernel.shape[1])
        return cls((Term(Source(x, kernel)),), shape, x.dtype)

    def plus(self, shift: Channels | None, *terms: Term) -> "Affine":
        shifts = [each for each in (self.shift, shift) if each is not None]
        return replace(
            self, terms=self.terms + terms, shift=reduce(add, shifts) if shifts else None
        )

    def times(self, scale: Channels) -> "Affine":
        terms = tuple(Term(term.source, term.scaled(scale)) for term in self.terms)
        return replace(self, terms=terms, shift=None if self.shift is None else self.shift * scale)

    def total(self, *, squared: bool = False) -> Channels:
        """Of one term's values, or of their squares, over all axes but the last."""
        (term,) = self.terms
        mean = term.scaled(term.source.mean) + (0 if self.shift is None else self.shift)
        if squared:
            mean = jnp.square(mean) + term.scaled(term.scaled(term.source.variance))
        return math.prod(self.shape[:-1]) * mean

    @cached_property
    def computed(self) -> Array:
        """One product makes all of the terms', so that only one wide array is written."""
        parts, shift = [], self.shift
        if products := [term for term in self.terms if term.source.kernel is not None]:
            x = jnp.concatenate([term.source.x for term in products], -1)
            kernels = [term.scaled(term.source.kernel) for term in products]
            ones = [n for n, term in enumerate(products) if term.source.has_ones]
            if ones and shift is not None:
                is_last = jnp.arange(len(kernels[ones[0]]))[::-1, None] == 0
                kernels[ones[0]], shift = jnp.where(is_last, shift, kernels[ones[0]]), None
            parts, shift = [project(x, jnp.concatenate(kernels), shift)], None
        for term in (term for term in self.terms if term.source.kernel is None):
            rows = term.source.x.reshape(-1, self.shape[-1])
            both = term.scale is not None and shift is not None
            if both and moments.in_one_pass(rows) and rows.dtype == self.dtype:
                rows, shift = moments.scaled_and_shifted(rows, term.scale, shift), None
            else:
                rows = term.scaled(_rows(rows))
                rows, shift = rows if shift is None else rows + shift, None
            parts.append(rows.astype(self.dtype).reshape(self.shape))
        return reduce(add, parts).astype(self.dtype)


@dataclass(frozen=True, eq=False)
class Squared:
    root: Affine

    @cached_property
    def computed(self) -> Array:
        return jnp.square(self.root.computed)
