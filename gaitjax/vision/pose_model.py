"""Finding MediaPipe's pose model. Fetching it is the only use of the network."""

import logging
import os
from pathlib import Path

import platformdirs
import pooch

from gaitjax.errors import GaitjaxError

MODEL_VARIABLE = "GAITJAX_POSE_MODEL"
MODEL_URL = (
    "https://storage.googleapis.com/mediapipe-models/pose_landmarker/"
    "pose_landmarker_full/float16/1/pose_landmarker_full.task"
)
MODEL_SHA256 = "5134a3aad27a58b93da0088d431f366da362b44e3ccfbe3462b3827a839011b1"
_FILE_NAME = "pose_landmarker_full.task"

_log = logging.getLogger(__name__)


def find_pose_model() -> Path:
    """The file that GAITJAX_POSE_MODEL names, or else Google's, downloaded once."""
    if given := os.environ.get(MODEL_VARIABLE):
        path = Path(given).expanduser()
        if not path.is_file():
            raise GaitjaxError(
                f"{MODEL_VARIABLE} names {path}, which is not a file. Point it at a copy of "
                f"{MODEL_URL}, or unset it."
            )
        return path
    return download(MODEL_URL, MODEL_SHA256, platformdirs.user_cache_path("gaitjax"))


def download(url: str, sha256: str, cache: Path) -> Path:
    if not (cache / _FILE_NAME).exists():
        _log.warning("Downloading MediaPipe's pose model to %s. This happens once.", cache)
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        return Path(pooch.retrieve(url, f"sha256:{sha256}", _FILE_NAME, cache))
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
        raise GaitjaxError(
            f"Could not download MediaPipe's pose model ({cause}). Fetch {url} on a machine "
            f"that is online, and set {MODEL_VARIABLE} to the file."
        ) from error
