"""What all builders share: the TFDS interface, over a list of jobs."""

import abc
import contextlib
import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, get_args

import tensorflow_datasets as tfds

from gaitjax.data.recordings import as_in_archives
from gaitjax.data.walk import Camera, Kind, Skipped
from gaitjax.errors import GaitjaxError
from gaitjax.inputs import Reader
from gaitjax.progress import progress
from gaitjax.tfds_builders import beam
from gaitjax.tfds_builders.records import Job, Record, RecordWriter, example, features

_SPLIT = "walks"


@dataclass(frozen=True)
class Request:
    """What to build, under which name. The options are those of `gaitjax.datasets.prepare`."""

    name: str
    kind: Kind
    source: Path | None
    scratch: Path
    cycles: bool
    backend: str
    camera: Camera | None
    people: int | None
    beam_workers: int
    beam_options: Sequence[str]


class _OfflineInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """TFDS would look for a dataset of the same name in Google's bucket."""


class WalkBuilder(tfds.core.GeneratorBasedBuilder, abc.ABC):
    """A dataset of walks in one split, "walks": protocols say who is for training.

    A subclass lists its jobs, and says where its source comes from. Builders stay out of TFDS's
    registry, so that `tfds.data_source(name)` opens the stored files.
    """

    BUILDER_CONFIGS = tuple(tfds.core.BuilderConfig(name=kind) for kind in get_args(Kind))
    name: str  # TFDS derives it from the class's name.
    DESCRIPTION: ClassVar[str]
    CITATION: ClassVar[str] = ""
    # By kind: what SOURCE is, and where to get it.
    SOURCES: ClassVar[dict[Kind, str]]

    def __init_subclass__(cls) -> None:
        with tfds.core.registered.skip_registration():
            super().__init_subclass__()

    def __init__(self, request: Request, *, data_dir: Path, version: str) -> None:
        self.request = request
        self._skipped_here: list[Skipped] = []
        self.family: str = self.name
        self.is_renamed = request.name != self.family
        self._uses_beam = bool(request.beam_workers or request.beam_options)
        self._beam_notes = request.scratch / "beam-notes"
        self.name = request.name
        self.VERSION = tfds.core.Version(version)
        super().__init__(data_dir=data_dir, config=request.kind, file_format="array_record")

    @abc.abstractmethod
    def jobs(self) -> list[Job]:
        """One job per recording."""

    def build(self) -> Path:
        """Writes the dataset, and returns its folder. `skipped` then lists what is not in it."""
        request = self.request
        config = tfds.download.DownloadConfig(try_download_gcs=False)
        # TFDS would report a download, on standard output, and name the draft's folder.
        tfds.disable_progress_bar()
        with contextlib.redirect_stdout(io.StringIO()), contextlib.ExitStack() as stack:
            if self._uses_beam:
                config.beam_options = beam.options(request.beam_workers, request.beam_options)
                stack.enter_context(beam.plain_errors(self._beam_notes, self._nothing_kept))
            self.download_and_prepare(download_config=config)
        return Path(self.data_dir)

    @property
    def skipped(self) -> list[Skipped]:
        found = [*self._skipped_here, *beam.skipped_in(self._beam_notes)]
        return sorted(as_in_archives(found, self.request.scratch))

    @property
    def source(self) -> Path:
        if self.request.source is None:
            kind = self.request.kind
            raise GaitjaxError(f"{self.family}/{kind} needs a SOURCE: {self.SOURCES[kind]}")
        return self.request.source

    @property
    def reader(self) -> Reader:
        request = self.request
        reader = Reader(request.kind, cycles=request.cycles, backend=request.backend)
        return reader.filmed_by(request.camera)

    def _info(self) -> tfds.core.DatasetInfo:
        return _OfflineInfo(
            builder=self,
            description="Walks prepared by gaitjax." if self.is_renamed else self.DESCRIPTION,
            citation="" if self.is_renamed else self.CITATION,
            features=features(self.request.kind),
        )

    def _example_writer(self) -> RecordWriter:
        return RecordWriter(self.info.file_format)

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {_SPLIT: self._generate_examples()}

    def _generate_examples(self) -> Any:
        if not (jobs := self.jobs()):
            raise self._nothing_kept()
        return beam.examples(jobs, self._beam_notes) if self._uses_beam else self._run_here(jobs)

    def _generate_splits(self, dl_manager: Any, download_config: Any) -> list[tfds.core.SplitInfo]:
        """Without Beam, one shard in order: TFDS's shuffling needs TensorFlow above 1 GB."""
        if self._uses_beam:
            return super()._generate_splits(dl_manager, download_config)
        sizes = []

        def serialized() -> Iterator[tuple[str, bytes]]:
            for name, values in self._generate_examples():
                record = self.info.features.serialize_example(values)
                sizes.append(len(record))
                yield name, record

        template = self._get_filename_template(_SPLIT)
        shard = template.sharded_filepath(shard_index=0, num_shards=1)
        self._example_writer().write(shard, serialized())
        return [tfds.core.SplitInfo(_SPLIT, [len(sizes)], sum(sizes), template)]

    def _run_here(self, jobs: list[Job]) -> Iterator[tuple[str, dict[str, Any]]]:
        by_name: dict[str, list[Record]] = defaultdict(list)
        for job in progress(jobs, "Reading", unit=" recordings"):
            for outcome in job():
                if isinstance(outcome, Skipped):
                    self._skipped_here.append(outcome)
                else:
                    by_name[outcome.walk.name].append(outcome)
        kept = 0
        for name in sorted(by_name):
            result = example(name, by_name.pop(name))
            if isinstance(result, Skipped):
                self._skipped_here.append(result)
            else:
                kept += 1
                yield name, result
        if not kept:
            raise self._nothing_kept()

    def _nothing_kept(self) -> GaitjaxError:
        if not self.skipped:
            return self.reader.nothing_in(self.source)
        first = str(self.skipped[0])
        if len(self.skipped) == 1:
            return GaitjaxError(first)
        return GaitjaxError(
            f"{self.source} gives no walk. The first of {len(self.skipped)}: {first}"
        )
