"""A run's metrics and pictures: JSON Lines, TensorBoard and PNG files."""

import json
from collections.abc import Mapping

import cv2
import numpy as np
from tensorboardX import SummaryWriter
from tensorboardX.proto.summary_pb2 import Summary

from gaitjax.runs.folder import RunFolder
from gaitjax.storage import atomic_write
from gaitjax.training.task import History


def read_metrics(folder: RunFolder) -> list[dict[str, float]]:
    """Every whole line. A run that was killed can end in half of one."""
    lines = folder.metrics.read_bytes().split(b"\n")[:-1] if folder.metrics.exists() else []
    return [json.loads(line) for line in lines]


class Logbook:
    """Continues after step `done`, and drops what a broken run logged beyond it."""

    def __init__(self, folder: RunFolder, done: int) -> None:
        self._folder = folder
        kept = [line for line in read_metrics(folder) if line["step"] <= done]
        with atomic_write(folder.metrics) as file:
            file.write("".join(json.dumps(line) + "\n" for line in kept).encode())
        self._board = SummaryWriter(str(folder.tensorboard), purge_step=done + 1, flush_secs=10)

    def steps(self, done: int, history: History) -> None:
        """A line for each step after `done`; TensorBoard gets their mean."""
        rows = np.stack(list(history.values()), axis=1)
        lines = [
            {"step": step, **{name: float(str(v)) for name, v in zip(history, row, strict=True)}}
            for step, row in enumerate(rows, done + 1)
        ]
        self._write(lines, done + len(rows), {name: history[name].mean() for name in history})

    def scores(self, step: int, scores: Mapping[str, float]) -> None:
        self._write([{"step": step, **scores}], step, scores)

    def _write(
        self, lines: list[dict[str, float]], step: int, plotted: Mapping[str, float]
    ) -> None:
        with self._folder.metrics.open("a") as file:
            file.writelines(json.dumps(line) + "\n" for line in lines)
        for name, value in plotted.items():
            self._board.add_scalar(name, float(value), step)

    def picture(self, step: int, image: np.ndarray) -> None:
        png = cv2.imencode(".png", image)[1].tobytes()
        with atomic_write(self._folder.pictures / f"{step:06d}.png") as file:
            file.write(png)
        encoded = Summary.Image(
            height=image.shape[0], width=image.shape[1], colorspace=1, encoded_image_string=png
        )
        summary = Summary(value=[Summary.Value(tag="input_generated_target", image=encoded)])
        self._board.file_writer.add_summary(summary, step)

    def close(self) -> None:
        self._board.close()
