"""Values out of records, whose fields may be of any type."""

import re
from datetime import UTC, datetime
from typing import Any

from memory.logs.files import Record, parsed
from memory.logs.records import Skipped
from memory.logs.typed import storable
from memory.marks import digest_of

_LONGEST_SESSION, _DEEPEST_INPUT = 200, 64
_UNFIT = re.compile(r"[\s\x00-\x1f\x7f\ud800-\udfff]")
# As seconds this is the year 5138, and as milliseconds 1973.
_FIRST_MILLISECOND = 1e11


def text_of(value: object) -> str:
    return storable(value) if isinstance(value, str) else ""


def record_of(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def records_in(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def texts_in(content: object, kind: str = "text") -> list[str]:
    """The text of content that is a string, or a list of blocks."""
    if isinstance(content, str):
        return [storable(content)]
    return [text_of(item.get("text")) for item in records_in(content) if item.get("type") == kind]


def session_id(name: str) -> str:
    """One word that fits a column. Two names never become the same."""
    if len(name) <= _LONGEST_SESSION and name and not _UNFIT.search(name):
        return name
    return f"{_UNFIT.sub('_', name[:100])}-{digest_of(name)[:16]}"


def time_of(value: object) -> datetime | None:
    """In UTC, from ISO 8601 or from the epoch's seconds or milliseconds."""
    try:
        if isinstance(value, str):
            time = datetime.fromisoformat(value.strip())
            return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        if isinstance(value, int | float) and value > 1:
            return datetime.fromtimestamp(value / (1000 if value > _FIRST_MILLISECOND else 1), UTC)
    except (ValueError, OverflowError, OSError):
        pass
    return None


def input_of(value: object) -> Record:
    """A tool's arguments, which a host may have written as JSON text or as one bare value."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        skipped = Skipped()
        arguments = parsed(storable(value).encode(), skipped)
        value = value if skipped.broken_lines else arguments
    if value is None:
        return {}
    return record_of(_storable(value if isinstance(value, dict) else {"input": value}, 0))


def _storable(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return storable(value)
    if depth > _DEEPEST_INPUT:
        return None
    if isinstance(value, dict):
        return {storable(name): _storable(item, depth + 1) for name, item in value.items()}
    return [_storable(item, depth + 1) for item in value] if isinstance(value, list) else value
