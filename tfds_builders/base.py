"""What all builders share: the TFDS interface, over a list of jobs."""

import abc
import contextlib
import itertools
import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import tensorflow_datasets as tfds
from gaitjax.tfds_builders import beam
from gaitjax.tfds_builders.options import Options
from gaitjax.tfds_builders.records import Job, RecordWriter, example, features, rivalry
from gaitjax.tfds_builders.summary import summary

from gaitjax.data.walk import Kind, Skipped
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.choosing import read_protocol
from gaitjax.inputs import Reader
from gaitjax.io import tfds_files
from gaitjax.io.recordings import as_in_archives
from gaitjax.modalities import MODALITIES
from gaitjax.modalities.base import Reading
from gaitjax.progress import progress

_SPLIT = "walks"


class _OfflineInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """TFDS would look for a dataset of the same name in Google's bucket."""


class WalkBuilder(tfds.core.GeneratorBasedBuilder, abc.ABC):
    """A dataset of walks in one split, "walks": protocols say who is for training.

    A subclass lists its jobs, and says where its source comes from.
    """

    BUILDER_CONFIGS = tuple(tfds.core.BuilderConfig(name=kind) for kind in MODALITIES)
    MANUAL_DOWNLOAD_INSTRUCTIONS: str | None = "Give the SOURCE of `gaitjax prepare`."
    name: str  # TFDS derives it from the class's name.
    DESCRIPTION: ClassVar[str]
    CITATION: ClassVar[str] = ""
    # Then its pose files are not cut into passes.
    IS_PUBLIC: ClassVar[bool] = True
    # By kind: what SOURCE is, and where to get it.
    SOURCES: ClassVar[dict[Kind, str]] = {}

    def __init__(
        self,
        *,
        config: Any = None,
        data_dir: str | Path | None = None,
        version: str | None = None,
        file_format: Any = None,
        **options: Any,
    ) -> None:
        """With no `version`, it opens the newest build in `data_dir`."""
        if getattr(file_format, "value", file_format) not in (None, "array_record"):
            raise GaitjaxError(f"Walks are stored as array_record, not as {file_format}.")
        self.options = Options(**options)
        self.kind: Kind = getattr(config, "name", config) or next(iter(MODALITIES))
        self.family, self.name = self.name, self.options.stored_name or self.name
        self.is_renamed = self.name != self.family
        self._uses_beam = bool(self.options.beam_workers or self.options.beam_options)
        root = tfds_files.data_root(data_dir)
        stored = [path.name for path in tfds_files.versions(root / self.name / self.kind)]
        newest = stored[-1] if stored else f"{tfds_files.FORMAT}.0.0"
        self.VERSION = tfds.core.Version(newest if "*" in str(version or "*") else version)
        super().__init__(data_dir=root, config=self.kind, file_format="array_record")

    @abc.abstractmethod
    def jobs(self) -> list[Job]:
        """One job per recording. Archives may be unpacked below `self.scratch`."""

    def protocol_file(self) -> str | Path | None:
        return self.options.protocol

    @classmethod
    def source_for(cls, kind: Kind) -> str:
        return cls.SOURCES.get(kind, f"{MODALITIES[kind].takes}.")

    def download_and_prepare(self, *, download_config: Any = None, **others: Any) -> None:
        config = replace(download_config or tfds.download.DownloadConfig(), try_download_gcs=False)
        if self._uses_beam:
            config.beam_options = beam.options(self.options.beam_workers, self.options.beam_options)
        if self.MANUAL_DOWNLOAD_INSTRUCTIONS and config.manual_dir and not self.options.source:
            self.options = replace(self.options, source=config.manual_dir)
        self.options.check(self.kind, synthetic=not self.MANUAL_DOWNLOAD_INSTRUCTIONS)
        super().download_and_prepare(download_config=config, **others)

    def _download_and_prepare(self, dl_manager: Any, download_config: Any) -> None:
        draft, file = Path(self.data_dir), self.protocol_file()
        stated = read_protocol(Path(file).expanduser()) if file else None
        with contextlib.ExitStack() as stack:
            self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=draft)))
            self._skipped_here: list[Skipped] = []
            self._beam_notes = self.scratch / "beam-notes"
            if self._uses_beam:
                stack.enter_context(beam.plain_errors(self._beam_notes, self._nothing_kept))
            super()._download_and_prepare(dl_manager, download_config)
            metadata = {
                "builder": f"{self.family}/{self.kind}",
                "origin": self.options.origin(self.family),
                "protocol": stated,
                "cycles": self.options.cycles,
                **summary(
                    draft, self.family, self.kind, self.info.splits.total_num_examples, stated
                ),
                "skipped": self.skipped,
            }
        tfds_files.write_metadata(draft, metadata)

    @property
    def skipped(self) -> list[Skipped]:
        found = [*self._skipped_here, *beam.skipped_in(self._beam_notes)]
        return sorted(as_in_archives(found, self.scratch))

    @property
    def source(self) -> Path:
        if not self.options.source:
            raise GaitjaxError(
                f"{self.family}/{self.kind} needs a SOURCE: {self.source_for(self.kind)}"
            )
        return self.options.source

    @property
    def reader(self) -> Reader:
        reading = Reading(
            self.options.cycles, backend=self.options.backend, public_set=self.IS_PUBLIC
        )
        return Reader(self.kind, reading).filmed_by(self.options.camera)

    def _info(self) -> tfds.core.DatasetInfo:
        return _OfflineInfo(
            builder=self,
            description="Walks prepared by gaitjax." if self.is_renamed else self.DESCRIPTION,
            citation="" if self.is_renamed else self.CITATION,
            features=features(self.kind),
        )

    def _example_writer(self) -> RecordWriter:
        return RecordWriter(self.info.file_format)

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {_SPLIT: self._generate_examples()}

    def _generate_examples(self) -> Any:
        if not (jobs := self.jobs()):
            raise self._nothing_kept()
        if self._uses_beam:
            return beam.examples(jobs, self.kind, self._beam_notes)
        return self._run_here(jobs)

    def _generate_splits(self, dl_manager: Any, download_config: Any) -> list[tfds.core.SplitInfo]:
        """Without Beam, one shard in order: TFDS's shuffling needs TensorFlow above 1 GB."""
        if self._uses_beam:
            return super()._generate_splits(dl_manager, download_config)
        sizes = []

        def serialized() -> Iterator[tuple[str, bytes]]:
            limit = download_config.max_examples_per_split
            for name, values in itertools.islice(self._generate_examples(), limit):
                record = self.info.features.serialize_example(values)
                sizes.append(len(record))
                yield name, record

        template = self._get_filename_template(_SPLIT)
        shard = template.sharded_filepath(shard_index=0, num_shards=1)
        self._example_writer().write(shard, serialized())
        return [tfds.core.SplitInfo(_SPLIT, [len(sizes)], sum(sizes), template)]

    def _run_here(self, jobs: list[Job]) -> Iterator[tuple[str, dict[str, Any]]]:
        """A rival can come with the last job, so the examples wait on disk until all have run."""
        contents: dict[str, dict[str, str]] = defaultdict(dict)
        places: dict[str, int] = {}
        with tempfile.TemporaryFile(dir=self.scratch) as waiting:
            for job in progress(jobs, "Reading", unit=" recordings"):
                for outcome in job():
                    if isinstance(outcome, Skipped):
                        self._skipped_here.append(outcome)
                        continue
                    values = example(self.kind, outcome)
                    contents[values["name"]][outcome.origin] = values["content"]
                    places.setdefault(values["name"], waiting.tell())
                    pickle.dump(values, waiting)
            for name in contents:
                if skipped := rivalry(name, contents[name]):
                    self._skipped_here.append(skipped)
                    del places[name]
            if not places:
                raise self._nothing_kept()
            for name in sorted(places):
                waiting.seek(places[name])
                yield name, pickle.load(waiting)

    def _nothing_kept(self) -> GaitjaxError:
        if not self.skipped:
            return self.reader.nothing_in(self.source)
        first = str(self.skipped[0])
        if len(self.skipped) == 1:
            return GaitjaxError(first)
        return GaitjaxError(
            f"{self.source} gives no walk. The first of {len(self.skipped)}: {first}"
        )
