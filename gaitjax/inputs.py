"""From any file or folder that a model can be fed from to walks."""

import logging
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gaitjax.data.arrays import holds_poses, images_in, poses_in, read_array
from gaitjax.data.camera import with_recorded_cameras
from gaitjax.data.gei import gait_energy_image, ready_made_gei
from gaitjax.data.images import Content, content_of, read_grey, to_8_bits
from gaitjax.data.limits import check_frames
from gaitjax.data.pose_csv import read_pose_csv
from gaitjax.data.recordings import Recording, as_in_archives, find_recordings, name_of
from gaitjax.data.walk import CASIA_B_CAMERA, Camera, GeiWalk, Kind, Skipped, Walk, frame_count
from gaitjax.errors import GaitjaxError
from gaitjax.progress import progress

logger = logging.getLogger(__name__)

_FEW_FRAMES = 5
_TAKES = {
    "keypoints": "pose files (.csv, .json, .npy, .pkl), videos or folders of video frames",
    "gei": "GEIs, silhouettes (a folder of images, .npy, .pkl), videos or folders of video frames",
}

Found = tuple[list[Walk], list[Skipped]]


def read_walks(
    inputs: Sequence[str | Path], kind: Kind, *, cycles: bool = False, backend: str = "mediapipe"
) -> Found:
    """All walks in files, folders and archives, and what gave none.

    Args:
        inputs: a path that does not exist is an error; a file that cannot be used is skipped.
        kind: what the model takes. Videos become either, and silhouettes become GEIs.
        cycles: average silhouettes over whole gait cycles, in place of the whole walk.
        backend: the pose estimator for videos.
    """
    reader = Reader(kind, cycles=cycles, backend=backend)
    walks: list[Walk] = []
    skipped: list[Skipped] = []
    with tempfile.TemporaryDirectory(prefix="gaitjax-") as scratch:
        recordings = find_recordings(inputs, Path(scratch))
        if inputs and not recordings:
            raise reader.nothing_in(", ".join(map(str, inputs)))
        for recording in progress(recordings, "Reading", unit=" files"):
            found, failed = reader.read(recording)
            walks += found
            skipped += as_in_archives(failed, Path(scratch))
    _warn_of_short_walks(walks)
    if repeated := [name for name, n in Counter(walk.name for walk in walks).items() if n > 1]:
        logger.warning("Several walks are named %s. They are in the inputs' order.", repeated[0])
    return walks, skipped


@dataclass(frozen=True)
class Reader:
    """Turns a recording into walks of one kind. `leftward` mirrors GEIs to one direction."""

    kind: Kind
    cycles: bool = False
    leftward: bool = False
    backend: str = "mediapipe"
    fps: float = CASIA_B_CAMERA.fps

    def filmed_by(self, camera: Camera | None) -> "Reader":
        """Frames and silhouettes cannot state their own rate."""
        return replace(self, fps=camera.fps) if camera else self

    def read(self, recording: Recording) -> Found:
        """Never fails for a bad file: that is returned as skipped."""
        try:
            if recording.format == "table" and self.kind == "keypoints":
                return read_tables(recording.files)
            if recording.format == "images":
                return self._images(recording)
            return self._file(recording), []
        except (GaitjaxError, OSError) as error:
            return [], [Skipped(str(recording.path), str(error))]

    def nothing_in(self, place: str | Path) -> GaitjaxError:
        return GaitjaxError(f"{place} holds no walks. Give {_TAKES[self.kind]}.")

    def _file(self, recording: Recording) -> list[Walk]:
        if recording.format == "video":
            return self._video(recording)
        if recording.format == "array":
            return [self._array(recording)]
        if recording.format == "json" and self.kind == "keypoints":
            from gaitjax.data.pose_json import read_pose_json

            return list(read_pose_json(recording.name, recording.files))
        raise self._cannot_use(recording, f"is a {recording.files[0].suffix or 'plain'} file")

    def _array(self, recording: Recording) -> Walk:
        array = read_array(recording.path)
        if holds_poses(array):
            if self.kind == "gei":
                raise self._cannot_use(recording, "holds keypoints")
            return poses_in(recording.name, array)
        images = images_in(recording.path, array)
        if self.kind == "keypoints":
            raise self._cannot_use(recording, f"holds images of shape {array.shape}")
        content = _usual_content(len(images), lambda index: to_8_bits(images[index]))
        if len(images) == 1 and content == "gei":
            return ready_made_gei(recording.name, to_8_bits(images[0]))
        if content in ("gei", "photo"):
            raise GaitjaxError(
                f"{recording.path} holds {len(images)} grey images, which are not silhouettes. "
                "Save one GEI, or one walk's silhouettes, per file."
            )
        return self._average(recording.name, iter(images))

    def _images(self, recording: Recording) -> Found:
        files = recording.files
        if not files:
            raise GaitjaxError(f"{recording.path} holds no frames.")
        check_frames(str(recording.path), len(files))
        if len(files) == 1 and self.kind == "gei":
            return [ready_made_gei(recording.name, read_grey(files[0]))], []
        content = _usual_content(len(files), lambda index: read_grey(files[index]))
        if content == "photo" and len(files) > 1:
            return self._video(recording), []
        if self.kind == "keypoints":
            raise self._cannot_use(recording, "holds silhouettes, GEIs or a single image")
        if content == "gei":
            singles = (replace(recording, name=name_of(f), file_names=(f.name,)) for f in files)
            walks, failures = zip(*map(self.read, singles), strict=True)
            return [w for ws in walks for w in ws], [f for fs in failures for f in fs]
        skipped: list[Skipped] = []
        return [self._average(recording.name, _readable(files, skipped))], skipped

    def _average(self, name: str, silhouettes: Iterator[np.ndarray]) -> GeiWalk:
        return gait_energy_image(
            name, silhouettes, cycles=self.cycles, leftward=self.leftward, fps=self.fps
        )

    def _video(self, recording: Recording) -> list[Walk]:
        from gaitjax.vision import video_geis, video_keypoints
        from gaitjax.vision.clips import find_clip

        path = recording.path
        if find_clip(path).file_names != recording.file_names:
            raise GaitjaxError(f"Only some frames of {path} are given. Give the whole folder.")
        if self.kind == "gei":
            return list(video_geis(path, cycles=self.cycles, leftward=self.leftward, fps=self.fps))
        return list(video_keypoints(path, backend=self.backend, fps=self.fps))

    def _cannot_use(self, recording: Recording, what: str) -> GaitjaxError:
        return GaitjaxError(f"{recording.path} {what}. For {self.kind}, give {_TAKES[self.kind]}.")


def read_tables(files: Sequence[Path]) -> Found:
    """The walks in the parts of a pose CSV, with the cameras that `extract` noted for them."""
    walks, skipped = read_pose_csv(*files)
    for file in files:
        walks = with_recorded_cameras(file, walks)
    return list(walks), skipped


def _usual_content(count: int, image_at: Callable[[int], np.ndarray]) -> Content:
    """What most of a few images, spread over the walk, show."""
    votes: Counter[Content] = Counter()
    for index in np.unique(np.linspace(0, count - 1, 5).astype(int)):
        try:
            votes[content_of(image_at(index))] += 1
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


def _warn_of_short_walks(walks: Sequence[Walk]) -> None:
    short = [walk.name for walk in walks if 0 < frame_count(walk) < _FEW_FRAMES]
    if short:
        logger.warning(
            "%d of the walks, such as %s, have under %d frames: too few to show a gait.",
            len(short),
            short[0],
            _FEW_FRAMES,
        )
