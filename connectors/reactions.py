"""Asking the operator and running a triggered pipeline, off the thread that took the event."""

import json
import logging
import threading
from collections import deque
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from django.db import connection, transaction
from django.dispatch import receiver
from django.utils import timezone

from journal import cluster, events
from journal.errors import ConflictError, EmergeError
from journal.persisting import until_stored
from journal.signals import daemon_gone, daemon_starting
from pipelines import plans, recording, running
from pipelines.models import Version
from pipelines.results import PipelineResult
from pipelines.running import Call
from policy.lifecycle import Stage
from runners import popups
from runners.models.operators import OperatorEvent, Reaction, ReactionState
from runners.operators import intake, schema

logger = logging.getLogger(__name__)

PATIENCE_S = 60
MOST_A_MINUTE = 60
_LONGEST_ARGUMENTS = 2000
_LONGEST_DETAIL = 1000
_TROUBLE = (ReactionState.FAILED, ReactionState.UNKNOWN)
_STARTED = (ReactionState.RUNNING, ReactionState.RAN, *_TROUBLE)


@dataclass(frozen=True)
class Task:
    reaction: Reaction
    event: OperatorEvent
    version: Version
    call: Call


@dataclass
class _Lane:
    """One machine's runs, in the order of their events."""

    waiting: deque[Task] = field(default_factory=deque)
    busy: bool = False
    asking: bool = False


_lock = threading.Lock()
_lanes: dict[str, _Lane] = {}


def too_late(event: OperatorEvent) -> str:
    if (late_ms := intake.lateness_ms(event)) <= schema.FRESH_MS:
        return ""
    if intake.is_undated(event):
        return "Its line may be an old one: its file was rewritten, or its command had just begun."
    return (
        f"The event may be {late_ms // 60_000} minutes old, so the work may have been done. If it "
        "did not wait anywhere, check its machine's clock."
    )


@transaction.atomic
def settle(reaction: Reaction, state: ReactionState, detail: str = "") -> None:
    reaction.state, reaction.detail = state, recording.kept(detail)[:_LONGEST_DETAIL]
    reaction.daemon = cluster.ID
    reaction.save()
    if state in _TROUBLE:
        events.record(
            "trigger_failed",
            subject=reaction.intent_signature,
            machine_id=reaction.machine_id,
            error=reaction.detail,
            **({"runner_profile": reaction.profile} if reaction.profile else {}),
        )


def ask_then_run(task: Task) -> None:
    """One question at a time on a machine. Events that come meanwhile are left to the operator."""
    with _lock:
        lane = _lane_of(task)
        taken, lane.asking = lane.asking, True
    if taken:
        settle(task.reaction, ReactionState.SKIPPED, "The operator had another question open.")
    else:
        threading.Thread(target=_ask, args=[task, lane], name="trigger", daemon=True).start()


def run(task: Task) -> None:
    reaction = task.reaction
    lately = Reaction.objects.filter(
        intent_signature=reaction.intent_signature,
        machine_id=reaction.machine_id,
        queued_at__gt=timezone.now() - timedelta(minutes=1),
    )
    if lately.count() >= MOST_A_MINUTE:
        reason = f"It was triggered {MOST_A_MINUTE} times in a minute, and may trigger itself."
        settle(reaction, ReactionState.SKIPPED, reason)
        return
    reaction.queued_at = timezone.now()
    settle(reaction, ReactionState.WAITING)
    with _lock:
        lane = _lane_of(task)
        lane.waiting.append(task)
        if not lane.busy:
            lane.busy = True
            threading.Thread(target=_work, args=[lane], name="trigger", daemon=True).start()


def _lane_of(task: Task) -> _Lane:
    return _lanes.setdefault(task.event.runner, _Lane())


def _ask(task: Task, lane: _Lane) -> None:
    reaction = task.reaction
    try:
        try:
            spec = _question(task, _plan(task, Stage.CANARY))
            _refuse_echo(task)
            settle(reaction, ReactionState.ASKING)
            answer = popups.ask(task.call.place.runner, spec)
        finally:
            lane.asking = False
        if answer.consented:
            reaction.confirmed_by = answer.answered_by
            run(task)
        elif answer.declined:
            settle(reaction, ReactionState.DECLINED, f"Declined by {answer.answered_by}.")
        else:
            settle(reaction, ReactionState.UNANSWERED, answer.problem or f"{answer.state.label}.")
    except EmergeError as error:
        settle(reaction, ReactionState.REFUSED, str(error))
    finally:
        connection.close()


def _question(task: Task, plan: plans.Plan) -> popups.Spec:
    # JSON, so that a value cannot pass for another line of the question.
    shown = [f"{name}: {_visible(value)}" for name, value in task.reaction.args.items()]
    if sum(map(len, shown)) > _LONGEST_ARGUMENTS:
        raise ConflictError("Nothing ran: its arguments are too long to show to the operator.")
    effect = "It makes a change." if plan.change else "It only reads."
    lines = [plan.definition.description[:500], *shown, f"{effect} Version {task.version}."]
    return popups.Spec(
        type="confirm",
        title=f"Run {plan.intent.signature[:190]}?",
        body="\n".join(filter(None, lines)),
        timeout_s=PATIENCE_S,
    )


def _visible(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)


def _work(lane: _Lane) -> None:
    while True:
        with _lock:
            if not lane.waiting:
                lane.busy = False
                break
            task = lane.waiting.popleft()
        try:
            _carry_out(task)
        except Exception:
            logger.exception("%s could not be triggered", task.reaction.intent_signature)
            failed = "Emerge failed. See its output."
            until_stored(partial(settle, task.reaction, ReactionState.UNKNOWN, failed))
    connection.close()


def _carry_out(task: Task) -> None:
    reaction = task.reaction
    assert reaction.queued_at
    if timezone.now() - reaction.queued_at > timedelta(milliseconds=schema.FRESH_MS):
        settle(reaction, ReactionState.SKIPPED, "It waited too long behind other runs.")
        return
    try:
        plan = _plan(task, Stage.CANARY if reaction.confirmed_by else Stage.STABLE)
        _refuse_echo(task)
        settle(reaction, ReactionState.RUNNING)
        result = running.checked(plan, reaction.args, task.call)
    except EmergeError as error:
        settle(reaction, ReactionState.REFUSED, str(error))
    else:
        reaction.run_id = result.run_id or None
        settle(reaction, *_ending(result))


def _plan(task: Task, least: Stage) -> plans.Plan:
    """What would run now, which must be what the event was matched with and the operator saw."""
    plan = plans.plan_for(task.version.intent.parsed, task.call.place)
    if plan.version != task.version:
        raise ConflictError(f"Nothing ran: version {task.version} was replaced meanwhile.")
    if Stage(plan.intent.stage).rank < least.rank:
        raise ConflictError(f"Nothing ran: the intent went back to {plan.intent.stage} meanwhile.")
    return plan


def _refuse_echo(task: Task) -> None:
    """A line does not say who caused it, and an application may log a pipeline's work late."""
    if not task.event.source:
        return
    reaction = task.reaction
    lately = Reaction.objects.filter(
        intent_signature=reaction.intent_signature,
        machine_id=reaction.machine_id,
        state__in=_STARTED,
        settled_at__gt=reaction.at - timedelta(milliseconds=schema.FRESH_MS),
    )
    if reaction.args in lately.values_list("args", flat=True):
        raise ConflictError(
            "Nothing ran: this pipeline has just run with the same arguments, so the line may be "
            "its own."
        )


def _ending(result: PipelineResult) -> tuple[ReactionState, str]:
    if result.ok:
        value = result.rows if result.action_result is None else result.action_result
        return ReactionState.RAN, json.dumps(value, ensure_ascii=False)
    lost = result.outcome == "unknown"
    return ReactionState.UNKNOWN if lost else ReactionState.FAILED, result.error


@receiver([daemon_starting, daemon_gone])
def _give_up_unfinished(**kwargs: object) -> None:
    """None is taken up again: the operator has moved on, and a write may have been made."""
    for state, now, detail in (
        (ReactionState.ASKING, ReactionState.UNANSWERED, "Emerge stopped while it asked."),
        (ReactionState.WAITING, ReactionState.SKIPPED, "Emerge stopped before it ran."),
        (ReactionState.RUNNING, ReactionState.UNKNOWN, "Emerge stopped while it ran."),
    ):
        cluster.orphaned(Reaction.objects.filter(state=state)).update(
            state=now, detail=detail, settled_at=timezone.now()
        )
