"""Preparing TFDS datasets of walks, and loading them."""

from gaitjax.datasets.building import Prepared, prepare
from gaitjax.datasets.loading import load_dataset

__all__ = ["Prepared", "load_dataset", "prepare"]
