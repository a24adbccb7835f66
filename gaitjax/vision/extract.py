"""Many clips to one pose CSV: in parallel, resumably, and past any bad file."""

import hashlib
import os
import queue
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tqdm import tqdm

from gaitjax.data.walk import Footage, PoseWalk, Skipped
from gaitjax.errors import GaitjaxError
from gaitjax.io.camera_notes import Origin
from gaitjax.io.recordings import (
    OVERLAY_SUFFIX,
    Inputs,
    Recording,
    as_paths,
    find_recordings,
    told_apart,
)
from gaitjax.io.storage import check_replaceable, exclusive
from gaitjax.progress import progress
from gaitjax.vision import front_end
from gaitjax.vision.clips import Clip, is_clip, open_clip
from gaitjax.vision.ledger import Ledger
from gaitjax.vision.overlay import write_overlay
from gaitjax.vision.sightings import PoseBackend
from gaitjax.vision.video_files import Frames

_DEFAULT_WORKERS = 8


@dataclass(frozen=True)
class Extraction:
    """`walks` are those of the inputs, of which `resumed` were already done. The file also keeps
    `earlier` walks from other clips."""

    out: Path
    walks: list[PoseWalk]
    skipped: list[Skipped]
    resumed: int
    earlier: int

    def summary(self) -> str:
        lines = [f"{walk.name}: {len(walk.frames)} frames" for walk in self.walks]
        lines.append(f"{self.out} holds {len(self.walks) + self.earlier} walks.")
        for count, what in (
            (self.resumed, "Walks that were already done"),
            (self.earlier, "Walks kept from earlier runs"),
            (len(self.skipped), "Inputs skipped"),
        ):
            if count:
                lines.append(f"{what}: {count}.")
        return "\n".join(lines)


@dataclass(frozen=True)
class _Job:
    clip: Clip
    origin: Origin


def extract(
    inputs: Inputs,
    out: str | Path,
    *,
    overlay: str | Path | None = None,
    backend: str = "mediapipe",
    workers: int | None = None,
    fps: float | None = None,
) -> Extraction:
    """Writes the keypoints of every pass in these clips to a pose CSV, in the clips' own pixels.

    Args:
        inputs: videos, folders of frames, or folders and archives of either.
        out: the CSV. If `extract` wrote it before, it is added to, and only clips that are new
            or have changed are processed. Any other file is left alone.
        overlay: a folder for copies of the clips with the skeletons drawn in.
        backend: "mediapipe", "hrnet_w48" or "hrnet_w32".
        workers: how many clips to process at once. By default one per core, up to 8.
        fps: the rate of folders of frames, by default 25. A video states its own.
    """
    out = Path(out).expanduser()
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise GaitjaxError(f"{out} cannot be the output. Give a file name that ends in .csv.")
    if workers is not None and workers < 1:
        raise GaitjaxError(f"workers must be at least 1, not {workers}.")
    skipped: list[Skipped] = []
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gaitjax-")))
        recordings = _clips_in(as_paths(inputs), scratch, skipped)
        out.parent.mkdir(parents=True, exist_ok=True)
        busy = f"Another extract is writing {out}. Wait for it, or choose another file."
        stack.enter_context(exclusive(out.with_name(f".{out.name}.lock"), busy))
        ledger = Ledger(out)
        jobs = list(_jobs(recordings, ledger, backend, fps, skipped))
        resumed = len(_finished(jobs, ledger))
        count = workers or min(os.cpu_count() or 1, _DEFAULT_WORKERS)
        folder = Path(overlay).expanduser() if overlay else None
        skipped += _Batch(ledger, folder).run(jobs, backend, count)
        ledger.merge()
    walks = _finished(jobs, ledger)
    if not walks:
        raise GaitjaxError("\n".join(map(str, skipped)))
    return Extraction(out, walks, skipped, resumed, len(ledger.walks) - len(walks))


def _clips_in(inputs: list[Path], scratch: Path, skipped: list[Skipped]) -> list[Recording]:
    clips: dict[Path, Recording] = {}
    for path in inputs:
        if not path.exists():
            skipped.append(Skipped(str(path), f"{path} does not exist. Check the path."))
    existing = [path for path in inputs if path.exists()]
    for recording in find_recordings(existing, scratch):
        if is_clip(recording) and not recording.path.name.endswith(OVERLAY_SUFFIX):
            clips.setdefault(recording.files[0].absolute(), recording)
        elif recording.path in inputs:
            reason = f"{recording.path} is not a video to extract from, or a folder of frames."
            skipped.append(Skipped(str(recording.path), reason))
    if not clips:
        nothing = f"There is no video or folder of frames in {', '.join(map(str, inputs))}."
        raise GaitjaxError("\n".join(map(str, skipped)) or nothing)
    names = told_apart([(clip.name, clip.path) for clip in clips.values()])
    return [replace(clip, name=name) for clip, name in zip(clips.values(), names, strict=True)]


def _jobs(
    recordings: list[Recording],
    ledger: Ledger,
    backend: str,
    fps: float | None,
    skipped: list[Skipped],
) -> Iterator[_Job]:
    for recording in progress(recordings, "Checking", unit=" clips"):
        try:
            clip = open_clip(recording, fps)
            digest = _digest(recording, f"passes {backend} {clip.camera.fps}")
        except (GaitjaxError, OSError) as error:
            skipped.append(Skipped(str(recording.path), str(error)))
            continue
        source = Path(os.path.abspath(recording.path))
        name = ledger.claim_name(clip.name, source, digest)
        yield _Job(
            replace(clip, name=name), Origin(clip.camera, name, str(source), digest, backend)
        )


def _digest(recording: Recording, settings: str) -> str:
    digest = hashlib.sha256(settings.encode())
    for path in recording.files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _finished(jobs: list[_Job], ledger: Ledger) -> list[PoseWalk]:
    return [walk for job in jobs for walk in ledger.finished(job.origin.clip, job.origin.digest)]


class _Batch:
    """Runs jobs on threads: the decoder and the networks release Python's lock."""

    def __init__(self, ledger: Ledger, overlay: Path | None) -> None:
        self._ledger, self._overlay = ledger, overlay
        self._backends: queue.SimpleQueue[PoseBackend] = queue.SimpleQueue()
        self._saving = threading.Lock()
        self._stop = threading.Event()

    def run(self, jobs: list[_Job], backend: str, workers: int) -> list[Skipped]:
        done = [_finished([job], self._ledger) for job in jobs]
        pending = [job for job, walks in zip(jobs, done, strict=True) if not walks]
        with ExitStack() as stack:
            for _ in range(min(workers, len(pending))):
                self._backends.put(front_end.open_backend(backend))
            total = sum(job.clip.length for job in pending)
            bar = stack.enter_context(progress(None, "Extracting", total=total, unit=" frames"))
            pool = ThreadPoolExecutor(workers)
            # On Ctrl-C or a failed write, running jobs end at their next frame.
            stack.callback(pool.shutdown, cancel_futures=True)
            stack.callback(self._stop.set)
            futures = [
                pool.submit(self._process, job, walks, bar)
                for job, walks in zip(jobs, done, strict=True)
            ]
            for future in as_completed(futures):
                future.result()
        return [skipped for future in futures if (skipped := future.result())]

    def _process(self, job: _Job, walks: list[PoseWalk], bar: tqdm) -> Skipped | None:
        clip = replace(job.clip, frames=partial(self._until_stopped, job.clip))
        overlay = self._overlay and self._overlay / f"{clip.name}{OVERLAY_SUFFIX}"
        try:
            if not walks:
                if overlay:
                    check_replaceable(overlay, "extract")
                walks = self._estimate(clip, bar, Footage(job.origin.front_end))
                if overlay:
                    overlay.unlink(missing_ok=True)
                with self._saving:
                    self._ledger.add(walks, job.origin)
            if overlay and not overlay.exists():
                labels = [walk.name.removeprefix(clip.name).lstrip("-") for walk in walks]
                write_overlay(overlay, clip, walks, labels, "extract")
        except GaitjaxError as error:
            return Skipped(str(clip.path), str(error))
        return None

    def _estimate(self, clip: Clip, bar: tqdm, footage: Footage) -> list[PoseWalk]:
        def counted() -> Frames:
            for frame in clip.frames():
                bar.update()
                yield frame

        backend = self._backends.get()
        try:
            found = front_end.walks_in(replace(clip, frames=counted), backend)
            return [replace(one.skeletons, footage=footage) for one in found]
        finally:
            self._backends.put(backend)

    def _until_stopped(self, clip: Clip) -> Frames:
        for frame in clip.frames():
            if self._stop.is_set():
                raise CancelledError
            yield frame
