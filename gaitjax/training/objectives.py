"""Config → task."""

from ml_collections import ConfigDict

from gaitjax.data.dataset import Dataset
from gaitjax.errors import GaitjaxError
from gaitjax.training.embedding_task import EmbeddingTask
from gaitjax.training.gan_task import GanTask
from gaitjax.training.task import Task


def make_task(config: ConfigDict, training: Dataset) -> Task:
    if (config.task == "gan") != (config.model.name == "generator") and not callable(
        config.model.name
    ):
        raise GaitjaxError(f"The task {config.task} cannot train the model {config.model.name}.")
    try:
        return (GanTask if config.task == "gan" else EmbeddingTask)(config, training)
    except (AttributeError, TypeError) as error:
        raise GaitjaxError(f"The config does not fit its task and model: {error}") from error
