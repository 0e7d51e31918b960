"""Asking the agent for a pipeline, where Emerge cannot write one or the last one broke."""

import json
from collections.abc import Collection
from typing import Any

from django.db.models import QuerySet
from pydantic import BaseModel

from journal import events, jobs
from journal.models import Job
from pipelines.models import Origin, Run, RunKind, Span, SpanState
from policy.models import Intent
from policy.signatures import Signature
from runners.models.operators import Pattern
from runners.operators import patterns
from runners.places import LOCAL_PROFILE

KIND = "synthesis"
_SAMPLES = 5
_LONGEST_CODE = 6000
# For the inputs of one span's calls together, and again for their outputs.
_LONGEST_CALLS = 4000
_FOR_PATTERN = "The operator's pattern"


class Sample(BaseModel):
    code: str
    script_args: dict[str, Any]
    result: str
    stdout: str
    folder: str


class CallSample(BaseModel):
    tool: str
    # The start of each, as JSON.
    input: str
    output: str
    state: str


class SpanSample(BaseModel):
    args: dict[str, Any]
    result_summary: dict[str, Any]
    folder: str
    calls: list[CallSample] = []


class PatternSample(BaseModel):
    """Repeated work of an operator, which someone has accepted."""

    pattern_id: int
    name: str
    summary: str
    # Where it was seen, for icc_exec and icc_propose.
    target_profile: str
    events: list[dict[str, Any]]


class Request(BaseModel):
    intent_signature: str
    reason: str
    samples: list[Sample]
    spans: list[SpanSample] = []
    patterns: list[PatternSample] = []


def ask(intent: Intent, reason: str, *, for_pattern: bool = False) -> None:
    """Raise the intent's synthesis job, or bring the one that waits up to date."""
    accepted = list(_accepted(intent).order_by("-decided_at")[:_SAMPLES])
    # While an operator's pattern waits for its pipeline, that stays the reason.
    if not for_pattern and _waits_for_pattern(intent):
        reason = waiting_reason(intent)
    runs = intent.runs.successful().filter(kind=RunKind.CODE).order_by("-pk")[:_SAMPLES]
    spans = Span.objects.filter(signature=intent.signature, state=SpanState.SUCCESS).order_by("-pk")
    request = Request(
        intent_signature=intent.signature,
        reason=reason,
        samples=[_sample(run) for run in runs],
        spans=[_span_sample(span) for span in spans[:_SAMPLES]],
        patterns=[_pattern_sample(pattern) for pattern in accepted],
    )
    known = waiting_reason(intent) == reason
    jobs.enqueue(KIND, key=intent.signature, payload=request.model_dump())
    if not known:
        events.record("synthesis_needed", subject=intent.signature, reason=reason)


def next_step(signature: Signature) -> str:
    brief = f"connector://{signature.connector}/synthesis"
    return f"To write its pipeline, read {brief}, then call icc_propose."


def ask_for_patterns(intent: Intent) -> None:
    newest = _accepted(intent).latest("decided_at")
    reason = f"{_FOR_PATTERN} {newest.name[:200]} was accepted as this intent."
    ask(intent, reason, for_pattern=True)


def drop_pattern(intent: Intent) -> None:
    """One of the intent's patterns is no longer accepted, and must leave the job that waits."""
    if not _waits_for_pattern(intent):
        return
    if _accepted(intent).exists():
        ask_for_patterns(intent)
    else:
        jobs.withdraw(KIND, key=intent.signature)


def withdraw(intent: Intent) -> None:
    """A crystallized version has no trigger, so it does not answer a pattern."""
    newest = intent.versions.order_by("pk").values_list("origin", flat=True).last()
    if newest != Origin.CRYSTALLIZED or not _waits_for_pattern(intent):
        jobs.withdraw(KIND, key=intent.signature)


def unfinished() -> QuerySet[Job]:
    """Each job's key is its intent's signature."""
    return Job.objects.unfinished().filter(kind=KIND)


def waiting(connector: str) -> list[Request]:
    found = unfinished().filter(key__startswith=f"{connector}.")
    return [Request.model_validate(job.payload) for job in found.order_by("key")]


def waiting_reasons(signatures: Collection[str]) -> dict[str, str]:
    found = unfinished().filter(key__in=signatures)
    return {key: payload["reason"] for key, payload in found.values_list("key", "payload")}


def waiting_reason(intent: Intent) -> str:
    return waiting_reasons([intent.signature]).get(intent.signature, "")


def profiles_seen(intent: Intent) -> set[str]:
    """Where the patterns that were accepted as this intent were seen."""
    return {pattern.profile or LOCAL_PROFILE for pattern in _accepted(intent)}


def _accepted(intent: Intent) -> QuerySet[Pattern]:
    return Pattern.objects.accepted().filter(intent_signature=intent.signature)


def _waits_for_pattern(intent: Intent) -> bool:
    return waiting_reason(intent).startswith(_FOR_PATTERN)


def _pattern_sample(pattern: Pattern) -> PatternSample:
    return PatternSample(
        pattern_id=pattern.pk,
        name=pattern.name,
        summary=patterns.summary_of(pattern),
        target_profile=pattern.profile or LOCAL_PROFILE,
        events=patterns.evidence_of(pattern),
    )


def _span_sample(span: Span) -> SpanSample:
    calls = list(span.calls.order_by("pk"))
    share = _LONGEST_CALLS // max(len(calls), 2)

    def brief(value: object) -> str:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return text if len(text) <= share else f"{text[:share]}…"

    return SpanSample(
        args=span.args,
        result_summary=span.result_summary,
        folder=span.folder,
        calls=[
            CallSample(
                tool=call.tool,
                input=brief(call.input),
                output=brief(call.error or call.output),
                state=call.state,
            )
            for call in calls
        ],
    )


def _sample(run: Run) -> Sample:
    return Sample(
        code="\n".join([*run.prelude, run.code])[:_LONGEST_CODE],
        script_args=run.script_args,
        result=run.result[:1000],
        stdout=run.stdout[:1000],
        folder=run.folder,
    )
