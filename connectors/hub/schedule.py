"""Queueing a sync when something here has changed, when it is time to pull, or to try again."""

import contextlib
import logging
import threading
import time

from django.db import DatabaseError, connection
from django.dispatch import receiver

from connectors.hub import changes, reports, syncing
from connectors.models import Hub
from journal import cluster, jobs, worker
from journal.errors import EmergeError
from journal.models import Job, JobState
from journal.signals import daemon_starting, daemon_stopping

logger = logging.getLogger(__name__)

JOB, _KEY = "hub_sync", "hub"
_TICK_S, _TICK_WITHOUT_HUB_S, _FIRST_RETRY_S = 1.0, 30.0, 2.0

_wake, _stopping = threading.Event(), threading.Event()


def look_now() -> None:
    _look.everywhere()


@cluster.shared
def _look() -> None:
    _wake.set()


def status() -> reports.Status:
    return reports.status(Hub.objects.first(), queue_depth=_queued())


def _queued() -> int:
    return Job.objects.unfinished().filter(kind=JOB).count()


class _Clock:
    def __init__(self) -> None:
        self.seen = self.queued_for = 0
        self.queued_at, self.retry_s = time.monotonic(), _FIRST_RETRY_S

    def tick(self, hub: Hub) -> None:
        local = changes.stamp(hub.connectors)
        stamp = hash((hub.pk, hub.remote, hub.branch, local))
        self.queued_for = stamp if syncing.has_seen(local) else self.queued_for
        # An editor may be halfway through saving, so a change has to stand for one tick.
        settled, self.seen = stamp == self.seen, stamp
        pause = min(hub.poll_interval_seconds, self.retry_s if hub.error else float("inf"))
        due = time.monotonic() >= self.queued_at + pause
        if ((settled and stamp != self.queued_for) or due) and not _queued():
            jobs.enqueue(JOB, key=_KEY)
            self.queued_for, self.queued_at = stamp, time.monotonic()
            self.retry_s = pause * 2 if hub.error else _FIRST_RETRY_S


def _keep_time() -> None:
    clock = _Clock()
    while not _stopping.is_set():
        _wake.clear()
        hub = None
        try:
            if (hub := Hub.objects.defer("remarks").first()) and cluster.leads():
                clock.tick(hub)
        except DatabaseError:
            logger.exception("The hub's settings could not be read")
            connection.close()
        _wake.wait(_TICK_S if hub else _TICK_WITHOUT_HUB_S)


@worker.handles(JOB, slow=True)
def _sync(job: Job) -> None:
    Job.objects.filter(kind=JOB, state=JobState.DONE).delete()
    # The hub's status has the error, and the clock tries again for as long as it takes.
    with contextlib.suppress(EmergeError):
        syncing.sync()


@receiver(daemon_starting)
def _start(**kwargs: object) -> None:
    # One that a killed daemon was running would hold its lease for minutes.
    jobs.withdraw(JOB, key=_KEY)
    threading.Thread(target=_keep_time, name="hub", daemon=True).start()


@receiver(daemon_stopping)
def _stop(**kwargs: object) -> None:
    _stopping.set()
    _wake.set()
