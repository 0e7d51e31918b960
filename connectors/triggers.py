"""Stage to action: finding the pipelines that an operator event triggers, and what each may do."""

import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver

from connectors import decisions, reactions  # noqa: F401

# `decisions` is imported for its receiver.
from journal import cluster
from journal.errors import ConflictError, EmergeError
from journal.signals import catching_up
from pipelines import edits, plans, versions
from pipelines.definitions import trigger_of
from pipelines.models import Version
from pipelines.running import Call
from pipelines.trigger_rules import Trigger
from policy.models import Intent
from policy.signatures import Signature
from runners.models.operators import OperatorEvent, Reaction, ReactionState
from runners.operators import intake, patterns, reports, schema
from runners.places import LOCAL_PROFILE, Caller

# However many pipelines there are, looking for hand edits takes at most 2% of the time.
_SHARE = 50


@dataclass(frozen=True)
class Armed:
    """An active version that has a trigger."""

    signature: Signature
    version_id: int
    trigger: Trigger
    # Blank unless it belongs to a project on the daemon's machine.
    folder: str


_lock = threading.Lock()
_scanning = threading.Lock()
_scan_due = 0.0
# By app and event type. None once a version has changed.
_armed: dict[tuple[str, str], list[Armed]] | None = None


def armed() -> dict[tuple[str, str], list[Armed]]:
    global _armed
    with _lock:
        if _armed is None or not cluster.hears_all():
            found: dict[tuple[str, str], list[Armed]] = {}
            maybe = Version.objects.active().filter(metadata_text__contains="trigger")
            for version in maybe.select_related("intent").order_by("pk"):
                if trigger := trigger_of(version):
                    folder = "" if version.on_runner else version.folder
                    entry = Armed(version.intent.parsed, version.pk, trigger, folder)
                    found.setdefault((trigger.app, trigger.event_type), []).append(entry)
            _armed = found
        return _armed


@receiver([post_save, post_delete], sender=Version)
def _note_change(**kwargs: object) -> None:
    transaction.on_commit(_forget.everywhere)


@receiver(catching_up)
@cluster.shared
def _forget(**kwargs: object) -> None:
    global _armed
    with _lock:
        _armed = None


def _take_up_edits() -> None:
    global _scan_due
    if time.monotonic() >= _scan_due and _scanning.acquire(blocking=False):
        started = time.thread_time()
        try:
            edits.take_up_all()
        finally:
            _scan_due = time.monotonic() + min((time.thread_time() - started) * _SHARE, 60)
            _scanning.release()


@receiver(intake.event_taken)
def _react(event: OperatorEvent, **kwargs: object) -> None:
    if event.kind in reports.HANDLERS or event.session_role == schema.MONITOR_ROLE:
        return
    _take_up_edits()
    fields, matched = event.fields(), dict[Signature, list[Armed]]()
    for entry in armed().get((event.app, event.event_type), ()):
        if entry.trigger.matches(fields):
            matched.setdefault(entry.signature, []).append(entry)
    for signature, entries in matched.items():
        _react_with(signature, entries, event)


def _react_with(signature: Signature, entries: list[Armed], event: OperatorEvent) -> None:
    intent = Intent.objects.named(signature)
    reaction = Reaction(
        event_id=event.pk,
        profile=event.profile,
        machine_id=event.machine_id,
        intent_signature=intent.signature,
        stage=intent.stage,
    )
    try:
        call = _call_for(signature, entries, event)
        version = versions.serving(intent, call.place.key)
        # The pipeline of another runner profile or project is not this machine's business.
        if version is None or version.pk not in {entry.version_id for entry in entries}:
            return
        reaction.version = str(version)
        if reason := _why_not(event):
            reactions.settle(reaction, ReactionState.SKIPPED, reason)
            return
        reaction.args = _arguments(version, event)
    except EmergeError as error:
        reactions.settle(reaction, ReactionState.REFUSED, str(error))
        return
    action = patterns.action_at(intent.stage)
    if action == patterns.SILENT:
        reactions.settle(reaction, ReactionState.SILENT)
    else:
        task = reactions.Task(reaction, event, version, call)
        (reactions.ask_then_run if action == patterns.ASK else reactions.run)(task)


def _call_for(signature: Signature, entries: list[Armed], event: OperatorEvent) -> Call:
    folders = sorted({entry.folder for entry in entries} - {""}) if not event.runner else []
    if len(folders) > 1:
        raise ConflictError(
            f"Nothing ran: it has this trigger in each of {', '.join(folders)}. Keep one."
        )
    folder = Path(folders[0]) if folders else settings.EMERGE_DEFAULT_PROJECT
    # As the call's id, and not a chosen key, it does not override a write of unknown outcome.
    key = f"event:{event.identity}:{entries[0].version_id}"
    caller = Caller(f"operator/{event.machine_id}"[:200], folder, key)
    return Call(caller, caller.place(event.runner or LOCAL_PROFILE), direct=True)


def _why_not(event: OperatorEvent) -> str:
    if event.origin == "pipeline":
        return "A pipeline or the agent's code emitted the event."
    return reactions.too_late(event)


def _arguments(version: Version, event: OperatorEvent) -> dict[str, Any]:
    plan = plans.Plan(version.intent, "", version)
    assert plan.definition.trigger
    args = plan.definition.trigger.arguments(event.fields())
    # A parsed line has only text.
    args |= plan.from_text({name: text for name, text in args.items() if isinstance(text, str)})
    plan.check(args)
    return args
