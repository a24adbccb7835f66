"""Loading configs by name or file, overriding their fields, and storing them as JSON."""

import copy
import difflib
import functools
import hashlib
import importlib
import pkgutil
import runpy
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import platformdirs
from absl import flags
from flax import traverse_util
from ml_collections import ConfigDict, config_flags

from gaitjax import configs
from gaitjax.errors import GaitjaxError

ConfigSource: TypeAlias = str | Path | ConfigDict
# Stands in stored configs for a value that is code, such as a user's normalisation.
CODE = "<code> "
# Fields that format 1 lacks, with the values that its runs had.
_LATER_FIELDS = {"model.norm.other": "batch"}


def config_names() -> list[str]:
    return [m.name for m in pkgutil.iter_modules(configs.__path__) if not m.name.startswith("_")]


def load_config(source: ConfigSource, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """A locked copy of a named config, a config file (`FILE.py[:ARGUMENT]`) or a ConfigDict.

    `overrides` maps paths such as "model.csp" to values, or to text as typed on a command line.
    """
    if isinstance(source, ConfigDict):
        config = copy.deepcopy(source)
    elif str(source) in config_names():
        config = importlib.import_module(f"{configs.__name__}.{source}").get_config()
    else:
        config = _run_config_file(str(source))
    config.lock()
    for path, value in (overrides or {}).items():
        _override(config, path, value)
    return config


def config_file(source: ConfigSource) -> Path | None:
    """The user's file that `source` names, if it names one."""
    if isinstance(source, ConfigDict) or str(source) in config_names():
        return None
    before, suffix, _ = str(source).partition(".py:")
    return Path(before + suffix[:3]).expanduser()


def trust_marker(file: Path) -> Path:
    """Exists once this user has run a config file with exactly this content, and says where."""
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    return platformdirs.user_data_path("gaitjax") / "trusted-configs" / digest


def _run_config_file(source: str) -> ConfigDict:
    file = config_file(source)
    if file is None or not file.is_file():
        raise GaitjaxError(
            f"The config {source} is neither a Python file nor one of {', '.join(config_names())}."
        )
    arguments = source.partition(".py:")[2:] if ".py:" in source else ()
    # As for a script, modules beside the file can be imported.
    sys.path.append(str(file.resolve().parent))
    try:
        config = runpy.run_path(str(file))["get_config"](*arguments)
    except Exception as error:
        raise GaitjaxError(
            f"{file} must define get_config(), but running it raised {error!r}."
        ) from error
    if not isinstance(config, ConfigDict):
        raise GaitjaxError(f"get_config() in {file} must return an ml_collections.ConfigDict.")
    return config


def _override(config: ConfigDict, path: str, value: Any) -> None:
    fields = flatten(config.to_dict())
    if path not in fields:
        nearest = difflib.get_close_matches(path, fields, 3, 0.5) or list(fields)
        raise GaitjaxError(f"The config has no field {path}. Did you mean {' or '.join(nearest)}?")
    current, flag = fields[path], f"--config.{path}={value}"
    try:
        if isinstance(value, str | Path) and not callable(current):
            # A set of flags of our own leaves those of the caller's absl program alone.
            own = flags.FlagValues()
            config_flags.DEFINE_config_dict("config", config, flag_values=own, sys_argv=["", flag])
            own(["", flag])
        else:
            config.update_from_flattened_dict({path: value})
    except (flags.Error, ValueError, TypeError, SyntaxError):
        raise GaitjaxError(
            f"config.{path} takes a value like {current!r}, not {value!r}."
        ) from None


def flatten(nested: Mapping[str, Any]) -> dict[str, Any]:
    return traverse_util.flatten_dict(dict(nested), sep=".")


def stored_form(config: ConfigDict) -> dict[str, Any]:
    """The config as JSON holds it. Code is only named."""

    def stored(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: stored(entry) for key, entry in value.items()}
        if isinstance(value, list | tuple):
            return [stored(entry) for entry in value]
        return CODE + _name_of(value) if callable(value) else value

    return stored(config.to_dict())


def essential(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The same for a config of any format that means the same."""
    fields = flatten(stored).items()
    return {p: value for p, value in fields if p not in _LATER_FIELDS or value != _LATER_FIELDS[p]}


def _name_of(code: Any) -> str:
    if isinstance(code, functools.partial):
        settings = [*map(_name_of, code.args)]
        settings += [f"{key}={_name_of(value)}" for key, value in code.keywords.items()]
        return f"{_name_of(code.func)}({', '.join(settings)})"
    return getattr(code, "__qualname__", None) or repr(code)


def code_fields(stored: Mapping[str, Any]) -> list[str]:
    return [path for path, value in flatten(stored).items() if str(value).startswith(CODE)]
