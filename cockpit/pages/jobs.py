"""The Jobs screen."""

import json
from dataclasses import dataclass

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils import timezone

from cockpit import paging
from cockpit.api.conventions import actor_of
from cockpit.pages.frame import Context, change, done, screen
from journal import jobs
from journal.errors import InvalidInputError
from journal.models import Job, JobState
from pipelines import learning, synthesis

_PAGE_SIZE = 15
_DEAD_ON_TOP = 5
_LONGEST_PAYLOAD = 600
_TASKS = {learning.JOB: "Learn a pipeline for", synthesis.KIND: "Write a pipeline for"}


class Filters(forms.Form):
    state = forms.ChoiceField(required=False, choices=[("", "Not done"), *JobState.choices])
    before = forms.IntegerField(required=False, min_value=1, max_value=paging.LARGEST_ID)


@dataclass(frozen=True)
class Row:
    job: Job

    @property
    def task(self) -> str:
        """Empty for a kind of job whose key is not an intent."""
        return _TASKS.get(self.job.kind, "")

    @property
    def waits_for_agent(self) -> bool:
        return self.job.kind == synthesis.KIND and self.job.state == JobState.QUEUED

    @property
    def about_to_change(self) -> bool:
        """The worker starts and finishes a job without an event."""
        if self.job.state == JobState.QUEUED:
            return self.job.kind == learning.JOB and self.job.due <= timezone.now()
        return self.job.state == JobState.RUNNING

    @property
    def brief(self) -> str:
        return f"connector://{self.job.key.partition('.')[0]}/synthesis"

    @property
    def payload(self) -> str:
        text = json.dumps(self.job.payload, indent=2, ensure_ascii=False)
        shown = text if len(text) <= _LONGEST_PAYLOAD else f"{text[:_LONGEST_PAYLOAD]}…"
        return shown.encode(errors="backslashreplace").decode()


@screen("cockpit/jobs.html")
def show(request: HttpRequest) -> Context:
    filters = Filters(request.GET)
    if not filters.is_valid():
        raise InvalidInputError(f"The address has a {next(iter(filters.errors))} that no job has.")
    state, before = filters.cleaned_data["state"], filters.cleaned_data["before"]
    wanted = Job.objects.filter(state=state) if state else Job.objects.unfinished()
    found = paging.newest_first(wanted, before=before, limit=_PAGE_SIZE)
    dead = Job.objects.none() if state or before else Job.objects.filter(state=JobState.DEAD)
    on_top = paging.newest_first(dead, before=None, limit=_DEAD_ON_TOP)
    return {
        "filters": filters,
        "state": state,
        "dead": [Row(job) for job in on_top.rows],
        "more_dead": on_top.older,
        "rows": [Row(job) for job in found.rows],
        "older": found.older,
    }


@change
def retry(request: HttpRequest, job_id: int) -> HttpResponse:
    job = jobs.retry(job_id, actor=actor_of(request))
    return done(f"Queued again, as job {job.pk}.")


urlpatterns = [path("jobs", show), path("jobs/<int:job_id>/retry", retry)]
