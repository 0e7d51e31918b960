"""The event log as server-sent events.

An announcement is only the cue to read the log. Each stream keeps its own position in it, so
catching up and staying live are the same thing, and nothing is missed, doubled or out of order.
"""

import asyncio
import contextvars
import json
import logging
import re
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from channels.exceptions import StopConsumer
from channels.generic.http import AsyncHttpConsumer
from django.conf import settings
from django.db import DatabaseError
from django.db.models import Max
from django.http import QueryDict

from journal.fanout import Announcement, hub
from journal.models import Event

logger = logging.getLogger(__name__)

_HEARTBEAT_S = 15.0
# A pause after each delivery, so that a burst of events costs one read and not one each.
_GATHER_S = 0.02
_BATCH = 500
# Daphne keeps whatever a stalled reader has not taken, so a stream ends after this much.
_MOST_BYTES = 8 * 2**20

T = TypeVar("T")
_reader = ThreadPoolExecutor(1, thread_name_prefix="event-log")


@dataclass(frozen=True)
class Batch:
    last_id: int
    frames: bytes
    # The same events, as /api/sse/status tells of them.
    status_frames: bytes


def latest_event_id() -> int:
    return Event.objects.aggregate(latest=Max("pk"))["latest"] or 0


def _batch_after(position: int) -> Batch | None:
    events = [Announcement.of(event) for event in Event.objects.after(position)[:_BATCH]]
    frames = "".join(f"id: {event.id}\ndata: {json.dumps(vars(event))}\n\n" for event in events)
    return Batch(events[-1].id, frames.encode(), _status_frames(events)) if events else None


def _status_frames(events: list[Announcement]) -> bytes:
    news: list[dict[str, object]] = [
        {"pending": True, "event_id": event.subject}
        for event in events
        if event.kind == "actions_submitted"
    ]
    if any(event.kind.startswith("watcher_") for event in events):
        news.append({"monitors_updated": True})
    frames = "".join(f"data: {json.dumps(frame)}\n\n" for frame in news)
    return f'{frames}id: {events[-1].id}\ndata: {{"data_updated": true}}\n\n'.encode()


async def read(query: Callable[..., T], *args: object) -> T:
    return await asyncio.get_running_loop().run_in_executor(_reader, query, *args)


class EventStream(AsyncHttpConsumer):
    """Returns from the request at once: a consumer that loops never hears of a disconnect."""

    position: int
    ends_at: float
    greeting = b""
    _sent = 0

    async def http_request(self, message: Any) -> None:
        if message.get("more_body"):
            return
        if self.scope["method"] != "GET":
            await self._refuse(405, f"{self.scope['path']} takes only GET.")
        after = dict(self.scope["headers"]).get(b"last-event-id", b"").decode("latin-1")
        after = after or QueryDict(self.scope["query_string"]).get("after", "")
        if not re.fullmatch(r"[0-9]{0,18}", after):
            await self._refuse(400, "`after` and Last-Event-ID take an event's id, or 0 for all.")

        latest = await read(latest_event_id)
        # A position beyond the end comes from another database, and would hide new events.
        self.position = min(int(after), latest) if after else latest
        self.ends_at = asyncio.get_running_loop().time() + settings.EMERGE_STREAM_LIFETIME_S
        await self.send_headers(
            headers=[(b"content-type", b"text/event-stream"), (b"x-accel-buffering", b"no")]
        )
        # With this id, a client resumes from here even if no event arrives before the end.
        opening = b"retry: 1000\nid: %d\n\n" % self.position
        await self.send_body(opening + self.greeting, more_body=True)
        _feed.join(self)

    async def disconnect(self) -> None:
        _feed.leave(self)

    def frames_of(self, batch: Batch) -> bytes:
        return batch.frames

    async def write(self, frames: bytes) -> None:
        self._sent += len(frames)
        over = self._sent > _MOST_BYTES or asyncio.get_running_loop().time() >= self.ends_at
        if over:
            _feed.leave(self)
        await self.send_body(frames, more_body=not over)

    async def _refuse(self, status: int, error: str) -> None:
        body = json.dumps({"ok": False, "error": error}).encode()
        await self.send_response(status, body, headers=[(b"content-type", b"application/json")])
        raise StopConsumer


class StatusStream(EventStream):
    """Emerge 0.3's stream, which says that something changed but not what."""

    greeting = b'data: {"status": "online"}\n\n'

    def frames_of(self, batch: Batch) -> bytes:
        return batch.status_frames


class Feed:
    """One task that serves every open stream, and exists only while there is one."""

    def __init__(self) -> None:
        self._streams: set[EventStream] = set()
        self._task: asyncio.Task[None] | None = None

    def join(self, stream: EventStream) -> None:
        self._streams.add(stream)
        if self._task is None or self._task.done():
            self._cue = asyncio.Event()
            self._task = asyncio.create_task(self._serve(), context=contextvars.Context())
        self._cue.set()

    def leave(self, stream: EventStream) -> None:
        self._streams.discard(stream)

    async def _serve(self) -> None:
        loop = asyncio.get_running_loop()
        interval = min(_HEARTBEAT_S, settings.EMERGE_STREAM_LIFETIME_S / 3)
        next_beat = loop.time() + interval
        unsubscribe = hub.subscribe(lambda _: self._cue.set())
        try:
            while self._streams:
                # Reading on each beat too finds the events that other processes wrote.
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._cue.wait(), next_beat - loop.time())
                self._cue.clear()
                try:
                    await self._deliver()
                except DatabaseError:
                    logger.exception("The event log could not be read")
                if loop.time() >= next_beat:
                    next_beat = loop.time() + interval
                    for stream in list(self._streams):
                        await stream.write(b": heartbeat\n\n")
                await asyncio.sleep(_GATHER_S)
        finally:
            unsubscribe()

    async def _deliver(self) -> None:
        by_position = defaultdict(list)
        for stream in self._streams:
            by_position[stream.position].append(stream)
        for position, streams in by_position.items():
            if batch := await read(_batch_after, position):
                self._cue.set()
                for stream in self._streams.intersection(streams):
                    stream.position = batch.last_id
                    await stream.write(stream.frames_of(batch))


_feed = Feed()
