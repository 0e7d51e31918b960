"""Evicting idle processes while the daemon runs, and ending them all when it stops."""

import threading

from django.conf import settings
from django.dispatch import receiver

from journal.signals import daemon_starting, daemon_stopping
from runners import process, sessions, workers

_LONGEST_PAUSE_S = 60
stopping = process.stopping


def _evict_regularly(idle_s: float) -> None:
    while not stopping.wait(min(idle_s / 2, _LONGEST_PAUSE_S)):
        sessions.evict(idle_s)
        workers.evict(idle_s)


@receiver(daemon_starting)
def _start(**kwargs: object) -> None:
    if idle_s := settings.EMERGE_SESSION_IDLE_TTL_S:
        threading.Thread(target=_evict_regularly, args=[idle_s], daemon=True).start()


@receiver(daemon_stopping)
def _stop(**kwargs: object) -> None:
    stopping.set()
    sessions.evict(0)
    workers.evict(0)
    process.kill_all()
