"""`gaitjax benchmark --compile-for=h100`: XLA's GPU compiler, on a machine without a GPU.

Nothing runs, so the counts are a guide and no timing.
"""

import importlib.util
import json
import math
import os
import re
import subprocess
import sys
from collections import ChainMap
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from gaitjax.errors import GaitjaxError, check_among
from gaitjax.evaluation.text import text_table

Counts = dict[str, dict[str, float]]
BATCH, _MOST_PROCESSES = 128, 8
_H100 = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "device_memory_size": 84942979072,
    "memory_bandwidth": 3352320000000,
    "l2_cache_size": 50 << 20,
    "shared_memory_per_core": 228 << 10,
    "shared_memory_per_block": 48 << 10,
    "shared_memory_per_block_optin": 227 << 10,
    "registers_per_core_limit": 1 << 16,
    "registers_per_block_limit": 1 << 16,
    "threads_per_warp": 32,
    "threads_per_core_limit": 2048,
    "threads_per_block_limit": 1024,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
}
# The timed benchmark's names for some of the configs' steps.
_ALIASES = {
    "gaitgraph": "resgcn",
    "gaitgraph_csp_xbn": "csp_xbn",
    "gaitgraph_embed": "embed",
    "slack_gan": "gan",
    "silhouette_best_embed": "silhouette_embed",
}


def works() -> dict[str, tuple[str, bool]]:
    """Each one's config, and whether it embeds."""
    from gaitjax.runs.config import config_names

    steps = {
        config + "_embed" * embeds: (config, embeds)
        for config in config_names()
        for embeds in (False, True)
    }
    return {_ALIASES.get(name, name): step for name, step in steps.items()}


def count_for_gpu(target: str = "h100", chosen: Sequence[str] = ()) -> Counts:
    """The kernels and the traffic of each shipped config's training and embedding step."""
    check_among("GPU to compile for", [target], ["h100"])
    check_among("work", chosen, works())
    if not importlib.util.find_spec("jax_plugins"):
        raise GaitjaxError("This needs XLA's GPU compiler, but no GPU: pip install '.[cuda]'")
    chosen = chosen or list(works())
    cores = min(os.process_cpu_count() or 1, _MOST_PROCESSES, len(chosen))
    # Training steps take the longest, so each process gets as many.
    in_turn = sorted(chosen, key=lambda work: work.endswith("embed"))
    with ThreadPoolExecutor(cores) as pool:
        counts = ChainMap(*pool.map(_in_a_process, (in_turn[n::cores] for n in range(cores))))
    return {work: counts[work] for work in chosen}


def _in_a_process(chosen: Sequence[str]) -> Counts:
    # JAX reads these when it starts.
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1"}
    command = [sys.executable, "-m", __name__, *chosen]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise GaitjaxError(f"A step does not compile for an H100: {done.stderr.strip()[-800:]}")
    return json.loads(done.stdout.splitlines()[-1])


def summary(counts: Counts) -> str:
    rows = [
        [name, one["kernels"], f"{one['gigabytes']:.2f}", f"{one['working_gigabytes']:.2f}"]
        for name, one in counts.items()
    ]
    header = ["Work", "Kernels", "GB moved", "Working GB"]
    return text_table(f"Compiled for an H100 at batch {BATCH}, and not run", [header, *rows])


def launches(program: str) -> Iterator[int]:
    """The bytes of each kernel's operands and results, in XLA's text. A loop counts once."""
    computations, entry = {}, ""
    for block in program.split("\n}")[:-1]:
        header = list(re.finditer(r"^(ENTRY )?(%\S+) .*\{$", block, re.M))[-1]
        computations[header[2]] = block[header.end() :].splitlines()
        entry = header[2] if header[1] else entry

    def within(name: str) -> Iterator[int]:
        sizes: dict[str, int] = {}
        for line in computations[name]:
            if found := re.match(r"\s*(?:ROOT )?(%\S+) = (.*?) ([\w-]+)\(([^)]*)\)(.*)", line):
                result, shape, operation, operands, settings = found.groups()
                sizes[result] = _size(shape)
                if operation in ("fusion", "custom-call", "copy", "sort"):
                    yield sum(sizes.get(value, 0) for value in (result, *_names(operands)))
                elif operation in ("call", "while", "conditional"):
                    for callee in filter(computations.__contains__, _names(settings)):
                        yield from within(callee)

    return within(entry)


def _names(text: str) -> list[str]:
    return re.findall(r"%[\w.-]+", text)


def _size(shape: str) -> int:
    arrays = re.findall(r"(?:pred|[a-z]+(\d+))\[([\d,]*)\]", shape)
    return sum(int(bits or 8) // 8 * math.prod(json.loads(f"[{sizes}]")) for bits, sizes in arrays)


def _programs(config_name: str, embeds: bool) -> list[tuple[Any, tuple[Any, ...]]]:
    """The jitted functions that `train` or `embed` calls, and arguments of their shapes."""
    import jax
    import numpy as np
    from gaitjax.experiments.pytorch.contenders import random_walks

    from gaitjax.kernels import compiled
    from gaitjax.kernels.packing import Packing
    from gaitjax.modalities import MODALITIES
    from gaitjax.runs.config import load_config
    from gaitjax.runs.networks import build_network, input_kind
    from gaitjax.runs.programs import Programs
    from gaitjax.runs.settings import Settings
    from gaitjax.training.objectives import make_task
    from gaitjax.training.steps import one_step

    config = load_config(config_name, {"batch_size": BATCH})
    frames, kind = config.get("clips", {}).get("frames", 1), input_kind(config)
    task = make_task(config, random_walks(kind, frames))
    key, number = jax.random.key(0), np.int32(0)
    state = jax.eval_shape(task.init, key)
    if embeds:
        programs = Programs(build_network(Settings(config), "float32"), config, "float32")
        test = config.get("test", {})
        if test.get("sampling") == "whole":
            return programs.whole.programs(state["network"])
        example = MODALITIES[kind].example(test)
        batch = jax.ShapeDtypeStruct((BATCH, *example.shape[1:]), "float32")
        return [(programs.batch, (state["network"], batch))]
    rows, people = jax.eval_shape(task.draw, key, number)
    values = jax.ShapeDtypeStruct((*rows.shape, *task.store.shape[1:]), task.store.dtype)
    packing = Packing(state)
    step = compiled(partial(one_step, task, packing), donate_argnums=0)
    return [(step, (jax.eval_shape(packing.pack, state), values, people, number, number))]


def _counted(config_name: str, embeds: bool) -> dict[str, float]:
    import jax
    from jax.experimental import topologies

    from gaitjax.kernels.device import as_on_a_gpu

    facts = " ".join(f"{name}: {value}" for name, value in _H100.items())
    target = (
        f"gpu_device_info {{ {facts} cuda_compute_capability {{ major: 9 }} }} "
        'platform_name: "CUDA" dnn_version_info { major: 9 minor: 10 } '
        'device_description_str: "NVIDIA H100 80GB HBM3"'
    )
    gpu = topologies.get_topology_desc("h100", "cuda", target_config=target, topology="1x1x1")
    place = jax.sharding.SingleDeviceSharding(gpu.devices[0])

    def placed(x: Any) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=place)

    with as_on_a_gpu():
        compiled = [
            function.lower(*jax.tree.map(placed, arguments)).compile()
            for function, arguments in _programs(config_name, embeds)
        ]
    moved = [size for program in compiled for size in launches(program.as_text())]
    working = max(program.memory_analysis().temp_size_in_bytes for program in compiled)
    return {
        "kernels": len(moved),
        "gigabytes": sum(moved) / 1e9,
        "working_gigabytes": working / 1e9,
    }


if __name__ == "__main__":
    from gaitjax.runs.own_code import explained

    counted = {}
    for work in sys.argv[1:]:
        with explained(work):
            counted[work] = _counted(*works()[work])
    print(json.dumps(counted))
