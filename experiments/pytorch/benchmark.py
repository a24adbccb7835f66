"""`gaitjax benchmark`: gaitjax, eager PyTorch and tuned PyTorch, side by side in one run."""

import contextlib
import itertools
import json
import logging
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from importlib import metadata
from subprocess import PIPE, STDOUT
from typing import Any, NamedTuple

from gaitjax.experiments.pytorch import contenders as timed
from gaitjax.experiments.pytorch.availability import require_torch

from gaitjax.errors import GaitjaxError, check_among
from gaitjax.evaluation.text import text_table

logger = logging.getLogger(__name__)
CONTENDERS = ("gaitjax", "eager", "tuned")
MAX_BATCH, ROUNDS = 512, 11
# Thread pools spin for a moment after their work, which would slow the next contender.
_PAUSE_SECONDS = 0.2
_SETS = ("gaitset", "gaitpart", "gaitbase")
_BATCH = {
    "cpu": {"embed": 256, "gan": 16, "": 32}
    | dict.fromkeys(_SETS, 4)
    | dict.fromkeys(timed.WHOLE_WALKS, 16),
    "gpu": {"embed": 256, "": 128} | dict.fromkeys(timed.WHOLE_WALKS, 32),
}
# A whole walk of CASIA-B has 82 frames on average.
_FRAMES = {"": 60} | dict.fromkeys(_SETS, 30) | dict.fromkeys(timed.WHOLE_WALKS, 82)
_DEVICE = "import jax; d = jax.devices()[0]; print(d.platform, d.device_kind)"
_TORCH_DEVICE = "import torch; print('gpu' if torch.cuda.is_available() else 'cpu')"


class Timings(NamedTuple):
    hardware: str
    rows: list[dict[str, Any]]

    def summary(self) -> str:
        header = [
            "Work",
            "Batch",
            "Frames",
            "Library",
            "Precision",
            "ms",
            "× gaitjax",
            "Start, s",
            "Peak, MB",
        ]
        keys = ("work", "batch", "frames", "contender", "precision", "ms")
        body = [
            [
                *(row[key] for key in keys),
                row["ratio"] and f"{row['ratio']:.2f}",
                row["start_s"],
                row["peak_mb"] and round(row["peak_mb"]),
            ]
            for row in self.rows
        ]
        return text_table(f"Measured on {self.hardware}; medians", [header, *body])


def benchmark(
    works: Sequence[str] = (),
    contenders: Sequence[str] = (),
    *,
    batch_sizes: Sequence[int] = (),
    frames: Sequence[int] = (),
) -> Timings:
    """Times each work in each contender, in processes that take turns. Empty means usual."""
    check_among("work", works, timed.CONFIGS)
    check_among("contender", contenders, CONTENDERS)
    if not all(2 <= size <= MAX_BATCH for size in (*batch_sizes, *frames)):
        raise GaitjaxError(f"Batch sizes and frames are from 2 to {MAX_BATCH}.")
    chosen = [name for name in CONTENDERS if name in (contenders or CONTENDERS)]
    libraries = ["jax"]
    if chosen != ["gaitjax"] and list(works) != ["silhouette_embed"]:
        require_torch()
        libraries.append("torch")
    platform, _, device = _ask(_DEVICE).partition(" ")
    if not device:
        raise GaitjaxError("JAX does not start. Where there is no GPU, set JAX_PLATFORMS=cpu.")
    # A PyTorch that cannot answer fails later, with its reason.
    theirs = _ask(_TORCH_DEVICE) if "torch" in libraries else ""
    if theirs and theirs != platform and "gaitjax" in chosen:
        raise GaitjaxError(
            f"JAX would run on a {platform.upper()} and PyTorch on a {theirs.upper()}, which is no "
            "comparison. Install both for one CUDA version, as with pip install '.[cuda13,torch]', "
            "or hide the GPU with CUDA_VISIBLE_DEVICES=."
        )
    usual = _BATCH["cpu" if platform == "cpu" else "gpu"]

    rows = []
    for work in works or timed.USUAL:
        sizes = batch_sizes or [usual.get(work, usual[""])]
        lengths = frames or [_FRAMES.get(work, _FRAMES[""])]
        for size, length in itertools.product(sizes, [None] if work == "gan" else lengths):
            # CSP + XBN is set against our own baseline, which saves compiling it in PyTorch too.
            names = [name for name in chosen if works or work != "csp_xbn" or name != "tuned"]
            if work == "silhouette_embed":  # It has no twin, and is set against our own GaitSet.
                names = ["gaitjax", "gaitset"]
            measured = _take_turns(names, work, size, length)
            ours = measured.get("gaitjax", {}).get("ms")
            rows += [
                {"work": work, "batch": size, "frames": length, "contender": name, **result}
                | {"ratio": ours and result["ms"] and result["ms"] / ours}
                for name, result in measured.items()
            ]
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    device = f"{cores} CPU core{'s' * (cores != 1)}" if platform == "cpu" else device
    return Timings(", ".join([device, *(f"{n} {metadata.version(n)}" for n in libraries)]), rows)


def _ask(code: str) -> str:
    """In another process, so that this one holds no GPU."""
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True
    ).stdout.strip()


def _take_turns(names: Sequence[str], *case: Any) -> dict[str, dict[str, Any]]:
    """Each contender's figures. Rounds alternate, so that a busy spell slows them all alike."""
    with contextlib.ExitStack() as stack:
        started = {name: stack.enter_context(_contender(name, *case)) for name in names}
        rounds = [{name: turn() for name, turn in started.items()} for _ in range(ROUNDS)]
    return {
        name: last | {"ms": last["ms"] and statistics.median(r[name]["ms"] for r in rounds)}
        for name, last in rounds[-1].items()
    }


@contextlib.contextmanager
def _contender(*case: Any) -> Iterator[Callable[[], dict[str, Any]]]:
    """Starts a process, waits until it is warm, and yields a function that times one round."""
    logger.info("Starting %s: %s at batch %d", *case[:3])
    command = [sys.executable, "-m", timed.__name__, json.dumps(case)]
    # JAX would otherwise reserve most of a GPU, which hides what it uses.
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    with subprocess.Popen(
        command, stdin=PIPE, stdout=PIPE, stderr=STDOUT, env=environment, bufsize=0
    ) as process:
        assert process.stdin and process.stdout
        requests, lines, said = process.stdin, process.stdout, []

        def figures() -> dict[str, Any]:
            for line in map(os.fsdecode, lines):
                if line.startswith(timed.FIGURES):
                    return json.loads(line.removeprefix(timed.FIGURES))
                said.append(line)
            return dict.fromkeys(("precision", "ms", "start_s", "peak_mb"))

        def turn() -> dict[str, Any]:
            time.sleep(_PAUSE_SECONDS)
            with contextlib.suppress(BrokenPipeError):
                requests.write(b"\n")
            return figures()

        figures()
        yield turn
    if process.returncode:
        reason = "".join(said).strip()[-400:] or "It was killed, as when memory runs out."
        logger.warning("%s failed, and is left out: %s", case[0], reason)
