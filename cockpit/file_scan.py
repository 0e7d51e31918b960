"""Noticing hand edits while someone has a page open, without making that page wait for it."""

import contextlib
import logging
import os
import threading
import time
from dataclasses import dataclass, field

from django.conf import settings
from django.db import connection

from connectors import watching
from pipelines import edits

logger = logging.getLogger(__name__)

_SHORTEST_PAUSE_S = 0.25
# However many files there are, looking for a change takes at most 1% of the time.
_SHARE = 100


@dataclass(frozen=True)
class Scan:
    # Differs whenever any file under the connector root does.
    stamp: str = ""
    problems: list[str] = field(default_factory=list)


_scanning = threading.Lock()
_due = 0.0
_last = Scan()
_in_pipelines: list[str] = []


def latest() -> Scan:
    """What the last scan found. If another is due it starts, in the background."""
    if time.monotonic() >= _due and _scanning.acquire(blocking=False):
        threading.Thread(target=_scan, name="file-scan", daemon=True).start()
    return _last


def _scan() -> None:
    global _due, _last, _in_pipelines
    started = time.thread_time()
    stamp = _stamp()
    pause = max((time.thread_time() - started) * _SHARE, _SHORTEST_PAUSE_S)
    try:
        if stamp != _last.stamp:
            _in_pipelines = edits.take_up_all()
        # A followed source's trouble comes and goes while no file here changes.
        _last = Scan(stamp, [*_in_pipelines, *watching.problems()])
    except Exception:
        logger.exception("The connectors' folders could not be read")
        _last = Scan(stamp, _last.problems)
    finally:
        connection.close()
        _due = time.monotonic() + pause
        _scanning.release()


def _stamp() -> str:
    seen = []
    for folder, _, names in os.walk(settings.EMERGE_CONNECTOR_ROOT):
        for name in names:
            # An editor's temporary file may be gone by now.
            with contextlib.suppress(OSError):
                status = os.stat(f"{folder}/{name}")  # noqa: PTH116 - a Path takes twice as long
                seen.append((folder, name, status.st_mtime_ns, status.st_size))
    return str(hash(frozenset(seen)))
