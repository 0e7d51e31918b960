"""The mark for a stretch of text that is known only at run time."""

from collections.abc import Iterable

# No shell line, program argument or SQL statement can hold a NUL of its own.
UNSEEN = "\0"


def first_reason(reasons: Iterable[str]) -> str:
    return next(filter(None, reasons), "")
