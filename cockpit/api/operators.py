import json
from typing import Annotated, Any

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from cockpit.api.conventions import Body, Offset, Success, actor_of
from connectors import decisions, monitors, watching
from connectors.monitors import Activity, Monitor, PatternEntry, ReactionEntry
from journal.errors import InvalidInputError
from runners.models.operators import Pattern, PatternState
from runners.operators import intake, patterns
from runners.operators.profiles import WatcherProfile
from runners.operators.schema import Arrival
from runners.places import LOCAL_PROFILE

router = Router(tags=["operators"])

Few = Annotated[int, Field(ge=1, le=500)]
_AN_EVENT = {"content": {"application/json": {"schema": Arrival.model_json_schema()}}}


class PatternList(Success):
    pattern_count: int
    patterns: list[PatternEntry]


class OnePattern(Success):
    pattern: PatternEntry
    evidence: list[dict[str, Any]]

    @classmethod
    def of(cls, pattern: Pattern) -> "OnePattern":
        (entry,) = monitors.entries_of([pattern])
        return cls(pattern=entry, evidence=patterns.evidence_of(pattern))


class Acceptance(Body):
    intent_signature: str = Field("", description="By default the one that is suggested")


class ReactionList(Success):
    reactions: list[ReactionEntry]


class ProfileList(Success):
    profiles: list[WatcherProfile]
    problems: list[str]


class RunnerEvents(Success, Activity):
    pass


class Monitors(Success):
    runners: list[Monitor]
    team_active: bool


@router.post("/operator-events", response=Success, openapi_extra={"requestBody": _AN_EVENT})
def emit_event(request: HttpRequest) -> Success:
    """Report something that an operator did on the daemon's own machine."""
    try:
        event = json.loads(request.body)
    except RecursionError:
        raise InvalidInputError("The event is refused: it is nested too deeply.") from None
    except ValueError as error:
        raise InvalidInputError(f"The body is not valid JSON: {error}.") from None
    intake.take(event, runner=None, origin="local")
    return Success()


@router.get("/patterns", response=PatternList)
def list_patterns(
    request: HttpRequest,
    state: PatternState | None = None,
    profile: str = "",
    offset: Offset = 0,
    limit: Few = 100,
) -> PatternList:
    """The latest seen first. The profile of the daemon's own machine is `local`."""
    found = monitors.find_patterns(state=state, profile=profile)
    page = monitors.entries_of(found[offset : offset + limit])
    return PatternList(pattern_count=found.count(), patterns=page)


@router.get("/patterns/{pattern_id}", response=OnePattern)
def read_pattern(request: HttpRequest, pattern_id: int) -> OnePattern:
    return OnePattern.of(decisions.pattern_numbered(pattern_id))


@router.post("/patterns/{pattern_id}/accept", response=OnePattern)
def accept_pattern(
    request: HttpRequest, pattern_id: int, given: Acceptance | None = None
) -> OnePattern:
    """Ask the agent to write its pipeline."""
    signature = given.intent_signature if given else ""
    accepted = decisions.accept(pattern_id, intent_signature=signature, actor=actor_of(request))
    return OnePattern.of(accepted)


@router.post("/patterns/{pattern_id}/dismiss", response=OnePattern)
def dismiss_pattern(request: HttpRequest, pattern_id: int) -> OnePattern:
    return OnePattern.of(decisions.dismiss(pattern_id, actor=actor_of(request)))


@router.post("/patterns/{pattern_id}/reopen", response=OnePattern)
def reopen_pattern(request: HttpRequest, pattern_id: int) -> OnePattern:
    return OnePattern.of(decisions.reopen(pattern_id, actor=actor_of(request)))


@router.get("/reactions", response=ReactionList)
def list_reactions(
    request: HttpRequest, profile: str = "", intent: str = "", offset: Offset = 0, limit: Few = 100
) -> ReactionList:
    """What was done about the events that matched a pipeline's trigger, newest first."""
    found = monitors.find_reactions(profile=profile, intent=intent)[offset : offset + limit]
    return ReactionList(reactions=[ReactionEntry.of(reaction) for reaction in found])


@router.get("/watcher-profiles", response=ProfileList)
def list_watcher_profiles(request: HttpRequest) -> ProfileList:
    """Those in force, once any edits are taken up."""
    return ProfileList(problems=watching.problems(), profiles=watching.in_force())


@router.get("/control-plane/runner-events", response=RunnerEvents)
def runner_events(
    request: HttpRequest, profile: str = LOCAL_PROFILE, limit: Few = 20
) -> RunnerEvents:
    return RunnerEvents(**vars(monitors.activity_of(profile, limit)))


@router.get("/control-plane/monitors", response=Monitors)
def list_monitors(request: HttpRequest) -> Monitors:
    runners = monitors.monitors()
    return Monitors(runners=runners, team_active=any(runner.connected for runner in runners))
