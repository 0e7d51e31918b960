"""Listings of patterns, operator events and reactions, as every door shows them."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

from django.db.models import Max, Prefetch, QuerySet
from django.utils import timezone
from pydantic import BaseModel

from pipelines import synthesis
from pipelines.definitions import trigger_of
from pipelines.models import Version, VersionState
from policy.lifecycle import Stage
from policy.models import Intent
from runners import fleet, status
from runners.models.operators import OperatorEvent, Pattern, PatternState, Reaction
from runners.operators import patterns, schema
from runners.places import LOCAL_PROFILE

_BUCKETS, _BUCKET_MS = 10, 6 * 60_000

# What has become of an accepted pattern.
Progress = Literal["", "waiting_for_agent", "waiting_for_approval", "has_pipeline", "no_pipeline"]


class PatternEntry(BaseModel):
    id: int
    name: str
    summary: str
    detector: str
    app: str
    steps: list[str]
    runner_profile: str
    machine_ids: list[str]
    occurrences: int
    first_seen_ms: int
    last_seen_ms: int
    state: PatternState
    decided_by: str
    # Only a suggestion until it is accepted.
    intent_signature: str
    progress: Progress
    stage: str
    # What sets its active pipeline off, in words. Blank if nothing does.
    trigger: str
    # silent, ask or run.
    action: str
    # The ids of the patterns that are only its steps.
    parts: list[int]


class EventEntry(BaseModel):
    id: int
    type: str
    ts_ms: int
    received_ms: int
    origin: str
    runner_profile: str
    machine_id: str
    session_id: str
    session_role: str
    app: str
    event_type: str
    payload: dict[str, Any]

    @classmethod
    def of(cls, event: OperatorEvent) -> "EventEntry":
        named = {"type": event.kind, "runner_profile": event.profile or LOCAL_PROFILE}
        return cls.model_validate(vars(event) | named)


class ReactionEntry(BaseModel):
    id: int
    event_id: int
    at_ms: int
    runner_profile: str
    machine_id: str
    intent_signature: str
    version: str
    stage: str
    args: dict[str, Any]
    state: str
    detail: str
    confirmed_by: str
    run_id: int | None

    @classmethod
    def of(cls, reaction: Reaction) -> "ReactionEntry":
        named = {"at_ms": _ms(reaction.at), "runner_profile": reaction.profile or LOCAL_PROFILE}
        return cls.model_validate(vars(reaction) | named)


class Activity(BaseModel):
    # Newest first.
    events: list[EventEntry]
    # How many events happened in each six minutes of the last hour, oldest first.
    activity: list[int]
    # Since midnight, in UTC. An alert is a new pattern.
    today_events: int
    today_alerts: int


class Monitor(status.Entry):
    # Both are of its whole profile.
    last_event_ts_ms: int | None
    last_alert: PatternEntry | None


def stored_profile(name: str) -> str:
    """The daemon's own machine is `local` at the doors, and blank in the rows."""
    return "" if name == LOCAL_PROFILE else name


def find_patterns(*, state: PatternState | None = None, profile: str = "") -> QuerySet[Pattern]:
    """The latest seen first."""
    found = Pattern.objects.whole().order_by("-last_ms", "-pk")
    found = found.filter(state=state) if state else found
    return found.filter(profile=stored_profile(profile)) if profile else found


def find_reactions(*, profile: str = "", intent: str = "") -> QuerySet[Reaction]:
    found = Reaction.objects.order_by("-pk")
    found = found.filter(intent_signature=intent.lower()) if intent else found
    return found.filter(profile=stored_profile(profile)) if profile else found


def entries_of(found: Iterable[Pattern]) -> list[PatternEntry]:
    """In a fixed number of queries."""
    listed = list(found)
    signatures = {pattern.intent_signature for pattern in listed}
    current = Prefetch("versions", Version.objects.current())
    intents = Intent.objects.prefetch_related(current).in_bulk(signatures, field_name="signature")
    asked = synthesis.waiting_reasons(signatures)
    parts: dict[int | None, list[int]] = {}
    for whole, pk in Pattern.objects.filter(part_of__in=listed).values_list("part_of", "pk"):
        parts.setdefault(whole, []).append(pk)
    return [
        _entry(p, intents.get(p.intent_signature), p.intent_signature in asked, parts.get(p.pk, []))
        for p in listed
    ]


def activity_of(profile: str, limit: int = 20) -> Activity:
    events = OperatorEvent.objects.filter(profile=stored_profile(profile))
    now, midnight = (
        schema.now_ms(),
        timezone.now().replace(hour=0, minute=0, second=0, microsecond=0),
    )
    ends = [now - _BUCKET_MS * n for n in reversed(range(_BUCKETS))]
    alerts = Pattern.objects.whole().filter(profile=stored_profile(profile))
    return Activity(
        events=[EventEntry.of(event) for event in events.order_by("-ts_ms", "-pk")[:limit]],
        activity=[events.filter(ts_ms__range=(end - _BUCKET_MS + 1, end)).count() for end in ends],
        today_events=events.filter(ts_ms__gte=_ms(midnight)).count(),
        today_alerts=alerts.filter(created_at__gte=midnight).count(),
    )


def monitors() -> list[Monitor]:
    by_profile = OperatorEvent.objects.values_list("profile")
    last_events = dict(by_profile.annotate(Max("ts_ms")))
    newest = Pattern.objects.whole().values("profile").annotate(last=Max("pk")).values("last")
    alerts = {e.runner_profile: e for e in entries_of(Pattern.objects.filter(pk__in=newest))}
    return [
        Monitor(
            **vars(runner),
            last_event_ts_ms=last_events.get(runner.runner_profile),
            last_alert=alerts.get(runner.runner_profile),
        )
        for runner in fleet.report().runners
    ]


def _entry(pattern: Pattern, intent: Intent | None, asked: bool, parts: list[int]) -> PatternEntry:
    versions = list(intent.versions.all()) if intent else []
    serving = [version for version in versions if version.standing == VersionState.ACTIVE]
    progress: Progress
    if pattern.state != PatternState.ACCEPTED:
        progress = ""
    elif asked:
        progress = "waiting_for_agent"
    elif len(serving) < len(versions):
        progress = "waiting_for_approval"
    else:
        progress = "has_pipeline" if serving else "no_pipeline"
    trigger = next(filter(None, map(trigger_of, serving)), None)
    stage = intent.stage if intent else Stage.EXPLORE.value
    return PatternEntry.model_validate(
        vars(pattern)
        | {
            "summary": patterns.summary_of(pattern),
            "runner_profile": pattern.profile or LOCAL_PROFILE,
            "first_seen_ms": pattern.first_ms,
            "last_seen_ms": pattern.last_ms,
            "progress": progress,
            "stage": stage,
            "trigger": str(trigger or ""),
            "action": patterns.action_at(stage) if trigger else patterns.SILENT,
            "parts": sorted(parts),
        }
    )


def _ms(moment: datetime) -> int:
    return int(moment.timestamp() * 1000)
