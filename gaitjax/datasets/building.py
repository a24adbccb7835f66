"""Running a builder, so that a failed build changes nothing."""

import contextlib
import io
import logging
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gaitjax.data.cycles import Cycles
from gaitjax.data.walk import Camera, Kind, Skipped
from gaitjax.errors import GaitjaxError
from gaitjax.io import tfds_files
from gaitjax.io.storage import exclusive
from gaitjax.modalities import MODALITIES

logger = logging.getLogger(__name__)
_LISTED = 100
_KINDS = " or ".join(f"/{kind}" for kind in MODALITIES)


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
    cycles: Cycles = False,
    backend: str = "mediapipe",
    camera: Camera | str | None = None,
    people: int | None = None,
    beam_workers: int = 0,
    beam_options: Sequence[str] = (),
    replace: bool = False,
) -> Prepared:
    """Builds a TFDS dataset from `source`, always afresh.

    Args:
        builder: casia_b, casia_a, oumvlp, gait3d, grew, ccpg, sustech1k, custom or synthetic;
            then /keypoints, /gei or /silhouettes.
        source: a file, folder or archive; for custom, the manifest; for synthetic, nothing.
        name: stores it under another name, so that other data in a CASIA layout is not called so.
        data_dir: by default TFDS_DATA_DIR, else ~/tensorflow_datasets.
        protocol: a JSON file that states gallery and probes, or OpenGait's partition file; for
            custom, by default the protocol.json beside the manifest.
        cycles: average silhouettes over whole gait cycles, or "one", in place of the whole walk.
        backend: the pose estimator for videos.
        camera: what filmed those files that do not say, such as "1920x1080@30".
        people: how many synthetic walkers to make.
        beam_workers: read with this many Apache Beam processes.
        beam_options: Beam's own flags, to read with another runner; its workers must see the
            source and `data_dir` at the same paths.
        replace: needed where the name holds a dataset from another source.
    """
    from gaitjax.tfds_builders import BUILDERS
    from gaitjax.tfds_builders.options import Options

    family, kind, stored_name = _names(builder, name, list(BUILDERS))
    folder = tfds_files.data_root(data_dir) / stored_name / kind
    options = Options(
        source, protocol, cycles, backend, camera, people, beam_workers, beam_options, stored_name
    )
    options.check(kind, family == "synthetic")
    with _workspace(folder) as workspace:
        version = tfds_files.next_version(folder)
        endangered = None if replace else _from_elsewhere(folder, options.origin(family))
        maker = BUILDERS[family](config=kind, data_dir=workspace, version=version, **vars(options))
        # TFDS would report a download, on standard output, and name the draft's folder.
        with contextlib.redirect_stdout(io.StringIO()):
            maker.download_and_prepare()
        if endangered and not _walks_in(endangered) <= _walks_in(Path(maker.data_dir)):
            raise GaitjaxError(
                f"{stored_name}/{kind} holds walks from another source, which this would replace. "
                "Choose another --name, or add --replace."
            )
        path = tfds_files.publish(Path(maker.data_dir), folder)
    stored = tfds_files.read_metadata(path)
    skipped = [Skipped(*entry) for entry in stored["skipped"]]
    return Prepared(f"{stored_name}/{kind}", path, stored["walks"], skipped, stored["people"])


def _from_elsewhere(folder: Path, origin: str) -> Path | None:
    """The stored build, unless it is from this source, or too damaged to be worth keeping."""
    for version in tfds_files.versions(folder)[-1:]:
        with contextlib.suppress(GaitjaxError):
            if tfds_files.read_metadata(version).get("origin") != origin and _walks_in(version):
                logger.info(
                    "%s exists. It is replaced only if this source has all its walks.", folder
                )
                return version
    return None


def _walks_in(version: Path) -> set[tuple[bytes, bytes]]:
    return {(walk["name"], walk["content"]) for walk in tfds_files.read_examples(version)}


def split_name(text: str, kind: Kind | None = None) -> tuple[str, Kind | None]:
    """Splits "casia_b/gei". A bare name has the given `kind`, and any other must agree with it."""
    name, slash, written = text.partition("/")
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,99}", name) or (slash and written not in MODALITIES):
        raise GaitjaxError(
            f"{text!r} is not a dataset's name. Use lower-case letters, digits and underscores, "
            f"starting with a letter, and optionally {_KINDS}: my_walks/gei."
        )
    if slash and kind and written != kind:
        raise GaitjaxError(f"{text} holds {written}, but {kind} are needed. Use {name}/{kind}.")
    return name, written or kind


def _names(builder: str, name: str | None, families: list[str]) -> tuple[str, Kind, str]:
    family, _, kind = builder.partition("/")
    if family not in families or kind not in MODALITIES:
        raise GaitjaxError(
            f"There is no builder {builder!r}. Give one of {', '.join(families)}, then {_KINDS}."
        )
    stored_name, _ = split_name(family if name is None else name, kind)
    if stored_name in families and stored_name != family:
        raise GaitjaxError(f"The name {stored_name} is another builder's. Choose one of your own.")
    return family, kind, stored_name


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
