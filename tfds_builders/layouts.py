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
        origin = str(recording.path)
        # Numbered images may be GEIs with a label each. For other tables the reader has a reason.
        may_be_geis = recording.format == "images" and self.reader.takes("image")
        if label := self.label_of(recording.name):
            yield from labelled_walk(self.reader, self.camera, recording, recording.name, label)
        elif may_be_geis or recording.format in ("table", "unknown"):
            walks, skipped = self.reader.read(recording)
            yield from skipped
            yield from (self._by_own_name(walk, origin) for walk in walks)
        else:
            yield unnamed(origin, self.example)

    def _by_own_name(self, walk: Walk, origin: str) -> Record | Skipped:
        if label := self.label_of(walk.name):
            return Record(label, walk.filmed_by(self.camera), origin)
        return unnamed(f"{walk.name} in {origin}", self.example)


def labelled_walk(
    reader: Reader, camera: Camera | None, recording: Recording, name: str, label: Label
) -> Iterator[Record | Skipped]:
    walks, skipped = reader.read(recording)
    yield from skipped
    yield from longest(name, label, [w.filmed_by(camera) for w in walks], str(recording.path))


def unnamed(name: str, example: str) -> Skipped:
    return Skipped(
        name, f"It is not named like {example}. Label other files with a custom manifest."
    )
