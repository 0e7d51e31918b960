"""Dialling the daemon: commands come down one stream, and results and events are posted up."""

from __future__ import annotations

import contextlib
import itertools
import json
import logging
import random
import threading
import time
from collections.abc import Callable, Iterator
from http import HTTPStatus
from http.client import HTTPResponse
from typing import TYPE_CHECKING

from .client import Daemon, RefusedError, UnreachableError
from .home import RunnerError
from .outbox import EVENTS, RESULTS, as_array
from .protocol import BEATS_PER_LEASE, EVENT_PATH, ONLINE_PATH, RESULT_PATH, STREAM_PATH

if TYPE_CHECKING:
    from .service import Service

logger = logging.getLogger(__name__)

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.2, 15.0
# How soon an event that another process has put in the outbox is found.
LOOK_S = 0.5
_GOODBYE_S = 2.0


class Uplink:
    def __init__(self, service: Service, *, revoked: Callable[[], None]) -> None:
        self._service, self._revoked = service, revoked
        self._connected = threading.Event()
        # The same result must not be on its way twice, and then be removed twice.
        self._posting_results = threading.Lock()
        self._results, self._events, self._beats = (self._client() for _ in range(3))
        self._stream = self._client(service.lease_s)

    def start(self) -> None:
        self._service.goodbyes.append(self._say_goodbye)
        for work in (self._listen, self._beat, self._post_results, self._post_events):
            threading.Thread(target=self._persist, args=[work], daemon=True).start()

    def hang_up(self) -> None:
        self._stream.interrupt()

    def _say_goodbye(self) -> None:
        def say() -> None:
            # If this fails, the daemon's callers wait out their lease.
            with contextlib.suppress(RunnerError, OSError):
                while self._deliver_results():
                    pass
                self._client().post(RESULT_PATH, {**self._service.heartbeat(), "stopped": True})

        saying = threading.Thread(target=say, daemon=True)
        saying.start()
        saying.join(_GOODBYE_S)

    def _client(self, timeout_s: float = 60) -> Daemon:
        client = self._service.daemon(timeout_s)
        assert client
        return client

    def _persist(self, work: Callable[[], None]) -> None:
        """Do the work again and again, with longer pauses for as long as it fails at once."""
        pause_s, last_problem = _FIRST_PAUSE_S, ""
        while not self._service.stopping.is_set():
            started = time.monotonic()
            try:
                work()
            except (RunnerError, OSError, ValueError, LookupError) as error:
                if time.monotonic() - started > pause_s + 1:
                    pause_s, last_problem = _FIRST_PAUSE_S, ""
                if str(error) != last_problem and not self._service.stopping.is_set():
                    logger.warning("%s", error)
                if isinstance(error, RefusedError) and error.status == HTTPStatus.GONE:
                    self._revoked()
                # At random, so that a daemon's restart does not bring all runners back at once.
                self._service.stopping.wait(pause_s * random.uniform(0.5, 1))
                pause_s, last_problem = min(2 * pause_s, _LONGEST_PAUSE_S), str(error)
            else:
                pause_s = _FIRST_PAUSE_S

    def _listen(self) -> None:
        service = self._service
        # The daemon gives up on an earlier process's work once this one connects.
        while self._deliver_results():
            pass
        client = self._stream
        try:
            client.post(ONLINE_PATH, service.description())
            with client.opened("GET", f"{STREAM_PATH}?instance={service.instance}") as stream:
                logger.info("Connected to %s.", client.url)
                for data in self._frames(stream, client):
                    service.take(json.loads(data))
                    self._connected.set()
            raise UnreachableError(f"Emerge at {client.url} has closed the connection.")
        finally:
            self._connected.clear()
            client.close()

    def _frames(self, stream: HTTPResponse, client: Daemon) -> Iterator[bytes]:
        data: list[bytes] = []
        while True:
            client.wait_at_most(self._service.lease_s)
            # By the wall clock, which goes on while a machine sleeps.
            before = time.time()
            stream.peek(1)
            if time.time() - before > self._service.lease_s:
                # The daemon has given up on what waits there, so it must not run any more.
                raise UnreachableError("This runner was held up for longer than its lease.")
            line = stream.readline()
            if not line.endswith(b"\n"):
                return
            if line.startswith(b"data:"):
                data.append(line[5:].strip())
            elif not line.strip() and data:
                yield b"\n".join(data)
                data = []

    def _beat(self) -> None:
        """On a connection of its own, so that the lease outlasts a large result's journey."""
        service = self._service
        for turn in itertools.count():
            self._connected.wait()
            # An idle runner need not prove itself so often, and there may be many of them.
            if service.busy or turn % 2 == 0 or self._posting_results.locked():
                self._beats.post(RESULT_PATH, service.heartbeat())
            time.sleep(service.lease_s / BEATS_PER_LEASE)

    def _post_results(self) -> None:
        filled = self._service.outboxes[RESULTS].filled
        self._connected.wait()
        filled.clear()
        if not self._deliver_results():
            filled.wait()

    def _deliver_results(self) -> bool:
        outbox = self._service.outboxes[RESULTS]
        with self._posting_results:
            if batch := outbox.oldest():
                beat = json.dumps(self._service.heartbeat()).encode()
                body = b'%b, "results": %b}' % (beat[:-1], as_array(batch))
                _deliver(self._results, RESULT_PATH, body)
                outbox.remove(batch)
        return bool(batch)

    def _post_events(self) -> None:
        outbox = self._service.outboxes[EVENTS]
        self._connected.wait()
        outbox.filled.clear()
        if batch := outbox.oldest():
            _deliver(self._events, EVENT_PATH, b'{"events": %b}' % as_array(batch))
            outbox.remove(batch)
        else:
            outbox.filled.wait(LOOK_S)


def _deliver(client: Daemon, path: str, body: bytes) -> None:
    """What the daemon will never take is logged and dropped, or it would hold up the rest."""
    try:
        refusals = client.deliver(path, body).get("refused", [])
    except RefusedError as error:
        if error.status not in (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE):
            raise
        refusals = [str(error)]
    for refusal in refusals:
        logger.warning("The daemon refused a message: %s", refusal)
