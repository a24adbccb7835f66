"""A config as run.json holds it. Code is only named."""

import functools
from collections.abc import Mapping
from typing import Any

from flax import traverse_util
from ml_collections import ConfigDict

from gaitjax.errors import GaitjaxError
from gaitjax.runs.code_digests import without_addresses
from gaitjax.runs.config import flatten

CODE = "<code> "
# The models whose normalisations format 1 could not choose.
_LATER_NORMS = {
    "generator": ("down", "middle", "up"),
    "part_cnn": ("down", "middle", "other"),
    "skeleton_mixer": ("down", "middle", "other"),
}


def stored_form(config: ConfigDict) -> dict[str, Any]:
    def stored(path: tuple[str, ...], value: Any) -> Any:
        if _holds_code(value):
            return CODE + name_of(value)
        if isinstance(value, list | tuple):
            return [stored(path, entry) for entry in value]
        if isinstance(value, dict):
            return {key: stored((*path, key), entry) for key, entry in value.items()}
        if not isinstance(value, str | int | float | None):
            raise GaitjaxError(
                f"config.{'.'.join(path)} is a {type(value).__name__}, which a run cannot record. "
                "Use numbers, text, lists, classes and functions."
            )
        return value

    return stored((), config.to_dict())


def _holds_code(value: Any) -> bool:
    return callable(value) or (isinstance(value, list | tuple) and any(map(_holds_code, value)))


def name_of(code: Any) -> str:
    if isinstance(code, functools.partial):
        settings = [*map(name_of, code.args)]
        settings += [f"{key}={name_of(value)}" for key, value in code.keywords.items()]
        return f"{name_of(code.func)}({', '.join(settings)})"
    if isinstance(code, list | tuple) and _holds_code(code):
        return f"[{', '.join(map(name_of, code))}]"
    return getattr(code, "__qualname__", None) or without_addresses(code)


def code_fields(stored: Mapping[str, Any]) -> list[str]:
    return [path for path, value in flatten(stored).items() if str(value).startswith(CODE)]


def later_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Those that format 1 lacks, with the values that its runs had."""
    later: dict[str, Any] = {"deterministic": False, "augment.name": "standard"}
    later |= {"keep.newest": 2, "keep.every": 0, "keep.best": False}
    if places := _LATER_NORMS.get(str(fields.get("model.name"))):
        later |= {f"model.norm.{place}": "batch" for place in places}
        later |= {"model.groups": 32, "model.group_epsilon": 1e-8}
    if fields.get("task") == "gan":
        return later | {"optimizer.name": "adam", "optimizer.schedule": "decaying"}
    if fields.get("model.name") == "resgcn":
        later |= {"model.norm.other": "batch", "model.block": "bottleneck"}
    return later | {"loss.name": "", "optimizer.schedule": "one_cycle"}


def completed(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Its fields by path: the same for a config of any format that means the same.

    A part is at one path, whether or not it has a section with settings.
    """
    fields = flatten(stored)
    fields = {p.removesuffix(".name"): v for p, v in (later_fields(fields) | fields).items()}
    return fields | ({"loss": fields["task"]} if fields.get("loss") == "" else {})


def as_in_format_1(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Without the later fields that have their old values."""
    fields = flatten(stored)
    later = later_fields(fields)
    kept = {path: value for path, value in fields.items() if later.get(path, ...) != value}
    return traverse_util.unflatten_dict(kept, sep=".")


def from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 recorded some choices that it did not follow. This is what it did."""
    if str(stored.get("task")).startswith(CODE):
        stored = stored | {"task": "triplet"}
    if str(stored.get("optimizer", {}).get("name")).startswith(CODE):
        stored = stored | {"optimizer": stored["optimizer"] | {"name": "adamw"}}
    fields = flatten(stored)
    ignored = {path for path in later_fields(fields) if not path.startswith("model.")}
    if ignored.isdisjoint(fields):
        return stored
    return traverse_util.unflatten_dict({p: fields[p] for p in fields.keys() - ignored}, sep=".")
