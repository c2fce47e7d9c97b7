"""Failures that a command reports in one line, with no traceback."""


class ShufflerError(Exception):
    """Something failed. The message says what, on which object, and what to do next. Exit status 1."""


class InputError(ShufflerError):
    """What the user gave us is wrong. Exit status 2."""
