"""Settings of the whole process that make JAX fast. Only `tune_process` makes them."""

import contextlib
import ctypes
import importlib.util
import os
import platform
import warnings
from pathlib import Path

import jax
import platformdirs

from gaitjax.kernels.device import switched_on

MAX_CACHE_BYTES = 1 << 30
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_MAX = -1, -2, -4
# Another thread's memory comes in heaps of this size, and only such a pad keeps an empty one.
_THREAD_HEAP_BYTES = 64 << 20
# Until the heap has settled, most steps move, and keeping the old block would double the peak.
_SETTLING_STEPS = 3
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_keeping = False


def keep_freed_memory() -> None:
    """Makes glibc reuse large blocks instead of returning them to the system.

    On a CPU, XLA allocates a step's activations anew in every call, and faulting those pages in
    again takes about as long as the step's arithmetic.
    """
    global _keeping
    _keeping = True
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_MAX, 0)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, -1)
        _GLIBC.mallopt(_M_TOP_PAD, _THREAD_HEAP_BYTES)


class MemoryGuard:
    """Bounds what `keep_freed_memory` keeps: now and then a step moves on to a fresh block."""

    def __init__(self) -> None:
        self._limit: float | None = None
        self._steps = 0

    def after_step(self) -> None:
        if not (_GLIBC and _keeping):
            return
        self._steps += 1
        if self._steps <= _SETTLING_STEPS:
            _GLIBC.malloc_trim(0)
            return
        resident = int(Path("/proc/self/statm").read_text().split()[1])
        if self._limit is None:
            self._limit = 1.4 * resident
        elif resident > self._limit:
            _GLIBC.malloc_trim(0)
            self._limit = None


def tune_process() -> None:
    """Makes a script as fast as the `gaitjax` command. Call it before JAX's first computation.

    It keeps compiled programs on disk. On a CPU, it also makes glibc keep freed memory, and JAX
    dispatch synchronously. It leaves alone what you have set: JAX's cache, or glibc's tunables.
    """
    if jax.config.values["jax_compilation_cache_dir"] is None:
        # With a limit, JAX drops the programs that were used longest ago.
        folder = platformdirs.user_cache_path("gaitjax") / "programs"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        # After a kill between an entry and its time stamp, JAX would never add another.
        for entry in folder.glob("*-cache"):
            with contextlib.suppress(OSError):
                entry.with_name(entry.name.removesuffix("cache") + "atime").touch(exist_ok=False)
        if jax.config.values["jax_compilation_cache_max_size"] < 0:
            jax.config.update("jax_compilation_cache_max_size", MAX_CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
        # A kill or a full disk can cut an entry short. That program is then compiled as usual.
        warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    cpu_only = jax.config.values["jax_platforms"] == "cpu" or not importlib.util.find_spec(
        "jax_plugins"
    )
    if cpu_only and switched_on() and "GLIBC_TUNABLES" not in os.environ:
        keep_freed_memory()
        # Only the main thread's heap keeps large blocks. Making all threads share that heap
        # would cost a tenth of a step in small allocations.
        jax.config.update("jax_cpu_enable_async_dispatch", False)
