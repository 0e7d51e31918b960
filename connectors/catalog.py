"""Listings of intents with their pipelines, as every door shows them."""

import itertools
from typing import Any

from django.db.models import Prefetch, QuerySet
from pydantic import BaseModel

from journal import cluster
from pipelines import edits, synthesis
from pipelines.definitions import definition_of
from pipelines.models import Run, RunOutcome, Version
from policy import settings_file, thresholds
from policy.lifecycle import Stage, Thresholds, still_needed
from policy.models import Intent, Part

_BATCH = 500


class VersionEntry(BaseModel):
    # The short hash.
    version: str
    state: str
    origin: str
    # The project folder, or an empty string for anywhere.
    place: str
    writes: bool
    # A JSON Schema.
    args: dict[str, Any]
    suspended_reason: str
    # What went wrong with it for teammates.
    team_warning: str = ""

    @classmethod
    def of(cls, version: Version) -> "VersionEntry":
        definition = definition_of(version)
        return cls(
            version=str(version),
            state=version.standing,
            origin=version.origin,
            place=version.where,
            writes=bool(definition.change or version.observed_change),
            args=definition.parameters.schema,
            suspended_reason=version.suspended_reason,
            team_warning=version.team_warning,
        )


class IntentEntry(BaseModel):
    key: str
    intent_signature: str
    description: str
    stage: Stage
    frozen: bool
    rollout_pct: int
    attempts: int
    successes: int
    human_fixes: int
    consecutive_failures: int
    # None where nothing was measured.
    success_rate: float | None
    verify_rate: float | None
    human_fix_rate: float | None
    still_needed: list[str]
    last_transition_reason: str
    updated_at_ms: int
    composed_from: list[str]
    synthesis_ready: bool
    # Why there is no pipeline, in plain words.
    synthesis_skipped_reason: str
    # The active, suspended and pending ones.
    versions: list[VersionEntry]
    # The run ids of writes that may or may not have happened.
    unknown_writes: list[int] = []


class PolicyReport(BaseModel):
    intent_count: int
    stage_counts: dict[str, int]
    thresholds: Thresholds
    problems: list[str]
    intents: list[IntentEntry]


def policy_report(
    *, connector: str = "", offset: int = 0, limit: int | None = None
) -> PolicyReport:
    """A page of intents, most recently used first, with the counts of all that match."""
    problems = [*filter(None, [cluster.trouble(), settings_file.take_up()]), *edits.take_up_all()]
    limits = thresholds.current()
    intents = Intent.objects.filter(connector=connector) if connector else Intent.objects.all()
    counted = intents.stage_counts()
    page = intents.recent_first()[offset : None if limit is None else offset + limit]
    return PolicyReport(
        intent_count=sum(counted.values()),
        stage_counts=counted,
        thresholds=limits,
        problems=problems,
        intents=entries_of(page),
    )


def entries_of(intents: QuerySet[Intent]) -> list[IntentEntry]:
    """In a fixed number of queries for each batch."""
    limits = thresholds.current()
    current = Prefetch("versions", Version.objects.current().order_by("state", "pk"))
    parts = Prefetch("parts", Part.objects.select_related("child").order_by("position"))
    lost = Run.objects.filter(outcome=RunOutcome.UNKNOWN).values_list("intent", "pk")
    unknown, entries = sorted(lost, key=lambda pair: pair[1]), []
    found = intents.prefetch_related(current, parts).iterator(chunk_size=_BATCH)
    while batch := list(itertools.islice(found, _BATCH)):
        reasons = synthesis.waiting_reasons([intent.signature for intent in batch])
        for intent in batch:
            own = [run for of, run in unknown if of == intent.pk]
            entries.append(_entry(intent, limits, reasons.get(intent.signature, ""), own))
    return entries


def _entry(intent: Intent, limits: Thresholds, reason: str, unknown: list[int]) -> IntentEntry:
    stage, standing = Stage(intent.stage), intent.standing.within(limits)
    return IntentEntry(
        key=intent.signature,
        intent_signature=intent.signature,
        description=intent.description,
        stage=stage,
        frozen=intent.frozen,
        rollout_pct=stage.rollout_pct,
        attempts=intent.attempts,
        successes=intent.successes,
        human_fixes=intent.human_fixes,
        consecutive_failures=intent.consecutive_failures,
        success_rate=standing.success_rate,
        verify_rate=standing.verify_rate,
        human_fix_rate=standing.human_fix_rate,
        still_needed=[] if intent.composite else still_needed(stage, standing, limits),
        last_transition_reason=intent.last_transition_reason,
        updated_at_ms=int(intent.updated_at.timestamp() * 1000),
        composed_from=[part.child.signature for part in intent.parts.all()],
        synthesis_ready=bool(reason),
        synthesis_skipped_reason=reason,
        versions=[VersionEntry.of(version) for version in intent.versions.all()],
        unknown_writes=unknown,
    )
