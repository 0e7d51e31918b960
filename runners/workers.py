"""Warm processes for pipelines."""

import contextlib
import threading
import time
from collections.abc import Iterator

from runners import kernels
from runners.kernels import Kernel
from runners.places import Place

MOST_IDLE = 8

# The most recently used come last.
_idle: list[tuple[Place, Kernel]] = []
_lock = threading.Lock()


@contextlib.contextmanager
def borrow(place: Place) -> Iterator[Kernel]:
    """A process in this place that nobody else is using and no earlier pipeline has marked."""
    worker = _take(place) or kernels.start(place)
    try:
        yield worker
    finally:
        if worker.usable and worker.request("unload").reusable and worker.alone:
            with _lock:
                _idle.append((place, worker))
                surplus = _idle.pop(0)[1] if len(_idle) > MOST_IDLE else None
        else:
            surplus = worker
        if surplus:
            surplus.close()


def _take(place: Place) -> Kernel | None:
    while True:
        with _lock:
            found = next((entry for entry in reversed(_idle) if entry[0] == place), None)
            if found is None:
                return None
            _idle.remove(found)
        if found[1].usable:
            return found[1]
        found[1].close()


def evict(idle_s: float) -> None:
    with _lock:
        stale = [entry for entry in _idle if time.monotonic() - entry[1].used_at >= idle_s]
        _idle[:] = [entry for entry in _idle if entry not in stale]
    for _, worker in stale:
        worker.close()


def evict_oldest() -> bool:
    """End the worker on this machine that has been idle longest. False if there is none."""
    with _lock:
        oldest = next((entry for entry in _idle if not entry[0].runners), None)
        if oldest is None:
            return False
        _idle.remove(oldest)
    oldest[1].close()
    return True
