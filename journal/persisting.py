"""Storing an ending that the database could not take at the time, so that nothing stays running."""

import contextlib
import threading
import time
from collections.abc import Callable

from django.db import OperationalError, connection

_PAUSE_S = 0.5


def until_stored(store: Callable[[], object]) -> None:
    """Try now, and then in the background. If this process ends first, its heir tidies up."""
    if not _is_stored(store):
        in_the_background(store)


def in_the_background(store: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=_keep_trying, args=[store], name="persisting", daemon=True)
    thread.start()
    return thread


def _keep_trying(store: Callable[[], object]) -> None:
    with contextlib.closing(connection):
        while not _is_stored(store):
            time.sleep(_PAUSE_S)


def _is_stored(store: Callable[[], object]) -> bool:
    try:
        store()
    except OperationalError:
        return False
    return True
