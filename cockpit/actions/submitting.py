"""Submitting actions: the daemon's are applied and the agent's are queued, all or none."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from cockpit.actions.rows import row_of
from cockpit.models import Action, ActionState
from journal import action_types, events
from journal.action_types import DaemonAction, TypedAction
from journal.errors import ConflictError, EmergeError, InvalidInputError, NotFoundError
from journal.redaction import redact
from pipelines import files

MOST_ACTIONS = 50


@dataclass(frozen=True)
class Submission:
    id: str
    actions: list[Action]


def submit(given: Sequence[object], *, actor: str) -> Submission:
    """Submit actions that were never in a tray."""
    _check_count(len(given))
    actions = []
    for position, each in enumerate(given, 1):
        try:
            actions.append(action_types.parse(each).prepared())
        except EmergeError as error:
            raise _refusal(position, error) from None
    return _carry_out(actions, [row_of(action, owner=actor) for action in actions], actor)


def submit_tray(ids: Sequence[int], *, owner: str) -> Submission:
    """Submit the staged actions that the person saw. Any that came since stay in the tray."""
    _check_count(len(set(ids)))
    chosen = Action.objects.tray_of(owner).filter(pk__in=ids)
    staged = list(chosen.all())
    gone = ConflictError(
        "Nothing was submitted: an action has left the tray since it was shown. Look at it again."
    )
    if len(staged) != len(set(ids)):
        raise gone

    def empty_the_tray() -> None:
        # Of two requests with the same actions, only one finds them here.
        if chosen.delete()[0] != len(staged):
            raise gone

    def blame(position: int, error: EmergeError) -> None:
        chosen.update(note="")
        chosen.filter(pk=staged[position - 1].pk).update(note=redact(str(error)))

    kept = ("type", "payload", "for_agent", "owner", "panel", "summary", "detail", "detail_is_diff")
    rows = [Action(**{name: getattr(row, name) for name in kept}) for row in staged]
    actions = []
    for position, row in enumerate(staged, 1):
        try:
            actions.append(action_types.parse({"type": row.type, **row.payload}).prepared())
        except EmergeError as error:
            raise _failure(rows, position, error, owner, blame) from None
    return _carry_out(actions, rows, owner, first=empty_the_tray, blame=blame)


def _carry_out(
    actions: list[TypedAction],
    rows: list[Action],
    actor: str,
    *,
    first: Callable[[], None] | None = None,
    blame: Callable[[int, EmergeError], None] | None = None,
) -> Submission:
    position = 0
    try:
        # The files are put back if anything fails, the commit too.
        with files.lock, ExitStack() as undo:
            with transaction.atomic():
                if first:
                    first()
                for action, row in zip(actions, rows, strict=True):
                    position += 1
                    row.state = ActionState.QUEUED
                    if isinstance(action, DaemonAction):
                        action.apply(actor=actor, undo=undo)
                        row.state = ActionState.APPLIED
                submission = _record("actions_submitted", rows, actor)
            undo.pop_all()
    except EmergeError as error:
        if not position:
            raise
        raise _failure(rows, position, error, actor, blame) from None
    return submission


@transaction.atomic
def _failure(
    rows: list[Action],
    position: int,
    error: EmergeError,
    actor: str,
    blame: Callable[[int, EmergeError], None] | None,
) -> EmergeError:
    """Keep a refused submission for the record, and give the error to raise."""
    for row in rows:
        row.state, row.note = ActionState.FAILED, f"Action {position} of its submission failed."
    rows[position - 1].note = redact(str(error))
    if blame:
        blame(position, error)
    _record("actions_refused", rows, actor, error=str(error))
    return _refusal(position, error)


def _record(kind: str, rows: list[Action], actor: str, **more: object) -> Submission:
    name, now = f"cockpit-{secrets.token_hex(6)}", timezone.now()
    for position, row in enumerate(rows, 1):
        row.submission, row.position, row.at = name, position, now
    Action.objects.bulk_create(rows)
    events.record(kind, subject=name, actor=actor, types=[row.type for row in rows], **more)
    return Submission(name, rows)


def _refusal(position: int, error: EmergeError) -> EmergeError:
    kinds = (NotFoundError, ConflictError)
    kind = next((kind for kind in kinds if isinstance(error, kind)), InvalidInputError)
    return kind(f"Nothing was applied or queued, because of action {position}. {error}")


def _check_count(count: int) -> None:
    if not 1 <= count <= MOST_ACTIONS:
        raise InvalidInputError(f"Submit from 1 to {MOST_ACTIONS} actions at once, not {count}.")
