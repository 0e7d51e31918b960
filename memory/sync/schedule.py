"""Queueing a sync after each change here, when it is time to pull, and to try again."""

import logging
import threading
import time
from datetime import timedelta

from django.db import DatabaseError, connection
from django.dispatch import receiver
from django.utils import timezone

from journal import cluster, jobs, worker
from journal.models import Job, JobState
from journal.signals import daemon_starting, daemon_stopping
from memory.models.profile import Generation, Profile
from memory.models.sync import Link
from memory.signals import messages_arrived, profile_changed
from memory.sync import syncing

logger = logging.getLogger(__name__)

JOB, _KEY = "profile_sync", "profile"
_FIRST_RETRY_S, _PAUSE_WITHOUT_LINK_S = 2.0, 300.0

_restart, _stopping = threading.Event(), threading.Event()


def restart_clock() -> None:
    _restart_here.everywhere()


@cluster.shared
def _restart_here() -> None:
    _restart.set()


@receiver(profile_changed)
def _changed(sender: object, **kwargs: object) -> None:
    if (link := Link.objects.first()) is None:
        return
    # Only forgetting everything leaves no generation to serve.
    if sender is Generation and Profile.read().current is None:
        # Later than all that was known here, even if another machine's clock is ahead.
        known = filter(None, (link.erased_at, link.newest))
        erased_at = max([timezone.now(), *(at + timedelta(microseconds=1) for at in known)])
        Link.objects.update(erased_at=erased_at, trail=[], conflict=None)
    _queue()


@receiver(messages_arrived)
def _queue(**kwargs: object) -> None:
    if Link.objects.exists():
        # With a new payload, one that is running is queued again when it ends.
        jobs.enqueue(JOB, key=_KEY, payload={"at": time.time()})


@worker.handles(JOB, slow=True)
def _sync(job: Job) -> None:
    Job.objects.filter(kind=JOB, state=JobState.DONE).delete()
    try:
        syncing.try_sync(actor="emerge")
    finally:
        restart_clock()


def _keep_time() -> None:
    retry_s = _FIRST_RETRY_S
    while not _stopping.is_set():
        _restart.clear()
        try:
            link = Link.objects.only("poll_interval_seconds", "error").first()
            pause = link.poll_interval_seconds if link else _PAUSE_WITHOUT_LINK_S
            failing = bool(link and link.error)
            if not _restart.wait(min(pause, retry_s) if failing else pause):
                retry_s = min(pause, retry_s * 2) if failing else _FIRST_RETRY_S
                if cluster.leads():
                    _queue()
            elif not failing:
                retry_s = _FIRST_RETRY_S
        except DatabaseError:
            logger.exception("The profile's sync could not be queued")
            connection.close()
            _stopping.wait(_FIRST_RETRY_S)


@receiver(daemon_starting)
def _start(**kwargs: object) -> None:
    # One that a killed daemon was running would hold its lease for minutes.
    jobs.withdraw(JOB, key=_KEY)
    _queue()
    threading.Thread(target=_keep_time, name=JOB, daemon=True).start()


@receiver(daemon_stopping)
def _stop(**kwargs: object) -> None:
    _stopping.set()
    _restart.set()
