"""The same jobs as a plain build runs, spread over Apache Beam's workers.

Workers leave what they skipped, and any fault, as files in a folder that all of them can reach.
"""

import contextlib
import hashlib
import importlib.util
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from gaitjax.tfds_builders.records import Job, Record, example, rivalry
from tensorflow_datasets.core import utils

from gaitjax.data.walk import Kind, Skipped
from gaitjax.errors import GaitjaxError
from gaitjax.io.storage import read_json, write_json


def options(workers: int, flags: Sequence[str]) -> Any:
    """Local processes, unless `flags` choose another runner."""
    if not importlib.util.find_spec("apache_beam"):
        raise GaitjaxError("This needs Apache Beam. In gaitjax's folder: pip install '.[beam]'")
    from apache_beam.options.pipeline_options import PipelineOptions

    # Beam's default, the DirectRunner, downloads a program.
    local = ["--runner=FnApiRunner", "--direct_running_mode=multi_processing"]
    return PipelineOptions([*local, f"--direct_num_workers={max(workers, 1)}", *flags])


def examples(jobs: list[Job], kind: Kind, notes: Path) -> Any:
    """A transform that gives (name, example) pairs."""
    import apache_beam as beam

    return (
        beam.Create(jobs)
        | "Read" >> beam.FlatMap(_run, notes)
        | beam.GroupByKey()
        | "Merge copies" >> beam.FlatMap(_merge, kind, notes)
    )


def skipped_in(notes: Path) -> list[Skipped]:
    return [Skipped(*read_json(path)) for path in notes.glob("*.skipped")]


@contextlib.contextmanager
def plain_errors(notes: Path, nothing_kept: Callable[[], GaitjaxError]) -> Iterator[None]:
    """Fails with a plain build's message, where Beam would log and raise workers' tracebacks."""
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with utils.temporary_assignment(utils.tqdm_utils, "_active", False):
            yield
    except Exception as error:
        for path in notes.glob("*.fault"):
            raise GaitjaxError(read_json(path)) from error
        if "number of generated examples is 0" in str(error):
            raise nothing_kept() from error
        if isinstance(error, RuntimeError):
            raise GaitjaxError(f"Beam failed: {str(error).strip().splitlines()[-1]}") from error
        raise
    finally:
        logging.disable(disabled)


def _run(job: Job, notes: Path) -> Iterator[tuple[str, Record]]:
    try:
        for outcome in job():
            if isinstance(outcome, Skipped):
                _note(notes, "skipped", outcome)
            else:
                yield outcome.walk.name, outcome
    except GaitjaxError as error:
        _note(notes, "fault", str(error))
        raise


def _merge(
    group: tuple[str, Iterable[Record]], kind: Kind, notes: Path
) -> Iterator[tuple[str, Any]]:
    name, records = group
    found = {record.origin: example(kind, record) for record in records}
    if skipped := rivalry(name, {origin: values["content"] for origin, values in found.items()}):
        _note(notes, "skipped", skipped)
    else:
        yield name, next(iter(found.values()))


def _note(notes: Path, kind: str, value: Any) -> None:
    # Named by content, so that a job which Beam runs again leaves one note.
    write_json(notes / f"{hashlib.sha256(repr(value).encode()).hexdigest()}.{kind}", value)
