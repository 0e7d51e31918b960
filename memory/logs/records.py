"""What the readers give, whichever host wrote the log."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from memory.logs.typed import storable


class Prompt(NamedTuple):
    host: str
    session: str
    # The same wherever the turn is replayed.
    key: str
    # In UTC.
    time: datetime
    folder: str
    # Redacted. Blank for a turn that no person typed, and whose replay must not count either.
    text: str

    @property
    def date(self) -> str:
        return self.time.date().isoformat()


class ToolCall(NamedTuple):
    host: str
    session: str
    # The same wherever the call is replayed.
    key: str
    time: datetime
    folder: str
    name: str
    # Not redacted, so whoever stores or shows it has to.
    input: dict[str, Any]
    # It has a result, and that is no failure.
    ok: bool = False


@dataclass
class Skipped:
    broken_lines: int = 0
    long_lines: int = 0
    # The cause, by path.
    unreadable: dict[str, str] = field(default_factory=dict)

    def note(self, path: Path, error: Exception) -> None:
        cause = getattr(error, "strerror", None) or str(error)
        self.unreadable[storable(str(path))] = storable(cause)
