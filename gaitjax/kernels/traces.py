"""Traced programs on disk. JAX's cache spares compiling, but each process would trace again.

A trace can be reused only if all the code behind it is known. So only the `gaitjax` command starts
this, and it stops for good once a file of the user's runs.
"""

import contextlib
import hashlib
import os
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import platformdirs
from jax import export

from gaitjax.io.storage import atomic_write

MAX_TRACES = 200
# The digest of gaitjax's source, while traces are kept.
_source: bytes | None = None


def start() -> None:
    global _source
    _source = _source_digest()


def stop() -> None:
    global _source
    _source = None


def remembered(
    function: Callable[..., Any], about: str | None, *, always_alike: bool = False
) -> Callable[..., Any]:
    """For use under `jit`. `about` holds all that it depends on, beside its arguments and code.

    Exporting a trace changes its rounding. `always_alike` exports it even where none is kept.
    """

    def recalled(*arguments: Any) -> Any:
        if about is None or jax.process_count() > 1 or not (_source or always_alike):
            return function(*arguments)
        shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), arguments)
        content = _kept(function, shapes, about) if _source else _exported(function, shapes)
        # A new trace is read back too, or the next process would compile another program.
        return (export.deserialize(content).call if content else function)(*arguments)

    return recalled


def _exported(function: Callable[..., Any], shapes: tuple[Any, ...]) -> bytearray | None:
    # XLA promises no compatibility for this call, which a trace of one version needs not.
    allowed = [export.DisabledSafetyCheck.custom_call("LayoutConstraint")]
    try:
        return export.export(jax.jit(function), disabled_checks=allowed)(*shapes).serialize()
    except NotImplementedError, ValueError:  # It calls back into Python, or a kernel of its own.
        return None


def _kept(function: Callable[..., Any], shapes: tuple[Any, ...], about: str) -> bytearray | None:
    name = _digest(repr((about, shapes, _source, _surroundings())).encode()).hex()
    file = platformdirs.user_cache_path("gaitjax") / "traces" / name
    if content := _read(file):
        return content
    content = _exported(function, shapes)
    # After an edit, it is not known which version Python has imported.
    if content and _source == _source_digest():
        _write(file, content)
    return content


def _digest(content: bytes | bytearray) -> bytes:
    return hashlib.sha256(content).digest()


def _source_digest() -> bytes:
    return _digest(b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py")))))


def _surroundings() -> tuple[Any, ...]:
    return (
        [metadata.version(library) for library in ("jax", "jaxlib", "flax", "optax", "numpy")],
        [device.device_kind for device in jax.devices()],
        sorted((name, str(value)) for name, value in jax.config.values.items()),
        sorted(item for item in os.environ.items() if item[0].startswith(("GAITJAX_", "FLAX_"))),
    )


def _read(file: Path) -> bytearray | None:
    with contextlib.suppress(OSError):
        stored = file.read_bytes()
        if stored[:32] == _digest(stored[32:]):
            file.touch()
            return bytearray(stored[32:])
    return None


def _write(file: Path, content: bytearray) -> None:
    # A cache that cannot be written costs only time.
    with contextlib.suppress(OSError):
        with atomic_write(file, private=True) as stream:
            stream.write(_digest(content) + content)
        for old in sorted(file.parent.iterdir(), key=os.path.getmtime)[:-MAX_TRACES]:
            old.unlink()
