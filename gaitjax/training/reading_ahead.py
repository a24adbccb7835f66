"""Reading batches from a disk while earlier steps run."""

import os
from collections.abc import Callable, Iterator
from typing import Any

_LAST_STEP = 2**31 - 1
_BATCHES = 8


class ReadAhead:
    """A batch depends on its step alone, so there is no place in the data to store or restore."""

    def __init__(self, batch_of: Callable[[int], Any]) -> None:
        self._batch_of, self._next = batch_of, -1
        self._batches: Any = None

    def take(self, first: int, count: int) -> Iterator[Any]:
        import grain

        if first != self._next:
            self.close()
            threads = grain.ReadOptions(min(os.cpu_count() or 1, _BATCHES), _BATCHES)
            steps = grain.MapDataset.range(first, _LAST_STEP)
            self._batches = iter(steps.map(self._batch_of).to_iter_dataset(threads))
        for self._next in range(first + 1, first + count + 1):
            yield next(self._batches)

    def close(self) -> None:
        if self._batches is not None:
            self._batches.close()
        self._batches, self._next = None, -1
