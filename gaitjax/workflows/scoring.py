"""`gaitjax score`: any program's embeddings → a protocol's results."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from gaitjax.data.dataset import Dataset, Labels
from gaitjax.data.names import Label, casia_a_label, casia_b_label, spelled_label
from gaitjax.errors import GaitjaxError
from gaitjax.evaluation import scoring
from gaitjax.evaluation.protocols import protocol_for
from gaitjax.evaluation.scoring import Results
from gaitjax.io.limits import check_file
from gaitjax.io.storage import MAX_ARRAY_BYTES, read_arrays

# How a builder names its walks.
_NAMINGS = {"casia_b": casia_b_label, "casia_a": casia_a_label, "custom": spelled_label}


def score(file: str | Path, protocol: str | Path | None = None) -> Results:
    """Scores the arrays `name` and `embedding` of an .npz file.

    Args:
        file: `embedding` is (walks, features), ranked by Euclidean distance; or (walks, parts,
            features), ranked by the mean of the parts' distances.
        protocol: a protocol's name or a JSON file; by default, that of the names' layout.
    """
    path = Path(file).expanduser()
    names, embeddings = _read(path)
    family, labels = _labels(path, names)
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


def _labels(path: Path, names: list[str]) -> tuple[str, Labels]:
    stems = [
        re.sub(r"\.[A-Za-z]\w*$", "", name.strip().replace("\\", "/")).rstrip("/") for name in names
    ]
    readings = {family: [*map(label_of, stems)] for family, label_of in _NAMINGS.items()}
    family = min(readings, key=lambda family: readings[family].count(None))
    if None in readings[family]:
        raise GaitjaxError(
            f"In {path}, the name {names[readings[family].index(None)]!r} is not like "
            "075-nm-01-090: person, condition, walk and view."
        )
    labels: list[Label] = [*filter(None, readings[family])]
    (repeated, count), *_ = Counter(labels).most_common(1)
    if count > 1:
        raise GaitjaxError(f"{path} has {count} rows for {repeated.name}. Keep one of them.")
    person, condition, walk, view = map(np.array, zip(*labels, strict=True))
    unknown = np.zeros(len(names), int), np.full(len(names), "")
    return family, Labels(np.array(names), person, condition, walk, view, *unknown)
