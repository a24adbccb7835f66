"""Products, scales and shifts of the channels, gathered until something needs their result.

A 1×1 convolution and the BatchNorm after it so become one product. If that product widens, even
the batch statistics come from its narrow input, and the wide array is written only once.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from gaitjax.kernels import device, moments
from gaitjax.kernels.moments import Channels
from gaitjax.kernels.products import project

# From this much widening on, the input's covariance is cheaper than the output's variance.
FOLD_FROM_RATIO = 4


def _rows(x: Float[Array, "... channels"]) -> Float[Array, "rows channels"]:
    """XLA sums over one axis faster than over several."""
    return x.reshape(-1, x.shape[-1]).astype(jnp.float32)


@dataclass(eq=False)
class Source:
    """`x`, or `x @ kernel`. Several sums may share it, and its statistics are taken once."""

    x: Float[Array, "... a"]
    kernel: Float[Array, "a b"] | None = None

    @cached_property
    def _moments(self) -> tuple[Channels, Channels]:
        if self.kernel is not None and self.kernel.shape[1] < FOLD_FROM_RATIO * len(self.kernel):
            self.x, self.kernel = project(self.x, self.kernel), None
        elif self.kernel is None and device.on_cpu():
            self.x = device.kept(_rows(self.x))
        rows = self.x.reshape(-1, self.x.shape[-1])
        if self.kernel is None:
            return moments.mean_and_variance(rows)
        return moments.of_product(rows, self.kernel.astype(jnp.float32))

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
            kernel = jnp.concatenate([term.scaled(term.source.kernel) for term in products])
            parts, shift = [project(x, kernel, shift)], None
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
