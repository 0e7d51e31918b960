"""Keeping one row, and announcing one fact, for each pattern that the detectors find."""

import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any

from journal import events
from journal.errors import InvalidInputError
from journal.models import Event
from policy.lifecycle import Stage
from policy.models import Intent
from policy.signatures import Signature
from runners.models.operators import Detector, OperatorEvent, Pattern, PatternState
from runners.operators import profiles
from runners.operators.detectors import (
    LONGEST_SEQUENCE,
    MOST_EVIDENCE,
    WINDOW_MINUTES,
    WINDOW_MS,
    Finding,
)

SILENT, ASK, RUN = "silent", "ask", "run"
_OFTEN_ALONE = 10
_MOST_MACHINES = 50
_MOST_SEQUENCES = 50
_LONGEST_PAYLOAD = 2000
_OF_ONE_STEP = (Detector.FREQUENCY, Detector.CROSS_MACHINE)


def action_at(stage: str) -> str:
    """What the daemon does at this stage about an event that matches a pipeline's trigger."""
    return {Stage.CANARY: ASK, Stage.STABLE: RUN}.get(Stage(stage), SILENT)


def note(event: OperatorEvent, finding: Finding) -> Pattern:
    """Count a finding towards its pattern, which is announced if it is new."""
    # Most events ask this, and the ORM takes longer to build the query than the database to run it.
    query = "SELECT * FROM runners_pattern WHERE key = %s"
    pattern = next(iter(Pattern.objects.raw(query, [_key(event, finding)])), None)
    if pattern is None and finding.detector == Detector.SEQUENCE:
        pattern = _same_sequence(event, finding)
    if pattern is None:
        return _begin(event, finding)
    # A sequence is found again from each of its steps, and counts at its first.
    if list(finding.steps[:1]) == pattern.steps[:1]:
        pattern.occurrences += sum(ms > pattern.last_ms for ms in finding.times) or (
            event.ts_ms in finding.times and event.ts_ms <= pattern.last_ms
        )
        # A part of a sequence is poor evidence of the whole.
        if len(finding.steps) == len(pattern.steps):
            pattern.event_ids = list(finding.event_ids)
    pattern.last_ms = max(pattern.last_ms, finding.times[-1])
    pattern.machine_ids = _machines(pattern.machine_ids, event, finding)
    pattern.save(update_fields=["occurrences", "last_ms", "event_ids", "machine_ids"])
    if len(finding.times) == _OFTEN_ALONE:
        _stand_alone(pattern, event, finding)
    return pattern


def note_suggestion(event: OperatorEvent, hint: str) -> None:
    """An agent on the machine says that it has seen a pattern."""
    key = _digest(Detector.SUGGESTION, event.profile, hint.lower())
    pattern = Pattern.objects.filter(key=key).first() or Pattern(
        key=key, detector=Detector.SUGGESTION, name=hint, app=event.app, occurrences=0
    )
    pattern.occurrences += 1
    pattern.event_ids = [*pattern.event_ids, event.pk][-MOST_EVIDENCE:]
    pattern.machine_ids = sorted({*pattern.machine_ids, event.machine_id})[:_MOST_MACHINES]
    pattern.last_ms = max(pattern.last_ms or 0, event.ts_ms)
    if pattern.pk:
        pattern.save()
        return
    pattern.profile, pattern.first_ms = event.profile, event.ts_ms
    pattern.evidence = evidence_of(pattern)
    try:
        pattern.intent_signature = str(Signature.parse(hint))
    except InvalidInputError:
        pattern.intent_signature = _suggested(event.app, hint)
    pattern.save()
    told = {name: event.payload.get(name) for name in ("context_hint", "preferred_params")}
    _announce("pattern_aggregated", pattern, intent_signature_hint=hint, **_clipped(told))


def evidence_of(pattern: Pattern) -> list[dict[str, Any]]:
    """The latest events that showed it, or the copy of earlier ones if those are gone."""
    found = OperatorEvent.objects.filter(pk__in=pattern.event_ids).order_by("ts_ms", "pk")
    latest = [event.fields() | {"payload": _clipped(event.payload)} for event in found]
    return latest if len(latest) == len(pattern.event_ids) else pattern.evidence or latest


def summary_of(pattern: Pattern) -> str:
    """One sentence, for a person or the agent."""
    steps = ", then ".join(pattern.steps) + (f" ({pattern.layer})" if pattern.layer else "")
    times = f"{pattern.occurrences} times in {pattern.app}"
    match pattern.detector:
        case Detector.ERROR_RATE:
            return f"Much of the work was undone: {times}."
        case Detector.CROSS_MACHINE:
            return f"Done {times}, on {', '.join(pattern.machine_ids[:5])}: {steps}."
        case Detector.SUGGESTION:
            return f"An agent that watches the operator suggests {pattern.name}."
    return f"Done {times}: {steps}."


def _begin(event: OperatorEvent, finding: Finding) -> Pattern:
    pattern = Pattern(
        key=_key(event, finding),
        detector=finding.detector,
        app=event.app,
        layer=finding.layer,
        profile=event.profile,
        occurrences=len(finding.times),
        machine_ids=_machines([], event, finding),
        first_ms=finding.times[0],
        last_ms=finding.times[-1],
    )
    if finding.detector in _OF_ONE_STEP:
        pattern.part_of = _sequence_with(event, finding) or _same_step(event, finding)
    _describe(pattern, finding)
    if pattern.part_of is None:
        _announce_found(pattern)
    return pattern


def _stand_alone(pattern: Pattern, event: OperatorEvent, finding: Finding) -> None:
    """A step of a sequence is work of its own once it is done this often without the rest."""
    whole = pattern.part_of
    if whole and whole.detector == Detector.SEQUENCE and not _sequence_with(event, finding):
        pattern.part_of = None
        pattern.save(update_fields=["part_of"])
        told = Event.objects.filter(subject=pattern.name[:200])
        if not any(event.data.get("pattern_id") == pattern.pk for event in told):
            _announce_found(pattern)


def _describe(pattern: Pattern, finding: Finding) -> None:
    pattern.steps, pattern.event_ids = list(finding.steps), list(finding.event_ids)
    ending = {Detector.ERROR_RATE: "high_error_rate", Detector.CROSS_MACHINE: "cross_machine"}
    work = "-".join(finding.steps)
    parts = [pattern.app, work, finding.layer, ending.get(finding.detector)]
    pattern.name = ".".join(filter(None, parts)).replace("/", "_")
    pattern.evidence = evidence_of(pattern)
    hinted = profiles.hinted_intent(pattern.app, pattern.evidence) if work else ""
    pattern.intent_signature = hinted or _suggested(pattern.app, f"{work or 'undone'} {parts[2]}")
    pattern.save()
    if pattern.detector == Detector.SEQUENCE:
        _fold_steps(pattern)


def _fold_steps(sequence: Pattern) -> None:
    """Its steps may have counted as patterns before it was known."""
    singles = Pattern.objects.undecided().whole().filter(app=sequence.app)
    recent = singles.filter(detector__in=_OF_ONE_STEP, last_ms__gte=sequence.first_ms)
    parts = [
        single.pk
        for single in recent.only("steps", "detector", "profile")
        if single.steps[0] in sequence.steps and _shares_a_place(sequence, single)
    ]
    Pattern.objects.filter(pk__in=parts).update(part_of=sequence)


def _sequence_with(event: OperatorEvent, finding: Finding) -> Pattern | None:
    """The sequence, dismissed or now under way, that a frequent step is a step of."""
    single = Pattern(detector=finding.detector, profile=event.profile)
    for sequence in _sequences(event.app):
        under_way = abs(event.ts_ms - sequence.last_ms) <= WINDOW_MS
        covers = under_way or sequence.state == PatternState.DISMISSED
        if covers and finding.steps[0] in sequence.steps and _shares_a_place(sequence, single):
            return sequence
    return None


def _same_step(event: OperatorEvent, finding: Finding) -> Pattern | None:
    """What the other detector made of this step, if that leaves nothing new to say."""
    others = Pattern.objects.filter(app=event.app, detector__in=_OF_ONE_STEP)
    same = others.exclude(detector=finding.detector).filter(steps=list(finding.steps))
    for other in same.defer("evidence").order_by("-last_ms")[:_MOST_SEQUENCES]:
        dismissed = other.state == PatternState.DISMISSED
        if other.detector == Detector.CROSS_MACHINE:
            if dismissed or not (finding.layer or other.part_of_id):
                return other
        elif dismissed and {event.machine_id, *finding.machine_ids} & {*other.machine_ids}:
            return other
    return None


def _shares_a_place(sequence: Pattern, single: Pattern) -> bool:
    return single.detector == Detector.CROSS_MACHINE or single.profile == sequence.profile


def _same_sequence(event: OperatorEvent, finding: Finding) -> Pattern | None:
    """A known sequence that this one is a part of, or has turned out to be the whole of."""
    known = _sequences(event.app, profile=event.profile)
    for pattern in known:
        # Of one that is too long to be seen whole, each stretch overlaps the others.
        cut_short = len(pattern.steps) == LONGEST_SEQUENCE and finding.steps[0] in pattern.steps
        if cut_short or _is_part(finding.steps, pattern.steps):
            return pattern
    for pattern in known:
        unchanged = pattern.state == PatternState.OBSERVED and not pattern.asked
        if unchanged and _is_part(pattern.steps, finding.steps):
            pattern.key = _key(event, finding)
            _describe(pattern, finding)
            return pattern
    return None


def _sequences(app: str, **where: str) -> list[Pattern]:
    found = Pattern.objects.filter(app=app, detector=Detector.SEQUENCE, **where).defer("evidence")
    return list(found.order_by("-last_ms")[:_MOST_SEQUENCES])


def _is_part(part: Sequence[str], whole: Sequence[str]) -> bool:
    """Wherever either of them is entered."""
    stretches = {rotation[: len(part)] for rotation in _rotations(whole)}
    return not stretches.isdisjoint(_rotations(part))


def _rotations(steps: Sequence[str]) -> list[tuple[str, ...]]:
    return [(*steps[start:], *steps[:start]) for start in range(len(steps))]


def _key(event: OperatorEvent, finding: Finding) -> str:
    any_rotation = min(_rotations(finding.steps), default=())
    place = None if finding.detector == Detector.CROSS_MACHINE else event.profile
    return _digest(finding.detector, place, event.app, any_rotation, finding.layer)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _machines(known: list[str], event: OperatorEvent, finding: Finding) -> list[str]:
    return sorted({*known, event.machine_id, *finding.machine_ids})[:_MOST_MACHINES]


def _suggested(app: str, work: str) -> str:
    """Until someone knows better, what an operator does is taken to change things."""
    connector = next((profile.connector for profile in profiles.of_app(app)), "")
    return f"{connector or _slug(app, 'operator')}.write.{_slug(work, 'task')}"


def _slug(text: str, otherwise: str) -> str:
    slug = re.sub(r"[^a-z0-9_]+", "-", text.lower())[:80].strip("-_")
    return slug if slug[:1].isalpha() else f"{otherwise}-{slug}".rstrip("-")


def _clipped(payload: dict[str, Any]) -> dict[str, Any]:
    """Small enough to put before the agent a dozen times."""
    if len(json.dumps(payload, ensure_ascii=False)) <= _LONGEST_PAYLOAD:
        return payload
    kept = list(payload.items())[:20]
    share = _LONGEST_PAYLOAD // len(kept)
    texts = [v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for _, v in kept]
    return {
        name[:100]: value if len(text) <= share else f"{text[:share]}…"
        for (name, value), text in zip(kept, texts, strict=True)
    }


def _announce_found(pattern: Pattern) -> None:
    _announce("pattern_observed" if pattern.profile else "local_pattern_observed", pattern)


def _announce(kind: str, pattern: Pattern, **more: Any) -> None:
    known = Intent.objects.filter(signature=pattern.intent_signature)
    stage = known.values_list("stage", flat=True).first() or Stage.EXPLORE.value
    events.record(
        kind,
        subject=pattern.name[:200],
        pattern_id=pattern.pk,
        summary=summary_of(pattern),
        intent_signature=pattern.intent_signature,
        stage=stage,
        action=action_at(stage),
        meta={
            "app": pattern.app,
            "occurrences": pattern.occurrences,
            "window_minutes": WINDOW_MINUTES,
            "machine_ids": pattern.machine_ids,
            "detector_signals": [str(pattern.detector)],
        },
        **({"runner_profile": pattern.profile} if pattern.profile else {}) | more,
    )
