"""Digests of code as it is in memory. Comments, layout and unused definitions do not count."""

import contextlib
import dataclasses
import functools
import hashlib
import importlib
import inspect
import pkgutil
import re
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

import gaitjax
from gaitjax.runs.own_code import is_own

_NETWORKS = ("gaitjax.layers", "gaitjax.models")
_GENERATED = ("__init__", "__repr__", "__eq__", "__hash__", "__replace__", "__annotate_func__")
_PLAIN = (str, bytes, int, float, complex, type(None))


def _users_module(names: dict[str, Any]) -> bool:
    """Of the module that has these globals. A notebook's has no file."""
    return names.get("__name__") == "__main__" or is_own(
        names.get("__name__", ""), names.get("__file__")
    )


def is_users(code: Any) -> bool:
    if isinstance(code, types.FunctionType):
        return _users_module(getattr(inspect.unwrap(code), "__globals__", {}))
    if not isinstance(code, type):
        return False
    # The modules of a config file are not in sys.modules.
    return code.__module__ not in sys.modules or _users_module(vars(sys.modules[code.__module__]))


class Digest:
    """Follows all that a value refers to within the user's code, whose `files` it also lists."""

    def __init__(self, value: Any, also: tuple[str, ...] = ()) -> None:
        self.files: dict[str, str] = {}
        self._also, self._seen = also, dict[int, Any]()
        text = "\n".join(self._described(value))
        self.hex = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]

    def _follows(self, names: dict[str, Any]) -> bool:
        module, file = names.get("__name__", ""), str(names.get("__file__"))
        if _users_module(names) and Path(file).is_file():
            self.files[module] = file
        return _users_module(names) or module.startswith(self._also)

    def _described(self, value: Any) -> Iterator[str]:
        if isinstance(value, _PLAIN):
            yield repr(value)
        elif isinstance(value, dict):
            for key in sorted(value, key=without_addresses):
                yield without_addresses(key)
                yield from self._described(value[key])
        elif isinstance(value, list | tuple):
            yield from self._described(dict(enumerate(value)))
        elif isinstance(value, set | frozenset):
            yield from sorted(map(without_addresses, value))
        elif id(value) not in self._seen:
            self._seen[id(value)] = value
            yield from self._described(self._parts(value))

    def _parts(self, value: Any) -> Any:
        if isinstance(value, functools.partial):
            return value.func, value.args, value.keywords
        if isinstance(value, types.FunctionType):
            return self._of_function(value)
        if isinstance(value, types.CodeType):
            return value.co_code, value.co_names, value.co_consts
        if isinstance(value, types.MethodType):
            return value.__func__, value.__self__
        if isinstance(value, staticmethod | classmethod):
            return value.__func__
        if isinstance(value, property):
            return value.fget
        if isinstance(value, types.ModuleType):
            return _public(value) if self._follows(vars(value)) else value.__name__
        if isinstance(value, type):
            return value.__bases__, _public(value) if self._is_open(value) else value.__qualname__
        if hasattr(value, "__array__"):
            return np.shape(value), hashlib.sha256(np.asarray(value).tobytes()).hexdigest()
        if not hasattr(value, "__dict__"):
            return without_addresses(value)
        # A library's wrapper, such as `jax.jit`'s or `custom_vjp`'s, holds what it wraps.
        everything = self._is_open(type(value)) or isinstance(value, ConfigDict)
        held = vars(value).items()
        return type(value), {k: v for k, v in held if everything or callable(v) or _is_plain(v)}

    def _is_open(self, cls: type) -> bool:
        return is_users(cls) or cls.__module__.startswith(self._also)

    def _of_function(self, function: types.FunctionType) -> Any:
        if hasattr(function, "__wrapped__") and not self._follows(function.__globals__):
            return function.__wrapped__
        cells = []
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # It is empty.
                cells.append(cell.cell_contents)
        if not self._follows(function.__globals__):
            return function.__qualname__, cells
        code, known = function.__code__, function.__globals__
        constants = [c for c in code.co_consts if c is not function.__doc__]
        # A name may also be that of a module which the function imports.
        used = {n: known[n] if n in known else _own_module(n) for n in _names_in(code)}
        defaults = function.__defaults__, function.__kwdefaults__
        return code.co_code, code.co_names, constants, defaults, cells, used


def _is_plain(value: Any) -> bool:
    return isinstance(value, _PLAIN) or (type(value) is tuple and all(map(_is_plain, value)))


def _own_module(name: str) -> types.ModuleType | None:
    module = sys.modules.get(name)
    return module if module and is_own(name, vars(module).get("__file__")) else None


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from (name for name in code.co_names if not name.startswith("__"))
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _public(owner: Any) -> dict[str, Any]:
    """Its attributes, without what Python and dataclasses add."""
    generated = _GENERATED if dataclasses.is_dataclass(owner) else ()
    return {
        name: value
        for name, value in vars(owner).items()
        if name not in (*generated, "_abc_impl")
        and (not name.startswith("__") or isinstance(value, types.FunctionType))
    }


def without_addresses(value: Any) -> str:
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _network_modules() -> list[types.ModuleType]:
    packages = map(importlib.import_module, _NETWORKS)
    return [
        importlib.import_module(module.name)
        for package in packages
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    ]


def layers_digest() -> str:
    """Of gaitjax's own layers and models, which a user may edit or patch."""
    return Digest(_network_modules(), _NETWORKS).hex


def patches() -> dict[str, Any]:
    """The user's functions and classes that have been put in the place of gaitjax's."""
    found = {}
    for module in _network_modules():
        classes = [value for value in vars(module).values() if isinstance(value, type)]
        owners: list[Any] = [module, *(cls for cls in classes if cls.__module__ == module.__name__)]
        for owner in owners:
            for name, value in _public(owner).items():
                if is_users(value):
                    inside = "" if owner is module else f".{owner.__name__}"
                    found[f"{module.__name__}{inside}.{name}"] = value
    return found


def training_digest() -> str:
    """Of the files of gaitjax that decide what a training does."""
    root, hashed = Path(gaitjax.__file__).parent, hashlib.sha256()
    for folder in ("layers", "models", "sampling", "training"):
        for file in sorted((root / folder).glob("*.py")):
            hashed.update(file.read_text(encoding="utf-8").encode())
    return hashed.hexdigest()[:16]
