"""What a package or a hub may hold."""

import re

from journal.errors import InvalidInputError

MOST_BYTES = 100 * 2**20
MOST_FILES = 10_000


def check_size(what: str, *, files: int, size: int) -> None:
    if files > MOST_FILES:
        raise InvalidInputError(f"{what} holds more than {MOST_FILES:,} files, which is the limit.")
    if size > MOST_BYTES:
        raise InvalidInputError(
            f"{what} is over {MOST_BYTES >> 20} MiB unpacked, which is the limit."
        )


def escapes(path: str) -> bool:
    """Whether it could lead out of the folder that it is relative to, on any system."""
    return bool(re.match(r"[/\\]|[A-Za-z]:", path)) or ".." in re.split(r"[/\\]", path)
