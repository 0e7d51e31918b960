"""The detectors. Each looks at a bounded window around one event, never at the history."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from django.conf import settings
from django.db import connection

from runners.models.operators import Detector, OperatorEvent, Repeat

WINDOW_MINUTES = 20
WINDOW_MS = WINDOW_MINUTES * 60_000
FREQUENT = 3
UNDO = "undo"
UNDO_RATE = 0.4
# One slip is no rate.
FEWEST_UNDOS, FEWEST_FOR_A_RATE = 2, 5
LONGEST_SEQUENCE = 30
# A step belongs to a sequence if it came next in this share of the latest rounds.
_AGREEMENT, _ROUNDS = 0.75, 16
MOST_EVIDENCE = 12

# Each event asks these, and the ORM would take longer to build them than the database to answer.
_REPEATS = """
SELECT * FROM runners_repeat WHERE app = %s AND event_type = %s AND minute BETWEEN %s AND %s
AND first_ms >= %s AND second_ms <= %s AND machine != %s ORDER BY minute DESC LIMIT 50
"""
_WINDOW = """
SELECT ts_ms, id, event_type, layer, session_id FROM runners_operatorevent
WHERE machine = %s AND app = %s AND counted = %s AND ts_ms BETWEEN %s AND %s
ORDER BY ts_ms {order}, id {order} LIMIT %s
"""


class Seen(NamedTuple):
    ts_ms: int
    id: int
    event_type: str
    layer: str
    session_id: str


@dataclass(frozen=True)
class Finding:
    detector: Detector
    steps: tuple[str, ...]
    # When each occurrence in the window began, oldest first.
    times: Sequence[int]
    event_ids: Sequence[int]
    layer: str = ""
    # Beside the one that the event came from.
    machine_ids: Sequence[str] = field(default_factory=tuple)


def findings(event: OperatorEvent) -> list[Finding]:
    """What a stored event completes or continues. A sequence comes before its steps."""
    found: dict[Detector, Finding | None] = {}
    for window in _windows(event):
        for detector, detect in _DETECTORS.items():
            found[detector] = found.get(detector) or detect(event, window)
    return [finding for finding in found.values() if finding]


def _windows(event: OperatorEvent) -> Iterator[list[Seen]]:
    """The 20 minutes up to the event and, if later events overtook it, those that they end."""
    most = settings.EMERGE_RUNNER_EVENT_BUFFER_MAX
    before = _between(event, event.ts_ms - WINDOW_MS, event.ts_ms, "DESC", most)[::-1]
    yield before
    if after := _between(event, event.ts_ms + 1, event.ts_ms + WINDOW_MS, "ASC", most // 2):
        for count in sorted({1, min(2, len(after)), len(after)}):
            start = after[count - 1].ts_ms - WINDOW_MS
            yield [seen for seen in (*before, *after[:count]) if seen.ts_ms >= start]


def _between(event: OperatorEvent, start: int, end: int, order: str, most: int) -> list[Seen]:
    with connection.cursor() as cursor:
        cursor.execute(
            _WINDOW.format(order=order), [event.machine, event.app, True, start, end, most]
        )
        return list(map(Seen._make, cursor.fetchall()))


def _frequency(event: OperatorEvent, window: list[Seen]) -> Finding | None:
    step, layer = event.event_type, event.layer
    alike = [seen for seen in window if seen.event_type == step and seen.layer == layer]
    if len(alike) < FREQUENT or _is_undo(step):
        return None
    return Finding(Detector.FREQUENCY, (step,), [s.ts_ms for s in alike], _ids(alike), layer)


def _error_rate(event: OperatorEvent, window: list[Seen]) -> Finding | None:
    session_id = event.session_id
    session = [seen for seen in window if seen.session_id == session_id]
    undos = [seen.ts_ms for seen in session if _is_undo(seen.event_type)]
    if len(undos) < FEWEST_UNDOS or len(session) < FEWEST_FOR_A_RATE:
        return None
    if len(undos) / max(len(session) - len(undos), 1) < UNDO_RATE:
        return None
    return Finding(Detector.ERROR_RATE, (), undos, _ids(session))


def _cross_machine(event: OperatorEvent, window: list[Seen]) -> Finding | None:
    step = event.event_type
    alike = [seen for seen in window if seen.event_type == step][-2:]
    if len(alike) < 2 or _is_undo(step):
        return None
    first, second = alike
    own = Repeat(
        app=event.app,
        event_type=step,
        minute=second.ts_ms // 60_000,
        machine=event.machine,
        machine_id=event.machine_id,
        first_ms=first.ts_ms,
        second_ms=second.ts_ms,
        event_ids=_ids(alike),
    )
    Repeat.objects.bulk_create(
        [own],
        update_conflicts=True,
        unique_fields=["app", "event_type", "minute", "machine"],
        update_fields=["first_ms", "second_ms", "event_ids"],
    )
    minutes = [own.minute - WINDOW_MINUTES, own.minute + WINDOW_MINUTES]
    # All four events lie within one window.
    times = [second.ts_ms - WINDOW_MS, first.ts_ms + WINDOW_MS]
    nearby = Repeat.objects.raw(_REPEATS, [event.app, step, *minutes, *times, event.machine])
    others = {repeat.machine: repeat for repeat in reversed(list(nearby))}.values()
    if not others:
        return None
    return Finding(
        Detector.CROSS_MACHINE,
        (step,),
        sorted(ms for repeat in (*others, own) for ms in (repeat.first_ms, repeat.second_ms)),
        [pk for repeat in (*others, own) for pk in repeat.event_ids][-MOST_EVIDENCE:],
        machine_ids=[repeat.machine_id for repeat in others],
    )


def _sequence(event: OperatorEvent, window: list[Seen]) -> Finding | None:
    """Steps that were done twice and now begin again, before any of them counts as frequent."""
    done = [seen for seen in window if not _is_undo(seen.event_type)]
    # Doing a step several times over is one step.
    steps = [next(run) for _, run in itertools.groupby(done, lambda seen: seen.event_type)]
    if not steps or steps[-1] is not window[-1]:
        return None
    begun = steps[-1].event_type
    starts = [at for at, step in enumerate(steps) if step.event_type == begun][-_ROUNDS - 1 :]
    rounds = [steps[at:end][:LONGEST_SEQUENCE] for at, end in itertools.pairwise(starts)]
    needed = max(FREQUENT - 1, _AGREEMENT * len(rounds))
    length = 1
    while coming := Counter(r[length].event_type for r in rounds if len(r) > length):
        ((step, count),) = coming.most_common(1)
        if count < needed:
            break
        rounds = [r for r in rounds if len(r) > length and r[length].event_type == step]
        length += 1
    if length < 2:
        return None
    shown = rounds[-max(MOST_EVIDENCE // length, 2) :]
    return Finding(
        Detector.SEQUENCE,
        tuple(seen.event_type for seen in rounds[0][:length]),
        [*(r[0].ts_ms for r in rounds), steps[-1].ts_ms],
        [seen.id for r in shown for seen in r[:length]],
    )


def _is_undo(event_type: str) -> bool:
    return event_type.lower() == UNDO


def _ids(events: Sequence[Seen]) -> list[int]:
    return [seen.id for seen in events[-MOST_EVIDENCE:]]


_DETECTORS = {
    Detector.SEQUENCE: _sequence,
    Detector.FREQUENCY: _frequency,
    Detector.ERROR_RATE: _error_rate,
    Detector.CROSS_MACHINE: _cross_machine,
}
