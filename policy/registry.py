"""The one writer of intents: evidence, manual moves, composites and thresholds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone
from pydantic import ValidationError

from journal import events, rows
from journal.errors import ConflictError, InvalidInputError, NotFoundError
from journal.redaction import redact
from policy import thresholds
from policy.lifecycle import Move, Outcome, Stage, Standing, Thresholds, next_move
from policy.models import CountedEvidence, Intent, Part, Setting, Transition
from policy.signatures import Signature

# Sent with `intent`, inside the transaction that moved it.
stage_changed = Signal()

_EVIDENCE_FIELDS = (
    "attempts",
    "successes",
    "human_fixes",
    "counted_attempts",
    "consecutive_failures",
    "recent_outcomes",
    "updated_at",
)


@dataclass(frozen=True)
class Past:
    """What an intent did under another program. The moves are unsaved, the oldest first."""

    stage: Stage
    frozen: bool
    attempts: int
    successes: int
    human_fixes: int
    updated_at: datetime
    moves: Sequence[Transition]
    children: Sequence[Signature] = ()


def register(signature: Signature, *, description: str = "") -> Intent:
    """The intent with this signature, made if it is new. Its first description sticks."""
    try:
        intent = Intent.objects.named(signature)
    except NotFoundError:
        intent, _ = Intent.objects.get_or_create(
            signature=str(signature), defaults={"connector": signature.connector}
        )
    if description and not intent.description:
        intent.description = redact(description)
        intent.save(update_fields=["description"])
    return intent


@transaction.atomic(savepoint=False)
def record_outcome(
    intent: Intent, outcome: Outcome, *, evidence_id: str = "", actor: str = "emerge"
) -> Intent:
    """Count one attempt, and make the move that it calls for."""
    intent = _locked(intent)
    if _counted_before(intent, evidence_id):
        return intent
    limits = thresholds.current()
    intent.attempts += 1
    intent.successes += outcome.success
    intent.human_fixes += outcome.human_fix
    intent.standing = intent.standing.after(outcome, limits)
    _save_evidence(intent)
    _assess(intent, limits, actor)
    return intent


@transaction.atomic
def record_human_fix(intent: Intent, *, evidence_id: str = "", actor: str) -> Intent:
    """Note that a person had to correct an earlier attempt."""
    intent = _locked(intent)
    if not _counted_before(intent, evidence_id):
        intent.human_fixes += 1
        intent.standing = intent.standing.after_human_fix()
        _save_evidence(intent)
        _assess(intent, thresholds.current(), actor)
    return intent


@transaction.atomic
def drop_to_canary(
    intent: Intent, *, reason: str, detail: str = "", actor: str = "emerge", attempted: bool = False
) -> Intent:
    """Take a stable intent down a stage because of its pipeline, not its own attempts.

    `attempted` adds the failed attempt that caused this to the lifetime total.
    """
    intent = _locked(intent)
    if intent.stage == Stage.STABLE and not (intent.frozen or intent.composite):
        intent.attempts += attempted
        _move(intent, Move(Stage.CANARY, reason), actor, detail=detail)
    return intent


@transaction.atomic
def withdraw_demotion(intent: Intent, transition_id: int) -> None:
    """Undo a drop to canary whose cause proved false, if that is still the intent's last move."""
    intent = _locked(intent)
    if intent.last_move_id() == transition_id and not intent.frozen:
        _move(intent, Move(Stage.STABLE, "failure_withdrawn"), "emerge")


@transaction.atomic
def set_stage(signature: Signature, stage: Stage, *, actor: str, detail: str = "") -> Intent:
    """Move an intent by hand. Only newer evidence can move it again."""
    intent = _steerable(signature)
    if intent.stage != stage:
        if intent.frozen:
            raise ConflictError(f"{intent} is frozen at {intent.stage}. Unfreeze it first.")
        _move(intent, Move(stage, "manual"), actor, detail=detail, afresh=True)
    return intent


@transaction.atomic
def set_frozen(signature: Signature, frozen: bool, *, actor: str) -> Intent:
    intent = _steerable(signature)
    if intent.frozen != frozen:
        intent.frozen = frozen
        intent.save(update_fields=["frozen"])
        kind = "intent_frozen" if frozen else "intent_unfrozen"
        events.record(kind, subject=intent.signature, actor=actor)
        _assess(intent, thresholds.current(), actor)
    return intent


@transaction.atomic
def dismiss_demotion(signature: Signature, *, actor: str) -> None:
    """Note that a person has seen it. The stage stays."""
    if Intent.objects.named(signature).transitions.filter(unseen=True).update(unseen=False):
        events.record("demotion_dismissed", subject=str(signature), actor=actor)


@transaction.atomic
def set_description(signature: Signature, description: str, *, actor: str) -> Intent:
    intent = _locked(Intent.objects.named(signature))
    intent.description = redact(description)
    intent.save(update_fields=["description"])
    events.record("intent_described", subject=intent.signature, actor=actor)
    return intent


@transaction.atomic
def compose(
    signature: Signature, children: Sequence[Signature], *, description: str = "", actor: str
) -> Intent:
    """Make an intent that runs its children in order, or give one new children."""
    if len(children) < 2:
        raise InvalidInputError("A composite needs at least two children.")
    intent = _locked(register(signature, description=description))
    if intent.attempts and not intent.composite:
        raise ConflictError(f"{intent} has runs of its own. Give the composite another signature.")
    members = [Intent.objects.named(child) for child in children]
    for member in members:
        if _reaches(member, intent):
            raise InvalidInputError(f"{intent} would run itself through {member}: a cycle.")
    intent.parts.all().delete()
    Part.objects.bulk_create(
        Part(composite=intent, child=member, position=position)
        for position, member in enumerate(members)
    )
    intent.composite, intent.frozen = True, False
    intent.save(update_fields=["composite", "frozen"])
    names = [member.signature for member in members]
    events.record("intent_composed", subject=intent.signature, actor=actor, children=names)
    _follow_children(intent, actor)
    return intent


@transaction.atomic
def take_over(intent: Intent, past: Past, *, actor: str) -> Intent:
    """Put a past in the place of the intent's own. Only newer evidence can move it from there."""
    intent = _locked(intent)
    intent.transitions.all().delete()
    for move in past.moves:
        move.intent, move.detail = intent, redact(move.detail)
    Transition.objects.bulk_create(past.moves)
    intent.stage, intent.standing = past.stage.value, Standing()
    intent.frozen, intent.composite = past.frozen and not past.children, bool(past.children)
    intent.attempts, intent.successes = past.attempts, past.successes
    intent.human_fixes, intent.updated_at = past.human_fixes, past.updated_at
    intent.last_transition_reason = past.moves[-1].reason if past.moves else "init"
    intent.save()
    if past.children:
        intent = compose(intent.parsed, past.children, actor=actor)
    else:
        intent.parts.all().delete()
    _tell_parents(intent, actor)
    return intent


@transaction.atomic
def delete(signature: Signature, *, actor: str) -> None:
    intent = Intent.objects.named(signature)
    if parents := sorted({part.composite.signature for part in intent.part_of.all()}):
        raise ConflictError(f"{intent} is a child of {', '.join(parents)}. Delete that first.")
    intent.delete()
    events.record("intent_deleted", subject=str(signature), actor=actor)


@transaction.atomic
def set_thresholds(changes: Mapping[str, object], *, actor: str) -> Thresholds:
    """Change some thresholds, and judge every intent by them at once."""
    saved = thresholds.current().model_dump(exclude_unset=True)
    try:
        limits = Thresholds.model_validate(saved | dict(changes))
    except ValidationError as error:
        raise InvalidInputError.about("The thresholds are not valid", error) from None
    value = limits.model_dump(exclude_unset=True)
    Setting.objects.update_or_create(key=thresholds.KEY, defaults={"value": value})
    events.record("thresholds_changed", actor=actor, changes=dict(changes))
    for intent in Intent.objects.select_for_update().filter(counted_attempts__gt=0):
        _assess(intent, limits, actor)
    return limits


def _locked(intent: Intent) -> Intent:
    return Intent.objects.named(intent.parsed, lock=True)


def _steerable(signature: Signature) -> Intent:
    intent = Intent.objects.named(signature, lock=True)
    if intent.composite:
        raise ConflictError(
            f"{intent} is a composite: its stage is its lowest child's. Change the children."
        )
    return intent


def _counted_before(intent: Intent, evidence_id: str) -> bool:
    counted = CountedEvidence(intent_id=intent.pk, key=evidence_id)
    return bool(evidence_id) and not rows.insert(counted, unless_there=True)


def _save_evidence(intent: Intent) -> None:
    intent.updated_at = timezone.now()
    rows.update(intent, _EVIDENCE_FIELDS)


def _assess(intent: Intent, limits: Thresholds, actor: str) -> None:
    if intent.frozen or intent.composite:
        return
    # One step at a time, so that nothing becomes stable without an outcome in canary.
    if move := next_move(Stage(intent.stage), intent.standing.within(limits), limits):
        _move(intent, move, actor)


def _move(
    intent: Intent, move: Move, actor: str, *, detail: str = "", afresh: bool = False
) -> None:
    before, standing = Stage(intent.stage), intent.standing
    intent.transitions.filter(unseen=True).update(unseen=False)
    Transition.objects.create(
        intent=intent,
        from_stage=before,
        to_stage=move.to,
        reason=move.reason,
        detail=redact(detail),
        actor=actor,
        attempts=standing.attempts,
        success_rate=standing.success_rate,
        verify_rate=standing.verify_rate,
        human_fix_rate=standing.human_fix_rate,
        unseen=move.to.rank < before.rank and not (afresh or intent.composite),
    )
    if afresh or move.to.rank < before.rank:
        intent.standing = Standing()
    intent.stage, intent.last_transition_reason = move.to.value, move.reason
    intent.updated_at = timezone.now()
    intent.save()
    events.record(
        "stage_changed",
        subject=intent.signature,
        actor=actor,
        from_stage=before.value,
        to_stage=move.to.value,
        reason=move.reason,
        detail=detail,
    )
    stage_changed.send(Intent, intent=intent)
    _tell_parents(intent, actor)


def _tell_parents(intent: Intent, actor: str) -> None:
    for parent_id in set(intent.part_of.values_list("composite", flat=True)):
        _follow_children(Intent.objects.select_for_update().get(pk=parent_id), actor)


def _follow_children(composite: Intent, actor: str) -> None:
    lowest = min(composite.children(), key=lambda child: Stage(child.stage).rank)
    if composite.stage != lowest.stage:
        move = Move(Stage(lowest.stage), "lowest_child")
        _move(composite, move, actor, detail=f"{lowest} is {lowest.stage}")


def _reaches(start: Intent, target: Intent) -> bool:
    seen, waiting = {start}, [start]
    while waiting:
        new = set(waiting.pop().children()) - seen
        seen |= new
        waiting += new
    return target in seen
