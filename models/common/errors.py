"""The one exception that stands for a user's mistake rather than a bug."""


class GazelineError(Exception):
    """Something the user can put right. The message is one line: the cause, then the remedy."""
