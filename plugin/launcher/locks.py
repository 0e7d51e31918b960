"""File locks of the kind that the daemon takes. The system frees one however its holder ends."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

if sys.platform == "win32":
    import msvcrt

    def _take(descriptor: int, *, shared: bool) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _take(descriptor: int, *, shared: bool) -> None:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)


@contextmanager
def attempt(path: Path, *, looking: bool = False) -> Iterator[bool]:
    """Whether the lock was free, and is now ours. Those who are `looking` can share it."""
    descriptor = os.open(path, os.O_RDWR | (0 if looking else os.O_CREAT), 0o600)
    try:
        try:
            _take(descriptor, shared=looking)
        except (BlockingIOError, PermissionError):
            taken = False
        else:
            taken = True
        yield taken
    finally:
        os.close(descriptor)


def is_held(path: Path) -> bool:
    try:
        with attempt(path, looking=True) as free:
            return not free
    except (FileNotFoundError, NotADirectoryError):
        return False
