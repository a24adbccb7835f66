"""Walks of any length through a `FrameSet`, in pieces of one shape, so that it compiles once."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from gaitjax.kernels import device, hoisting
from gaitjax.modalities.base import Modality, Settings
from gaitjax.models.frame_sets import Clips, FrameSet, Parts, Present
from gaitjax.runs.networks import Variables

Function = Callable[..., Any]
Owners = Int[Array | np.ndarray, " pieces"]
# Where pieces overlap, they are this many times as long as what they share.
_PER_SHARED_FRAME = 8


class _Call(NamedTuple):
    """Pieces of some of a group's walks."""

    group: int
    walks: Sequence[np.ndarray]
    owners: Owners
    starts: Int[np.ndarray, " pieces"]


class WholeWalks:
    """`fast` rewrites a function, `compiled` compiles it, and `finish` averages over views."""

    def __init__(
        self,
        network: FrameSet,
        modality: Modality,
        test: Settings,
        fast: Callable[[Function], Function],
        compiled: Callable[[str, Function], Function],
        finish: Callable[[Array, int], Array],
    ) -> None:
        self._modality, self._limit, context = modality, test["frames"], network.context
        self._size, self._pieces, self._walks = device.whole_walks(_PER_SHARED_FRAME * 2 * context)
        self._offsets, own = np.arange(-context, self._size + context), context + self._size

        def maxima(variables: Variables, clips: Clips, present: Present) -> Any:
            def largest(x: Array) -> Array:
                counted = jnp.expand_dims(present[:, context:own], range(2, x.ndim))
                return jnp.where(counted, x[:, context:own], -jnp.inf).max(1)

            views = modality.test_views(clips, test)
            found = [network.apply(variables, view, present, method="per_frame") for view in views]
            return jax.tree.map(largest, found)

        def head(variables: Variables, by_walk: Any, walks: Array) -> Parts:
            # A row without a walk holds -inf.
            views = jax.tree.map(lambda x: x[jnp.arange(self._walks) % walks], by_walk)
            outputs: Any = [network.apply(variables, view, method="head") for view in views]
            return finish(jnp.concatenate(outputs), self._walks)

        def products(variables: Variables) -> list[Array]:
            return hoisting.products_of_weights(fast(maxima), variables, *self._inputs)

        frames = self._pieces, len(self._offsets)
        clips = jax.ShapeDtypeStruct((*frames, *modality.main_feature.shape[1:]), "float32")
        self._inputs = clips, jax.ShapeDtypeStruct(frames, bool)
        self._products, self._head = compiled("products", products), compiled("head", fast(head))
        self._maxima = compiled("maxima", partial(hoisting.given, fast(maxima)))

    def __call__(
        self, variables: Variables, walks: Sequence[np.ndarray]
    ) -> Iterator[Float[np.ndarray, "walks ..."]]:
        """The outputs, in order, a few walks at a time."""
        maxima_of = partial(self._maxima, self._products(variables), variables)
        done = device.overlapped(partial(self._run, maxima_of), self._calls(walks))
        for _, group in itertools.groupby(done, lambda found: found[0].group):
            by_walk = None
            for call, maxima in group:
                by_walk = _merged(by_walk or _lowest(maxima, self._walks), maxima, call.owners)
            count = len(call.walks)
            yield np.asarray(self._head(variables, by_walk, count))[:count]

    def programs(self, variables: Variables) -> list[tuple[Any, tuple[Any, ...]]]:
        """Each compiled function that a call runs, and arguments of its shapes."""
        arguments = jax.eval_shape(self._products, variables), variables, *self._inputs
        maxima = jax.eval_shape(self._maxima, *arguments)
        by_walk = _lowest.eval_shape(maxima, self._walks)
        return [
            (self._products, (variables,)),
            (self._maxima, arguments),
            (_merged, (by_walk, maxima, np.zeros(self._pieces, np.int32))),
            (self._head, (variables, by_walk, np.int32(1))),
        ]

    def _calls(self, walks: Sequence[np.ndarray]) -> Iterator[_Call]:
        for number, whole in enumerate(itertools.batched(walks, self._walks, strict=False)):
            group = [np.asarray(walk)[: self._limit or None] for walk in whole]
            if not len(shortest := min(group, key=len)):
                self._modality.checked(shortest[None])
            owners, starts = np.transpose(
                [(n, at) for n, walk in enumerate(group) for at in range(0, len(walk), self._size)]
            )
            for first in range(0, len(owners), self._pieces):
                # The last piece fills up the last call, and changes no maximum.
                chosen = np.minimum(first + np.arange(self._pieces), len(owners) - 1)
                yield _Call(number, group, owners[chosen], starts[chosen])

    def _run(self, maxima_of: Function, call: _Call) -> tuple[_Call, Any]:
        clips, present = [], []
        for owner in np.unique(call.owners):
            walk, starts = call.walks[owner], call.starts[call.owners == owner]
            wanted = starts[:, None] + self._offsets
            there = wanted.clip(0, len(walk) - 1)
            clips.append(self._modality.checked(walk[there]))
            present.append(wanted == there)
        return call, maxima_of(np.concatenate(clips), np.concatenate(present))


@jax.jit(static_argnums=1)
def _lowest(like: Any, walks: int) -> Any:
    return jax.tree.map(lambda x: jnp.full((walks, *x.shape[1:]), -jnp.inf, x.dtype), like)


@jax.jit(donate_argnums=0)
def _merged(by_walk: Any, by_piece: Any, owners: Owners) -> Any:
    return jax.tree.map(
        lambda old, new: old.at[owners].max(new, indices_are_sorted=True), by_walk, by_piece
    )
