"""Listing, reading, exporting and resetting sessions."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.text import slugify
from ninja import Router
from pydantic import BaseModel, Field

from cockpit import paging, session_list
from cockpit.api.conventions import Body, Success, actor_of, epoch_ms
from cockpit.api.records import PageSize, RunEntry, SpanEntry
from cockpit.scopes import Scope
from journal.errors import InvalidInputError
from journal.redaction import redact
from plugin import kernels
from plugin.models import Injection, ToolUse, UseState
from plugin.state import DeltaEntry, RiskEntry
from runners.places import Caller

router = Router(tags=["sessions"])

EpochMs = Annotated[int, Field(ge=0, lt=10**14)]

_MOST_EXPORTED = 2000


class InSession(Body):
    session_id: str = Field("", description="Or in the address, as Emerge 0.3 took it")

    def named(self, in_address: str) -> str:
        if self.session_id and in_address and self.session_id != in_address:
            raise InvalidInputError("The address and the body name different sessions.")
        return self.session_id or in_address


class Reset(InSession):
    confirm: Literal["RESET"]
    full: bool = False


class SessionEntry(BaseModel):
    session_id: str
    state: Literal["open", "ended", "plain"] = Field(description="`plain`: no hook has seen it")
    folder: str
    started_at_ms: int
    last_ts_ms: int
    run_count: int
    span_count: int
    open_risk_count: int
    subagents: list[str]

    @classmethod
    def of(cls, standing: session_list.Standing) -> "SessionEntry":
        summary = standing.summary
        return cls(
            session_id=summary.session,
            state=standing.state,
            folder=summary.folder,
            started_at_ms=epoch_ms(summary.started_at),
            last_ts_ms=epoch_ms(summary.seen_at),
            run_count=summary.runs,
            span_count=summary.spans,
            open_risk_count=standing.open_risks,
            subagents=[subagent.agent for subagent in standing.subagents],
        )


class ToolEvent(BaseModel):
    id: int
    tool_name: str
    args_summary: str
    has_side_effects: bool
    state: UseState
    session_id: str
    agent: str
    ts_ms: int

    @classmethod
    def of(cls, use: ToolUse) -> "ToolEvent":
        named = {"tool_name": use.tool, "args_summary": use.summary, "session_id": use.session}
        return cls.model_validate(vars(use) | named | {"ts_ms": epoch_ms(use.at)})


class InjectionEntry(BaseModel):
    event: str
    agent: str
    text: str
    ts_ms: int

    @classmethod
    def of(cls, injection: Injection) -> "InjectionEntry":
        return cls.model_validate(vars(injection) | {"ts_ms": epoch_ms(injection.at)})


class Sessions(Success):
    current_session_id: str
    sessions: list[SessionEntry]


class Checkpoint(BaseModel):
    kernels: list[kernels.Kernel]


class Recovery(BaseModel):
    recovery_degraded: bool
    issues: list[str]


class OneSession(SessionEntry, Success):
    wal_entries: int
    checkpoint: Checkpoint
    recovery: Recovery


class ToolEvents(Success):
    events: list[ToolEvent]


class Snapshot(BaseModel):
    """Redacted, and newest first. Of a kernel's names it holds no values."""

    session: SessionEntry
    exported_at_ms: int
    kernels: list[kernels.Kernel]
    runs: list[RunEntry]
    spans: list[SpanEntry]
    tool_events: list[ToolEvent]
    deltas: list[DeltaEntry]
    risks: list[RiskEntry]
    injections: list[InjectionEntry]
    truncated: list[str] = Field([], description="The lists that have only their newest 2,000")


class Export(Success):
    snapshot: Snapshot


class WasReset(Success):
    session_id: str
    full: bool


def current_session(request: HttpRequest) -> str:
    return Caller.of_request(request.headers).session


def session_scope(request: HttpRequest, session_id: str) -> Scope:
    """The session that was named, or else the caller's own."""
    scope = Scope.known(session_id) if session_id else Scope.of(current_session(request))
    return scope.whole()


@router.get("/control-plane/sessions", response=Sessions)
def list_sessions(
    request: HttpRequest, q: str = "", until_ms: EpochMs = 0, limit: PageSize = 100
) -> Sessions:
    """Sessions, the last seen first. `q` searches their names and folders."""
    until = _moment(until_ms + 1) if until_ms else None
    found = session_list.standings(session_list.latest(search=q, until=until, limit=limit))
    return Sessions(
        current_session_id=current_session(request), sessions=[*map(SessionEntry.of, found)]
    )


@router.get("/control-plane/session", response=OneSession)
def read_session(request: HttpRequest, session_id: str = "") -> OneSession:
    """How many runs it has recorded, its kernels, and the names that a restart would lose."""
    scope = session_scope(request, session_id)
    own = kernels.kernels_of(scope.session)
    issues = [
        f"{name}, in {kernel.folder}, would not survive a restart."
        for kernel in own
        for name in kernel.lost
    ]
    return OneSession(
        **dict(_entry(scope)),
        wal_entries=scope.summary.runs,
        checkpoint=Checkpoint(kernels=own),
        recovery=Recovery(recovery_degraded=bool(issues), issues=issues),
    )


@router.get("/control-plane/tool-events", response=ToolEvents)
def tool_events(
    request: HttpRequest,
    session_id: str = "",
    since_ms: EpochMs = 0,
    before: Annotated[int | None, Field(ge=1, le=paging.LARGEST_ID)] = None,
    limit: PageSize = 100,
) -> ToolEvents:
    """The tool calls that hooks saw, newest first. `before` takes an id."""
    uses = Scope.of(session_id).tool_uses()
    uses = uses.filter(at__gte=_moment(since_ms)) if since_ms else uses
    found = paging.newest_first(uses, before=before, limit=limit)
    return ToolEvents(events=[ToolEvent.of(use) for use in found.rows])


@router.get("/control-plane/session/export", response=Export)
def download(request: HttpRequest, response: HttpResponse, session_id: str = "") -> Export:
    """The same as the POST, as a file to save."""
    scope = session_scope(request, session_id)
    name = f"emerge-session-{slugify(scope.session)[:60]}.json"
    response["Content-Disposition"] = f'attachment; filename="{name}"'
    return Export(snapshot=_snapshot(scope))


@router.post("/control-plane/session/export", response=Export)
def export(request: HttpRequest, body: InSession | None = None, session_id: str = "") -> Export:
    """Everything that is recorded of a session and its subagents."""
    named = body.named(session_id) if body else session_id
    return Export(snapshot=_snapshot(session_scope(request, named)))


@router.post("/control-plane/session/reset", response=WasReset)
def reset(request: HttpRequest, body: Reset, session_id: str = "") -> WasReset:
    """End its kernels, forget their names and abandon its open spans. Its runs are kept.

    `full` also clears its deltas and risks, and has its agent told everything afresh.
    """
    named = body.named(session_id)
    scope = Scope.known(named) if named else Scope.of(current_session(request))
    kernels.reset(scope.agent, full=body.full, actor=actor_of(request))
    return WasReset(session_id=scope.session, full=body.full)


def _moment(epoch_ms: int) -> datetime:
    return datetime.fromtimestamp(epoch_ms / 1000, UTC)


def _entry(scope: Scope) -> SessionEntry:
    return SessionEntry.of(session_list.standings([scope.summary])[0])


def _snapshot(scope: Scope) -> Snapshot:
    most = _MOST_EXPORTED + 1
    runs = scope.runs().select_related("intent", "version")
    snapshot = Snapshot(
        session=_entry(scope),
        exported_at_ms=epoch_ms(timezone.now()),
        kernels=kernels.kernels_of(scope.session),
        runs=[*map(RunEntry.of, runs.order_by("-pk")[:most])],
        spans=SpanEntry.each(scope.spans(), most),
        tool_events=[*map(ToolEvent.of, scope.tool_uses().order_by("-pk")[:most])],
        deltas=[*map(DeltaEntry.of, scope.deltas().order_by("-pk")[:most])],
        risks=[*map(RiskEntry.of, scope.risks().order_by("-pk")[:most])],
        injections=[*map(InjectionEntry.of, scope.injections().order_by("-pk")[:most])],
    )
    # The rest was redacted when it was stored. These are kept exactly, and quote people's notes.
    for injection in snapshot.injections:
        injection.text = redact(injection.text)
    for name, entries in snapshot:
        if isinstance(entries, list) and len(entries) == most:
            entries.pop()
            snapshot.truncated.append(name)
    return snapshot
