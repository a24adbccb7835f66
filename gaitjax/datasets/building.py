"""Running a builder, so that a failed build changes nothing."""

import contextlib
import hashlib
import json
import logging
import math
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gaitjax.data.limits import MAX_TEXT_BYTES, check_file
from gaitjax.data.walk import CASIA_B_CAMERA, Camera, Kind, Skipped
from gaitjax.datasets import store
from gaitjax.errors import GaitjaxError
from gaitjax.storage import exclusive, read_json

if TYPE_CHECKING:
    from gaitjax.tfds_builders import WalkBuilder

logger = logging.getLogger(__name__)

_LISTED = 100
_IDENTITY = ("name", "person", "condition", "walk", "view", "content")


@dataclass(frozen=True)
class Prepared:
    """A stored dataset: its name for `load_dataset`, its TFDS folder, and what went into it."""

    name: str
    path: Path
    kept: int
    skipped: list[Skipped]
    people: int

    def summary(self) -> str:
        lines = [
            f"Prepared {self.name} in {self.path}",
            f"Kept {self.kept:,} walks of {self.people:,} people; skipped {len(self.skipped):,}.",
            *(f"  {skipped}" for skipped in self.skipped[:_LISTED]),
        ]
        if len(self.skipped) > _LISTED:
            lines.append(f"  {self.path / 'metadata.json'} lists the rest.")
        return "\n".join(lines)


def prepare(
    builder: str,
    source: str | Path | None = None,
    *,
    name: str | None = None,
    data_dir: str | Path | None = None,
    protocol: str | Path | None = None,
    cycles: bool = False,
    backend: str = "mediapipe",
    camera: Camera | None = None,
    people: int | None = None,
    beam_workers: int = 0,
    beam_options: Sequence[str] = (),
) -> Prepared:
    """Builds a TFDS dataset from `source`, always afresh, and replaces any of the same name.

    Args:
        builder: casia_b, casia_a, custom or synthetic, then /keypoints or /gei.
        source: a file, folder or archive; for custom, the manifest; for synthetic, nothing.
        name: stores it under another name, so that other data in a CASIA layout is not called so.
        data_dir: by default TFDS_DATA_DIR, else ~/tensorflow_datasets.
        protocol: a JSON file that states gallery and probes; for custom, by default the
            protocol.json beside the manifest.
        cycles: average silhouettes over whole gait cycles, in place of the whole walk.
        backend: the pose estimator for videos.
        camera: what filmed those pose files that do not say.
        people: how many synthetic walkers to make.
        beam_workers: read with this many Apache Beam processes.
        beam_options: Beam's own flags, to read with another runner; its workers must see the
            source and `data_dir` at the same paths.
    """
    from gaitjax.tfds_builders import BUILDERS
    from gaitjax.tfds_builders.base import Request

    family, kind, stored_name = _names(builder, name, list(BUILDERS))
    source = None if source is None else Path(source).expanduser()
    _check_options(family, kind, source, cycles, people, beam_workers)
    if camera and not all(0 < value < math.inf for value in camera):
        raise GaitjaxError(f"A camera's width, height and fps are positive, not {tuple(camera)}.")
    stated = _read_protocol(protocol or (_protocol_beside(source) if family == "custom" else None))
    folder = store.data_root(data_dir) / stored_name / kind
    with _workspace(folder) as workspace:
        request = Request(
            name=stored_name,
            kind=kind,
            source=source,
            scratch=workspace,
            cycles=cycles,
            backend=backend,
            camera=camera,
            people=people,
            beam_workers=beam_workers,
            beam_options=beam_options,
        )
        maker = BUILDERS[family](request, data_dir=workspace, version=store.next_version(folder))
        draft = maker.build()
        contents = _describe(draft, maker)
        skipped = maker.skipped
        metadata = {"builder": f"{family}/{kind}", "protocol": stated, "cycles": cycles}
        path = store.publish(draft, folder, metadata | contents | {"skipped": skipped})
    return Prepared(f"{stored_name}/{kind}", path, contents["walks"], skipped, contents["people"])


def _names(builder: str, name: str | None, families: list[str]) -> tuple[str, Kind, str]:
    family, _, written = builder.partition("/")
    kind = next((kind for kind in store.KINDS if kind == written), None)
    if family not in families or kind is None:
        raise GaitjaxError(
            f"There is no builder {builder!r}. Give one of {', '.join(families)}, then /keypoints "
            "or /gei."
        )
    stored_name, _ = store.split_name(family if name is None else name, kind)
    if stored_name in families and stored_name != family:
        raise GaitjaxError(f"The name {stored_name} is another builder's. Choose one of your own.")
    return family, kind, stored_name


def _check_options(
    family: str, kind: Kind, source: Path | None, cycles: bool, people: int | None, workers: int
) -> None:
    if family == "synthetic" and source is not None:
        raise GaitjaxError(f"The synthetic builders take no SOURCE. Leave out {source}.")
    if source is not None and not source.exists():
        raise GaitjaxError(f"{source} does not exist. Check the path.")
    if people is not None and not (family == "synthetic" and 1 <= people <= 999):
        raise GaitjaxError("people is for the synthetic builders, and goes from 1 to 999.")
    if cycles and (kind != "gei" or family == "synthetic"):
        raise GaitjaxError("cycles is for GEIs that are made from silhouettes. Leave it out.")
    if workers < 0:
        raise GaitjaxError(f"The number of Beam workers is {workers}. Give 1 or more.")


def _protocol_beside(source: Path | None) -> Path | None:
    path = source and (source if source.is_dir() else source.parent) / "protocol.json"
    return path if path and path.is_file() else None


def _read_protocol(path: str | Path | None) -> dict[str, Any] | None:
    if path is None:
        return None
    from gaitjax.evaluation.protocols import Protocol

    check_file(Path(path), MAX_TEXT_BYTES)
    stated = read_json(Path(path))
    Protocol.from_dict(stated, str(path))
    return dict(stated)


@contextlib.contextmanager
def _workspace(folder: Path) -> Iterator[Path]:
    """An empty folder on the dataset's disk, for one build at a time."""
    workspace = folder.with_name(f".{folder.name}.draft")
    busy = f"Another gaitjax prepare is writing {folder}. Wait for it, or choose another name."
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with exclusive(folder.with_name(f".{folder.name}.lock"), busy):
            shutil.rmtree(workspace, ignore_errors=True)  # A killed build leaves its own behind.
            workspace.mkdir()
            try:
                yield workspace
            finally:
                shutil.rmtree(workspace, ignore_errors=True)
    except OSError as error:
        raise GaitjaxError(
            f"Preparing {folder} failed: {error}. Check free space and permissions, and run the "
            "same command again. What was stored before is unchanged."
        ) from error


def _describe(draft: Path, builder: "WalkBuilder") -> dict[str, Any]:
    """Reads a build back, which shows that it is whole, and sums it up."""
    rows, cameras = [], set()
    for example in store.read_examples(draft):
        values = (example[feature] for feature in _IDENTITY)
        rows.append([value.decode() if isinstance(value, bytes) else value for value in values])
        cameras.add(bool(example.get("has_camera")))
    if len(rows) != builder.info.splits.total_num_examples:
        raise OSError("the records could not be written in full")
    rows.sort()
    if len(cameras) > 1:
        logger.warning(
            "Only some walks have a known camera. They are rescaled and the others are not, which "
            "makes them hard to compare: state the camera of all."
        )
    _warn_of_copies(rows)
    return {
        "fingerprint": hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:32],
        "walks": len(rows),
        "people": len({person for _, person, *_ in rows}),
        "camera": CASIA_B_CAMERA if cameras == {True} else None,
    }


def _warn_of_copies(rows: list[list[Any]]) -> None:
    names = defaultdict(list)
    for name, *_, content in rows:
        names[content].append(name)
    if copies := [same for same in names.values() if len(same) > 1]:
        example = " and ".join(copies[0][:2])
        logger.warning(
            "%d recordings appear under several names, such as %s.", len(copies), example
        )
