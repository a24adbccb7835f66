"""`gaitjax embed` and `gaitjax transform`: users' files through a trained model."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Shaped
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from gaitjax.data.camera import Camera, stated_camera
from gaitjax.data.walk import Skipped, Walk
from gaitjax.errors import GaitjaxError
from gaitjax.inputs import WalkStream
from gaitjax.io.recordings import Inputs, as_paths
from gaitjax.io.storage import atomic_write, check_replaceable, mark_of, write_arrays
from gaitjax.modalities.base import Reading
from gaitjax.runs import Model, load_model
from gaitjax.runs.config import ConfigSource

logger = logging.getLogger(__name__)
_BLOCK_BYTES = 256 << 20


class Embeddings(NamedTuple):
    name: Shaped[np.ndarray, " walks"]
    embedding: Float[np.ndarray, "walks *parts features"]
    skipped: list[Skipped]


def _in_blocks(walks: WalkStream) -> Iterator[list[Walk]]:
    """Blocks that fit in memory."""
    block, size = list[Walk](), 0
    for walk in walks:
        if size > _BLOCK_BYTES:
            yield block
            block, size = [], 0
        block.append(walk)
        size += walk.values.nbytes
    if not block:
        raise GaitjaxError("\n".join(map(str, walks.skipped[:10])) or "The inputs hold no walk.")
    for entry in walks.skipped:
        logger.warning("Skipped %s", entry)
    yield block


def embed(
    model: str | Path | Model,
    inputs: Inputs,
    out: str | Path | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    config: ConfigSource | None = None,
    backend: str = "mediapipe",
    camera: Camera | str | None = None,
) -> Embeddings:
    """One vector per walk, also written to the .npz file `out` if that is given.

    `camera` filmed the files that do not say, as in "1920x1080@30".
    """
    if out is not None and Path(out).suffix.lower() != ".npz":
        raise GaitjaxError(f"Embeddings are written as .npz, so {out} needs that ending.")
    if out is not None:
        check_replaceable(Path(out).expanduser(), "embed")
    loaded = load_model(model, config=config, overrides=overrides)
    reading = Reading(backend=backend, camera=stated_camera(camera))
    walks = WalkStream(as_paths(inputs), loaded.kind, reading, loaded.camera)
    embeddings = np.concatenate([*map(loaded.embed, _in_blocks(walks))])
    result = Embeddings(np.array(walks.names), embeddings, walks.skipped)
    if out is not None:
        arrays = {"name": result.name, "embedding": result.embedding}
        write_arrays(Path(out).expanduser(), arrays, command="embed")
    return result


def transform(model: str | Path | Model, inputs: Inputs, out: str | Path) -> list[Path]:
    """Writes each walk's side-view, normal-clothes GEI to `out`/NAME.png, and returns the paths."""
    loaded, folder = load_model(model), Path(out).expanduser()
    if not loaded.generates_images:
        raise GaitjaxError(f"{model} generates no images. Use a run of slack_gan or gaitgan.")
    for path in map(Path.resolve, as_paths(inputs)):
        if folder.resolve().is_relative_to(path) or (
            path.is_file() and path.parent == folder.resolve()
        ):
            raise GaitjaxError(f"{folder} holds the input {path.name}. Write to another folder.")
    stream = WalkStream(as_paths(inputs), loaded.kind, Reading())
    walks = [walk for block in _in_blocks(stream) for walk in block]
    written: list[Path] = []
    uses: Counter[str] = Counter()
    for name in stream.names:
        stem = re.sub(r"[\\/:]", "_", name).lstrip(".")
        uses[stem.lower()] += 1
        repeat = f"~{uses[stem.lower()]}" if uses[stem.lower()] > 1 else ""
        written.append(folder / f"{stem}{repeat}.png")
        check_replaceable(written[-1], "transform")
    mark = PngInfo()
    mark.add_text("Comment", mark_of("transform").decode())
    for path, image in zip(
        written, loaded.side_views([walk.values for walk in walks]), strict=True
    ):
        with atomic_write(path) as file:
            Image.fromarray(image).save(file, "png", pnginfo=mark)
    return written
