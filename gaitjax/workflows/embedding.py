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

from gaitjax.data.walk import Skipped, Walk
from gaitjax.errors import GaitjaxError
from gaitjax.inputs import read_in_turn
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


def _read(
    model: Model, inputs: Inputs, backend: str, skipped: list[Skipped]
) -> Iterator[list[Walk]]:
    """The walks, in blocks that fit in memory. What gives none is added to `skipped`."""
    block, size, any_walk = list[Walk](), 0, False
    for walks, failed in read_in_turn(as_paths(inputs), model.kind, Reading(backend=backend)):
        block += walks
        skipped += failed
        size, any_walk = size + sum(walk.values.nbytes for walk in walks), any_walk or bool(walks)
        if size > _BLOCK_BYTES:
            yield block
            block, size = [], 0
    if not any_walk:
        raise GaitjaxError("\n".join(map(str, skipped[:10])) or "The inputs hold no walk.")
    for entry in skipped:
        logger.warning("Skipped %s", entry)
    if block:
        yield block


def embed(
    model: str | Path | Model,
    inputs: Inputs,
    out: str | Path | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    config: ConfigSource | None = None,
    backend: str = "mediapipe",
) -> Embeddings:
    """One vector per walk, also written to the .npz file `out` if that is given."""
    if out is not None and Path(out).suffix.lower() != ".npz":
        raise GaitjaxError(f"Embeddings are written as .npz, so {out} needs that ending.")
    if out is not None:
        check_replaceable(Path(out).expanduser(), "embed")
    loaded = load_model(model, config=config, overrides=overrides)
    names, embeddings, skipped = list[str](), [], list[Skipped]()
    for walks in _read(loaded, inputs, backend, skipped):
        names += [walk.name for walk in walks]
        embeddings.append(loaded.embed(walks))
    result = Embeddings(np.array(names), np.concatenate(embeddings), skipped)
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
    walks = [walk for block in _read(loaded, inputs, "mediapipe", []) for walk in block]
    written: list[Path] = []
    uses: Counter[str] = Counter()
    for walk in walks:
        stem = re.sub(r"[\\/:]", "_", walk.name).lstrip(".")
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
