"""An operator event as it arrives, and refusing one that is not well formed."""

import math
import re
import time
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
)

from journal.errors import InvalidInputError

PLAIN = "runner_event"
LARGEST = 2**16
DEEPEST = 16
# An event older than this has waited somewhere, or its machine's clock is wrong.
FRESH_MS = 120_000
MONITOR_ROLE = "monitor_sub"
_REFUSED = "The event is refused"
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
# The year 2001. Anything earlier is a time in seconds, or no time at all.
_EARLIEST_MS = 10**12
_DAY_MS = 24 * 3600 * 1000


def now_ms() -> int:
    return int(time.time() * 1000)


def _number_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


_Word = Annotated[str, StringConstraints(strip_whitespace=True, max_length=64)]
_Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=100)]
_Id = Annotated[str, Field(max_length=200), BeforeValidator(_number_as_text)]


class Arrival(BaseModel):
    """0.3's fields. Any other field joins the payload."""

    model_config = ConfigDict(extra="allow", strict=True)

    type: _Word = ""
    message_id: _Id = ""
    ts_ms: int = Field(default_factory=now_ms)
    # For a line that was written while nothing followed its file.
    earliest_ms: int | None = None
    machine_id: _Id = ""
    # The sender's word for it counts for nothing.
    runner_profile: str = ""
    session_id: _Id = ""
    session_role: _Word = ""
    app: _Name = ""
    event_type: _Name = ""
    origin: _Word = ""
    source: _Word = ""
    payload: dict[str, Any] = {}

    @field_validator("ts_ms", "earliest_ms", mode="before")
    @classmethod
    def _plausible(cls, value: object) -> int:
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise ValueError("it must be a number of milliseconds since 1970")
        if value < _EARLIEST_MS:
            raise ValueError("it is before the year 2001, so give milliseconds and not seconds")
        if value > now_ms() + _DAY_MS:
            raise ValueError("it is over a day ahead, so check its unit and the machine's clock")
        return int(value)

    @classmethod
    def of(cls, event: Mapping[str, Any]) -> "Arrival":
        try:
            arrival = cls.model_validate({k: v for k, v in event.items() if v is not None})
        except ValidationError as error:
            raise InvalidInputError.about(_REFUSED, error) from None
        arrival.payload = (arrival.model_extra or {}) | arrival.payload
        if arrival.type in ("", PLAIN):
            arrival.type = PLAIN
            if missing := [name for name in ("app", "event_type") if not getattr(arrival, name)]:
                raise InvalidInputError(
                    f"{_REFUSED}: it has no {' and no '.join(missing)}. Write it such as "
                    '{"app": "cad", "event_type": "export", "payload": {}}.'
                )
        return arrival


def check_form(event: object) -> None:
    """Refuse what could not be stored, before anything else walks through it."""
    if not isinstance(event, Mapping):
        raise InvalidInputError(f"{_REFUSED}: it must be a JSON object.")
    size = 0
    pending: list[tuple[tuple[str, ...], object]] = [((), dict(event))]
    while pending:
        path, value = pending.pop()
        size += 1 + (len(value) if isinstance(value, str) else 0)
        if size > LARGEST:
            raise InvalidInputError(
                f"{_REFUSED}: it is over {LARGEST} characters. Send a path, not the data."
            )
        if problem := _flaw(value, len(path)):
            where = ascii(".".join(path)[:100])[1:-1] or "a field's name"
            raise InvalidInputError(f"{_REFUSED}: {where} {problem}.")
        if isinstance(value, dict):
            pending += [((*path, str(name)), item) for name, item in value.items()]
            pending += [(path, str(name)) for name in value]
        elif isinstance(value, list | tuple):
            pending += [((*path, str(number)), item) for number, item in enumerate(value)]


def _flaw(value: object, depth: int) -> str:
    match value:
        case _ if depth > DEEPEST:
            return f"is nested over {DEEPEST} deep"
        case str() if _NOT_TEXT.search(value):
            return "holds a NUL or half of a surrogate pair, so check its encoding"
        case float() if not math.isfinite(value):
            return "is NaN or Infinity, which JSON does not have"
        case None | str() | int() | float() | dict() | list() | tuple():
            return ""
    return f"is a {type(value).__name__}, which JSON does not have"
