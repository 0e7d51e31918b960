"""Live delivery of committed events to the readers in this process, whoever recorded them."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from journal.models import Event


@dataclass(frozen=True)
class Announcement:
    id: int
    kind: str
    ts_ms: int
    actor: str
    subject: str
    data: dict[str, Any]

    @classmethod
    def of(cls, event: Event) -> "Announcement":
        ts_ms = int(event.at.timestamp() * 1000)
        return cls(event.pk, event.kind, ts_ms, event.actor, event.subject, event.data)


Listener = Callable[[Announcement], None]


class Hub:
    """Calls each listener on its own event loop, with one wake-up per loop and event.

    Two threads may announce out of id order. The log is the truth: a reader that must not miss
    anything takes an announcement as its cue to read the log.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._listeners: dict[asyncio.AbstractEventLoop, set[Listener]] = {}

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Add a listener on the running loop, and return the function that removes it."""
        loop = asyncio.get_running_loop()
        with self._lock:
            self._listeners.setdefault(loop, set()).add(listener)

        def unsubscribe() -> None:
            with self._lock:
                listeners = self._listeners.get(loop, set())
                listeners.discard(listener)
                if not listeners:
                    self._listeners.pop(loop, None)

        return unsubscribe

    def announce(self, announcement: Announcement) -> None:
        with self._lock:
            loops = list(self._listeners)
        for loop in loops:
            # A reader's loop may have closed, and that must not fail the writer.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(self._deliver, loop, announcement)

    def _deliver(self, loop: asyncio.AbstractEventLoop, announcement: Announcement) -> None:
        with self._lock:
            listeners = list(self._listeners.get(loop, ()))
        for listener in listeners:
            # A callback each, so that one which raises costs the others nothing.
            loop.call_soon(listener, announcement)


hub = Hub()
