"""The job queue: de-duplication, leases, back-off and dead letters."""

import threading
from collections.abc import Collection
from datetime import datetime, timedelta

from django.db import transaction
from django.dispatch import receiver
from django.utils import timezone

from journal import cluster, events
from journal.errors import ConflictError, NotFoundError
from journal.models import Job, JobQuerySet, JobState
from journal.redaction import redact, redact_json
from journal.signals import catching_up, daemon_gone, daemon_starting

LEASE = timedelta(minutes=5)
FIRST_BACK_OFF_S = 2
LONGEST_BACK_OFF_S = 3600

# Set when a job is committed, so that the worker need not poll.
arrived = threading.Event()


@transaction.atomic
def enqueue(kind: str, *, key: str, payload: object = None, max_attempts: int = 3) -> Job:
    """Queue a job in the current transaction.

    An unfinished one with this key stands for it, and takes the new payload. If that one is
    running with another payload, it is queued again when it finishes.
    """
    stored = redact_json(payload or {})
    job, created = Job.objects.unfinished().get_or_create(
        kind=kind, key=key, defaults={"payload": stored, "max_attempts": max_attempts}
    )
    if not created and job.payload != stored:
        job.payload = stored
        job.save(update_fields=["payload"])
    transaction.on_commit(_wake.everywhere)
    return job


def claim(kinds: Collection[str], *, lease: timedelta = LEASE) -> Job | None:
    """Take the job that has been due longest. A lease that ran out counts as an attempt."""
    while True:
        now = timezone.now()
        job = Job.objects.unfinished().filter(kind__in=kinds, due__lte=now).order_by("due").first()
        if job is None:
            return None
        if job.attempts >= job.max_attempts:
            fail(job, "Its worker stopped before it finished.")
        elif _held(job).update(
            state=JobState.RUNNING, attempts=job.attempts + 1, due=now + lease, daemon=cluster.ID
        ):
            # Reading the whole row back could adopt a claim that someone else has made since.
            job.state, job.attempts, job.due = JobState.RUNNING, job.attempts + 1, now + lease
            job.refresh_from_db(fields=["payload"])
            return job


@transaction.atomic
def finish(job: Job) -> bool:
    """Mark a claimed job done. False if its lease has gone to someone else."""
    row = _held(job).select_for_update().first()
    if row is None:
        return False
    _held(job).update(state=JobState.DONE, error="")
    if row.payload != job.payload:
        enqueue(job.kind, key=job.key, payload=row.payload, max_attempts=job.max_attempts)
    return True


@transaction.atomic
def fail(job: Job, error: str) -> None:
    """Put a claimed job back for a later try, or among the dead letters after its last."""
    # A file name that is not UTF-8 reaches a message as surrogates, which no database takes.
    error = redact(error).encode(errors="backslashreplace").decode()
    if job.attempts < job.max_attempts:
        back_off_s = min(FIRST_BACK_OFF_S * 4 ** (job.attempts - 1), LONGEST_BACK_OFF_S)
        due = timezone.now() + timedelta(seconds=back_off_s)
        _held(job).update(state=JobState.QUEUED, due=due, error=error)
    elif _held(job).update(state=JobState.DEAD, error=error):
        events.record("job_dead", job_id=job.pk, job_kind=job.kind, key=job.key, error=error)


def withdraw(kind: str, *, key: str) -> None:
    """Close the unfinished job with this key, because its purpose was met another way."""
    Job.objects.unfinished().filter(kind=kind, key=key).update(state=JobState.DONE)


@transaction.atomic
def retry(job_id: int, *, actor: str) -> Job:
    """Queue a dead letter again. It returns as a new job, so no old lease can match it."""
    dead = Job.objects.filter(pk=job_id).first()
    if dead is None:
        raise NotFoundError(f"There is no job {job_id}.")
    if dead.state != JobState.DEAD:
        raise ConflictError(f"Job {job_id} is {dead.state}; only a dead job can be retried.")
    job = enqueue(dead.kind, key=dead.key, payload=dead.payload, max_attempts=dead.max_attempts)
    events.record("job_retried", actor=actor, job_id=job_id, new_job_id=job.pk, error=dead.error)
    dead.delete()
    return job


def next_due(kinds: Collection[str]) -> datetime | None:
    waiting = Job.objects.unfinished().filter(kind__in=kinds).order_by("due")
    return waiting.values_list("due", flat=True).first()


def _held(job: Job) -> JobQuerySet:
    """The job's row, only while nobody else has claimed or finished it."""
    return Job.objects.filter(pk=job.pk, state=job.state, attempts=job.attempts)


@cluster.shared
def _wake() -> None:
    arrived.set()


@receiver([daemon_starting, daemon_gone, catching_up])
def _end_dead_leases(**kwargs: object) -> None:
    cluster.orphaned(Job.objects.filter(state=JobState.RUNNING)).update(due=timezone.now())
    arrived.set()
