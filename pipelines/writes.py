"""A write runs at most once: its key is committed before it starts."""

import threading
from collections.abc import Callable

from django.db import transaction

from journal import events
from journal.errors import ConflictError, NotFoundError
from pipelines import recording
from pipelines.models import Run, RunOutcome
from pipelines.results import PipelineResult
from policy.models import Intent
from runners.process import CannotStartError

_finished = threading.Condition()
# Another process cannot wake a waiter here, so it looks again this often.
_LOOK_AGAIN_S = 1.0


class UnknownOutcomeError(ConflictError):
    """The same write may have happened already, so no other way of making it may be tried."""


class KeyInUseError(ConflictError):
    """The key belongs to another write."""


def once(run: Run, write: Callable[[], PipelineResult], *, overrides: bool) -> PipelineResult:
    """Carry out a write, unless its key was used before: then give that first reply.

    `overrides` says that the caller chose the key, and so means to go ahead even though an earlier
    attempt's outcome is unknown.
    """
    while (first := _begin(run, overrides)) is not None:
        if (reply := _reply_of(first)) is not None:
            return reply
    try:
        return write()
    except (CannotStartError, UnknownOutcomeError):
        # These come before anything has run, so the key is still unused.
        run.delete()
        raise
    except BaseException:
        _give_up(Run.objects.get(pk=run.pk))
        raise
    finally:
        with _finished:
            _finished.notify_all()


def settle(run: Run, result: PipelineResult, key: str) -> None:
    """Keep a saved run's reply for its repeats, in the transaction that records its outcome."""
    if not run.idempotency_key and not Run.objects.keyed(key).exists():
        # It was taken for a read until it ran.
        run.idempotency_key = key
    result.run_id = run.pk
    run.reply = recording.storable(result.sent())
    run.save(update_fields=["idempotency_key", "reply"])
    if run.outcome == RunOutcome.UNKNOWN:
        _announce(run)


def give_up_unfinished() -> None:
    """At start-up: nobody knows how the writes that were running have ended."""
    for run in Run.objects.filter(outcome=RunOutcome.RUNNING):
        _give_up(run)


@transaction.atomic
def resolve(intent: Intent, *, run_id: int | None = None, note: str = "", actor: str) -> list[int]:
    """Record that a person has checked an intent's writes of unknown outcome."""
    unknown = intent.runs.filter(outcome=RunOutcome.UNKNOWN)
    ids = list((unknown.filter(pk=run_id) if run_id else unknown).values_list("pk", flat=True))
    if not ids:
        raise NotFoundError(f"{intent} has no such write of unknown outcome.")
    Run.objects.filter(pk__in=ids).update(outcome=RunOutcome.RESOLVED)
    events.record("write_resolved", subject=intent.signature, actor=actor, runs=ids, note=note)
    return ids


def refuse_if_unknown(intent: Intent, args_digest: str, place_key: str) -> None:
    unknown = Run.objects.filter(outcome=RunOutcome.UNKNOWN, args_digest=args_digest)
    if lost := unknown.filter(place_key=place_key).first():
        raise UnknownOutcomeError(
            f"Nothing ran: an earlier {intent} with these arguments (run {lost.pk}) has an unknown "
            f"outcome. Check whether it took effect. Then run `emerge resolve {intent}`, or pass "
            "a new idempotency_key to write again."
        )


def earlier_reply(key: str, args_digest: str) -> PipelineResult | None:
    """The reply that a repeat is due, whatever has become of the pipeline since."""
    first = _holder(key, args_digest)
    return _reply_of(first) if first else None


@transaction.atomic
def _begin(run: Run, overrides: bool) -> Run | None:
    """Commit the run, or give the one that already holds its key."""
    assert run.intent
    Intent.objects.select_for_update().named(run.intent.parsed)
    if first := _holder(run.idempotency_key, run.args_digest):
        return first
    if not overrides:
        refuse_if_unknown(run.intent, run.args_digest, run.place_key)
    run.save()
    return None


def _holder(key: str, args_digest: str) -> Run | None:
    first = Run.objects.keyed(key).first()
    if first and first.args_digest != args_digest:
        raise KeyInUseError(
            f"Nothing ran: the idempotency_key {key!r} was already used for another pipeline or "
            "other arguments. Give each write a key of its own."
        )
    return first


def _reply_of(first: Run) -> PipelineResult | None:
    """Wait for a write's reply. None if it turned out never to start."""
    with _finished:
        while (now := Run.objects.filter(pk=first.pk).first()) and now.reply is None:
            _finished.wait(_LOOK_AGAIN_S)
    return PipelineResult.model_validate(now.reply | {"replayed": True}) if now else None


@transaction.atomic
def _give_up(run: Run) -> None:
    name = run.intent.signature if run.intent else ""
    run.outcome = RunOutcome.UNKNOWN
    run.error = (
        f"The outcome of {name} is unknown: Emerge stopped while it ran. It may have made its "
        "change, and it was not run again. Check before you repeat it."
    )
    run.reply = PipelineResult(
        ok=False,
        intent_signature=name,
        pipeline_id=name,
        verification_state="degraded",
        outcome="unknown",
        run_id=run.pk,
        error=run.error,
    ).sent()
    run.save()
    _announce(run)


def _announce(run: Run) -> None:
    events.record("write_unknown", subject=str(run.intent or ""), run=run.pk, error=run.error)
