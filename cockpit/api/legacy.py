"""Moving in from Emerge 0.3."""

from pathlib import Path

from django.db.models import F
from django.dispatch import receiver
from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from cockpit.api.conventions import Body, Success, actor_of
from cockpit.models import SessionSummary
from connectors.legacy import importing, projects, runs
from connectors.legacy.report import Report
from pipelines.models import Run
from runners.places import Caller

router = Router(tags=["sharing"])

_A_PATH = Field(min_length=1, max_length=4096, pattern=r"^[^\x00]*$", description="A full path")


class ProjectChoice(Body):
    folder: str = _A_PATH
    session: str = Field("", description="The id of the 0.3 session that ran there")


class LegacyImport(Body):
    folder: str = _A_PATH
    projects: list[ProjectChoice] = []


class LegacyImported(Report, Success):
    pass


@router.post("/legacy/import", response=LegacyImported)
def import_legacy(request: HttpRequest, given: LegacyImport) -> LegacyImported:
    """Bring in a home of Emerge 0.3 from the daemon's machine. None of its code is run."""
    report = importing.import_home(
        Path(given.folder),
        choices=[projects.Choice(Path(each.folder), each.session) for each in given.projects],
        caller_folder=Caller.of_request(request.headers).folder,
        actor=actor_of(request),
    )
    for line in report.sessions:
        if line.project:
            listed = SessionSummary.objects.filter(session=runs.session_here(line.session))
            listed.update(folder=line.project)
    return LegacyImported(**dict(report))


@receiver(runs.stored)
def _list_their_session(runs: list[Run], **kwargs: object) -> None:
    first, last = runs[0], runs[-1]
    given = {"started_at": first.at, "seen_at": last.at, "first_run": first.pk}
    summary, _ = SessionSummary.objects.get_or_create(session=first.session, defaults=given)
    SessionSummary.objects.filter(pk=summary.pk).update(
        folder=last.folder, seen_at=last.at, runs=F("runs") + len(runs), last_run=last.pk
    )
