"""The thread that runs the jobs for which the daemon has a handler.

Jobs of any other kind, such as synthesis, wait in the queue for the agent.
"""

import logging
import threading
from collections.abc import Callable
from datetime import datetime
from functools import partial

from django.db import DatabaseError, connection
from django.dispatch import receiver
from django.utils import timezone

from journal import jobs
from journal.models import Job
from journal.persisting import until_stored
from journal.signals import daemon_starting, daemon_stopping

logger = logging.getLogger(__name__)

# Another process cannot wake this one, so its jobs are noticed within this time.
LONGEST_SLEEP_S = 30.0

Handler = Callable[[Job], None]
_handlers: dict[str, Handler] = {}
_slow: set[str] = set()
_stopping = threading.Event()
# The job that the worker's own thread is running, and since when.
_in_hand: tuple[Job, datetime] | None = None


def handles(kind: str, *, slow: bool = False) -> Callable[[Handler], Handler]:
    """Register the handler of a kind of job. It must be safe to run twice.

    A slow one, such as one that waits for the network, gets a thread of its own.
    """
    if slow:
        _slow.add(kind)

    def register(handler: Handler) -> Handler:
        _handlers[kind] = handler
        return handler

    return register


def trouble() -> str:
    """Why this daemon is not taking jobs, or ""."""
    if not _thread.is_alive():
        return "The job worker has stopped. Its log says why; restart Emerge."
    if (in_hand := _in_hand) and timezone.now() - in_hand[1] > jobs.LEASE:
        job, since = in_hand
        return (
            f"The job worker has been busy with job {job.pk}, of the kind {job.kind}, since "
            f"{since:%Y-%m-%d %H:%M} UTC, and other jobs wait. Restart Emerge."
        )
    return ""


def next_due() -> datetime | None:
    """Among the jobs that a daemon runs."""
    return jobs.next_due(_handlers)


def run_due_jobs() -> None:
    global _in_hand
    while not _stopping.is_set() and (job := jobs.claim(_handlers)):
        if job.kind in _slow:
            threading.Thread(target=_run_apart, args=[job], name=job.kind, daemon=True).start()
            continue
        _in_hand = job, timezone.now()
        try:
            _run(job)
        finally:
            _in_hand = None


def _run(job: Job) -> None:
    try:
        _handlers[job.kind](job)
    except Exception as error:
        logger.exception("Job %s failed", job, extra={"fields": {"job_id": job.pk}})
        until_stored(partial(jobs.fail, job, f"{type(error).__name__}: {error}"))
    else:
        until_stored(partial(jobs.finish, job))


def _run_apart(job: Job) -> None:
    try:
        _run(job)
    finally:
        connection.close()
        # If it failed, it is due again before its lease would have ended.
        jobs.arrived.set()


def _work() -> None:
    while not _stopping.is_set():
        jobs.arrived.clear()
        sleep = LONGEST_SLEEP_S
        try:
            run_due_jobs()
            if due := next_due():
                sleep = min(sleep, (due - timezone.now()).total_seconds())
        except DatabaseError:
            logger.exception("The job queue could not be read")
            connection.close()
        jobs.arrived.wait(max(sleep, 0))


_thread = threading.Thread(target=_work, name="jobs", daemon=True)


@receiver(daemon_starting)
def _start(**kwargs: object) -> None:
    _thread.start()


@receiver(daemon_stopping)
def _stop(**kwargs: object) -> None:
    _stopping.set()
    jobs.arrived.set()
