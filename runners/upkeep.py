"""Evicting idle processes and silent runners while the daemon runs, and ending all at its stop."""

import contextlib
import threading
from importlib import import_module

from django.conf import settings
from django.db import DatabaseError
from django.dispatch import receiver

from journal import cluster
from journal.signals import daemon_starting, daemon_stopping
from runners import capacity, fleet, links, process, relays, routing, sessions, workers
from runners.signals import room_needed

_LONGEST_PAUSE_S = 60
_MEMORY_CHECK_S = 1
_RUNNER_CHECK_S = 2
stopping = process.stopping


def _evict_regularly(idle_s: float) -> None:
    while not stopping.wait(min(idle_s / 2, _LONGEST_PAUSE_S)):
        sessions.evict(idle_s)
        workers.evict(idle_s)


def _watch_memory() -> None:
    while not stopping.wait(_MEMORY_CHECK_S):
        capacity.end_the_greedy()


@receiver(room_needed)
def _make_room(**kwargs: object) -> bool:
    """A worker holds nothing that anyone would miss."""
    return workers.evict_oldest() or sessions.evict_oldest()


def _look_after_runners() -> None:
    while not stopping.wait(min(_RUNNER_CHECK_S, settings.EMERGE_RUNNER_TIMEOUT_S)):
        routing.take_up_the_map()
        for link in links.every():
            link.hang_up_if_silent()
        if cluster.is_joined():
            with contextlib.suppress(DatabaseError):
                fleet.shut_out_the_revoked()


@receiver(daemon_starting)
def _start(**kwargs: object) -> None:
    # For its receiver. Only a daemon dials, and other processes are spared its HTTP client.
    import_module("runners.direct")
    routing.take_up_the_map()
    threading.Thread(target=_look_after_runners, name="runners", daemon=True).start()
    threading.Thread(target=_watch_memory, name="memory", daemon=True).start()
    if idle_s := settings.EMERGE_SESSION_IDLE_TTL_S:
        threading.Thread(target=_evict_regularly, args=[idle_s], daemon=True).start()


@receiver(daemon_stopping)
def _stop(**kwargs: object) -> None:
    stopping.set()
    # A runner finishes what it is doing, and ends its kernels when it meets the next daemon.
    for link in links.every():
        relays.let_go(link)
        link.close("was cut off by the daemon's stop")
    sessions.evict(0)
    workers.evict(0)
    process.kill_all()
