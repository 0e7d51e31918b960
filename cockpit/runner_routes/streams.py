"""The stream of commands to a runner, as server-sent events or over a WebSocket."""

import asyncio
import contextlib
import contextvars
import json
import re
from collections.abc import Awaitable, Callable
from typing import Any

from django.conf import settings
from django.http import QueryDict

from cockpit.people import RUNNER_KEY
from cockpit.runner_routes import threads
from cockpit.runner_routes.replies import send_json
from runners import fleet, links
from runners.models import Runner
from runners.remote.protocol import BEATS_PER_LEASE

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

_HEADERS = [(b"content-type", b"text/event-stream"), (b"x-accel-buffering", b"no")]
_HANG_UP = None
_KEEP_ALIVE = ""


class _Stream:
    """A link's transport. The queue holds commands as JSON, in the order that they were sent."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.queue: asyncio.Queue[str | None] = asyncio.Queue()

    def send_command(self, command: Message) -> None:
        self._put(json.dumps(command))

    def hang_up(self) -> None:
        self._put(_HANG_UP)

    def _put(self, item: str | None) -> None:
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self.queue.put_nowait, item)


_open: set[_Stream] = set()
_beating: set[asyncio.Task[None]] = set()


async def events(scope: Message, receive: Receive, send: Send) -> None:
    if scope["method"] != "GET" or not (instance := _instance_in(scope)):
        error = "Send GET, with ?instance= and an id that is new for each process of the runner."
        await send_json(send, 400, {"ok": False, "error": error})
        return

    async def write(command: str) -> None:
        frame = f"data: {command}\n\n" if command else ":\n\n"
        await send({"type": "http.response.body", "body": frame.encode(), "more_body": True})

    await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
    await _serve(scope[RUNNER_KEY], instance, receive, write)
    await send({"type": "http.response.body", "body": b""})


async def socket(scope: Message, receive: Receive, send: Send) -> None:
    async def write(command: str) -> None:
        if command:
            await send({"type": "websocket.send", "text": command})

    await receive()
    if instance := _instance_in(scope):
        await send({"type": "websocket.accept"})
        await _serve(scope[RUNNER_KEY], instance, receive, write)
    await send({"type": "websocket.close"})


def _instance_in(scope: Message) -> str:
    instance = QueryDict(scope["query_string"]).get("instance", "")
    return instance if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", instance) else ""


async def _serve(
    runner: Runner, instance: str, receive: Receive, write: Callable[[str], Awaitable[None]]
) -> None:
    stream, link = _Stream(), links.of(runner)

    async def until_it_leaves() -> None:
        while not (await receive())["type"].endswith(".disconnect"):
            pass
        stream.queue.put_nowait(_HANG_UP)

    leaving = asyncio.create_task(until_it_leaves())
    _keep_alive(stream)
    link.attach(stream, instance)
    # It may ask the runner something, so the commands below must not wait for it.
    noting = asyncio.create_task(threads.run(fleet.note_online, runner))
    try:
        while (command := await stream.queue.get()) is not _HANG_UP:
            await write(command)
    finally:
        leaving.cancel()
        _open.discard(stream)
        if link.detach(stream):
            await noting
            await threads.run(fleet.note_offline, runner)


def _keep_alive(stream: _Stream) -> None:
    _open.add(stream)
    if not _beating:
        _beating.add(asyncio.create_task(_beat(), context=contextvars.Context()))


async def _beat() -> None:
    """One timer for all streams, so that a runner can tell a quiet daemon from a lost one."""
    while _open:
        await asyncio.sleep(settings.EMERGE_RUNNER_TIMEOUT_S / BEATS_PER_LEASE)
        for stream in _open:
            stream.queue.put_nowait(_KEEP_ALIVE)
    _beating.clear()
