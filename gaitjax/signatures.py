"""The parameters of code that may be the user's."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any


def signature(code: Callable[..., Any]) -> inspect.Signature:
    """Its annotations may name what is imported only for a type checker."""
    return inspect.signature(code, annotation_format=Format.FORWARDREF)
