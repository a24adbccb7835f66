"""What a training writes as it goes: JSON Lines, TensorBoard, pictures and checkpoints."""

import contextlib
import json
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from gaitjax.io.storage import atomic_write, naming
from gaitjax.runs import checkpoints
from gaitjax.runs.folder import RunFolder
from gaitjax.training.task import History


def _as_lines(entries: list[dict[str, float]]) -> bytes:
    return "".join(json.dumps(entry) + "\n" for entry in entries).encode()


class _Board:
    """Not SummaryWriter: a write that fails in its thread would go unnoticed."""

    def __init__(self, folder: Path, first_step: int) -> None:
        self._folder, self._first_step = folder, first_step
        self._writer: Any = None

    def write(self, step: int, **content: Any) -> None:
        # These import PyTorch where that is installed, which takes seconds.
        from tensorboardX.event_file_writer import EventsWriter
        from tensorboardX.proto.event_pb2 import Event

        with naming(self._folder):
            if self._writer is None:
                self._writer = EventsWriter(str(self._folder / "events"))
                self.write(self._first_step, session_log={"status": "START"})
            self._writer.write_event(Event(wall_time=time.time(), step=step, **content))
            self._writer.flush()

    def close(self) -> None:
        if self._writer is not None:
            with naming(self._folder):
                self._writer.close()


class Logbook:
    """Continues after step `done`, and drops what a broken run logged beyond it."""

    def __init__(
        self, folder: RunFolder, done: int, unwanted: Callable[[RunFolder], set[int]]
    ) -> None:
        self._folder, self._unwanted = folder, unwanted
        self._saver = ThreadPoolExecutor(1)
        self._saving = deque[Future[None]]()
        checkpoints.set_aside_after(folder.checkpoints, done)
        kept = [line for line in folder.read_metrics() if line["step"] <= done]
        with atomic_write(folder.metrics) as file:
            file.write(_as_lines(kept))
        folder.tensorboard.mkdir(exist_ok=True)
        self._board = _Board(folder.tensorboard, done + 1)

    def steps(self, done: int, history: History) -> None:
        """A line for each step after `done`; TensorBoard gets their mean."""
        while self._saving and self._saving[0].done():
            self._saving.popleft().result()
        rows = np.stack(list(history.values()), axis=1)
        # By way of str, a float32 keeps its shortest spelling.
        lines = [
            {"step": step, **{name: float(str(v)) for name, v in zip(history, row, strict=True)}}
            for step, row in enumerate(rows, done + 1)
        ]
        self._write(lines, done + len(rows), {name: history[name].mean() for name in history})

    def scores(self, step: int, scores: Mapping[str, float]) -> None:
        # Else a better score could remove the best checkpoint before its own is saved.
        self._finish_saving()
        self._write([{"step": step, **scores}], step, scores)

    def picture(self, step: int, image: np.ndarray) -> None:
        png = cv2.imencode(".png", image)[1].tobytes()
        with atomic_write(self._folder.pictures / f"{step:06d}.png") as file:
            file.write(png)
        encoded = {"height": len(image), "width": image.shape[1], "encoded_image_string": png}
        self._event(step, summary={"value": [{"tag": "input_generated_target", "image": encoded}]})

    def checkpoint(self, checkpoint: checkpoints.Checkpoint) -> None:
        """Saves it while the training goes on."""
        self._finish_saving()
        self._saving.append(self._saver.submit(self._save, checkpoint))

    def _save(self, checkpoint: checkpoints.Checkpoint) -> None:
        checkpoints.save(self._folder.checkpoints, checkpoint)
        for step in self._unwanted(self._folder):
            checkpoints.remove(self._folder.checkpoints, step)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with contextlib.closing(self._board), self._saver:
            self._finish_saving()

    def _finish_saving(self) -> None:
        while self._saving:
            self._saving.popleft().result()

    def _write(
        self, lines: list[dict[str, float]], step: int, plotted: Mapping[str, float]
    ) -> None:
        with naming(self._folder.metrics), self._folder.metrics.open("ab") as file:
            file.write(_as_lines(lines))
        values = [{"tag": name, "simple_value": float(value)} for name, value in plotted.items()]
        self._event(step, summary={"value": values})

    def _event(self, step: int, **content: Any) -> None:
        self._saving.append(self._saver.submit(self._board.write, step, **content))
