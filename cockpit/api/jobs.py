from typing import Any

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel

from cockpit.api.conventions import Limit, Offset, Success, actor_of, epoch_ms
from journal import jobs
from journal.errors import NotFoundError
from journal.models import Job, JobState

router = Router(tags=["jobs"])


class JobEntry(BaseModel):
    id: int
    kind: str
    key: str
    state: JobState
    attempts: int
    max_attempts: int
    error: str
    payload: Any
    created_at_ms: int
    due_ms: int

    @classmethod
    def of(cls, job: Job) -> "JobEntry":
        times = {"created_at_ms": epoch_ms(job.created_at), "due_ms": epoch_ms(job.due)}
        return cls.model_validate(vars(job) | times)


class JobList(Success):
    job_count: int
    jobs: list[JobEntry]


class OneJob(Success):
    job: JobEntry


@router.get("/jobs", response=JobList)
def list_jobs(
    request: HttpRequest,
    state: JobState | None = None,
    kind: str = "",
    offset: Offset = 0,
    limit: Limit = 100,
) -> JobList:
    """The job queue, newest first."""
    found = Job.objects.order_by("-pk")
    if state:
        found = found.filter(state=state)
    if kind:
        found = found.filter(kind=kind)
    page = found[offset : offset + limit]
    return JobList(job_count=found.count(), jobs=[JobEntry.of(job) for job in page])


@router.get("/jobs/{job_id}", response=OneJob)
def read_job(request: HttpRequest, job_id: int) -> OneJob:
    for job in Job.objects.filter(pk=job_id):
        return OneJob(job=JobEntry.of(job))
    raise NotFoundError(f"There is no job {job_id}. /api/jobs lists them.")


@router.post("/jobs/{job_id}/retry", response=OneJob)
def retry_job(request: HttpRequest, job_id: int) -> OneJob:
    """Queue a dead job again, under a new id."""
    return OneJob(job=JobEntry.of(jobs.retry(job_id, actor=actor_of(request))))
