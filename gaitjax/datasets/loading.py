"""From a dataset's name to its walks."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gaitjax.data.dataset import Dataset
from gaitjax.data.walk import Camera, Kind
from gaitjax.datasets.building import prepare, split_name
from gaitjax.errors import GaitjaxError, NotPrepared
from gaitjax.io import tfds_files
from gaitjax.io.packed_walks import PackedWalks
from gaitjax.io.storage import exclusive
from gaitjax.modalities import MODALITIES


def load_dataset(
    name: str, data_dir: str | Path | None = None, *, kind: Kind | None = None
) -> Dataset:
    """Loads a prepared dataset. The synthetic ones prepare themselves on first use.

    Args:
        name: such as "casia_b/gei". The kind may be left out if `kind` gives it, or if only one
            is prepared.
        data_dir: by default TFDS_DATA_DIR, else ~/tensorflow_datasets.
        kind: what the caller needs.
    """
    root = tfds_files.data_root(data_dir)
    base, kind = split_name(name, kind)
    kind = kind or _only_kind(root, base)
    folder = root / base / kind
    if base == "synthetic" and not tfds_files.versions(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        busy = f"Another process is still making {folder}. Try again when it has finished."
        with exclusive(folder.with_name(f".{kind}.first.lock"), busy, wait_seconds=600):
            if not tfds_files.versions(folder):
                prepare(f"synthetic/{kind}", data_dir=root)
    stored = tfds_files.versions(folder)
    if not stored:
        raise _not_prepared(root, base, kind)
    return _read(stored[-1], f"{base}/{kind}", kind)


def _read(version: Path, name: str, kind: Kind) -> Dataset:
    metadata, modality = tfds_files.read_metadata(version), MODALITIES[kind]
    main, sizes, dtype = modality.main_feature
    shape = [size or -1 for size in sizes]
    arrays: Sequence[np.ndarray]
    if modality.stays_on_disk:
        labels = tfds_files.read_labels(version)
        order = labels.name.argsort()
        lengths = labels.frame_count[order]
        arrays = PackedWalks(version, main, np.zeros(shape[1:], dtype), order, lengths)
    else:
        if len(examples := list(tfds_files.read_examples(version))) != metadata["walks"]:
            raise tfds_files.damaged(version)
        labels = tfds_files.labels_of(examples)
        order = labels.name.argsort()
        arrays = [np.frombuffer(examples[index][main], dtype).reshape(shape) for index in order]
    return Dataset(
        name=name,
        builder=metadata["builder"],
        kind=kind,
        fingerprint=metadata["fingerprint"],
        labels=labels.select(order),
        arrays=arrays,
        camera=Camera(*metadata["camera"]) if metadata["camera"] else None,
        protocol=metadata["protocol"],
    )


def _only_kind(root: Path, name: str) -> Kind:
    stored = [kind for kind in MODALITIES if tfds_files.versions(root / name / kind)]
    if len(stored) > 1 or name == "synthetic":
        choices = " or ".join(f"{name}/{kind}" for kind in MODALITIES)
        raise GaitjaxError(f"{name} has several kinds. Say {choices}.")
    return next(iter(stored or MODALITIES))


def _not_prepared(root: Path, name: str, kind: Kind) -> NotPrepared:
    from gaitjax.tfds_builders import BUILDERS

    if name in BUILDERS:
        how = f"`gaitjax prepare {name}/{kind} SOURCE`. SOURCE is {BUILDERS[name].source_for(kind)}"
    else:
        how = f"`gaitjax prepare BUILDER/{kind} SOURCE --name={name}`."
    folders = (folder for known in MODALITIES for folder in root.glob(f"*/{known}"))
    prepared = sorted(f"{f.parent.name}/{f.name}" for f in folders if tfds_files.versions(f))
    others = f" Prepared there: {', '.join(prepared)}." if prepared else ""
    return NotPrepared(f"{name}/{kind} is not prepared in {root}. Run {how}{others}")
