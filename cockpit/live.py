"""The WebSocket that tells open pages when to draw themselves again.

It carries only the id of the newest event, and stamps of the connectors' files and of the agents'
activity. A page then fetches its own address, so it catches up the same way after one event, a
burst or a restart.
"""

import asyncio
import contextvars
import json
import logging
from contextlib import suppress

from channels.generic.websocket import AsyncWebsocketConsumer
from django.db import DatabaseError, connection

from cockpit import file_scan
from cockpit.stream import latest_event_id, read
from journal.fanout import hub
from pipelines.models import Run
from plugin.models import Injection, ToolUse
from runners.models.operators import OperatorEvent, Reaction

logger = logging.getLogger(__name__)

# live.js takes a socket that misses two of these for dead.
_HEARTBEAT_S = 10.0
# What another process writes is not announced here, and is found by looking.
_LOOK_S = 0.25
_GATHER_S = 0.2
_NEWEST = "SELECT " + ", ".join(
    f"(SELECT MAX(id) FROM {model._meta.db_table})"
    for model in (Run, ToolUse, Injection, OperatorEvent, Reaction)
)


def activity_stamp() -> str:
    """It changes with each run, tool call, injection and operator event. Few leave an event."""
    with connection.cursor() as cursor:
        cursor.execute(_NEWEST)
        return "-".join(str(newest or 0) for newest in cursor.fetchone())


def _news() -> str:
    stamps = {"files": file_scan.latest().stamp, "activity": activity_stamp()}
    return json.dumps({"last_event_id": latest_event_id(), **stamps})


class LiveSocket(AsyncWebsocketConsumer):
    # What this page was last told.
    told = ""

    async def connect(self) -> None:
        await self.accept()
        _pages.join(self)

    async def disconnect(self, code: int) -> None:
        _pages.leave(self)


class OpenPages:
    """One task that serves every socket, and exists only while there is one."""

    def __init__(self) -> None:
        self._sockets: set[LiveSocket] = set()
        self._task: asyncio.Task[None] | None = None

    def join(self, socket: LiveSocket) -> None:
        self._sockets.add(socket)
        if self._task is None or self._task.done():
            self._cue = asyncio.Event()
            self._task = asyncio.create_task(self._serve(), context=contextvars.Context())
        self._cue.set()

    def leave(self, socket: LiveSocket) -> None:
        self._sockets.discard(socket)

    async def _serve(self) -> None:
        loop = asyncio.get_running_loop()
        next_beat = loop.time() + _HEARTBEAT_S
        unsubscribe = hub.subscribe(lambda _: self._cue.set())
        try:
            while self._sockets:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._cue.wait(), _LOOK_S)
                self._cue.clear()
                if beat := loop.time() >= next_beat:
                    next_beat = loop.time() + _HEARTBEAT_S
                try:
                    await self._tell(await read(_news), again=beat)
                except DatabaseError:
                    logger.exception("The event log could not be read")
                await asyncio.sleep(_GATHER_S)
        finally:
            unsubscribe()

    async def _tell(self, message: str, *, again: bool) -> None:
        for socket in list(self._sockets):
            if again or socket.told != message:
                socket.told = message
                await socket.send(message)


_pages = OpenPages()
