"""The process behind `emerge watch`.

The main thread reads the event stream and prints. Another sends the heartbeats, so that a watcher
whose reader is slow stays alive, and keeps the action that it is in the middle of printing.
"""

import itertools
import json
import os
import re
import secrets
import select
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection, HTTPException
from typing import Any

from emerge_site.cli.client import DaemonClient, NoAnswerError, NotRunningError
from emerge_site.cli.printing import say
from emerge_site.home import Home
from journal import audiences
from journal.errors import ConflictError, EmergeError, NotFoundError

_STDOUT = 1
_RETRY_S = 0.5
# The daemon speaks on every stream at least each 15 s.
_SILENCE_S = 45.0
_GOODBYE_S = 5.0
_SHORTEST_PAUSE_S = 0.1
_OUTAGES = (NotRunningError, NoAnswerError, OSError, HTTPException)
# What JSON leaves as it is, but a terminal obeys or a reader takes for a line's end.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class OutputClosedError(EmergeError):
    def __init__(self) -> None:
        super().__init__("The watcher's output cannot be written. What it did not print waits.")


class Watcher:
    def __init__(self, target: str, *, name: str | None, everything: bool) -> None:
        self._target, self._everything = target, everything
        self._wanted_name, self._name = name, name or target
        self._instance = secrets.token_hex(8)
        self._resume = True
        self._client: DaemonClient | None = None
        self._position: int | None = None
        self._delivered = 0
        self._unacknowledged: list[str] = []
        self._interval_s = _RETRY_S
        self._progress = threading.Event()

    def run(self) -> None:
        """Until interrupted. A daemon that is away is waited for: an exit would wake the agent."""
        with ExitStack() as held, suppress(KeyboardInterrupt):
            told = claimed = False
            while True:
                try:
                    self._client = client = DaemonClient.find()
                    if not claimed:
                        self._claim_name(client.home, held)
                        claimed = True
                        held.callback(self._say_goodbye)
                        threading.Thread(target=self._keep_beating, daemon=True).start()
                    self._introduce()
                    if told:
                        say("Emerge is back.", err=True)
                    told = False
                    self._follow()
                except _OUTAGES as error:
                    if not told:
                        say(f"Waiting for Emerge. {error}", err=True)
                    told = True
                    time.sleep(_RETRY_S)

    def _claim_name(self, home: Home, held: ExitStack) -> None:
        """The system frees the lock however a process ends, so a restart gets the same name."""
        from filelock import FileLock, Timeout

        for number in itertools.count(1):
            name = self._name if number == 1 else f"{self._name}#{number}"
            try:
                held.enter_context(FileLock(home.path / f"watchers/{name}.lock", blocking=False))
            except Timeout:
                if self._wanted_name:
                    raise ConflictError(
                        f"A watcher named {name} is already running. Give another --name."
                    ) from None
            except OSError as error:
                raise EmergeError(f"{home.path} cannot be written: {error.strerror}.") from None
            else:
                # The first watcher has been printing the news, so a second has none to catch up on.
                self._name, self._resume = name, number == 1
                return

    def _introduce(self) -> None:
        reply = self._beat()
        self._interval_s = reply["heartbeat_interval_s"]
        self._position = reply["watcher"]["last_event_id"]
        self._delivered = reply["watcher"]["events_delivered"]

    def _follow(self) -> None:
        self._hand_over_actions()
        for event in self._events():
            kind = event.pop("kind")
            ours = audiences.target_of(kind, event["data"]) == self._target
            if ours and (self._everything or kind in audiences.NEWS):
                _print({"type": kind, **event})
                self._position, self._delivered = event["id"], self._delivered + 1
                self._progress.set()
            self._position = event["id"]
            if kind in audiences.CUES:
                self._hand_over_actions()

    def _events(self) -> Iterator[dict[str, Any]]:
        """Until the daemon ends the stream, as it does every few minutes."""
        assert self._client
        address, token = self._client.address, self._client.home.token()
        with closing(HTTPConnection(address.host, address.port, timeout=_SILENCE_S)) as connection:
            headers = {"Authorization": f"Bearer {token}", "Last-Event-ID": str(self._position)}
            connection.request("GET", "/api/events", headers=headers)
            response = connection.getresponse()
            if response.status != 200:
                raise NoAnswerError(f"Its event stream answered with {response.status}.")
            for line in response:
                # A line that the daemon's death cut short comes again.
                if line.startswith(b"data:") and line.endswith(b"\n"):
                    yield json.loads(line.removeprefix(b"data:"))

    def _hand_over_actions(self) -> None:
        if self._target != audiences.GLOBAL:
            return
        self._acknowledge()
        # Asking again before each line makes sure that the action is still this watcher's.
        while held := self._take():
            _print(_line_of(held[0]))
            self._unacknowledged.append(held[0]["action_id"])
            self._delivered += 1
            self._progress.set()
            self._acknowledge()

    def _take(self) -> list[dict[str, Any]]:
        try:
            reply = self._post("/api/actions/take")
        except ConflictError:
            # The daemon gave this watcher up, perhaps while the machine slept.
            self._beat()
            reply = self._post("/api/actions/take")
        return list(reply["actions"])

    def _acknowledge(self, timeout: float = _SILENCE_S) -> None:
        """What an outage leaves unacknowledged is acknowledged later, and not printed again."""
        while self._unacknowledged:
            with suppress(ConflictError, NotFoundError):
                self._post(f"/api/actions/{self._unacknowledged[0]}/ack", timeout)
            del self._unacknowledged[0]

    def _keep_beating(self) -> None:
        while not _output_is_closed():
            self._progress.wait(self._interval_s)
            self._progress.clear()
            if self._position is not None:
                # The main thread meets the same trouble, and deals with it.
                with suppress(EmergeError):
                    self._client = DaemonClient.find()
                    self._beat()
            time.sleep(min(_SHORTEST_PAUSE_S, self._interval_s))
        # Its agent is gone, and the cockpit must not go on showing that one listens.
        os.kill(os.getpid(), signal.SIGTERM)

    def _say_goodbye(self) -> None:
        with suppress(EmergeError, KeyboardInterrupt):
            self._client = DaemonClient.find()
            self._acknowledge(_GOODBYE_S)
            self._beat(_GOODBYE_S, stopped=True)

    def _beat(self, timeout: float = _SILENCE_S, *, stopped: bool = False) -> dict[str, Any]:
        return self._post(
            "/api/control-plane/watchers/heartbeat",
            timeout,
            target=self._target,
            pid=os.getpid(),
            last_event_id=self._position,
            events_delivered=self._delivered,
            resume=self._resume,
            stopped=stopped,
        )

    def _post(self, path: str, timeout: float = _SILENCE_S, **more: object) -> dict[str, Any]:
        assert self._client
        body = {"watcher_id": self._name, "instance": self._instance, **more}
        return self._client.post(path, body, timeout=timeout)


def _line_of(action: dict[str, Any]) -> dict[str, Any]:
    """In the shape that Emerge 0.3 gave a submission."""
    return {
        "type": "cockpit_action",
        "event_id": action["event_id"],
        "ts_ms": action["ts_ms"],
        "actor": action["owner"],
        **({"repeat": True} if action["repeat"] else {}),
        "actions": [{"action_id": action["action_id"], "type": action["type"]} | action["payload"]],
    }


def _print(line: dict[str, Any]) -> None:
    """Unbuffered: once this returns, the whole line is with the reader."""
    text = _UNSAFE.sub(lambda c: f"\\u{ord(c[0]):04x}", json.dumps(line, ensure_ascii=False))
    data = f"{text}\n".encode()
    try:
        while data:
            data = data[os.write(_STDOUT, data) :]
    except OSError:
        raise OutputClosedError from None


def _output_is_closed() -> bool:
    if sys.platform == "win32":
        return False
    poll = select.poll()
    poll.register(_STDOUT, select.POLLERR | select.POLLHUP)
    return any(seen & (select.POLLERR | select.POLLHUP) for _, seen in poll.poll(0))
