"""The one exception that a user's mistake raises."""


class GaitjaxError(Exception):
    """A problem that the user can fix. The message names the file, the cause and the remedy."""
