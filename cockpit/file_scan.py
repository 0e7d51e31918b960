"""Noticing hand edits while someone has a page open, without making that page wait for it."""

import logging
import threading
import time

from django.db import connection

from journal import events
from pipelines import edits

logger = logging.getLogger(__name__)

_SHORTEST_PAUSE_S = 0.5
# However many files there are, scanning takes at most one part in this many of the time.
_SHARE = 100
# A scan that is over by then is in time for the page that asked.
_PATIENCE_S = 0.02

_scanning = threading.Lock()
_due = 0.0
_problems: list[str] = []


def problems() -> list[str]:
    """What the last scan found wrong. If another is due, an event follows any change it finds."""
    if time.monotonic() >= _due and _scanning.acquire(blocking=False):
        scan = threading.Thread(target=_scan, name="file-scan", daemon=True)
        scan.start()
        scan.join(_PATIENCE_S)
    return _problems


def _scan() -> None:
    global _due, _problems
    started = time.thread_time()
    try:
        before, _problems = _problems, edits.take_up_all()
        if _problems != before:
            events.record("file_problems_changed", count=len(_problems))
    except Exception:
        logger.exception("The connectors' folders could not be read")
    finally:
        connection.close()
        _due = time.monotonic() + max((time.thread_time() - started) * _SHARE, _SHORTEST_PAUSE_S)
        _scanning.release()
