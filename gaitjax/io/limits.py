"""The largest inputs that the readers take. Each lies well above what gait datasets hold."""

from pathlib import Path

from gaitjax.errors import GaitjaxError

MB = 2**20
MAX_POSE_CSV_BYTES = 16384 * MB
MAX_CHECKPOINT_BYTES = 2048 * MB
MAX_ARRAY_BYTES = 1024 * MB
MAX_TEXT_BYTES = 256 * MB
MAX_IMAGE_PIXELS = 40_000_000
MAX_ARCHIVE_FILES = 5_000_000
MAX_ARCHIVE_DEPTH = 3
# An archive may unpack to this many times its own size, plus the allowance.
MAX_EXPANSION = 200
EXPANSION_ALLOWANCE = 256 * MB


def check_file(path: Path, max_bytes: int) -> None:
    """Refuses a file that is missing, empty or too large, before any of it is read."""
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise GaitjaxError(f"{path} {problem}. Check the path.")
    size = path.stat().st_size
    if size == 0:
        raise GaitjaxError(f"{path} is empty. Copy or export it again.")
    check_size(path, size, max_bytes)


def check_size(path: Path, size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise GaitjaxError(
            f"{path} holds {size // MB:,} MB, and the limit for such a file is "
            f"{max_bytes // MB:,} MB. Check that it is the right file, or split it."
        )
