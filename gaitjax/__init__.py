"""Gait recognition in JAX. Each command is a function here, imported when it is first used."""

import importlib
import os
from typing import Any

# In a clone, configs/, experiments/ and tfds_builders/ stand beside this package, not in it.
if not os.path.isdir(os.path.join(__path__[0], "configs")):
    __path__.append(os.path.dirname(__path__[0]))

_HOMES = {
    "GaitjaxError": "errors",
    "tune_process": "kernels.process",
    "demo": "workflows.demo",
    "prepare": "datasets",
    "load_dataset": "datasets",
    "load_config": "runs.config",
    "train": "workflows.training",
    "evaluate": "workflows.evaluation",
    "diagnose": "workflows.diagnosing",
    "sweep": "workflows.sweeping",
    "score": "workflows.scoring",
    "submit": "workflows.submitting",
    "format_results": "evaluation.text",
    "import_torch": "runs",
    "load_model": "runs",
    "embed": "workflows.embedding",
    "transform": "workflows.embedding",
    "reproduce": "workflows.reproduction",
    "report": "reporting",
    "compare_torch": "experiments.pytorch.comparison",
    "benchmark": "experiments.pytorch.benchmark",
    "count_for_gpu": "experiments.gpu_counts",
    "extract": "vision.extract",
    "enroll": "recognition",
    "identify": "recognition",
    "forget": "recognition",
    "calibrate": "recognition",
    "Recognizer": "recognition",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gaitjax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gaitjax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
