"""Users' own recordings, labelled by a manifest."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from gaitjax.tfds_builders.base import WalkBuilder
from gaitjax.tfds_builders.records import Job, Record, longest

from gaitjax.data.names import is_called, walker_of
from gaitjax.data.walk import Kind, Skipped
from gaitjax.errors import GaitjaxError
from gaitjax.inputs import Reader
from gaitjax.io.manifest import COLUMNS, Entry, read_manifest
from gaitjax.io.recordings import Recording, find_recordings
from gaitjax.modalities import MODALITIES

_MANIFEST = f"a manifest, which is a CSV file with the columns {', '.join(COLUMNS)}."


class Custom(WalkBuilder):
    DESCRIPTION = "Walks labelled by a manifest."
    IS_PUBLIC = False
    SOURCES: ClassVar[dict[Kind, str]] = dict.fromkeys(MODALITIES, _MANIFEST)

    def protocol_file(self) -> str | Path | None:
        beside = (self.source if self.source.is_dir() else self.source.parent) / "protocol.json"
        return self.options.protocol or (beside if beside.is_file() else None)

    def jobs(self) -> list[Job]:
        manifest = self.source / "manifest.csv" if self.source.is_dir() else self.source
        by_path: dict[Path, list[Entry]] = defaultdict(list)
        for entry in read_manifest(manifest):
            by_path[entry.path].append(replace(entry, camera=entry.camera or self.options.camera))
        jobs: list[Job] = []
        for path, entries in by_path.items():
            recordings = find_recordings([path], self.scratch)
            if len(recordings) != 1:
                raise GaitjaxError(
                    f"{manifest} names {path}, which holds {len(recordings)} recordings. Give each "
                    "row one file, or the folder of one walk's frames."
                )
            if len({entry.clip for entry in entries}) < len(entries):
                raise GaitjaxError(
                    f"{manifest} names {path} in {len(entries)} rows. One recording is one walk; "
                    "for a file that holds several, add a column clip with each walk's name."
                )
            # The walks in one table may each have a camera of their own.
            cameras = {entry.camera for entry in entries}
            reading = self.reader.reading._replace(
                camera=cameras.pop() if len(cameras) == 1 else None
            )
            reader = Reader(self.kind, reading)
            jobs.append(partial(_read, reader, recordings[0], entries))
        return jobs


def _read(reader: Reader, recording: Recording, entries: list[Entry]) -> Iterator[Record | Skipped]:
    walks, skipped = reader.read(recording)
    yield from skipped
    # The people in one video compete for its label, but walks in a table or ready-made GEIs do not.
    are_tracks = recording.format != "table" and all(walk.frame_count for walk in walks)
    for entry in entries if walks else ():
        chosen = [w for w in walks if not entry.clip or is_called(w.name, entry.clip)]
        chosen = [walk.filmed_by(entry.camera) for walk in chosen]
        if len({walker_of(walk.name) for walk in chosen}) == 1 or (chosen and are_tracks):
            yield from longest(entry.label.name, entry.label, chosen, str(recording.path))
        else:
            names = ", ".join(walk.name for walk in walks[:3])
            yield Skipped(
                entry.label.name,
                f"{recording.path} holds {len(walks)} walks ({names}). Put the name of one in the "
                "manifest's column clip.",
            )
