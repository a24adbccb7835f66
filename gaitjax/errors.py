"""The exceptions that reach a user as one message."""


class GaitjaxError(Exception):
    """A problem that the user can fix. The message names the file, the cause and the remedy."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM ended a job, and its work so far is saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number
