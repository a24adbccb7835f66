"""The run folder: all that is needed to restore, resume or cite a run."""

import json
import platform
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from gaitjax.errors import GaitjaxError
from gaitjax.io.storage import atomic_write, check_format, exclusive, read_json, write_json
from gaitjax.runs.config import (
    ConfigSource,
    code_fields,
    config_file,
    flatten,
    load_config,
    trust_marker,
)

FORMAT = 1
_PACKAGES = ("gaitjax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")


@dataclass(frozen=True)
class RunRecord:
    """The content of run.json.

    `dataset` has its name, builder, fingerprint and protocol; an imported model has none.
    `trained_on` has the name, fingerprint and people of each dataset that the weights have seen.
    """

    config: dict[str, Any]
    dataset: dict[str, Any] | None
    camera: list[float] | None
    trained_on: list[dict[str, Any]]
    versions: dict[str, str]
    format: int = FORMAT

    @classmethod
    def parse(cls, stored: Any, path: Path) -> "RunRecord":
        check_format(path, stored.get("format") if isinstance(stored, dict) else None, FORMAT)
        try:
            return cls(**stored)
        except TypeError as error:
            raise GaitjaxError(f"{path} does not describe a run ({error}).") from None


def current_versions() -> dict[str, str]:
    versions = {package: metadata.version(package) for package in _PACKAGES}
    hardware = f"{jax.device_count()} × {jax.devices()[0].device_kind}"
    return versions | {"python": platform.python_version(), "devices": hardware}


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.record_file = self.path / "run.json"
        self.config_copy = self.path / "config.py"
        self.checkpoints = self.path / "checkpoints"
        self.metrics = self.path / "metrics.jsonl"
        self.tensorboard = self.path / "tensorboard"
        self.pictures = self.path / "pictures"
        self.matcher = self.path / "matcher.npz"
        self.results = self.path / "results.json"
        self.evaluations = self.path / "evaluations"
        self.cost = self.path / "cost.json"

    def exists(self) -> bool:
        return self.record_file.is_file()

    def read(self) -> RunRecord:
        return RunRecord.parse(read_json(self.record_file), self.record_file)

    def read_metrics(self) -> list[dict[str, float]]:
        """Every whole line. A run that was killed can end in half of one."""
        lines = self.metrics.read_bytes().split(b"\n")[:-1] if self.metrics.exists() else []
        return [json.loads(line) for line in lines]

    def check_usable(self) -> None:
        """A new run never takes over files that are somebody else's."""
        if self.path.exists() and not self.path.is_dir():
            raise GaitjaxError(f"The workdir {self.path} is a file. Name a folder.")
        ours = (self.checkpoints, self.metrics, self.pictures, self.matcher, self.results)
        if not self.exists() and (taken := [path for path in ours if path.exists()]):
            raise GaitjaxError(
                f"{self.path} holds {taken[0].name}, but is no gaitjax run. Use another workdir."
            )

    def locked(self) -> AbstractContextManager[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        busy = f"Another process is training in {self.path}. Wait for it, or use another workdir."
        return exclusive(self.path / ".lock", busy)

    def create(self, record: RunRecord, source: ConfigSource | None = None) -> None:
        """A config file that supplies code is kept with the run."""
        file = None if source is None else config_file(source)
        if file is not None and code_fields(record.config):
            content = file.read_bytes()
            if self.config_copy.exists() and self.config_copy.read_bytes() != content:
                raise GaitjaxError(f"{self.path} holds another config.py. Use another workdir.")
            with atomic_write(self.config_copy) as copy:
                copy.write(content)
            _trust(file, str(source))
        write_json(self.record_file, asdict(record))

    def restore_config(self, stored: Mapping[str, Any], source: ConfigSource | None) -> ConfigDict:
        """The stored config, with its code from `source` or from a copy that this user has run."""
        config = ConfigDict(dict(stored), type_safe=False)
        if not (paths := code_fields(stored)):
            return config
        if source is None:
            source = self._trusted_source(paths[0])
        elif file := config_file(source):
            load_config(source)
            _trust(file, str(source))
        supplied = flatten(load_config(source).to_dict())
        if missing := [path for path in paths if not callable(supplied.get(path))]:
            raise GaitjaxError(f"This run needs code for config.{missing[0]}; {source} has none.")
        return load_config(config, {path: supplied[path] for path in paths})

    def _trusted_source(self, field: str) -> str:
        if not self.config_copy.is_file():
            raise GaitjaxError(
                f"{self.path} was trained with code of its own for config.{field}. "
                "Supply it with --config=FILE.py, or with config= in Python."
            )
        if not (marker := trust_marker(self.config_copy)).is_file():
            raise GaitjaxError(
                f"{self.path} needs the code in {self.config_copy}, which you have never run. Read "
                f"it. If you trust it: gaitjax evaluate {self.path} --config={self.config_copy}"
            )
        # The original, while it is unchanged, can still import the modules beside it.
        trusted = read_json(marker)
        original = Path(trusted["file"])
        unchanged = original.is_file() and trust_marker(original) == marker
        return f"{original if unchanged else self.config_copy}{trusted['argument']}"


def _trust(file: Path, source: str) -> None:
    _, colon, argument = source.partition(".py:")
    write_json(trust_marker(file), {"file": str(file.resolve()), "argument": colon[3:] + argument})
