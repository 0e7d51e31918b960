import os
from importlib.metadata import version

from django.conf import settings
from django.db.models import Count
from django.http import HttpRequest
from ninja import Router

from cockpit.api.conventions import Success
from cockpit.api.watchers import DeliveryStatus, delivery_status
from cockpit.stream import latest_event_id
from connectors.catalog import policy_report
from journal import cluster
from journal.models import Job, JobState

router = Router(tags=["status"])


class Status(DeliveryStatus, Success):
    server_online: bool = True
    version: str
    pid: int
    home: str
    # Those that serve as one, and this one among them. A lone daemon has no name.
    daemons: list[str]
    daemon: str
    intent_count: int
    stage_counts: dict[str, int]
    job_counts: dict[str, int]
    last_event_id: int
    problems: list[str]


@router.get("/status", response=Status)
def status(request: HttpRequest) -> Status:
    report = policy_report(limit=0)
    jobs = dict(Job.objects.values_list("state").annotate(Count("pk")))
    return Status(
        version=version("emerge"),
        pid=os.getpid(),
        home=str(settings.EMERGE_HOME),
        daemons=cluster.members(),
        daemon=cluster.me(),
        intent_count=report.intent_count,
        stage_counts=report.stage_counts,
        job_counts={state: jobs.get(state, 0) for state in JobState.values},
        last_event_id=latest_event_id(),
        problems=report.problems,
        **dict(delivery_status()),
    )
