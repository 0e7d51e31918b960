"""Repeated work in the agents' logs: finding it, and adopting or dismissing what was found."""

from pathlib import Path

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from cockpit.api.conventions import Body, Limit, Offset, Success, actor_of
from cockpit.api.logs import WhichLogs
from memory.models.suggestions import State, Suggestion
from memory.suggestions import decisions, reports, rerun, searching
from memory.suggestions.reports import Searched, Shown

router = Router(tags=["memory"])


class SearchRequest(WhichLogs):
    limit: int = Field(searching.MOST, ge=1, le=1000)


class RerunRequest(WhichLogs):
    on: bool


class AdoptRequest(Body):
    seen: str = Field(description="The suggestion's `seen`, from when its steps were shown")
    signature: str = Field("", max_length=1000, description="By default the proposed one")
    description: str = Field("", max_length=decisions.LONGEST_DESCRIPTION)
    folder: str = Field("", max_length=4096, description="Only where its own folder is gone")


class Suggestions(Success):
    suggestions: list[Shown]
    total: int
    rerun: bool
    running: bool
    last: Searched | None


class OneSuggestion(Success):
    suggestion: Shown


class Adopted(Success):
    intent_signature: str
    version: str
    folder: str


class RerunState(Success):
    rerun: bool


@router.get("/suggestions", response=Suggestions)
def list_suggestions(
    request: HttpRequest, state: State = State.WAITING, offset: Offset = 0, limit: Limit = 50
) -> Suggestions:
    """The best first. It reads no log."""
    rows = Suggestion.objects.in_state(state).select_related("intent")
    return _listing(reports.shown(rows[offset : offset + limit]), rows.count(), searching.last())


@router.post("/suggestions/discover", response=Suggestions)
def discover_suggestions(request: HttpRequest, given: SearchRequest) -> Suggestions:
    """Search a home's logs, wait, and give that home's suggestions that are not yet decided."""
    places = searching.places_of(Path(given.home) if given.home else None, given.environment)
    searched = searching.search(places, most=given.limit, actor=actor_of(request))
    rows = searching.waiting_from(places)
    return _listing(reports.shown(rows[: given.limit]), rows.count(), searched)


@router.post("/suggestions/rerun", response=RerunState)
def switch_rerun(request: HttpRequest, given: RerunRequest) -> RerunState:
    """Whether these logs are searched again at each session's end."""
    home = Path(given.home) if given.home else None
    rerun.switch(given.on, home=home, environment=given.environment, actor=actor_of(request))
    return RerunState(rerun=given.on)


@router.get("/suggestions/{name}", response=OneSuggestion)
def show_suggestion(request: HttpRequest, name: str) -> OneSuggestion:
    return OneSuggestion(suggestion=reports.one(name))


@router.post("/suggestions/{name}/adopt", response=Adopted)
def adopt_suggestion(request: HttpRequest, name: str, given: AdoptRequest) -> Adopted:
    """Make it the approved pipeline of a new, stable intent. Nothing is run."""
    version = decisions.adopt(name, **dict(given), actor=actor_of(request))
    signature = version.intent.signature
    return Adopted(intent_signature=signature, version=str(version), folder=version.folder)


@router.post("/suggestions/{name}/dismiss", response=OneSuggestion)
def dismiss_suggestion(request: HttpRequest, name: str) -> OneSuggestion:
    return OneSuggestion(suggestion=decisions.dismiss(name, actor=actor_of(request)))


@router.post("/suggestions/{name}/restore", response=OneSuggestion)
def restore_suggestion(request: HttpRequest, name: str) -> OneSuggestion:
    """Take a dismissal back."""
    return OneSuggestion(suggestion=decisions.restore(name, actor=actor_of(request)))


def _listing(shown: list[Shown], total: int, last: Searched | None) -> Suggestions:
    running = searching.is_running()
    return Suggestions(
        suggestions=shown, total=total, rerun=rerun.is_on(), running=running, last=last
    )
