"""Messages between daemons, over the channel layer, on an event loop of their own.

Any message may be lost. Those for everyone are numbered, so that a loss is noticed.
"""

import asyncio
import itertools
import logging
import pickle
import threading
import time
import zlib
from collections.abc import Callable
from typing import Any

from journal.cluster.roster import ID
from journal.errors import EmergeError

logger = logging.getLogger(__name__)

_EVERYONE = "daemons"
_BEAT_S = 1.0
_SILENT_S = 5.0


class Wire:
    """`take` gets each message with its sender, and `missed` hears that some may have been lost.

    Both are called on the wire's loop, and must not block.
    """

    def __init__(self, take: Callable[[int, Any], None], missed: Callable[[int], None]) -> None:
        from channels.layers import get_channel_layer

        self._layer: Any = get_channel_layer("daemons")
        # It logs a traceback for each second that Redis is away. `joining` says so once.
        logging.getLogger("channels_redis").setLevel(logging.CRITICAL)
        self._take, self._missed = take, missed
        self._loop = asyncio.new_event_loop()
        self._outgoing: asyncio.Queue[tuple[int, bytes]] = asyncio.Queue()
        self._numbers = itertools.count(1)
        # When each daemon was last heard, and the number of its last message for everyone.
        self._heard: dict[int, float] = {}
        self._last: dict[int, int] = {}

    def start(self) -> None:
        threading.Thread(target=self._loop.run_forever, name="wire", daemon=True).start()
        try:
            asyncio.run_coroutine_threadsafe(self._open(), self._loop).result()
        except _failures() as error:
            raise EmergeError(f"The Redis of EMERGE_REDIS_URL cannot be used: {error}") from None

    def send(self, message: object, to: int = 0) -> None:
        """To one daemon, or to everyone. It returns at once, on any thread."""
        # The layer encrypts and signs with a key from the token, whose holder may run code anyway.
        # Redis cuts off a subscriber that is sent over 32 MB at once.
        packed = zlib.compress(pickle.dumps(message), 1)
        self._loop.call_soon_threadsafe(self._outgoing.put_nowait, (to, packed))

    def hears(self, daemon: int) -> bool:
        """A daemon hears itself for as long as Redis works."""
        return daemon in self._heard and time.monotonic() - self._heard[daemon] < _SILENT_S

    async def _open(self) -> None:
        channel = await self._layer.new_channel()
        for group in (_EVERYONE, _group_of(ID)):
            await self._layer.group_add(group, channel)
        work = (self._receive(channel), self._publish(), self._beat())
        self._tasks = [asyncio.create_task(each) for each in work]

    async def _beat(self) -> None:
        while True:
            self.send(None)
            await asyncio.sleep(_BEAT_S)

    async def _publish(self) -> None:
        while True:
            to, packed = await self._outgoing.get()
            letter = {"from": ID, "number": 0 if to else next(self._numbers), "body": packed}
            try:
                await self._layer.group_send(_group_of(to) if to else _EVERYONE, letter)
            except _failures() as error:
                logger.debug("A message to the other daemons was lost: %s", error)
                # What has piled up meanwhile would arrive too late to be of use.
                while not self._outgoing.empty():
                    self._outgoing.get_nowait()

    async def _receive(self, channel: str) -> None:
        while True:
            try:
                self._read(await self._layer.receive(channel))
            except Exception:
                logger.exception("A message from another daemon could not be read")

    def _read(self, letter: dict[str, Any]) -> None:
        sender, number = letter["from"], letter["number"]
        in_step = self.hears(sender) and (not number or number == self._last.get(sender, 0) + 1)
        self._heard[sender] = time.monotonic()
        if number:
            self._last[sender] = number
        if sender != ID:
            if not in_step:
                self._missed(sender)
            if message := pickle.loads(zlib.decompress(letter["body"])):
                self._take(sender, message)


def _group_of(daemon: int) -> str:
    return f"daemon.{daemon}"


def _failures() -> tuple[type[Exception], ...]:
    from redis import RedisError

    return RedisError, OSError, ValueError
