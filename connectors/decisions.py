"""Accepting or dismissing an operator's pattern, by a person here or by the operator."""

import logging
import threading
from collections.abc import Sequence

from django.db import connection, transaction
from django.dispatch import receiver
from django.utils import timezone

from journal import events
from journal.errors import ConflictError, EmergeError, NotFoundError
from pipelines import synthesis
from policy import registry
from policy.models import Intent
from policy.signatures import Signature
from runners import links, popups
from runners.models import Runner
from runners.models.operators import Detector, OperatorEvent, Pattern, PatternState
from runners.operators import intake, profiles, schema
from runners.operators.patterns import summary_of

logger = logging.getLogger(__name__)

AUTOMATE, NOT_NOW, NEVER = "Automate it", "Not now", "Never"
_PATIENCE_S = 120

_lock = threading.Lock()
# The runners on which a question is open.
_asking: set[str] = set()


def pattern_numbered(pattern_id: int, *, lock: bool = False) -> Pattern:
    rows = Pattern.objects.select_for_update() if lock else Pattern.objects.all()
    if (pattern := rows.filter(pk=pattern_id).first()) is None:
        raise NotFoundError(f"There is no pattern {pattern_id}. `emerge patterns` lists them.")
    return pattern


@transaction.atomic
def accept(pattern_id: int, *, intent_signature: str = "", actor: str) -> Pattern:
    """Ask the agent for its pipeline. Accepting it again renames it, or asks again."""
    pattern = pattern_numbered(pattern_id, lock=True)
    if pattern.state == PatternState.DISMISSED:
        raise ConflictError(f"{pattern} is dismissed. Run `emerge pattern-reopen {pattern.pk}`.")
    signature = Signature.parse(intent_signature or pattern.intent_signature)
    intent = registry.register(signature)
    if intent.composite:
        raise ConflictError(f"{intent} is a composite, which has no pipeline of its own.")
    _decide(pattern, PatternState.ACCEPTED, str(signature), actor)
    synthesis.ask_for_patterns(intent)
    return pattern


@transaction.atomic
def dismiss(pattern_id: int, *, actor: str) -> Pattern:
    """It is never announced or asked about again. A pipeline that it led to stays."""
    pattern = pattern_numbered(pattern_id, lock=True)
    if pattern.state != PatternState.DISMISSED:
        _decide(pattern, PatternState.DISMISSED, pattern.intent_signature, actor)
    return pattern


@transaction.atomic
def reopen(pattern_id: int, *, actor: str) -> Pattern:
    pattern = pattern_numbered(pattern_id, lock=True)
    if pattern.state != PatternState.DISMISSED:
        raise ConflictError(f"{pattern} is {pattern.state}; only a dismissed one can be reopened.")
    _decide(pattern, PatternState.OBSERVED, pattern.intent_signature, actor)
    return pattern


def _decide(pattern: Pattern, state: PatternState, signature: str, actor: str) -> None:
    left = pattern.intent_signature if pattern.state == PatternState.ACCEPTED else ""
    pattern.state, pattern.intent_signature = state, signature
    pattern.decided_by, pattern.decided_at = actor, timezone.now()
    if state == PatternState.ACCEPTED:
        pattern.part_of = None
    pattern.save()
    events.record(
        "pattern_reopened" if state == PatternState.OBSERVED else f"pattern_{state}",
        subject=pattern.name[:200],
        actor=actor,
        pattern_id=pattern.pk,
        intent_signature=signature,
    )
    if left and (state, signature) != (PatternState.ACCEPTED, left):
        for intent in Intent.objects.filter(signature=left):
            synthesis.drop_pattern(intent)


@receiver(intake.event_taken)
def _offer(event: OperatorEvent, patterns: Sequence[Pattern], **kwargs: object) -> None:
    """Only while the operator is at that work, where the profile allows it, and only once."""
    if event.origin != "runner" or intake.lateness_ms(event) > schema.FRESH_MS:
        return
    if not any(profile.ask_operator for profile in profiles.of_app(event.app)):
        return
    for pattern in filter(_is_worth_asking, patterns):
        runner = Runner.objects.get(name=event.runner)
        with _lock:
            free = runner.name not in _asking and links.of(runner).online
            if free and Pattern.objects.filter(pk=pattern.pk, asked=False).update(asked=True):
                _asking.add(runner.name)
                threading.Thread(target=_ask, args=[runner, pattern], daemon=True).start()
        return


def _is_worth_asking(pattern: Pattern) -> bool:
    undecided = pattern.state == PatternState.OBSERVED and not pattern.asked
    return undecided and not pattern.part_of_id and pattern.detector != Detector.ERROR_RATE


def _ask(runner: Runner, pattern: Pattern) -> None:
    spec = popups.Spec(
        type="choice",
        title="Should Emerge learn this?",
        body=f"{summary_of(pattern)}\n\nNothing runs until a person has approved its pipeline.",
        options=[AUTOMATE, NOT_NOW, NEVER],
        timeout_s=_PATIENCE_S,
    )
    try:
        answer = popups.ask(runner, spec)
        with transaction.atomic():
            # Someone in the cockpit may have decided meanwhile.
            if pattern_numbered(pattern.pk, lock=True).state != PatternState.OBSERVED:
                return
            if answer.value == AUTOMATE:
                accept(pattern.pk, actor=answer.answered_by)
            elif answer.value == NEVER:
                dismiss(pattern.pk, actor=answer.answered_by)
    except EmergeError as error:
        logger.warning("The operator's answer about %s was not applied: %s", pattern, error)
    finally:
        _asking.discard(runner.name)
        connection.close()
