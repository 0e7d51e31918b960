"""Messages that stay on disk until the daemon has them. Their ids let it count each once."""

from __future__ import annotations

import json
import secrets
import threading
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .home import Home, RunnerError, write_whole
from .protocol import LARGEST_EVENT

RESULTS, EVENTS = "results", "events"
_MOST_AT_ONCE = 200
_stamping = threading.Lock()
_last_stamp = 0


class Outbox:
    """A folder with a file for each message, whose names sort in the order that they came."""

    def __init__(self, home: Home, kind: str) -> None:
        self._folder = home.outbox / kind
        # Only this process sets it. What others put here is found by looking.
        self.filled = threading.Event()

    def put(self, message: bytes) -> None:
        global _last_stamp
        with _stamping:
            # The clock of Windows moves in steps.
            stamp = _last_stamp = max(time.time_ns(), _last_stamp + 1)
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_whole(self._folder / f"{stamp:020}-{secrets.token_hex(4)}.json", message)
        except OSError as error:
            raise RunnerError(f"The outbox {self._folder} cannot be written: {error}.") from None
        self.filled.set()

    def oldest(self) -> dict[str, bytes]:
        """Some messages by name: one, or as many as are about the size of one large event."""
        batch: dict[str, bytes] = {}
        size = 0
        for path in self._paths()[:_MOST_AT_ONCE]:
            message = path.read_bytes()
            size += len(message)
            if batch and size > LARGEST_EVENT:
                break
            if _is_whole(message):
                batch[path.name] = message
            else:
                # A power cut can leave this, and it must not hold up the rest.
                path.replace(path.with_suffix(".broken"))
        return batch

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            (self._folder / Path(name).name).unlink(missing_ok=True)

    def __len__(self) -> int:
        return len(self._paths())

    def _paths(self) -> list[Path]:
        return sorted(self._folder.glob("*.json"))


def as_array(batch: Mapping[str, bytes]) -> bytes:
    return b"[%b]" % b",".join(batch.values())


def emit(home: Home, event: Mapping[str, Any]) -> dict[str, Any]:
    """Queue an operator event, and give it back with its id and its time."""
    if not isinstance(event, Mapping):
        raise RunnerError("An event must be a JSON object.")
    if not (event.get("type") or (event.get("app") and event.get("event_type"))):
        raise RunnerError(
            'An event needs app and event_type, as in {"app": "cad", "event_type": "x"}.'
        )
    stamped = {"message_id": secrets.token_hex(16), "ts_ms": int(time.time() * 1000), **event}
    try:
        message = json.dumps(stamped, allow_nan=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise RunnerError(f"The event cannot be written as JSON: {error}.") from None
    if len(message) > LARGEST_EVENT:
        raise RunnerError(f"The event is over {LARGEST_EVENT} bytes. Send a path, not the data.")
    Outbox(home, EVENTS).put(message)
    return stamped


def _is_whole(message: bytes) -> bool:
    return message.startswith(b"{") and message.endswith(b"}")
