"""`gaitjax score`: any program's embeddings → a protocol's results."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from gaitjax.data.dataset import Dataset, Labels
from gaitjax.data.names import Label, casia_a_label, casia_b_label, spelled_label
from gaitjax.data.trees import TREES
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation import scoring
from gaitjax.evaluation.choosing import protocol_for
from gaitjax.evaluation.scoring import Results
from gaitjax.io.limits import check_file
from gaitjax.io.storage import MAX_ARRAY_BYTES, read_arrays

Naming = Callable[[str], tuple[str, Label] | None]


def _by_label(label_of: Callable[[str], Label | None]) -> Naming:
    return lambda text: (label := label_of(text)) and (label.name, label)


# How each builder names its walks.
_NAMINGS: dict[str, Naming] = {
    "casia_b": _by_label(casia_b_label),
    "casia_a": _by_label(casia_a_label),
    "custom": _by_label(spelled_label),
    **{family: tree.read for family, tree in TREES.items()},
}


def score(file: str | Path, protocol: str | Path | None = None) -> Results:
    """Scores the arrays `name` and `embedding` of an .npz file.

    Args:
        file: `embedding` is (walks, features), ranked by Euclidean distance; or (walks, parts,
            features), ranked by the mean of the parts' distances.
        protocol: a protocol's name or a JSON file; by default, that of the names' layout.
    """
    path = Path(file).expanduser()
    names, embeddings = _read(path)
    family, labels = _labels(path, names, str(protocol))
    dataset = Dataset(path.name, family, "", "", labels, [])
    chosen = protocol_for(dataset, str(protocol or "74/50"), asked=bool(protocol)).checked(dataset)
    if chosen.min_frames:
        raise GaitjaxError(
            f"Protocol {chosen.name} leaves out short walks, and {path} does not say which those "
            "are. Leave them out of the file, and use a protocol without min_frames."
        )
    results = scoring.score(embeddings, labels, chosen)
    results["about"] = scoring.about(dataset, chosen)
    results["notes"] += scoring.caveats(dataset, chosen)
    results["notes"].append("gaitjax cannot check that the model never saw these people.")
    return results


def _read(path: Path) -> tuple[list[str], np.ndarray]:
    check_file(path, MAX_ARRAY_BYTES)
    arrays = read_arrays(path)
    if not arrays.keys() >= {"name", "embedding"}:
        raise GaitjaxError(
            f"{path} holds {', '.join(arrays) or 'nothing'}. Save it with "
            "numpy.savez(FILE, name=NAMES, embedding=EMBEDDINGS)."
        )
    names, embeddings = arrays["name"], arrays["embedding"]
    if names.dtype.kind not in "SU" or names.ndim != 1 or not len(names):
        raise GaitjaxError(f"In {path}, name must be a list of texts, such as 075-nm-01-090.")
    fits = embeddings.ndim in (2, 3) and len(embeddings) == len(names) and embeddings.size
    if not fits or embeddings.dtype.kind not in "biuf":
        raise GaitjaxError(
            f"In {path}, embedding is {embeddings.dtype} {embeddings.shape}. For its names, "
            f"give numbers as ({len(names)}, features) or ({len(names)}, parts, features)."
        )
    return (np.char.decode(names) if names.dtype.kind == "S" else names).tolist(), embeddings


def _labels(path: Path, names: list[str], protocol: str) -> tuple[str, Labels]:
    stems = [
        re.sub(r"\.[A-Za-z]\w*$", "", name.strip().replace("\\", "/")).rstrip("/") for name in names
    ]
    readings = {}
    for family in sorted(_NAMINGS, key=lambda family: family != protocol):
        readings[family] = [*map(_NAMINGS[family], stems)]
        if None not in readings[family]:
            break
    else:
        nearest = min(readings.values(), key=lambda reading: reading.count(None))
        raise GaitjaxError(
            f"In {path}, the name {names[nearest.index(None)]!r} is not like 075-nm-01-090 "
            "(person, condition, walk and view), or like OpenGait's PERSON/TYPE/VIEW."
        )
    own_names, labels = zip(*filter(None, readings[family]), strict=True)
    (repeated, count), *_ = Counter(own_names).most_common(1)
    if count > 1:
        raise GaitjaxError(f"{path} has {count} rows for {repeated}. Keep one of them.")
    person, condition, walk, view = map(np.array, zip(*labels, strict=True))
    unknown = np.zeros(len(names), int), np.full(len(names), "")
    return family, Labels(np.array(own_names), person, condition, walk, view, *unknown)
