"""The run folder: all that is needed to restore, resume or cite a run."""

import json
import platform
import secrets
import statistics
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

import jax

from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.scoring import RANK_1
from gaitjax.io.storage import check_format, exclusive, read_json, write_json
from gaitjax.runs.own_code import CONFIG_FILE, MODULES_FOLDER
from gaitjax.runs.stored_config import from_format_1

FORMAT = 2
_PACKAGES = ("gaitjax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")


@dataclass(frozen=True)
class RunRecord:
    """The content of run.json.

    `dataset` has its name, builder, fingerprint and protocol; an imported model has none.
    `trained_on` has the name, fingerprint, people and walks of each dataset that the weights have
    seen. `code` has digests of the user's code and of gaitjax's; a run begun in format 1 has none.
    `extended_at` lists the steps at which the run had finished, and was then trained further.
    """

    config: dict[str, Any]
    dataset: dict[str, Any] | None
    camera: list[float] | None
    trained_on: list[dict[str, Any]]
    versions: dict[str, str]
    code: dict[str, Any] | None = None
    extended_at: list[int] = field(default_factory=list)
    format: int = FORMAT

    @classmethod
    def parse(cls, stored: Any, path: Path) -> "RunRecord":
        check_format(path, stored.get("format") if isinstance(stored, dict) else None, FORMAT)
        try:
            if stored["format"] == 1:
                stored = stored | {"config": from_format_1(stored["config"]), "format": FORMAT}
            return cls(**stored)
        except (AttributeError, KeyError, TypeError) as error:
            raise GaitjaxError(f"{path} does not describe a run ({error}).") from None


def current_versions() -> dict[str, str]:
    versions = {package: metadata.version(package) for package in _PACKAGES}
    hardware = f"{jax.device_count()} × {jax.devices()[0].device_kind}"
    return versions | {"python": platform.python_version(), "devices": hardware}


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.record_file = self.path / "run.json"
        self.config_copy = self.path / CONFIG_FILE
        self.own_code = self.path / MODULES_FOLDER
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
        ours: tuple[Path, ...] = (
            self.checkpoints,
            self.metrics,
            self.pictures,
            self.matcher,
            self.results,
        )
        ours += (self.evaluations, self.cost)
        if not self.exists() and (taken := [path for path in ours if path.exists()]):
            raise GaitjaxError(
                f"{self.path} holds {taken[0].name}, but is no gaitjax run. Use another workdir."
            )

    def locked(self) -> AbstractContextManager[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        busy = f"Another process is training in {self.path}. Wait for it, or use another workdir."
        return exclusive(self.path / ".lock", busy)

    def write(self, record: RunRecord) -> None:
        write_json(self.record_file, asdict(record))

    def kept_code(self) -> dict[str, bytes]:
        """Every file that running the config's copy could load."""
        kept = {}
        for path in (self.config_copy, self.own_code, *sorted(self.own_code.rglob("*"))):
            name = path.relative_to(self.path).as_posix()
            if path.is_file():
                kept[name] = path.read_bytes()
            elif path.is_symlink():  # What lies behind it is unknown, so it equals nothing.
                kept[name] = secrets.token_bytes()
        return kept

    def step_of(self, step: int | str | None) -> int | None:
        if not isinstance(step, str):
            return step
        if step != "best":
            raise GaitjaxError(f"A step is a number or best, not {step!r}.")
        if (best := self.best_step()) is None:
            raise GaitjaxError(f"{self.path} has no best step: it held out no validation_people.")
        return best

    def best_step(self) -> int | None:
        """That with the highest mean rank-1 on the held-out people. Of equals, the latest."""
        scored = []
        for line in self.read_metrics():
            rates = [[v for k, v in line.items() if k.endswith(f"/{rate}")] for rate in RANK_1]
            if any(rates):
                scored.append((statistics.fmean(next(filter(None, rates))), int(line["step"])))
        return max(scored)[1] if scored else None
