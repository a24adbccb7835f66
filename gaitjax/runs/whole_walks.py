"""Walks of any length through a `FrameSet`, in pieces of one shape, so that it compiles once."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from gaitjax.kernels import device
from gaitjax.modalities.base import Modality, Settings
from gaitjax.models.frame_sets import FrameSet, Present
from gaitjax.runs.networks import Variables

_FRAMES_PER_PIECE = 8
_CALLS_PER_BLOCK = 32
_in_groups = partial(itertools.batched, strict=False)


class _Piece(NamedTuple):
    walk: int
    frames: np.ndarray
    present: Bool[np.ndarray, " frames"]


def _filled(group: Sequence[Any], size: int) -> list[Any]:
    return [*group, *[group[-1]] * (size - len(group))]


class WholeWalks:
    """`compiled` compiles a function, and `finish` averages the outputs of a batch's views."""

    def __init__(
        self,
        network: FrameSet,
        modality: Modality,
        test: Settings,
        compiled: Callable[[Callable[..., Any]], Callable[..., Any]],
        finish: Callable[[Array, int], Array],
    ) -> None:
        self._modality, self._limit, self._context = modality, test["frames"], network.context
        # Longer where pieces overlap, so that an eighth of the work is repeated.
        self._size = _FRAMES_PER_PIECE * max(2 * network.context, 1)
        self._batch, self._head_batch = device.pieces_per_call(self._size), device.embedding_batch()
        own = slice(self._context, self._context + self._size)

        def maxima(variables: Variables, clips: Array, present: Present) -> Any:
            def largest(x: Array) -> Array:
                counted = jnp.expand_dims(present[:, own], range(2, x.ndim))
                return jnp.where(counted, x[:, own], -jnp.inf).max(1)

            views = modality.test_views(clips, test)
            found = [network.apply(variables, view, present, method="per_frame") for view in views]
            return jax.tree.map(largest, found)

        def head(variables: Variables, walks: list[Any]) -> Array:
            views = jax.tree.map(lambda *leaves: jnp.stack(leaves), *walks)
            outputs: Any = [network.apply(variables, view, method="head") for view in views]
            return finish(jnp.concatenate(outputs), len(walks))

        self.maxima, self._head = compiled(maxima), compiled(head)
        # The pieces and the frames in one call of `maxima`.
        self.shape = self._batch, self._size + 2 * self._context

    def __call__(
        self, variables: Variables, walks: Sequence[np.ndarray]
    ) -> Iterator[Float[np.ndarray, "walks ..."]]:
        """The outputs, in order, a few walks at a time."""
        by_walk = itertools.groupby(self._of_pieces(variables, walks), lambda found: found[0])
        for group in _in_groups((_largest(pieces) for _, pieces in by_walk), self._head_batch):
            yield np.asarray(self._head(variables, _filled(group, self._head_batch)))[: len(group)]

    def _pieces(self, walks: Sequence[np.ndarray]) -> Iterator[_Piece]:
        for number, whole in enumerate(walks):
            walk = np.asarray(whole)[: self._limit or None]
            if not len(walk):
                self._modality.checked(walk[None])
            for start in range(0, len(walk), self._size):
                wanted = start + np.arange(-self._context, self._size + self._context)
                there = wanted.clip(0, len(walk) - 1)
                yield _Piece(number, walk[there], wanted == there)

    def _of_pieces(
        self, variables: Variables, walks: Sequence[np.ndarray]
    ) -> Iterator[tuple[int, Any]]:
        def run(group: Sequence[_Piece]) -> Any:
            _, frames, present = zip(*_filled(group, self._batch), strict=True)
            clips = np.concatenate([self._modality.checked(piece[None]) for piece in frames])
            return jax.device_get(self.maxima(variables, clips, np.stack(present)))

        for block in _in_groups(_in_groups(self._pieces(walks), self._batch), _CALLS_PER_BLOCK):
            for group, maxima in zip(block, device.overlapped(run, block), strict=True):
                for row, piece in enumerate(group):
                    yield piece.walk, jax.tree.map(partial(np.take, indices=row, axis=0), maxima)


def _largest(pieces: Iterator[tuple[int, Any]]) -> Any:
    _, largest = next(pieces)
    for _, maxima in pieces:
        largest = jax.tree.map(np.maximum, largest, maxima)
    return largest
