"""From a walk to a name: galleries of enrolled people."""

from typing import Any

from gaitjax.recognition.gallery import forget

__all__ = ["Recognizer", "calibrate", "enroll", "forget", "identify"]


def __getattr__(name: str) -> Any:
    """The others need JAX, and `forget` should not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from gaitjax.recognition import recognizer

    return getattr(recognizer, name)
