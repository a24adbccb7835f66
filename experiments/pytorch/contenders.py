"""One piece of work, timed in one library. The benchmark runs each in a process of its own."""

import functools
import json
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from gaitjax.data.dataset import Dataset, Labels
from gaitjax.data.walk import Kind
from gaitjax.kernels import process
from gaitjax.modalities import MODALITIES
from gaitjax.runs.config import load_config
from gaitjax.runs.networks import input_kind

CONFIGS = {
    "resgcn": "gaitgraph",
    "csp_xbn": "gaitgraph_csp_xbn",
    "embed": "gaitgraph",
    "gan": "slack_gan",
    "gaitset": "gaitset",
    "gaitset_embed": "gaitset",
    "silhouette_embed": "silhouette_best",
}
USUAL = tuple(CONFIGS)
CONFIGS |= {name + end: name for name in ("gaitpart", "gaitbase") for end in ("", "_embed")}
# Their frames are those of a whole walk, and not of a clip.
WHOLE_WALKS = tuple(work for work in CONFIGS if work.endswith("_embed"))
SECONDS_PER_ROUND = 0.5
# Starts each line of figures, as libraries print lines of their own.
FIGURES = "figures: "
# An allocator takes several calls to settle on the blocks that it reuses.
WARM_UP = 8
_WALKS, _PEOPLE, _MOST_VALUES = 1024, 64, 1 << 24
# Does the work this many times, and waits for it.
Work = Callable[[int], object]


class Contender(NamedTuple):
    run: Work
    device_peak: Callable[[], int]
    precision: str


def random_walks(kind: Kind, frames: int) -> Dataset:
    random, number = np.random.default_rng(0), np.arange(_WALKS)
    example, dtype = (
        MODALITIES[kind].example({"frames": frames})[0],
        MODALITIES[kind].main_feature.dtype,
    )
    shape = (min(_WALKS, _MOST_VALUES // example.size), *example.shape)
    different: np.ndarray = (256 * random.random(shape, np.float32)).astype(dtype)
    arrays = [different[index % len(different)] for index in number]
    names, people, normal = (
        number.astype(str),
        (number % _PEOPLE).astype(str),
        np.full(_WALKS, "nm"),
    )
    labels = Labels(names, people, normal, number, np.full(_WALKS, 90), 0 * number, names)
    return Dataset("random", "", kind, "", labels, arrays)


def _gaitjax(work: str, config: ConfigDict, walks: Dataset) -> Contender:
    """What `gaitjax train` and `gaitjax embed` run, with sampling and augmentation."""
    import jax

    from gaitjax.kernels.device import compute_dtype
    from gaitjax.runs import Model
    from gaitjax.runs.folder import RunRecord
    from gaitjax.training.objectives import make_task
    from gaitjax.training.steps import Stepper, initial_state

    jax.config.update("jax_enable_compilation_cache", False)
    process.tune_process()
    task = make_task(config, walks)
    state, precision = initial_state(task, 0), compute_dtype(config.precision).name

    def device_peak() -> int:
        return (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use", 0)

    if "embed" not in work:
        stepper = Stepper(task, state, 0)
        return Contender(lambda count: stepper.run(0, count), device_peak, precision)
    model = Model(
        RunRecord({}, None, None, [], {}), config, state["network"], 0, precision=precision
    )
    if work in WHOLE_WALKS:
        arrays = walks.arrays[: config.batch_size]
        return Contender(
            lambda n: [model.outputs(arrays) for _ in range(n)], device_peak, precision
        )
    config.test.reversal = False
    clips = np.stack(walks.arrays[: config.batch_size])
    return Contender(lambda n: [model.apply(clips) for _ in range(n)], device_peak, precision)


def _pytorch(work: str, config: ConfigDict, walks: Dataset, tuned: bool) -> Contender:
    """On one fixed batch. Tuned: compiled, channels-last, fused Adam, and gaitjax's precision;
    then a CUDA graph on a GPU, and gaitjax's allocator settings on a CPU."""
    import torch
    from gaitjax.experiments.pytorch import objectives, silhouette_twins, twins

    gpu = torch.cuda.is_available()
    device, embeds = "cuda" if gpu else "cpu", "embed" in work
    if tuned:
        torch.backends.cudnn.benchmark = True
        torch.set_float32_matmul_precision("high" if gpu else "highest")
        if not gpu:
            process.keep_freed_memory()

    def ready(module: Any) -> tuple[Any, torch.optim.Optimizer]:
        for weight in module.parameters():
            if weight.ndim > 1 and not weight.any():
                torch.nn.init.normal_(weight, std=0.1)
        module = module.to(device).train(not embeds)
        if not tuned:
            return module, objectives.optimizer(module, config.optimizer)
        module = module.to(memory_format=torch.channels_last)
        lowered = torch.autocast(device, torch.bfloat16, enabled=gpu, cache_enabled=False)
        optimizer = objectives.optimizer(module, config.optimizer, fused=True, capturable=gpu)
        return lowered(torch.compile(module, dynamic=False)), optimizer

    size = config.batch_size * (2 if work in ("resgcn", "csp_xbn") else 1)
    on_host = torch.tensor(np.stack(walks.arrays[:size])).float()
    batch, people = on_host.to(device), torch.arange(size, device=device) // 2
    once: Callable[[], object]
    if work == "gan":
        width = config.model.width
        modules = (twins.Generator(config.model), *(twins.Discriminator(n, width) for n in (1, 2)))
        players, optimizers = (
            dict(zip(("generator", "real_fake", "identity"), values, strict=True))
            for values in zip(*map(ready, modules), strict=True)
        )
        images = batch / 255, batch.roll(1, 0) / 255, batch.roll(2, 0) / 255
        once = functools.partial(objectives.gan_step, players, optimizers, images, 0.5)
    else:
        twin = silhouette_twins.TWINS.get(config.model.name, twins.ResGCN)
        network, optimizer = ready(twin(config.model))
        loss = objectives.supcon if twin is twins.ResGCN else objectives.strip_triplet

        def once() -> object:
            if not embeds:
                return objectives.descend(loss(network(batch), people, config.loss), optimizer)
            with torch.no_grad():
                # A CPU is fastest with one whole walk at a time.
                alone = work in WHOLE_WALKS and not gpu
                return torch.cat([*map(network, batch.split(1))]) if alone else network(batch)

    step = _as_cuda_graph(once) if tuned and gpu else once

    def run(count: int) -> None:
        for _ in range(count):
            if embeds:  # From the host and back, as in gaitjax.
                batch.copy_(on_host)
            result: Any = step()
            if embeds:
                result.cpu()
        if gpu:
            torch.cuda.synchronize()

    # PyTorch's default on a GPU rounds a convolution's inputs to 10 bits.
    has_tf32 = gpu and torch.cuda.get_device_capability()[0] >= 8
    precision = "bfloat16" if gpu and tuned else "TF32 convolutions" if has_tf32 else "float32"
    return Contender(run, lambda: torch.cuda.max_memory_allocated() if gpu else 0, precision)


def _as_cuda_graph(step: Callable[[], object]) -> Callable[[], object]:
    import torch

    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = step()

    def replay() -> object:
        graph.replay()
        return result

    return replay


def _host_peak() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


def serve(contender: str, work: str, batch_size: int, frames: int) -> None:
    """Warms up, then times a round for each line of input, and prints its figures each time."""
    config = load_config(contender if contender in CONFIGS else CONFIGS[work])
    config.batch_size = batch_size
    if "clips" in config and work not in WHOLE_WALKS:
        config.clips.frames = config.test.frames = frames
    if "walks_per_person" in config.loss:
        config.loss.walks_per_person = 2
    walks = random_walks(input_kind(config), frames)

    def seconds(count: int) -> float:
        started = time.perf_counter()
        run(count)
        return (time.perf_counter() - started) / count

    def tell(per_call: float) -> None:
        peak = device_peak() or _host_peak()
        figures = {
            "precision": precision,
            "ms": 1000 * per_call,
            "start_s": start_up,
            "peak_mb": peak and peak / 1e6,
        }
        print(FIGURES + json.dumps(figures), flush=True)

    started = time.perf_counter()
    run, device_peak, precision = (
        _pytorch(work, config, walks, contender == "tuned")
        if contender in ("eager", "tuned")
        else _gaitjax(work, config, walks)
    )
    run(1)
    start_up = time.perf_counter() - started
    tell(warm := seconds(WARM_UP))
    for _ in sys.stdin:
        tell(seconds(int(np.clip(SECONDS_PER_ROUND / warm, 1, 100))))


if __name__ == "__main__":
    serve(*json.loads(sys.argv[1]))
