"""Handing queued actions to watchers, and what becomes of them afterwards."""

import re

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from cockpit.models import Action, ActionState
from journal import audiences, events, watchers
from journal.errors import ConflictError, NotFoundError
from journal.redaction import redact
from journal.watchers import Identity


@transaction.atomic
def take(identity: Identity) -> list[Action]:
    """What this watcher holds, else the oldest free submission's actions, now held by it.

    A submission goes to one watcher, so that one agent gets its actions in order.
    """
    watcher = watchers.running_as(identity)
    if watcher.target != audiences.GLOBAL:
        raise ConflictError("Actions go to a watcher with neither --local nor --runner-profile.")
    held = Action.objects.queued().filter(holder=watcher.instance)
    free = Action.objects.queued().unheld()
    if not held.exists() and (oldest := free.select_for_update().first()):
        free.filter(submission=oldest.submission).update(
            watcher=watcher.name, holder=watcher.instance, takers=F("takers") + 1
        )
    return list(held)


@transaction.atomic
def acknowledge(action_id: str, identity: Identity) -> Action:
    """Record that the last watcher to take an action has printed it. A repeat changes nothing."""
    action = named(action_id, lock=True)
    if action.holder != identity.instance:
        raise ConflictError(
            f"{action_id} is not held by this watcher, so it cannot acknowledge it."
        )
    if action.delivered_at is None:
        action.delivered_at = timezone.now()
        # The agent may have reported on it already, or a person have withdrawn it too late.
        if action.state == ActionState.QUEUED:
            action.state = ActionState.DELIVERED
        action.save()
        events.record("action_delivered", subject=action_id, actor=action.watcher, type=action.type)
    return action


@transaction.atomic
def report(action_id: str, *, applied: bool, note: str = "", actor: str) -> Action:
    """Record what the agent made of an action. Its report may overtake the acknowledgement."""
    action = named(action_id, lock=True)
    state = ActionState.APPLIED if applied else ActionState.FAILED
    if not action.takers:
        raise ConflictError(f"{action_id} has not been handed to an agent. It is {action.state}.")
    if action.state == state:
        return action
    if action.state not in (ActionState.QUEUED, ActionState.DELIVERED):
        raise ConflictError(f"{action_id} is already recorded as {action.state}.")
    return _finish(action, state, f"action_{state}", redact(note).replace("\0", ""), actor)


@transaction.atomic
def withdraw(action_id: str, *, actor: str) -> Action:
    action = named(action_id, lock=True)
    if not Action.objects.queued().unheld().filter(pk=action.pk).exists():
        now = "with a watcher" if action.state == ActionState.QUEUED else action.state
        raise ConflictError(f"It is too late to withdraw {action_id}: it is {now}.")
    doubt = " A watcher had taken it, so the agent may have seen it." if action.takers else ""
    note = f"Withdrawn by {actor}.{doubt}"
    return _finish(action, ActionState.FAILED, "action_withdrawn", note, actor)


def named(action_id: str, *, lock: bool = False) -> Action:
    actions = Action.objects.select_for_update() if lock else Action.objects.all()
    parts = re.fullmatch(r"(cockpit-[0-9a-f]+):([0-9]{1,3})", action_id)
    if parts and (action := actions.filter(submission=parts[1], position=int(parts[2])).first()):
        return action
    raise NotFoundError(f"There is no action {action_id[:80]!r}. The action queue lists them.")


def _finish(action: Action, state: ActionState, kind: str, note: str, actor: str) -> Action:
    action.state, action.note = state, note
    action.save()
    events.record(kind, subject=action.action_id, actor=actor, type=action.type, note=note)
    return action
