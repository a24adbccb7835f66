"""What a build can be told."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gaitjax.data.camera import stated_camera
from gaitjax.data.cycles import Cycles
from gaitjax.data.walk import Kind
from gaitjax.errors import GaitjaxError
from gaitjax.modalities import MODALITIES


@dataclass
class Options:
    """Those of `gaitjax.prepare`, which describes them. `tfds.builder` takes them too."""

    source: Any = None
    protocol: str | Path | None = None
    cycles: Cycles = False
    backend: str = "mediapipe"
    camera: Any = None
    people: int | None = None
    beam_workers: int = 0
    beam_options: Sequence[str] = ()
    stored_name: str = ""

    def __post_init__(self) -> None:
        self.source = self.source and Path(self.source).expanduser()
        self.camera = stated_camera(self.camera)

    def origin(self, builder: str) -> str:
        """Tells one source from another, without storing a path of this machine."""
        place = self.source.resolve() if self.source else ""
        return hashlib.sha256(os.fsencode(f"{builder}:{place}")).hexdigest()[:16]

    def check(self, kind: Kind, synthetic: bool) -> None:
        if synthetic and self.source:
            raise GaitjaxError(f"The synthetic builders take no SOURCE. Leave out {self.source}.")
        if self.source and not self.source.exists():
            raise GaitjaxError(f"{self.source} does not exist. Check the path.")
        if self.people is not None and not (synthetic and 1 <= self.people <= 999):
            raise GaitjaxError("people is for the synthetic builders, and goes from 1 to 999.")
        if self.cycles not in (False, True, "one"):
            raise GaitjaxError(f'cycles is True, False or "one", not {self.cycles!r}.')
        if self.cycles and (synthetic or not MODALITIES[kind].averages_frames):
            raise GaitjaxError("cycles is for GEIs that are made from silhouettes. Leave it out.")
        if self.beam_workers < 0:
            raise GaitjaxError(
                f"The number of Beam workers is {self.beam_workers}. Give 1 or more."
            )
