"""`gaitjax submit`: a model and GREW → the file for its organisers."""

from pathlib import Path

from gaitjax.datasets import load_dataset
from gaitjax.evaluation.submission import submitted_walks, write_submission
from gaitjax.runs import Model, load_model
from gaitjax.runs.config import ConfigSource


def submit(
    model: str | Path | Model,
    out: str | Path,
    dataset: str = "grew",
    *,
    config: ConfigSource | None = None,
    data_dir: str | Path | None = None,
) -> Path:
    """Writes the CSV file `out`, and returns its path. Nothing is sent anywhere."""
    loaded, file = load_model(model, config=config), Path(out).expanduser()
    whole = load_dataset(dataset, data_dir, kind=loaded.kind)
    walks = whole.select(submitted_walks(whole, file))
    write_submission(file, loaded.match_on(loaded.outputs(walks.arrays)), walks.labels)
    return file
