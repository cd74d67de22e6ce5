"""Errors that reach the user as one line."""


class PedsightError(Exception):
    """Work had started and could not be finished."""

    exit_status = 1


class InputError(PedsightError):
    """Bad usage or input."""

    exit_status = 2


class DamagedSource(PedsightError):
    """Part of a source could not be read. Raised after every readable frame has been delivered."""


class SourceLost(PedsightError):
    """A live source could not be opened, or stopped. It is worth trying again."""
