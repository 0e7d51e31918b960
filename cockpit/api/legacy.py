"""Moving in from Emerge 0.3."""

from pathlib import Path

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from cockpit.api.conventions import Body, Success, actor_of
from connectors.legacy import importing, projects
from connectors.legacy.report import Report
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
    return LegacyImported(**dict(report))
