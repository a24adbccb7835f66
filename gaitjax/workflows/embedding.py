"""`gaitjax embed` and `gaitjax transform`: users' files through a trained model."""

import logging
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Shaped
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from gaitjax.data.walk import Skipped, Walk
from gaitjax.errors import GaitjaxError
from gaitjax.inputs import read_walks
from gaitjax.io.recordings import Inputs, as_paths
from gaitjax.io.storage import atomic_write, check_replaceable, mark_of, write_arrays
from gaitjax.runs import Model, load_model
from gaitjax.runs.config import ConfigSource

logger = logging.getLogger(__name__)


class Embeddings(NamedTuple):
    name: Shaped[np.ndarray, " walks"]
    embedding: Float[np.ndarray, "walks features"]
    skipped: list[Skipped]


def _read(model: Model, inputs: Inputs, backend: str) -> tuple[list[Walk], list[Skipped]]:
    walks, skipped = read_walks(as_paths(inputs), model.kind, backend=backend)
    if not walks:
        reasons = [str(entry) for entry in skipped[:10]]
        raise GaitjaxError("\n".join(reasons) or "The inputs hold no walk.")
    for entry in skipped:
        logger.warning("Skipped %s", entry)
    return walks, skipped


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
    walks, skipped = _read(loaded, inputs, backend)
    result = Embeddings(np.array([walk.name for walk in walks]), loaded.embed(walks), skipped)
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
    walks = _read(loaded, inputs, "mediapipe")[0]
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
