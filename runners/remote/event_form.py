"""What a well-formed operator event is. A runner checks it at its doors, and the daemon again."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Mapping
from typing import Any

from .home import RunnerError

# The earliest time that an event can have, in 2001. As `earliest_ms` it means "at any time".
UNDATED_MS = 10**12
# These need no `app` or `event_type`.
REPORTS = (
    *("operator_message", "pattern_suggestion", "runner_subagent_message"),
    *("evidence_report", "bridge_outcome_report"),
)
_LARGEST, _DEEPEST = 2**16, 16
_DAY_MS = 24 * 3600 * 1000
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_IDS = ("message_id", "machine_id", "session_id")
_LONGEST = {
    **dict.fromkeys(("type", "session_role", "origin", "source"), 64),
    **dict.fromkeys(("app", "event_type"), 100),
    **dict.fromkeys((*_IDS, "runner_profile"), 200),
}


class MalformedError(RunnerError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The event is refused: {cause}.")


def check(event: Mapping[str, Any]) -> None:
    check_storable(event)
    check_fields(event)


def check_storable(event: object) -> None:
    """Do this before anything else walks through it."""
    if not isinstance(event, Mapping):
        raise MalformedError("it must be a JSON object")
    size = 0
    pending: list[tuple[tuple[str, ...], object]] = [((), dict(event))]
    while pending:
        path, value = pending.pop()
        size += 1 + (len(value) if isinstance(value, str) else 0)
        # Each item will count, so a long list is refused before it is gone through.
        if size + (len(value) if isinstance(value, (dict, list, tuple)) else 0) > _LARGEST:
            raise MalformedError(f"it is over {_LARGEST} characters. Send a path, not the data")
        if problem := _flaw(value, len(path)):
            where = ascii(".".join(path)[:100])[1:-1] or "a field's name"
            raise MalformedError(f"{where} {problem}")
        if isinstance(value, dict):
            pending += [((*path, str(name)), item) for name, item in value.items()]
            pending += [(path, str(name)) for name in value]
        elif isinstance(value, (list, tuple)):
            pending += [((*path, str(number)), item) for number, item in enumerate(value)]


def check_fields(event: Mapping[str, Any]) -> None:
    given = {name: value for name, value in event.items() if value is not None}
    for name, value in given.items():
        if problem := _flaw_of_field(name, value):
            raise MalformedError(f"{name} {problem}")
    kind = given.get("type", "").strip()
    missing = [name for name in ("app", "event_type") if not given.get(name, "").strip()]
    if missing and kind not in REPORTS:
        other = f", or give one of these as its type: {', '.join(REPORTS)}" if kind else ""
        raise MalformedError(
            f"it has no {' and no '.join(missing)}. Write it such as "
            f'{{"app": "cad", "event_type": "export", "payload": {{}}}}{other}'
        )


def _flaw(value: object, depth: int) -> str:
    if depth > _DEEPEST:
        return f"is nested over {_DEEPEST} deep"
    if isinstance(value, str) and _NOT_TEXT.search(value):
        return "holds a NUL or half of a surrogate pair, so check its encoding"
    if isinstance(value, float) and not math.isfinite(value):
        return "is NaN or Infinity, which JSON does not have"
    if value is None or isinstance(value, (str, int, float, dict, list, tuple)):
        return ""
    return f"is a {type(value).__name__}, which JSON does not have"


def _flaw_of_field(name: str, value: object) -> str:
    if name in ("ts_ms", "earliest_ms"):
        return _flaw_of_time(value)
    if name == "payload" and not isinstance(value, dict):
        return "must be a JSON object"
    if name in _LONGEST:
        if not (isinstance(value, str) or (name in _IDS and type(value) is int)):
            return "must be text"
        if len(str(value)) > _LONGEST[name]:
            return f"is over {_LONGEST[name]} characters"
    return ""


def _flaw_of_time(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        return "must be a number of milliseconds since 1970"
    if value < UNDATED_MS:
        return "is before the year 2001, so give milliseconds and not seconds"
    if value > time.time() * 1000 + _DAY_MS:
        return "is over a day ahead, so check its unit and the machine's clock"
    return ""
