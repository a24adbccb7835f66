"""What `extract` has finished, kept so that neither a crash nor a later run loses any of it.

Each finished clip is saved at once as a small CSV in a hidden folder. These parts are merged into
the output at the end, and deleted only then. A part overrules the output, so a merge that was cut
short is simply made again.
"""

import hashlib
import itertools
import shutil
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from gaitjax.data.walk import PoseWalk
from gaitjax.errors import GaitjaxError
from gaitjax.io.camera_notes import (
    Origin,
    notes_path,
    read_origins,
    with_recorded_cameras,
    write_origins,
)
from gaitjax.io.pose_csv import read_pose_csv, write_pose_csv


class Ledger:
    """The walks of one output file. The caller holds that file's lock."""

    def __init__(self, out: Path) -> None:
        self._out = out
        self._parts = out.with_name(f".{out.name}.parts")
        self._origins: dict[str, Origin] = {}
        self._claimed: set[str] = set()
        self.walks: dict[str, PoseWalk] = {}
        if out.exists() and out.stat().st_size:
            self._take(*_read(out))
        self._changed = False
        for part in sorted(self._parts.glob("[!.]*.csv")):
            self._take(*_read(part))

    def claim_name(self, name: str, source: Path, digest: str) -> str:
        """The clip's earlier name, or its own, or its own with its folder's if that is taken."""
        clips = {origin.clip: origin for origin in self._origins.values()}
        earlier = [clip for clip, origin in clips.items() if origin.source == str(source)]
        for candidate in itertools.chain(earlier, _names(name, source.parent.name)):
            known = clips.get(candidate)
            is_ours = candidate in earlier or (known is not None and known.digest == digest)
            if candidate not in self._claimed and (
                is_ours or not (known or candidate in self.walks)
            ):
                break
        self._claimed.add(candidate)
        return candidate

    def finished(self, clip: str, digest: str) -> list[PoseWalk]:
        """The clip's walks, if they were made from this very content."""
        return [
            self.walks[name]
            for name, origin in self._origins.items()
            if (origin.clip, origin.digest) == (clip, digest) and name in self.walks
        ]

    def add(self, walks: Sequence[PoseWalk], origin: Origin) -> None:
        part = self._parts / f"{hashlib.sha256(origin.clip.encode()).hexdigest()}.csv"
        origins = {walk.name: origin for walk in walks}
        part.unlink(missing_ok=True)
        _write(part, walks, origins)
        self._take(walks, origins)

    def merge(self) -> None:
        if self._changed:
            _write(self._out, [self.walks[name] for name in sorted(self.walks)], self._origins)
        shutil.rmtree(self._parts, ignore_errors=True)

    def _take(self, walks: Sequence[PoseWalk], origins: dict[str, Origin]) -> None:
        redone = {origin.clip for origin in origins.values()}
        for name, origin in self._origins.items():
            if origin.clip in redone:
                self.walks.pop(name, None)
        self.walks |= {walk.name: walk for walk in walks}
        self._origins |= origins
        self._changed = True


def _names(name: str, folder: str) -> Iterator[str]:
    """Spelt as they come back from a CSV."""
    numbered = (f"{name} ({folder} {number})" for number in itertools.count(2))
    for candidate in itertools.chain([name, f"{name} ({folder})"], numbered):
        yield " ".join(unicodedata.normalize("NFC", candidate).replace("\\", " ").split())


def _read(path: Path) -> tuple[list[PoseWalk], dict[str, Origin]]:
    if not notes_path(path).exists():
        raise GaitjaxError(
            f"{path} exists, and extract did not write it: there is no {notes_path(path).name} "
            "beside it. Choose another output file, or delete this one."
        )
    walks, skipped = read_pose_csv(path)
    if skipped:
        raise GaitjaxError(
            f"{path} has rows that writing it again would lose ({skipped[0]}) "
            "Choose another output file, or delete this one."
        )
    noted = read_origins(path)
    origins = {walk.name: noted[walk.name] for walk in walks if walk.name in noted}
    return with_recorded_cameras(path, walks), origins


def _write(path: Path, walks: Sequence[PoseWalk], origins: dict[str, Origin]) -> None:
    # The notes come first, as keypoints without their camera would be taken at the wrong scale.
    write_origins(path, origins)
    write_pose_csv(path, walks)
