"""Progress bars, on standard error."""

import sys
import threading
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


class _Bar(tqdm):
    """tqdm's own lock is for several processes, and would start one that outlives the call."""


_Bar.set_lock(threading.RLock())


def progress(items: Iterable[Any] | None, description: str, **options: Any) -> tqdm:
    """A bar with an ETA. Quick jobs show none, and a log file gets a line twice a minute."""
    interval = 0.2 if sys.stderr.isatty() else 30.0
    return _Bar(
        items, description, delay=1, mininterval=interval, maxinterval=60, smoothing=0.1, **options
    )
