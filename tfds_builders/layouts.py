"""Jobs for a source whose file names give the labels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gaitjax.tfds_builders.records import Job, Record, longest

from gaitjax.data.names import Label
from gaitjax.data.walk import Camera, Skipped, Walk
from gaitjax.inputs import Reader
from gaitjax.io.pose_csv import is_pose_csv
from gaitjax.io.recordings import Recording, find_recordings


@dataclass(frozen=True)
class Layout:
    """`label_of` reads names like `example`. `camera` filmed the poses that come without one."""

    label_of: Callable[[str], Label | None]
    example: str
    reader: Reader
    camera: Camera | None

    def jobs(self, source: Path, scratch: Path) -> list[Job]:
        tables, jobs = [], list[Job]()
        for recording in find_recordings([source], scratch):
            path = recording.path
            is_table = recording.format == "table" and self.reader.takes("poses")
            if is_table and (path == source or not path.stat().st_size or is_pose_csv(path)):
                tables.append(path)
            else:
                jobs.append(partial(self._read, recording))
        return [partial(self._read_tables, tables), *jobs] if tables else jobs

    def _read_tables(self, files: list[Path]) -> Iterator[Record | Skipped]:
        """A pose CSV holds many walks, so a fault in it stops the build."""
        walks, skipped = self.reader.read_tables(files)
        yield from skipped
        yield from (self._by_own_name(walk, str(files[0])) for walk in walks)

    def _read(self, recording: Recording) -> Iterator[Record | Skipped]:
        label = self.label_of(recording.name)
        origin = str(recording.path)
        # Numbered images may be GEIs with a label each. For other tables the reader has a reason.
        may_be_geis = recording.format == "images" and self.reader.takes("image")
        if label is None and not may_be_geis and recording.format not in ("table", "unknown"):
            yield self._unnamed(origin)
            return
        walks, skipped = self.reader.read(recording)
        yield from skipped
        if label:
            walks = [walk.filmed_by(self.camera) for walk in walks]
            yield from longest(recording.name, label, walks, origin)
        else:
            yield from (self._by_own_name(walk, origin) for walk in walks)

    def _by_own_name(self, walk: Walk, origin: str) -> Record | Skipped:
        if label := self.label_of(walk.name):
            return Record(label, walk.filmed_by(self.camera), origin)
        return self._unnamed(f"{walk.name} in {origin}")

    def _unnamed(self, name: str) -> Skipped:
        return Skipped(
            name, f"It is not named like {self.example}. Label other files with a custom manifest."
        )
