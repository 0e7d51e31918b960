"""Reading what the cockpit's pages show: the overview, intents, versions, runs and spans."""

from datetime import UTC, datetime
from typing import Annotated, Any

from django.db.models import Prefetch, QuerySet
from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from cockpit import usage
from cockpit.api.conventions import Offset, Success, epoch_ms, intent_named
from cockpit.api.intents import TransitionEntry
from cockpit.api.jobs import JobEntry
from cockpit.intent_search import Search
from cockpit.needs import needs
from cockpit.scopes import CALL_COUNT, Scope
from connectors.catalog import IntentEntry, VersionEntry, entries_of
from pipelines.models import CallState, Run, RunKind, Span, SpanCall, SpanState, Version
from plugin.state import RiskEntry
from policy.models import Intent

router = Router(tags=["records"])

PageSize = Annotated[int, Field(ge=1, le=1000)]

_MOST_CALLS, _LONGEST = 100, 8000


class RunEntry(BaseModel):
    """Its text is redacted, and `stdout` and `result` hold only their start."""

    id: int
    ts_ms: int
    intent_signature: str
    kind: RunKind
    outcome: str
    session_id: str
    folder: str
    duration_ms: float
    version: str
    args: dict[str, Any] | None
    code: str
    script_args: dict[str, Any]
    stdout: str
    result: str
    error_class: str
    error: str

    @classmethod
    def of(cls, run: Run) -> "RunEntry":
        named = {"intent_signature": str(run.intent or ""), "version": str(run.version or "")}
        return cls.model_validate(
            vars(run) | named | {"ts_ms": epoch_ms(run.at), "session_id": run.session}
        )


class VersionRecord(VersionEntry):
    id: int
    intent_signature: str
    created_at_ms: int
    source: str
    metadata_text: str
    findings: list[str]

    @classmethod
    def in_full(cls, version: Version) -> "VersionRecord":
        more = {
            "intent_signature": str(version.intent),
            "created_at_ms": epoch_ms(version.created_at),
        }
        return cls.model_validate(vars(version) | dict(VersionEntry.of(version)) | more)


class CallEntry(BaseModel):
    """Redacted. A text of over 8,000 characters is cut."""

    seq: int
    tool_name: str
    state: CallState
    input: Any
    output: Any
    error: str
    ts_ms: int

    @classmethod
    def of(cls, call: SpanCall, seq: int) -> "CallEntry":
        named = {"seq": seq, "tool_name": call.tool, "ts_ms": epoch_ms(call.at)}
        return cls.model_validate(
            vars(call) | named | {"input": _cut(call.input), "output": _cut(call.output)}
        )


def _cut(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _cut(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_cut(item) for item in value]
    return f"{value[:_LONGEST]}…" if isinstance(value, str) and len(value) > _LONGEST else value


class SpanEntry(BaseModel):
    span_id: str
    intent_signature: str
    session_id: str
    outcome: SpanState
    args: dict[str, Any]
    result_summary: dict[str, Any]
    opened_at_ms: int
    closed_at_ms: int | None
    obstacle: str = Field(description="Why its calls may not be all that was done in it")
    call_count: int
    calls: list[CallEntry] = Field(description="The first 100")

    @classmethod
    def each(cls, spans: QuerySet[Span], limit: int) -> list["SpanEntry"]:
        """The newest first."""
        first = Prefetch("calls", SpanCall.objects.order_by("pk")[:_MOST_CALLS], to_attr="first")
        found = spans.annotate(call_count=CALL_COUNT).prefetch_related(first).order_by("-pk")
        return [cls._of(span, vars(span)["first"]) for span in found[:limit]]

    @classmethod
    def _of(cls, span: Span, calls: list[SpanCall]) -> "SpanEntry":
        named = {
            "span_id": str(span),
            "intent_signature": span.signature,
            "session_id": span.session,
            "outcome": span.state,
            "opened_at_ms": epoch_ms(span.opened_at),
            "closed_at_ms": epoch_ms(span.closed_at) if span.closed_at else None,
            "calls": [CallEntry.of(call, seq) for seq, call in enumerate(calls)],
        }
        return cls.model_validate(vars(span) | named)


class Demotion(TransitionEntry):
    intent_signature: str


class NeedsYou(BaseModel):
    """The newest five of each kind. `counts` has the totals."""

    unknown_writes: list[RunEntry]
    risks: list[RiskEntry]
    versions: list[VersionRecord]
    demotions: list[Demotion]
    dead_jobs: list[JobEntry]
    problems: list[str]
    counts: dict[str, int]


class Overview(Success):
    needs: NeedsYou
    stage_counts: dict[str, int]
    days: list[usage.Day]
    saved: usage.Saved


class IntentSearch(Search):
    offset: Offset = 0
    limit: PageSize = 100


class Intents(Success):
    intent_count: int
    intents: list[IntentEntry]


class Versions(Success):
    versions: list[VersionRecord]


class Among(BaseModel):
    intent: str = ""
    intent_prefix: str = ""
    session_id: str = Field("", description="A session takes in its subagents")
    since_ms: int = Field(0, ge=0, lt=10**14)
    limit: PageSize = 100

    def conditions(self, signature: str, time: str) -> dict[str, object]:
        since = self.since_ms and datetime.fromtimestamp(self.since_ms / 1000, UTC)
        wanted = {
            signature: self.intent.lower(),
            f"{signature}__startswith": self.intent_prefix.lower(),
            f"{time}__gte": since,
        }
        return {lookup: value for lookup, value in wanted.items() if value}


class AmongRuns(Among):
    before: int = Field(2**63 - 1, ge=1, lt=2**63, description="Only runs with a lower id")


class Runs(Success):
    events: list[RunEntry]


class Spans(Success):
    spans: list[SpanEntry]


class SpanCandidates(Success):
    intents: dict[str, IntentEntry]


@router.get("/overview", response=Overview)
def overview(request: HttpRequest) -> Overview:
    """What needs a person, the stages, the last 30 days' runs, and what has been saved."""
    found = needs()
    return Overview(
        needs=NeedsYou(
            unknown_writes=[RunEntry.of(run) for run in found.unknown_writes],
            risks=[RiskEntry.of(risk) for risk in found.risks],
            versions=[VersionRecord.in_full(version) for version in found.versions],
            demotions=[
                Demotion(**dict(TransitionEntry.of(move)), intent_signature=str(move.intent))
                for move in found.demotions
            ],
            dead_jobs=[JobEntry.of(job) for job in found.dead_jobs],
            problems=found.problems,
            counts=found.counts,
        ),
        stage_counts=Intent.objects.stage_counts(),
        days=usage.last_days(),
        saved=usage.saved(),
    )


@router.get("/control-plane/intents", response=Intents)
def intents(request: HttpRequest, search: Query[IntentSearch]) -> Intents:
    """Search, filter and sort intents."""
    found = search.intents()
    page = found[search.offset : search.offset + search.limit]
    return Intents(intent_count=found.count(), intents=entries_of(page))


@router.get("/pipelines/versions", response=Versions)
def versions(
    request: HttpRequest, intent: str, offset: Offset = 0, limit: PageSize = 20
) -> Versions:
    """An intent's versions with their text and the gate's findings, newest first."""
    found = intent_named(intent).versions.order_by("-pk")[offset : offset + limit]
    return Versions(versions=[VersionRecord.in_full(version) for version in found])


@router.get("/control-plane/exec-events", response=Runs)
def code_runs(request: HttpRequest, among: Query[AmongRuns]) -> Runs:
    """Runs of the agent's code, newest first."""
    return _runs(Scope.of(among.session_id).runs().filter(kind=RunKind.CODE), among)


@router.get("/control-plane/pipeline-events", response=Runs)
def pipeline_runs(request: HttpRequest, among: Query[AmongRuns]) -> Runs:
    """Runs of pipelines, with their shadow runs, newest first."""
    return _runs(Scope.of(among.session_id).runs().exclude(kind=RunKind.CODE), among)


@router.get("/control-plane/spans", response=Spans)
def spans(request: HttpRequest, among: Query[Among]) -> Spans:
    """Spans with their tool calls, newest first."""
    found = Scope.of(among.session_id).spans().filter(**among.conditions("signature", "opened_at"))
    return Spans(spans=SpanEntry.each(found, among.limit))


@router.get("/control-plane/span-candidates", response=SpanCandidates)
def span_candidates(request: HttpRequest, limit: PageSize = 100) -> SpanCandidates:
    """The intents that have had spans, last used first."""
    spanned = Intent.objects.filter(signature__in=Span.objects.values("signature"))
    entries = entries_of(spanned.recent_first()[:limit])
    return SpanCandidates(intents={entry.key: entry for entry in entries})


def _runs(runs: QuerySet[Run], among: AmongRuns) -> Runs:
    runs = runs.filter(pk__lt=among.before, **among.conditions("intent__signature", "at"))
    page = runs.select_related("intent", "version").order_by("-pk")[: among.limit]
    return Runs(events=[RunEntry.of(run) for run in page])
