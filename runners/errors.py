"""The ways in which a place can fail the code that was meant for it."""

from journal.errors import ConflictError, EmergeError


class CannotStartError(EmergeError):
    """No kernel could be started, so no code ran."""


class OfflineError(CannotStartError, ConflictError):
    """The runner is not connected, so nothing was sent."""


class CutOffError(ConflictError):
    """A command was sent, and nobody knows what became of it."""
