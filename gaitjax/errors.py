"""The exceptions that reach a user as one message."""

from collections.abc import Collection, Iterable


class GaitjaxError(Exception):
    """A problem that the user can fix. The message names the file, the cause and the remedy."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM ended a job, and its work so far is saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number


class NotPrepared(GaitjaxError):
    """A dataset is missing. The message says how to get it."""


class TrainingFailed(GaitjaxError):
    """A training diverged or collapsed."""


def check_among(what: str, given: Iterable[str], known: Collection[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        raise GaitjaxError(f"There is no {what} {unknown[0]!r}. Use one of {', '.join(known)}.")
