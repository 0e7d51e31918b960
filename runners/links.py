"""The live connection to each runner: commands down, results up, and a lease on every wait.

A command is sent again only to the very process that it was meant for, which runs each id once.
"""

import itertools
import math
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from django.conf import settings

from journal import cluster
from runners.errors import CutOffError, OfflineError
from runners.models import Runner
from runners.remote.protocol import DAEMONS_KERNEL
from runners.signals import link_changed, link_wanted

__all__ = ["CutOffError", "Link", "OfflineError", "Transport", "every", "forget", "of"]

Message = dict[str, Any]
# How long an idle runner may be silent before it counts as offline.
_IDLE_LEASES = 3
_REMEMBERED = 1000
_STOPPED = "was stopped"
_connections = itertools.count(1)


class Transport(Protocol):
    """Any thread may call these. Neither raises."""

    def send_command(self, command: Message) -> None: ...

    def hang_up(self) -> None: ...


@dataclass
class _Wait:
    command: Message
    over: threading.Event = field(default_factory=threading.Event)
    result: Message | None = None
    problem: str = ""


class Link:
    def __init__(self, name: str, pk: int = 0) -> None:
        self.name, self.pk = name, pk
        # The number of its latest one, among all that this process has had.
        self.connection = 0
        # Random for each process of the runner.
        self.instance = ""
        # Why it cannot be reached, where that is known.
        self.trouble = ""
        # What it last said is wrong on its machine.
        self.problems: list[str] = []
        # The ids of the kernels that are in use there. It ends all others when it connects.
        self.kernels: set[str] = set()
        # Dials a direct runner now, and returns once that has worked or failed.
        self.dial: Callable[[], None] | None = None
        self._lock = threading.Lock()
        self._transport: Transport | None = None
        self._heard = 0.0
        self._dropped = -math.inf
        self._changed = threading.Condition(self._lock)
        self._closed = ""
        # The process `instance` has said that it is stopping.
        self._stopped = False
        self._waits: dict[str, _Wait] = {}
        self._answered: deque[str] = deque(maxlen=_REMEMBERED)

    @property
    def online(self) -> bool:
        return self._transport is not None and not (self._closed or self._stopped)

    @property
    def transport(self) -> Transport | None:
        return self._transport

    @property
    def busy(self) -> int:
        return len(self._waits)

    @property
    def silent_s(self) -> float:
        return time.monotonic() - self._heard

    def attach(self, transport: Transport, instance: str) -> None:
        with self._lock:
            if instance != self.instance:
                self._give_up("restarted")
                self.kernels.clear()
                self._stopped = False
            earlier, self.instance, self.trouble = self._transport, instance, ""
            self._greet(transport)
            self._transport, self._heard = transport, time.monotonic()
            self.connection = next(_connections)
            self._changed.notify_all()
        if earlier and earlier is not transport:
            earlier.hang_up()
        link_changed.send(None, link=self)

    def repeat(self) -> None:
        """Say again what a new connection is told."""
        with self._lock:
            if self._transport:
                self._greet(self._transport)

    def detach(self, transport: Transport, *, quietly: bool = False) -> bool:
        """Waits go on until their lease ends. False if another transport had taken over."""
        with self._lock:
            if self._transport is not transport:
                return False
            self._transport, self._dropped = None, time.monotonic()
        if not quietly:
            link_changed.send(None, link=self)
        return True

    def try_again(self) -> None:
        """Do what can be done at once to bring it online."""
        if self.dial:
            self.dial()
        else:
            link_wanted.send(None, link=self)

    def wait_for_return(self) -> None:
        """Until it is online, or a lease has passed since its connection dropped."""
        with self._changed:
            left = self._dropped + settings.EMERGE_RUNNER_TIMEOUT_S - time.monotonic()
            self._changed.wait_for(lambda: self.online or self._closed or self._stopped, left)

    def note_stop(self, instance: str) -> None:
        """That process has sent its last result, so nothing waits for it any more."""
        with self._lock:
            if instance == self.instance:
                self._stopped = True
                self._give_up(_STOPPED)

    def hear(self, instance: str) -> None:
        if instance == self.instance:
            self._heard = time.monotonic()

    def hang_up_if_silent(self) -> None:
        transport = self._transport
        if transport and self.silent_s > _IDLE_LEASES * settings.EMERGE_RUNNER_TIMEOUT_S:
            transport.hang_up()

    def close(self, because: str) -> None:
        """End every wait, now and for good. `because` completes "The runner …"."""
        with self._lock:
            self._closed = because
            self._give_up(because)
            transport = self._transport
        if transport:
            transport.hang_up()

    def offline_error(self) -> OfflineError:
        cause = f" {self.trouble}" if self.trouble else ""
        return OfflineError(
            f"The runner {self.name} is offline, so nothing ran.{cause} "
            "`emerge runner-status` shows which are online."
        )

    def tell(self, command: Mapping[str, Any]) -> None:
        if transport := self._transport:
            transport.send_command(dict(command))

    def call(self, command: Mapping[str, Any], *, timeout_s: float, instance: str = "") -> Message:
        """Wait for a command's result.

        With `instance` the command continues work in that process, so it waits for a runner
        that has just lost its connection.
        """
        key = f"{cluster.ID}-{secrets.token_hex(16)}"
        wait = _Wait({**command, "id": key})
        with self._lock:
            if instance and (self._closed or self._stopped or instance != self.instance):
                because = self._closed or (_STOPPED if self._stopped else "restarted")
                raise CutOffError(f"The runner {self.name} {because} before it replied.")
            if not (instance or self.online):
                raise self.offline_error()
            self._waits[key], transport = wait, self._transport
        sent = time.monotonic()
        if transport:
            transport.send_command(wait.command)
        self._wait_out(wait, sent, timeout_s)
        with self._lock:
            self._waits.pop(key, None)
            if wait.result is None:
                raise CutOffError(f"The runner {self.name} {wait.problem} before it replied.")
        return wait.result

    def answer(self, key: str, result: Message) -> bool:
        """False if the result is late: nobody waits for it, and nobody has had it."""
        with self._lock:
            wait = self._waits.pop(key, None)
            if wait is None:
                return key in self._answered
            self._answered.append(key)
            wait.result = result
            wait.over.set()
            return True

    def _greet(self, transport: Transport) -> None:
        """Under the lock, so that no command overtakes the list of kernels."""
        welcome = {
            "type": "welcome",
            "lease_s": settings.EMERGE_RUNNER_TIMEOUT_S,
            "kernels": sorted(self.kernels.copy()),
            "spared": [kernel_prefix(daemon) for daemon in cluster.others()],
        }
        for command in (welcome, *(wait.command for wait in self._waits.values())):
            transport.send_command(command)

    def _wait_out(self, wait: _Wait, sent: float, timeout_s: float) -> None:
        lease_s = settings.EMERGE_RUNNER_TIMEOUT_S
        # The runner keeps the time limit itself, and gets a lease more to say so.
        deadline = sent + timeout_s + lease_s
        while (left := min(max(self._heard, sent) + lease_s, deadline) - time.monotonic()) > 0:
            if wait.over.wait(left):
                return
        wait.problem = "ran out of time"
        if time.monotonic() < deadline:
            wait.problem = f"was silent for {lease_s:g} s (EMERGE_RUNNER_TIMEOUT_S)"
            if transport := self._transport:
                transport.hang_up()

    def _give_up(self, because: str) -> None:
        for wait in self._waits.values():
            wait.problem = because
            wait.over.set()
        self._waits.clear()
        self._changed.notify_all()


_links: dict[int, Link] = {}


def of(runner: Runner) -> Link:
    return numbered(runner.pk, runner.name)


def numbered(pk: int, name: str) -> Link:
    return known(pk) or _links.setdefault(pk, Link(name, pk))


def known(pk: int) -> Link | None:
    return _links.get(pk)


def kernel_prefix(daemon: int) -> str:
    """How the ids of a daemon's kernels start."""
    return f"{DAEMONS_KERNEL}{daemon}/"


def sender_of(command_id: str) -> int:
    """The daemon that waits for this command's result, or 0."""
    daemon, dash, _ = command_id.partition("-")
    return int(daemon) if dash and daemon.isdecimal() else 0


def forget(runner: Runner, because: str) -> None:
    if link := _links.pop(runner.pk, None):
        link.close(because)


def every() -> list[Link]:
    return list(_links.copy().values())
