"""Loading configs by name or file, and changing their fields."""

import ast
import copy
import difflib
import functools
import importlib
import inspect
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from absl import flags
from flax import traverse_util
from ml_collections import ConfigDict, config_flags

from gaitjax import configs
from gaitjax.errors import GaitjaxError
from gaitjax.runs.code_digests import is_users
from gaitjax.runs.own_code import OwnCode

type ConfigSource = str | Path | ConfigDict
# How the paths begin of the fields that take a name or the user's own code.
_PARTS = (
    "task",
    "model.name",
    "model.block",
    "model.norm.",
    "loss.name",
    "augment.name",
    "optimizer.name",
    "optimizer.schedule",
)


class NoSuchField(GaitjaxError):
    pass


class Loaded(NamedTuple):
    """`code` is there if the config is a file of the user's."""

    config: ConfigDict
    code: OwnCode | None

    def override(self, path: str, value: Any) -> None:
        """Text is read as on a command line. It can name a class or function of the config file."""
        fields = flatten(self.config.to_dict())
        is_section = f"{path}.name" in fields and path.startswith(_PARTS)
        current = fields[f"{path}.name"] if is_section else fields.get(path)
        if not is_section and path not in fields:
            current = self._add_setting(path, fields)
        is_part = path.startswith(_PARTS) and isinstance(current, str)
        try:
            if callable(current) or is_part or is_section:
                chosen = self.named(value) if isinstance(value, str) else value
                if chosen is not current:
                    self._set(path, chosen)
            elif not isinstance(value, str | Path):
                self.config.update_from_flattened_dict({path: value})
            elif current is None or isinstance(current, list):
                self._set(path, ast.literal_eval(str(value)))
            else:
                # A set of flags of our own leaves those of the caller's absl program alone.
                own, argv = flags.FlagValues(), ["", f"--config.{path}={value}"]
                config_flags.DEFINE_config_dict(
                    "config", self.config, flag_values=own, sys_argv=argv
                )
                own(argv)
        except flags.Error, ValueError, TypeError, SyntaxError:
            like = "a Python literal" if current is None else f"a value like {current!r}"
            raise GaitjaxError(f"config.{path} takes {like}, not {value!r}.") from None

    def named(self, text: str) -> Any:
        """What the config file, or Optax, calls so. Other text stays, as a built-in's name."""
        first, *rest = text.split(".")
        found = self.code.namespace.get(first) if self.code else None
        if first == "optax" and found is None:
            found = importlib.import_module("optax")
        for attribute in rest:
            found = getattr(found, attribute, None)
        # A library's function that the file imports must not hide a built-in of its name.
        hides = not rest and inspect.isfunction(found) and not is_users(found)
        return found if callable(found) and not hides else text

    def convert_dicts(self, section: ConfigDict, prefix: str = "") -> None:
        """ml_collections leaves a dict as it is in a field that takes any type."""
        for name, value in section.items():
            if isinstance(value, dict) and f"{prefix}{name}".startswith(_PARTS):
                self._set(prefix + name, ConfigDict(value))
            elif isinstance(value, ConfigDict):
                self.convert_dicts(value, f"{prefix}{name}.")

    def _set(self, path: str, value: Any) -> None:
        *sections, name = path.split(".")
        section = self.config
        for inner in sections:
            section = section[inner]
        with section.unlocked(), section.ignore_type():
            section[name] = value
        self.config.unlock().lock()

    def _add_setting(self, path: str, fields: Mapping[str, Any]) -> Any:
        """A parameter of the user's own part is a field too. Returns its default."""
        section, _, name = path.rpartition(".")
        part = fields.get(section, fields.get(f"{section}.name"))
        parameters = inspect.signature(part).parameters if callable(part) else {}
        if name not in parameters or name in ("name", "parent"):
            known = [
                *fields,
                *(f"{section}.{n}" for n in parameters if n not in ("name", "parent")),
            ]
            nearest = difflib.get_close_matches(path, known, 3, 0.5) or known
            raise NoSuchField(
                f"The config has no field {path}. Did you mean {' or '.join(nearest)}?"
            )
        default = parameters[name].default
        if type(default) is int and parameters[name].annotation in (float, "float"):
            default = float(default)
        if default is inspect.Parameter.empty:
            default = None
        if section in fields:
            self._set(section, ConfigDict({"name": part}))
        self._set(path, default)
        return default


def config_names() -> list[str]:
    return [m.name for m in pkgutil.iter_modules(configs.__path__) if not m.name.startswith("_")]


def load_config(source: ConfigSource, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """A locked copy of a named config, a config file (`FILE.py[:ARGUMENT]`) or a ConfigDict.

    `overrides` maps paths such as "model.csp" to values, or to text as typed on a command line.
    """
    return open_config(source, overrides).config


def open_config(source: ConfigSource, overrides: Mapping[str, Any] | None = None) -> Loaded:
    code = None
    if isinstance(source, ConfigDict):
        config = copy.deepcopy(source)
    elif str(source) in config_names():
        config = importlib.import_module(f"{configs.__name__}.{source}").get_config()
    else:
        name, colon, argument = str(source).partition(".py:")
        file = Path(name + colon[:3]).expanduser()
        if not file.is_file():
            raise GaitjaxError(
                f"The config {source} is neither a Python file nor one of "
                f"{', '.join(config_names())}."
            )
        code = OwnCode(file, [argument] if colon else [], [file.resolve().parent])
        config = code.config()
    loaded = Loaded(config.lock(), code)
    loaded.convert_dicts(config)
    for path, value in parts_first(overrides or {}):
        loaded.override(path, value)
    return loaded


def parts_first(overrides: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """A part is chosen before its settings are changed, in whichever order they were typed."""
    return sorted(overrides.items(), key=lambda item: item[0].removesuffix(".name").count("."))


def flatten(nested: Mapping[str, Any]) -> dict[str, Any]:
    return traverse_util.flatten_dict(dict(nested), sep=".")


def nearest_shipped(config: ConfigDict) -> dict[str, Any]:
    """The fields of the shipped config that this one was most likely made from."""
    fields = flatten(config.to_dict())

    def shared(other: dict[str, Any]) -> tuple[int, int]:
        return len(fields.keys() & other), sum(fields.get(p) == v for p, v in other.items())

    return max(_shipped(), key=shared)


@functools.cache
def _shipped() -> list[dict[str, Any]]:
    return [flatten(load_config(name).to_dict()) for name in config_names()]
