"""`gaitjax benchmark`: gaitjax, eager PyTorch and tuned PyTorch, side by side in one run."""

import itertools
import json
import logging
import os
import subprocess
import sys
from collections.abc import Sequence
from importlib import metadata
from typing import Any, NamedTuple

from gaitjax.errors import GaitjaxError, check_among
from gaitjax.evaluation.tables import text_table
from gaitjax.experiments.pytorch import contenders as timed
from gaitjax.experiments.pytorch.availability import require_torch

logger = logging.getLogger(__name__)
CONTENDERS = ("gaitjax", "eager", "tuned")
MAX_BATCH = 512
_BATCH = {"cpu": {"embed": 256, "gan": 16, "": 32}, "gpu": {"embed": 256, "": 128}}
_DEVICE = "import jax; d = jax.devices()[0]; print(d.platform, d.device_kind)"


class Timings(NamedTuple):
    hardware: str
    rows: list[dict[str, Any]]

    def summary(self) -> str:
        header = ["Work", "Batch", "Frames", "Library", "ms", "× gaitjax", "Start, s", "Peak, MB"]
        keys = ("work", "batch", "frames", "contender", "ms")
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


def _python(*arguments: str) -> subprocess.CompletedProcess[str]:
    # JAX would otherwise reserve most of a GPU, which hides what it uses.
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, env=environment
    )


def benchmark(
    works: Sequence[str] = (),
    contenders: Sequence[str] = (),
    *,
    batch_sizes: Sequence[int] = (),
    frames: Sequence[int] = (60,),
) -> Timings:
    """Times each work in each contender, one process after another. Empty lists mean all."""
    check_among("work", works, timed.CONFIGS)
    check_among("contender", contenders, CONTENDERS)
    if not all(2 <= size <= MAX_BATCH for size in (*batch_sizes, *frames)):
        raise GaitjaxError(f"Batch sizes and frames are from 2 to {MAX_BATCH}.")
    chosen = [name for name in CONTENDERS if name in (contenders or CONTENDERS)]
    libraries = ["jax"]
    if chosen != ["gaitjax"]:
        require_torch()
        libraries.append("torch")
    platform, device = _python("-c", _DEVICE).stdout.strip().split(" ", 1)
    usual = _BATCH["cpu" if platform == "cpu" else "gpu"]

    rows = []
    for work in works or timed.CONFIGS:
        sizes = batch_sizes or [usual.get(work, usual[""])]
        for size, length in itertools.product(sizes, [None] if work == "gan" else frames):
            # CSP + XBN is set against our own baseline, which saves compiling it in PyTorch too.
            names = [name for name in chosen if works or work != "csp_xbn" or name != "tuned"]
            measured = {name: _measure(name, work, size, length) for name in names}
            ours = measured.get("gaitjax", {}).get("ms")
            rows += [
                {"work": work, "batch": size, "frames": length, "contender": name, **result}
                | {"ratio": ours and result["ms"] and result["ms"] / ours}
                for name, result in measured.items()
            ]
    device = f"{os.cpu_count()} CPU cores" if platform == "cpu" else device
    return Timings(", ".join([device, *(f"{n} {metadata.version(n)}" for n in libraries)]), rows)


def _measure(*case: Any) -> dict[str, Any]:
    logger.info("Timing %s: %s at batch %d", *case[:3])
    done = _python("-m", timed.__name__, json.dumps(case))
    if done.returncode:
        logger.warning("That failed, and is left out: %s", done.stderr.strip()[-400:])
        return dict.fromkeys(("ms", "start_s", "peak_mb"))
    return json.loads(done.stdout.splitlines()[-1])
