"""The process behind `emerge watch`.

The main thread reads the event stream and prints. Another sends the heartbeats, so that a watcher
whose reader is slow stays alive, and keeps the action that it is in the middle of printing.
"""

import itertools
import json
import math
import os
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

from emerge_site.cli.action_lines import as_line, for_monitor, submission
from emerge_site.cli.client import DaemonClient, NoAnswerError, NotRunningError
from emerge_site.cli.printing import say
from emerge_site.home import Home
from journal import audiences
from journal.errors import ConflictError, EmergeError, NotFoundError

_STDOUT = 1
_MONITOR = "monitor"
_RETRY_S = 0.5
# The daemon speaks on every stream at least each 15 s.
_SILENCE_S = 45.0
_GOODBYE_S = 5.0
_SHORTEST_PAUSE_S = 0.1
# With --once, lines that come this soon after the first are printed with it.
_LINGER_S = 0.5
_OUTAGES = (NotRunningError, NoAnswerError, OSError, HTTPException)


class OutputClosedError(EmergeError):
    def __init__(self) -> None:
        super().__init__("The watcher's output cannot be written. What it did not print waits.")


class Watcher:
    def __init__(
        self, target: str, *, name: str | None, everything: bool, actions_only: bool = False
    ) -> None:
        self._target, self._everything, self._actions_only = target, everything, actions_only
        # Under the target's name, a monitor would pass over the news that another has yet to print.
        self._wanted_name, self._name = name, name or (_MONITOR if actions_only else target)
        self._instance = secrets.token_hex(8)
        self._resume = True
        self._client: DaemonClient | None = None
        self._position: int | None = None
        self._delivered = 0
        self._unacknowledged: list[str] = []
        self._interval_s = _RETRY_S
        self._progress, self._ending = threading.Event(), threading.Event()
        self._deadline = math.inf

    def run(self, once_s: float | None = None) -> None:
        """Until interrupted. A daemon that is away is waited for: an exit would wake the agent."""
        if once_s:
            self._deadline = time.monotonic() + once_s
        with ExitStack() as held, suppress(KeyboardInterrupt):
            threading.Thread(target=_end_with_the_reader, args=[self._ending], daemon=True).start()
            told = claimed = False
            while told or self._left_s() > 0:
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
                except OutputClosedError:
                    raise
                except (EmergeError, *_OUTAGES) as error:
                    if not (self._actions_only or isinstance(error, _OUTAGES)):
                        raise
                    if self._left_s() <= 0:
                        if told:
                            raise EmergeError(f"Emerge could not be watched. {error}") from None
                        return
                    if not told:
                        say(f"Waiting for Emerge. {error}", err=True)
                    told = True
                    time.sleep(_RETRY_S)

    def _left_s(self) -> float:
        return self._deadline - time.monotonic()

    def _count_line(self) -> None:
        self._delivered += 1
        self._progress.set()
        if self._deadline < math.inf:
            self._deadline = min(self._deadline, time.monotonic() + _LINGER_S)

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
                self._name, self._resume = name, number == 1 and not self._actions_only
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
            if ours and not self._actions_only and (self._everything or kind in audiences.NEWS):
                _print(as_line({"type": kind, **event}))
                self._position = event["id"]
                self._count_line()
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
            socket, response = connection.sock, connection.getresponse()
            if response.status != 200:
                raise NoAnswerError(f"Its event stream answered with {response.status}.")
            while (left_s := self._left_s()) > 0:
                socket.settimeout(min(left_s, _SILENCE_S))
                if not (line := response.readline()):
                    return
                # A line that the daemon's death cut short comes again.
                if line.startswith(b"data:") and line.endswith(b"\n"):
                    yield json.loads(line.removeprefix(b"data:"))

    def _hand_over_actions(self) -> None:
        if self._target != audiences.GLOBAL:
            return
        self._acknowledge()
        # Asking again before each line makes sure that the action is still this watcher's.
        while held := self._take():
            # A monitor spends one line, and so one turn, on a whole submission.
            told = held if self._actions_only else held[:1]
            _print(for_monitor(told) if self._actions_only else as_line(submission(told)))
            self._unacknowledged += [action["action_id"] for action in told]
            self._count_line()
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
        while True:
            self._progress.wait(self._interval_s)
            self._progress.clear()
            if self._position is not None:
                # The main thread meets the same trouble, and deals with it.
                with suppress(EmergeError):
                    self._client = DaemonClient.find()
                    self._beat()
            time.sleep(min(_SHORTEST_PAUSE_S, self._interval_s))

    def _say_goodbye(self) -> None:
        self._ending.set()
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


def _print(line: str) -> None:
    """Unbuffered: once this returns, the whole line is with the reader."""
    data = f"{line}\n".encode()
    try:
        while data:
            data = data[os.write(_STDOUT, data) :]
    except OSError:
        raise OutputClosedError from None


def _end_with_the_reader(ending: threading.Event) -> None:
    """Once its agent is gone it is an orphan, and the cockpit must not show that one listens."""
    if sys.platform == "win32":
        return
    poll = select.poll()
    poll.register(_STDOUT, select.POLLERR | select.POLLHUP)
    is_closed = any(seen & (select.POLLERR | select.POLLHUP) for _, seen in poll.poll())
    # A write may fail on it too, and a signal would cut the goodbye that follows short.
    if is_closed and not ending.wait(_RETRY_S):
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
