"""A write runs at most once: its key is committed before it starts."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from django.db import OperationalError, transaction
from django.db.models import Q

from journal import cluster, events, outages, rows
from journal.errors import ConflictError, NotFoundError, UnavailableError
from journal.persisting import until_stored
from pipelines import recording
from pipelines.arguments import digest_of
from pipelines.definitions import definition_of
from pipelines.models import Run, RunOutcome
from pipelines.results import PipelineResult
from policy.models import Intent
from policy.signatures import Signature
from runners import kernels, routing
from runners.errors import CannotStartError
from runners.places import Place

LONGEST_NOTE = 2000

_finished = threading.Condition()
# Another process cannot wake a waiter here, so it looks again this often.
_LOOK_AGAIN_S = 1.0


class UnknownOutcomeError(ConflictError):
    """The same write may have happened already, so no other way of making it may be tried."""


class HeldBackError(ConflictError):
    """A guard stopped the steps before their first change, so the long way is still open."""


class KeyInUseError(ConflictError):
    """The key belongs to another write."""


NOT_STARTED = (CannotStartError, HeldBackError)


def once(
    run: Run, write: Callable[[], PipelineResult], places: Sequence[Place], *, overrides: bool
) -> PipelineResult:
    """Carry out a write, unless its key was used before: then give that first reply.

    `places` are where it was sent and where it may run. `overrides` says that the caller chose the
    key, and so means to go ahead even though an earlier attempt's outcome is unknown.
    """
    # Its time tells it from a run that got the same id after this one's commit failed.
    own = Run.objects.filter(at=run.at, daemon=cluster.ID, outcome=RunOutcome.RUNNING)
    started, first = False, None
    try:
        while (first := _begin(run, places, overrides)) is not None:
            if (reply := _reply_of(first)) is not None:
                return reply
        started = True
        return write()
    except BaseException as error:
        if started and not isinstance(error, (*NOT_STARTED, UnknownOutcomeError)):
            until_stored(lambda: _give_up(run.pk))
        elif run.pk:
            # Nothing was changed, so the key is still unused.
            until_stored(own.filter(pk=run.pk).delete)
        if isinstance(error, OperationalError) and not (started or first or run.part_of_id):
            raise UnavailableError(f"Nothing ran. {outages.advice_on(error)}") from None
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
    """Nobody knows how the writes of a daemon that has gone have ended."""
    running = Run.objects.filter(outcome=RunOutcome.RUNNING)
    for pk in cluster.orphaned(running).values_list("pk", flat=True):
        _give_up(pk)


def verdict_on(run: Run) -> PipelineResult | None:
    """The reply on record, if a write was given up while it ran. Call this in a transaction."""
    settled = Run.objects.select_for_update().filter(pk=run.pk).exclude(outcome=RunOutcome.RUNNING)
    reply = settled.values_list("reply", flat=True).first()
    return PipelineResult.model_validate(reply) if reply else None


@transaction.atomic
def resolve(intent: Intent, *, run_id: int | None = None, note: str = "", actor: str) -> list[int]:
    """Record that a person has checked an intent's writes of unknown outcome."""
    unknown = intent.runs.filter(outcome=RunOutcome.UNKNOWN)
    ids = list((unknown.filter(pk=run_id) if run_id else unknown).values_list("pk", flat=True))
    if not ids:
        raise NotFoundError(f"{intent} has no such write of unknown outcome.")
    # Whoever has checked a composite has checked the child that it stopped at.
    checked = Run.objects.filter(Q(pk__in=ids) | Q(part_of__in=ids), outcome=RunOutcome.UNKNOWN)
    checked.update(outcome=RunOutcome.RESOLVED)
    events.record("write_resolved", subject=intent.signature, actor=actor, runs=ids, note=note)
    return ids


def refuse_if_unknown(intent: Signature, args: Mapping[str, Any], *places: Place) -> None:
    _refuse_if_unknown(intent, digest_of(str(intent), args), places)


def _refuse_if_unknown(intent: Signature, args_digest: str, places: Sequence[Place]) -> None:
    unknown = Run.objects.filter(outcome=RunOutcome.UNKNOWN, args_digest=args_digest)
    # The writes of a deleted intent could never be resolved.
    unresolved = unknown.exclude(intent=None).order_by("pk")
    if lost := next((run for run in unresolved if _is_within_reach(run, places)), None):
        raise UnknownOutcomeError(
            f"Nothing ran: an earlier {intent} with these arguments (run {lost.pk}) has an unknown "
            f"outcome. Check whether it took effect. Then run `emerge resolve {intent}`, or pass "
            "a new idempotency_key to write again."
        )


def _is_within_reach(lost: Run, places: Sequence[Place]) -> bool:
    """Whether a call to these places could make that write again, by whatever name or tags."""
    if any(place.key == lost.place_key for place in places):
        return True
    remote = [run for run in (lost, *lost.parts.exclude(change="")) if run.runner]
    reached = {name for run in remote for name in _runners_for(run, places)}
    return routing.any_alike({run.runner for run in remote}, reached)


def _runners_for(run: Run, places: Sequence[Place]) -> Iterator[str]:
    requires = definition_of(run.version).requires if run.version else ()
    for place in places:
        yield from (runner.name for runner in (*place.runners, *kernels.able_in(place, requires)))


def earlier_reply(key: str, args_digest: str, place_key: str) -> PipelineResult | None:
    """The reply that a repeat is due, whatever has become of the pipeline since."""
    first = _holder(key, args_digest, place_key)
    return _reply_of(first) if first else None


@transaction.atomic
def _begin(run: Run, places: Sequence[Place], overrides: bool) -> int | None:
    """Commit the run, or give the id of the one that already holds its key."""
    assert run.intent
    Intent.objects.named(run.intent.parsed, lock=True)
    if first := _holder(run.idempotency_key, run.args_digest, run.place_key):
        return first
    if not overrides:
        _refuse_if_unknown(run.intent.parsed, run.args_digest, places)
    run.daemon = cluster.ID
    run.save()
    return None


def _holder(key: str, args_digest: str, place_key: str) -> int | None:
    """The id of the run that has this key."""
    # The second condition lets the query use the partial index.
    found = (
        rows.first(Run, "idempotency_key = %s AND NOT idempotency_key = ''", key) if key else None
    )
    if found and (found.args_digest, found.place_key) != (args_digest, place_key):
        raise KeyInUseError(
            f"Nothing ran: the idempotency_key {key!r} was already used for another pipeline, "
            "another project or other arguments. Give each write a key of its own."
        )
    return found.pk if found else None


def _reply_of(run_id: int) -> PipelineResult | None:
    """Wait for a write's reply. None if it turned out never to start."""
    with _finished:
        while (now := Run.objects.filter(pk=run_id).first()) and now.reply is None:
            _finished.wait(_LOOK_AGAIN_S)
    return PipelineResult.model_validate(now.reply | {"replayed": True}) if now else None


@transaction.atomic
def _give_up(pk: int) -> None:
    run = Run.objects.select_for_update().filter(pk=pk, outcome=RunOutcome.RUNNING).first()
    if run is None:
        return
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
