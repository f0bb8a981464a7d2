"""Failures that reach the user as a message, never as a traceback."""


class DelaycastError(Exception):
    """The job could not be done. The message names the cause and, where there is one, the fix."""

    exit_code = 1
    expected = False
    """Whether it is a normal wait, which the daemon lists as a fault but does not log as an error."""


class UsageError(DelaycastError):
    """The command line or the config asks for something impossible or ambiguous."""

    exit_code = 2
