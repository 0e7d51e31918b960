"""The thread that runs the jobs for which the daemon has a handler.

Jobs of any other kind, such as synthesis, wait in the queue for the agent.
"""

import logging
import threading
from collections.abc import Callable

from django.db import DatabaseError, connection
from django.dispatch import receiver
from django.utils import timezone

from journal import jobs
from journal.models import Job
from journal.signals import daemon_starting, daemon_stopping

logger = logging.getLogger(__name__)

# Another process cannot wake this one, so its jobs are noticed within this time.
LONGEST_SLEEP_S = 30.0

Handler = Callable[[Job], None]
_handlers: dict[str, Handler] = {}
_slow: set[str] = set()
_stopping = threading.Event()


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


def run_due_jobs() -> None:
    while not _stopping.is_set() and (job := jobs.claim(_handlers)):
        if job.kind in _slow:
            threading.Thread(target=_run_apart, args=[job], name=job.kind, daemon=True).start()
        else:
            _run(job)


def _run(job: Job) -> None:
    try:
        _handlers[job.kind](job)
    except Exception as error:
        logger.exception("Job %s failed", job)
        jobs.fail(job, f"{type(error).__name__}: {error}")
    else:
        jobs.finish(job)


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
            if due := jobs.next_due(_handlers):
                sleep = min(sleep, (due - timezone.now()).total_seconds())
        except DatabaseError:
            logger.exception("The job queue could not be read")
            connection.close()
        jobs.arrived.wait(max(sleep, 0))


@receiver(daemon_starting)
def _start(**kwargs: object) -> None:
    threading.Thread(target=_work, name="jobs", daemon=True).start()


@receiver(daemon_stopping)
def _stop(**kwargs: object) -> None:
    _stopping.set()
    jobs.arrived.set()
