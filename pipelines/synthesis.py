"""Asking the agent for a pipeline, where Emerge cannot write one or the last one broke."""

import json
from collections.abc import Collection
from typing import Any

from django.db.models import QuerySet
from pydantic import BaseModel

from journal import events, jobs
from journal.models import Job
from pipelines.models import Run, RunKind, Span, SpanState
from policy.models import Intent
from policy.signatures import Signature

KIND = "synthesis"
_SAMPLES = 5
_LONGEST_CODE = 6000
# For the inputs of one span's calls together, and again for their outputs.
_LONGEST_CALLS = 4000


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


class Request(BaseModel):
    intent_signature: str
    reason: str
    samples: list[Sample]
    spans: list[SpanSample] = []


def ask(intent: Intent, reason: str) -> None:
    """Raise the intent's synthesis job, or bring the one that waits up to date."""
    runs = intent.runs.successful().filter(kind=RunKind.CODE).order_by("-pk")[:_SAMPLES]
    spans = Span.objects.filter(signature=intent.signature, state=SpanState.SUCCESS).order_by("-pk")
    request = Request(
        intent_signature=intent.signature,
        reason=reason,
        samples=[_sample(run) for run in runs],
        spans=[_span_sample(span) for span in spans[:_SAMPLES]],
    )
    known = waiting_reason(intent) == reason
    jobs.enqueue(KIND, key=intent.signature, payload=request.model_dump())
    if not known:
        events.record("synthesis_needed", subject=intent.signature, reason=reason)


def next_step(signature: Signature) -> str:
    brief = f"connector://{signature.connector}/synthesis"
    return f"To write its pipeline, read {brief}, then call icc_propose."


def withdraw(intent: Intent) -> None:
    jobs.withdraw(KIND, key=intent.signature)


def unfinished() -> QuerySet[Job]:
    """Each job's key is its intent's signature."""
    return Job.objects.unfinished().filter(kind=KIND)


def waiting(connector: str) -> list[Request]:
    found = unfinished().filter(key__startswith=f"{connector}.")
    return [Request.model_validate(job.payload) for job in found.order_by("key")]


def waiting_reasons(signatures: Collection[str]) -> dict[str, str]:
    found = unfinished().filter(key__in=signatures)
    return dict(found.values_list("key", "payload__reason"))


def waiting_reason(intent: Intent) -> str:
    found = unfinished().filter(key=intent.signature)
    return next(iter(found.values_list("payload__reason", flat=True)), "")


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
