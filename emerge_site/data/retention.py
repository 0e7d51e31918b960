"""Keeping what is stored within its bounds, without holding up calls."""

import logging
import threading
import time
from collections import Counter

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.utils import timezone

from emerge_site.data import automatic, sweeps
from emerge_site.home import Home
from journal import events, jobs, worker
from journal.models import Event, Job, JobState
from journal.signals import daemon_starting, daemon_stopping

logger = logging.getLogger(__name__)

JOB = "prune"
_EVERY_S = 3600
# A pass rests this many times as long as it works. SQLite has no queue for writers, so the
# others need gaps to find.
_REST, _LONGEST_REST_S = 3, 1.0
_FORGETTING = ("messages_forgotten", "profile_sync_erased")

_stopping = threading.Event()


@worker.handles(JOB, slow=True)
def _prune(job: Job) -> None:
    Job.objects.filter(kind=JOB, state=JobState.DONE).delete()
    removed: Counter[str] = Counter()
    pace = _Pace(job)
    for name, sweep in sweeps.every():
        for count in sweep:
            removed[name] += count
            if not pace.may_go_on():
                return
    # Else a full log would tell every hour that it had made room for the last hour's telling.
    if removed.total() > min(removed["events"], 1):
        told = [f"{name}: {count:,}" for name, count in removed.items() if count]
        events.record("history_pruned", removed=told)


class _Pace:
    def __init__(self, job: Job) -> None:
        self._ours = Job.objects.filter(pk=job.pk, state=job.state, attempts=job.attempts)
        self._resumed = self._renewed = time.monotonic()

    def may_go_on(self) -> bool:
        """Rest. False once the daemon stops, or another has taken the job over."""
        if _stopping.wait(min((time.monotonic() - self._resumed) * _REST, _LONGEST_REST_S)):
            return False
        self._resumed = time.monotonic()
        if self._resumed - self._renewed < jobs.LEASE.total_seconds() / 5:
            return True
        self._renewed = self._resumed
        return bool(self._ours.update(due=timezone.now() + jobs.LEASE))


def _keep_time() -> None:
    while not _stopping.is_set():
        try:
            if sweeps.any_due():
                jobs.enqueue(JOB, key="home")
        except DatabaseError:
            logger.exception("The deleting of old records could not be queued")
        finally:
            connection.close()
        _stopping.wait(_EVERY_S)


@receiver(post_save, sender=Event)
def _drop_backups_of_the_forgotten(instance: Event, **kwargs: object) -> None:
    """Before the forgetting commits, so that no crash leaves the words behind."""
    if instance.kind in _FORGETTING and (count := automatic.drop_all(Home(settings.EMERGE_HOME))):
        events.record("backups_removed", actor=instance.actor, count=count)


@receiver(daemon_starting)
def _start(**kwargs: object) -> None:
    threading.Thread(target=_keep_time, name=JOB, daemon=True).start()


@receiver(daemon_stopping)
def _stop(**kwargs: object) -> None:
    _stopping.set()
