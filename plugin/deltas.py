"""Noting what each session did as it is recorded, and reconciling that with what was found."""

import json
import re
from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models.signals import post_save
from django.dispatch import receiver

from journal import events, rows
from journal.errors import ConflictError, NotFoundError
from journal.models import Event
from journal.redaction import redact
from pipelines.models import Run, RunKind, RunOutcome, Span, SpanState
from plugin import risks
from plugin.models import Delta, Level, Reconciled, Risk, Verification, session_of
from plugin.prose import clipped
from policy import registry
from policy.lifecycle import Outcome
from policy.models import Intent
from policy.signatures import Mode, Signature

TASK_CREATED, TASK_COMPLETED = "Task created: ", "Task completed: "
_LONGEST_ARGS, _LONGEST_ERROR = 120, 400


def add(
    agent: str,
    message: str,
    *,
    signature: str = "",
    change: bool = False,
    state: Verification = Verification.UNVERIFIED,
) -> Delta:
    """`message` must be redacted already."""
    checked = state == Verification.VERIFIED
    delta = Delta(
        session=session_of(agent),
        agent=agent,
        signature=signature,
        message=message,
        level=Level.PERIPHERAL if not change else Level.SECONDARY if checked else Level.CRITICAL,
        verification_state=state,
    )
    rows.insert(delta)
    return delta


def add_task(agent: str, news: str, subject: str) -> None:
    add(agent, news + clipped(redact(subject), 200))


def named(delta_id: str) -> Delta:
    number = re.fullmatch(r"d([0-9]{1,18})", delta_id)
    if delta := number and Delta.objects.select_for_update().filter(pk=number[1]).first():
        return delta
    raise NotFoundError(f"There is no delta {delta_id[:100]!r}. state://deltas lists them.")


@transaction.atomic
def reconcile(
    delta_id: str,
    outcome: Reconciled,
    *,
    signature: Signature | None = None,
    session: str | None = None,
    actor: str,
) -> Delta:
    """Say what a delta proved to be. With `session`, it must be one of that session's."""
    delta = named(delta_id)
    if session is not None and delta.session != session:
        raise NotFoundError(f"The delta {delta} is another session's. state://deltas lists yours.")
    if signature and str(signature) != delta.signature:
        raise ConflictError(
            f"The delta {delta} is about {delta.signature or 'no intent'}, not {signature}."
        )
    if delta.reconcile_outcome == outcome:
        return delta
    # A confirmation can prove hasty. A fault has been counted, and is not taken back.
    if delta.reconcile_outcome not in ("", Reconciled.CONFIRM):
        raise ConflictError(f"The delta {delta} is reconciled already: {delta.reconcile_outcome}.")
    _count(delta, outcome, vouched=signature is not None, actor=actor)
    delta.reconcile_outcome = outcome
    retracted = outcome == Reconciled.RETRACT
    delta.verification_state = Verification.DEGRADED if retracted else Verification.VERIFIED
    delta.save()
    risks.settle(delta.risks.all(), f"Its delta was reconciled: {outcome}.", actor=actor)
    facts = {"delta": str(delta), "outcome": outcome.value, "session": delta.session}
    events.record("delta_reconciled", subject=delta.signature, actor=actor, **facts)
    return delta


def _count(delta: Delta, outcome: Reconciled, *, vouched: bool, actor: str) -> None:
    intent = Intent.objects.filter(signature=delta.signature).first()
    # What failed has counted against its intent, whatever is found later.
    if intent is None or delta.verification_state == Verification.DEGRADED:
        return
    evidence = f"{delta}:{outcome}"
    if outcome == Reconciled.CORRECT:
        registry.record_human_fix(intent, evidence_id=evidence, actor=actor)
    elif vouched or outcome == Reconciled.RETRACT:
        found = Outcome(success=outcome == Reconciled.CONFIRM)
        registry.record_outcome(intent, found, evidence_id=evidence, actor=actor)


def span_cause(span: Span) -> str:
    return f"span:{span}"


def _task(signature: str, args: Mapping[str, Any] | None) -> str:
    values = clipped(json.dumps(args, ensure_ascii=False), _LONGEST_ARGS) if args else ""
    return f"{signature} {values}".strip()


def _add_failed(agent: str, signature: str, message: str, *, detail: str, cause: str) -> None:
    delta = add(agent, message, signature=signature, change=True, state=Verification.DEGRADED)
    text = f"{message}, and may have left a change behind. {clipped(detail, _LONGEST_ERROR)}"
    risks.add(delta.session, text, signature=signature, delta=delta, cause=cause)


@receiver(post_save, sender=Run)
def _note_run(instance: Run, **kwargs: object) -> None:
    run, by_code = instance, instance.kind == RunKind.CODE
    # A pipeline's write is saved before it starts, and is over once it has its reply.
    unfinished = run.change and not by_code and run.reply is None
    if run.intent is None or run.kind == RunKind.SHADOW or run.part_of_id or unfinished:
        return
    signature = run.intent.signature
    task = _task(signature, run.args or run.script_args)
    if run.outcome == RunOutcome.SUCCESS:
        state = Verification((run.reply or {}).get("verification_state", Verification.UNVERIFIED))
        message = f"{task} ran as {'code' if by_code else 'a pipeline'}"
        add(run.session, message, signature=signature, change=bool(run.change), state=state)
    elif run.change:
        ending = "has an unknown outcome" if run.outcome == RunOutcome.UNKNOWN else "failed"
        last_line = run.error.strip().rpartition("\n")[2]
        _add_failed(
            run.session, signature, f"{task} {ending}", detail=last_line, cause=f"run:{run.pk}"
        )


@receiver(post_save, sender=Event)
def _note_event(instance: Event, **kwargs: object) -> None:
    if instance.kind == "span_closed":
        _note_span(Span.objects.get(span_id=instance.data["span_id"]))
    elif instance.kind == "write_resolved":
        causes = [f"run:{run}" for run in instance.data["runs"]]
        risks.settle(Risk.objects.filter(cause__in=causes), "Resolved.", actor=instance.actor)


def _note_span(span: Span) -> None:
    change = Signature.parse(span.signature).mode is not Mode.READ
    task, cause = _task(span.signature, span.args), span_cause(span)
    risks.settle(Risk.objects.filter(cause=cause), f"Its span ended: {span.state}.")
    if span.state == SpanState.SUCCESS:
        add(span.session, f"{task} was done in a span", signature=span.signature, change=change)
    elif change:
        ending = "failed" if span.state == SpanState.FAILURE else f"was {span.state}"
        detail = f"Why: {span.obstacle}." if span.state == SpanState.ABANDONED else ""
        _add_failed(span.session, span.signature, f"{task} {ending}", detail=detail, cause=cause)
