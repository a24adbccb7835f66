"""From any file or folder that a model can be fed from to walks."""

import logging
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from gaitjax.data.camera import stated_camera
from gaitjax.data.cycles import Cycles
from gaitjax.data.names import clip_of
from gaitjax.data.pixels import Content, content_of, content_of_frame, labelled_body, to_8_bits
from gaitjax.data.walk import GEI_SIZE, Camera, Kind, Skipped, Walk, check_frames
from gaitjax.errors import GaitjaxError
from gaitjax.io.arrays import holds_poses, images_in, poses_in, read_array
from gaitjax.io.camera_notes import with_recorded_cameras
from gaitjax.io.images import read_grey
from gaitjax.io.recordings import Recording, as_in_archives, find_recordings, name_of, told_apart
from gaitjax.modalities import modality_of
from gaitjax.modalities.base import Reading, Source
from gaitjax.progress import progress

logger = logging.getLogger(__name__)

_FEW_FRAMES = 5

Found = tuple[list[Walk], list[Skipped]]


def read_walks(
    inputs: Sequence[str | Path],
    kind: Kind,
    *,
    cycles: Cycles = False,
    backend: str = "mediapipe",
    camera: Camera | str | None = None,
) -> Found:
    """All walks in files, folders and archives, and what gave none.

    Args:
        inputs: a path that does not exist is an error; a file that cannot be used is skipped.
        kind: what the model takes. Videos become any kind, and silhouettes also GEIs.
        cycles: average silhouettes over whole gait cycles, in place of the whole walk.
        backend: the pose estimator for videos.
        camera: what filmed the pose files, frames and silhouettes, such as "1920x1080@30".
    """
    reading = Reading(cycles, backend=backend, camera=stated_camera(camera))
    return WalkStream(inputs, kind, reading).read()


class WalkStream:
    """Gives the walks one recording at a time, for more than memory holds.

    With a `model_camera`, keypoints that cannot be brought to that are skipped.
    """

    def __init__(
        self,
        paths: Sequence[str | Path],
        kind: Kind,
        reading: Reading,
        model_camera: Camera | None = None,
    ) -> None:
        self._paths, self._reader, self._camera = paths, Reader(kind, reading), model_camera
        self._origins: list[tuple[str, Path]] = []
        self.skipped: list[Skipped] = []

    def read(self) -> Found:
        walks = list(self)
        named = zip(walks, self.names, strict=True)
        return [replace(walk, name=name) for walk, name in named], self.skipped

    @property
    def names(self) -> list[str]:
        """Of the walks so far. Those of one name from several files are told apart by path."""
        clips = told_apart([(clip_of(name), path) for name, path in self._origins])
        pairs = zip(clips, self._origins, strict=True)
        return [clip + name.removeprefix(clip_of(name)) for clip, (name, _) in pairs]

    def __iter__(self) -> Iterator[Walk]:
        short = []
        with tempfile.TemporaryDirectory(prefix="gaitjax-") as scratch:
            recordings = find_recordings(self._paths, Path(scratch))
            if self._paths and not recordings:
                raise self._reader.nothing_in(", ".join(map(str, self._paths)))
            if self._reader.reading.camera and {one.format for one in recordings} == {"video"}:
                raise GaitjaxError("A video states its own size and rate. Leave out --camera.")
            for recording in progress(recordings, "Reading", unit=" files"):
                walks, failed = self._reader.read(recording)
                for walk in self._placed(walks, failed):
                    self._origins.append((walk.name, recording.path))
                    short += [walk.name] * (0 < walk.frame_count < _FEW_FRAMES)
                    yield walk
                self.skipped += as_in_archives(failed, Path(scratch))
        if short:
            logger.warning(
                "%d of the walks, such as %s, have under %d frames: too few to show a gait.",
                len(short),
                short[0],
                _FEW_FRAMES,
            )

    def _placed(self, walks: list[Walk], failed: list[Skipped]) -> Iterator[Walk]:
        for walk in walks:
            try:
                yield walk.placed_for(self._camera)
            except GaitjaxError as error:
                failed.append(Skipped(walk.name, str(error)))


@dataclass(frozen=True)
class Reader:
    """Finds out what a recording holds, and lets the modality make walks of that."""

    kind: Kind
    reading: Reading

    def filmed_by(self, camera: Camera | None) -> "Reader":
        return replace(self, reading=self.reading._replace(camera=camera)) if camera else self

    def takes(self, source: Source) -> bool:
        return source in modality_of(self.kind).made_from

    def read(self, recording: Recording) -> Found:
        """Never fails for a bad file: that is returned as skipped."""
        try:
            if recording.format == "table" and self.takes("poses"):
                return self.read_tables(recording.files)
            if recording.format == "images":
                return self._images(recording)
            return self._file(recording), []
        except (GaitjaxError, OSError) as error:
            return [], [Skipped(str(recording.path), str(error))]

    def read_tables(self, files: Sequence[Path]) -> Found:
        """The walks in the parts of a pose CSV, with the cameras that `extract` noted for them."""
        from gaitjax.io.pose_csv import read_pose_csv  # Arrow is slow to import.

        walks, skipped = read_pose_csv(*files)
        for file in files:
            walks = with_recorded_cameras(file, walks)
        made: list[Walk] = []
        for walk in walks:
            try:
                made += self._make("poses", walk.name, [walk])
            except GaitjaxError as error:
                skipped.append(Skipped(walk.name, str(error)))
        return made, skipped

    def nothing_in(self, place: str | Path) -> GaitjaxError:
        return GaitjaxError(f"{place} holds no walks. Give {modality_of(self.kind).takes}.")

    def _make(self, source: Source, name: str, content: Any) -> list[Walk]:
        return list(modality_of(self.kind).made_from[source](name, content, self.reading))

    def _require(self, source: Source, recording: Recording, what: str) -> None:
        if not self.takes(source):
            raise self._cannot_use(recording, what)

    def _file(self, recording: Recording) -> list[Walk]:
        if recording.format == "video":
            return self._video(recording)
        if recording.format == "array":
            return self._array(recording)
        if recording.format == "json" and self.takes("poses"):
            from gaitjax.io.pose_json import read_pose_json

            poses = read_pose_json(recording.name, recording.files)
            return self._make("poses", recording.name, poses)
        raise self._cannot_use(recording, f"is a {recording.files[0].suffix or 'plain'} file")

    def _array(self, recording: Recording) -> list[Walk]:
        name, array = recording.name, read_array(recording.path)
        if holds_poses(array):
            self._require("poses", recording, "holds keypoints")
            return self._make("poses", name, [poses_in(name, array)])
        images = images_in(recording.path, array)
        self._require("silhouettes", recording, f"holds images of shape {array.shape}")
        content = _usual_content(len(images), lambda index: to_8_bits(images[index]))
        if len(images) == 1 and content == "gei" and self.takes("image"):
            return self._make("image", name, to_8_bits(images[0]))
        if content in ("gei", "photo"):
            self._require("image", recording, "holds grey images, which are not silhouettes")
            raise GaitjaxError(
                f"{recording.path} holds {len(images)} grey images, which are not silhouettes. "
                "Save one GEI, or one walk's silhouettes, per file."
            )
        # OpenGait's own files reach a model as they reach it there. GREW's are not centred.
        as_supplied = recording.path.suffix == ".pkl" and images.shape[1:] == (GEI_SIZE, GEI_SIZE)
        reader = replace(self, reading=self.reading._replace(as_supplied=as_supplied))
        return reader._from_masks(name, images, content)

    def _from_masks(self, name: str, masks: Iterable[np.ndarray], content: Content) -> list[Walk]:
        bodies = map(labelled_body, masks) if content == "labels" else iter(masks)
        return self._make("silhouettes", name, bodies)

    def _images(self, recording: Recording) -> Found:
        files = recording.files
        if not files:
            raise GaitjaxError(f"{recording.path} holds no frames.")
        check_frames(str(recording.path), len(files))
        if len(files) == 1 and self.takes("image"):
            return self._make("image", recording.name, read_grey(files[0])), []
        content = _usual_content(len(files), lambda index: read_grey(files[index]))
        if content == "photo" and len(files) > 1:
            return self._video(recording), []
        source: Source = "image" if content in ("gei", "photo") else "silhouettes"
        shown = {"gei": "GEIs", "photo": "one photo"}.get(content, "silhouettes")
        self._require(source, recording, f"holds {shown}")
        if source == "image":
            singles = (replace(recording, name=name_of(f), file_names=(f.name,)) for f in files)
            walks, failures = zip(*map(self.read, singles), strict=True)
            return [w for ws in walks for w in ws], [f for fs in failures for f in fs]
        skipped: list[Skipped] = []
        return self._from_masks(recording.name, _readable(files, skipped), content), skipped

    def _video(self, recording: Recording) -> list[Walk]:
        from gaitjax.vision.clips import find_clip

        path = recording.path
        self._require("video", recording, "is a video")
        if find_clip(path).file_names != recording.file_names:
            raise GaitjaxError(f"Only some frames of {path} are given. Give the whole folder.")
        return self._make("video", recording.name, path)

    def _cannot_use(self, recording: Recording, what: str) -> GaitjaxError:
        takes = modality_of(self.kind).takes
        return GaitjaxError(f"{recording.path} {what}. For {self.kind}, give {takes}.")


def _usual_content(count: int, image_at: Callable[[int], np.ndarray]) -> Content:
    """What most of a few images, spread over the walk, show."""
    votes: Counter[Content] = Counter()
    for index in np.unique(np.linspace(0, count - 1, 5).astype(int)):
        try:
            votes[(content_of_frame if count > 1 else content_of)(image_at(index))] += 1
        except GaitjaxError:
            continue  # It is listed when all frames are read.
    del votes["blank"]
    return votes.most_common(1)[0][0] if votes else "blank"


def _readable(files: Sequence[Path], skipped: list[Skipped]) -> Iterator[np.ndarray]:
    """A damaged frame is listed and counts as blank, so that the others keep their times."""
    for file in files:
        try:
            yield read_grey(file)
        except GaitjaxError as error:
            skipped.append(Skipped(str(file), str(error)))
            if len(skipped) == len(files):
                raise
            yield np.zeros((1, 1), np.uint8)
