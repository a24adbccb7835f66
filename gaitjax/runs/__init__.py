"""Configs, run folders and the trained models that they hold."""

from gaitjax.runs.model import Model
from gaitjax.runs.opening import load_model
from gaitjax.runs.torch_import import import_torch

__all__ = ["Model", "import_torch", "load_model"]
