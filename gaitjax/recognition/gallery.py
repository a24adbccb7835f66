"""The enrolled walks: one .npz file that only its owner can read."""

import contextlib
import glob
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from gaitjax.errors import GaitjaxError
from gaitjax.io.storage import MAX_ARRAY_BYTES, check_format, exclusive, read_arrays, write_arrays
from gaitjax.recognition.calibration import Calibration

FORMAT = 2
_FORMAT_1_DOUBT = (
    "an earlier gaitjax did not note whether the model had seen the calibration's people"
)
_WAIT_SECONDS = 60
_ABOUT_CALIBRATION = ("pairs", "front_end", "doubt")


class Entry(NamedTuple):
    """An enrolled walk. Equal `content` digests mean the same recording.

    `front_end` is empty for another program's file, and in format 1.
    """

    person: str
    name: str
    content: str
    embedding: Float[np.ndarray, "*parts features"]
    front_end: str = ""


@dataclass
class Gallery:
    """`model` is the fingerprint of the model that made the embeddings."""

    model: str
    entries: list[Entry] = field(default_factory=list)
    calibration: Calibration | None = None

    @property
    def people(self) -> Counter[str]:
        """How many walks each person has."""
        return Counter(entry.person for entry in self.entries)

    @property
    def front_end(self) -> str:
        """The one that gaitjax has made any of its walks with."""
        return next((entry.front_end for entry in self.entries if entry.front_end), "")

    def spelling_of(self, person: str) -> str:
        """An enrolled name that differs only in case, spacing or Unicode form is that person's."""
        alike = [name for name in self.people if _plain(name) == _plain(person)]
        if len(alike) > 1 and person not in alike:
            raise GaitjaxError(f"Is {person!r} {' or '.join(map(repr, alike))}? Give one of those.")
        return alike[0] if len(alike) == 1 else person

    @property
    def walks_per_person(self) -> list[int]:
        """An empty gallery counts as the smallest that can be used."""
        return list(self.people.values()) or [1]


def person_name(typed: str) -> str:
    """The same spelling, whichever keyboard typed its accents."""
    name = unicodedata.normalize("NFC", typed).replace("\N{NO-BREAK SPACE}", " ").strip()
    if not name or not name.isprintable():
        raise GaitjaxError(f"{typed!r} cannot be a person's name. Give a printable one.")
    return name


def _plain(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def read_gallery(path: Path, model: str | None = None, *, create: bool = False) -> Gallery:
    """Refuses the gallery of another `model`. With `create`, a missing one is empty."""
    if path.is_dir():
        raise GaitjaxError(f"{path} is a folder, and a gallery is a file. Give a file name.")
    if create and model and not (path.exists() and path.stat().st_size):
        return Gallery(model)
    if not path.exists():
        raise GaitjaxError(f"There is no gallery at {path}. Make one with gaitjax enroll.")
    stored = read_arrays(path)
    check_format(path, stored.get("gallery_format", np.array(None)).tolist(), FORMAT)
    try:
        gallery = _from_arrays(stored)
    except (KeyError, TypeError, ValueError) as error:
        raise GaitjaxError(f"{path} is damaged ({error!r}). Enrol the walks again.") from error
    if model and gallery.model != model:
        raise GaitjaxError(
            f"{path} was made with another model, or with other test-time settings, and their "
            "distances cannot be compared. Use that model, or enrol into a new gallery."
        )
    return gallery


@contextlib.contextmanager
def editing(path: Path, model: str | None = None) -> Iterator[Gallery]:
    """Yields the gallery and stores it afterwards, while other writers wait.

    With a `model`, a missing gallery is created.
    """
    read_gallery(path, model, create=True)
    real = path.resolve()
    real.parent.mkdir(parents=True, exist_ok=True)
    busy = f"Another process has been writing {path} for {_WAIT_SECONDS} s. Try again later."
    with exclusive(real.with_name(f".{real.name}.lock"), busy, wait_seconds=_WAIT_SECONDS):
        # The draft of a writer that was killed may hold people who are since forgotten.
        for draft in real.parent.glob(f".{glob.escape(real.name)}.????????.tmp"):
            draft.unlink()
        gallery = read_gallery(path, model, create=True)
        yield gallery
        if sum(entry.embedding.nbytes for entry in gallery.entries) > 0.9 * MAX_ARRAY_BYTES:
            raise GaitjaxError(f"{path} is full: it would be too large to open. Start another.")
        write_arrays(real, _to_arrays(gallery), private=True)


def forget(gallery: str | Path, person: str) -> int:
    """Removes all that the gallery holds of a person, and returns the number of their walks."""
    path, person = Path(gallery).expanduser(), person_name(person)
    with editing(path) as stored:
        person = stored.spelling_of(person)
        if not (count := stored.people[person]):
            enrolled = ", ".join(sorted(stored.people)[:20]) or "nobody"
            raise GaitjaxError(f"{path} has no person {person!r}. It holds: {enrolled}.")
        stored.entries = [entry for entry in stored.entries if entry.person != person]
    return count


def _to_arrays(gallery: Gallery) -> dict[str, Any]:
    arrays = {"gallery_format": FORMAT, "model": gallery.model}
    for column in Entry._fields:
        arrays[column] = np.array([getattr(entry, column) for entry in gallery.entries])
    for name, value in vars(gallery.calibration).items() if gallery.calibration else ():
        arrays[f"calibration_{name}" if name in _ABOUT_CALIBRATION else name] = value
    return arrays


def _from_arrays(stored: dict[str, Any]) -> Gallery:
    if stored["gallery_format"] == 1:
        unknown = {"front_end": np.full(len(stored["person"]), ""), "calibration_pairs": 0}
        stored = (
            stored | unknown | {"calibration_front_end": "", "calibration_doubt": _FORMAT_1_DOUBT}
        )
    front_ends = stored["front_end"].tolist()
    labels = (stored[column].tolist() for column in ("person", "name", "content"))
    entries = [Entry(*row) for row in zip(*labels, stored["embedding"], front_ends, strict=True)]
    gallery = Gallery(stored["model"].item(), entries)
    if "target_rate" in stored:
        rate = float(stored["target_rate"])
        about = (np.asarray(stored[f"calibration_{name}"]).item() for name in _ABOUT_CALIBRATION)
        gallery.calibration = Calibration(rate, stored["distances"], stored["rates"], *about)
    return gallery
