"""Calling a function in another daemon. A call runs there at most once."""

import functools
import logging
import secrets
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, ParamSpec, TypeVar

from django.db import DatabaseError

from journal.cluster import membership
from journal.cluster.roster import ID
from journal.errors import ConflictError, EmergeError

logger = logging.getLogger(__name__)

P = ParamSpec("P")
R = TypeVar("R")

_ASK_AGAIN_S = 0.5
_PATIENCE_S = 15.0
# For a daemon that is alive, but has not been heard lately.
_LONGEST_WAIT_TO_HEAR_S = 2.0


class UnreachableError(ConflictError):
    """The daemon cannot be reached, so nothing was sent."""


class CutOffError(ConflictError):
    """A call was sent, and nobody knows what became of it."""


class Shared(Generic[P, R]):
    """A module's function that the other daemons can call too. Its arguments are pickled."""

    def __init__(self, function: Callable[P, R]) -> None:
        functools.update_wrapper(self, function)
        self._function = function

    def __reduce__(self) -> str:
        return self._function.__qualname__

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    def at(self, daemon: int, /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Wait for its result there, however long it works. An EmergeError comes back raised."""
        if daemon == ID:
            return self(*args, **kwargs)
        result: R = _call(daemon, functools.partial(self, *args, **kwargs))
        return result

    def at_others(self, *args: P.args, **kwargs: P.kwargs) -> list[R]:
        """The results of those that can be reached."""
        results = []
        for daemon in filter(membership.reachable, membership.others()):
            with suppress(UnreachableError, CutOffError):
                results.append(self.at(daemon, *args, **kwargs))
        return results

    def tell_others(self, *args: P.args, **kwargs: P.kwargs) -> None:
        """Without waiting. They run these in order, so it must be quick."""
        if membership.joined:
            tell(functools.partial(self, *args, **kwargs))

    def everywhere(self, *args: P.args, **kwargs: P.kwargs) -> None:
        self(*args, **kwargs)
        self.tell_others(*args, **kwargs)


def shared(function: Callable[P, R]) -> Shared[P, R]:
    return Shared(function)


def tell(work: Callable[[], object], *, to: int = 0, lane: str = "") -> None:
    """Have it run at the others, or at one, after what was sent down that lane before."""
    if membership.joined:
        membership.joined.wire.send(_Notice(work, to, lane))


def in_turn(work: Callable[[], object], lane: str = "") -> Future[None]:
    """Run it here, after the notices that have arrived."""
    return _lanes[lane].submit(_logging_failures, work)


def take(sender: int, message: Any) -> None:
    message.arrive(sender)


@dataclass(frozen=True)
class _Notice:
    work: Callable[[], object]
    to: int
    lane: str

    def arrive(self, sender: int) -> None:
        if self.to in (0, ID):
            in_turn(self.work, self.lane)


@dataclass(frozen=True)
class _Request:
    key: str
    # Left out once it is known to have arrived.
    work: Callable[[], object] | None

    def arrive(self, sender: int) -> None:
        now = time.monotonic()
        while _served and next(iter(_served.values())).asked_at < now - 4 * _PATIENCE_S:
            del _served[old := next(iter(_served))]
            _spent.append(old)
        if known := _served.pop(self.key, None):
            known.asked_at, _served[self.key] = now, known
            # A long reply may still be on its way.
            if known.reply is None or now - known.replied_at > 4 * _ASK_AGAIN_S:
                known.answer(self.key, sender)
        elif self.work and self.key not in _spent:
            _served[self.key] = served = _Served(now)
            _threads.submit(served.carry_out, self, sender)


@dataclass(frozen=True)
class _Reply:
    key: str
    # False says that the work goes on.
    final: bool = False
    value: object = None
    error: Exception | None = None

    def arrive(self, sender: int) -> None:
        if wait := _waits.get(self.key):
            wait.heard_at, wait.arrived = time.monotonic(), True
            if self.final:
                wait.reply = self
                wait.over.set()


@dataclass
class _Served:
    asked_at: float
    reply: _Reply | None = None
    replied_at: float = 0.0

    def carry_out(self, request: _Request, sender: int) -> None:
        assert request.work
        try:
            self.reply = _Reply(request.key, True, request.work())
        except EmergeError as error:
            self.reply = _Reply(request.key, True, error=error)
        except Exception as error:
            logger.exception("Another daemon's call failed")
            failure = RuntimeError(f"The daemon {membership.me()} failed with {error!r}.")
            self.reply = _Reply(request.key, True, error=failure)
        self.answer(request.key, sender)

    def answer(self, key: str, sender: int) -> None:
        assert membership.joined
        self.replied_at = time.monotonic()
        membership.joined.wire.send(self.reply or _Reply(key), sender)


@dataclass
class _Wait:
    heard_at: float = field(default_factory=time.monotonic)
    arrived: bool = False
    reply: _Reply | None = None
    over: threading.Event = field(default_factory=threading.Event)


_waits: dict[str, _Wait] = {}
# The one that was asked about longest ago comes first. Only the wire's loop touches it.
_served: dict[str, _Served] = {}
# The keys that left it last. A daemon that was frozen reads repeats long after they were sent.
_spent: deque[str] = deque(maxlen=2000)
_threads = ThreadPoolExecutor(256, thread_name_prefix="cluster")
_lanes: defaultdict[str, ThreadPoolExecutor] = defaultdict(
    lambda: ThreadPoolExecutor(1, thread_name_prefix="notices")
)


def _call(daemon: int, work: Callable[[], object]) -> Any:
    assert membership.joined
    wire = membership.joined.wire
    name = membership.joined.roster.view.names.get(daemon, str(daemon))
    until = time.monotonic() + _LONGEST_WAIT_TO_HEAR_S
    while not wire.hears(daemon):
        if time.monotonic() > until:
            raise UnreachableError(f"The daemon {name} cannot be reached through Redis.")
        time.sleep(0.05)
    key = secrets.token_hex(16)
    wait = _waits[key] = _Wait()
    try:
        wire.send(_Request(key, work), daemon)
        while not wait.over.wait(_ASK_AGAIN_S):
            if _has_gone(daemon):
                raise CutOffError(f"The daemon {name} stopped before it replied.")
            if time.monotonic() - wait.heard_at > _PATIENCE_S:
                raise CutOffError(f"The daemon {name} was silent for {_PATIENCE_S:g} s.")
            wire.send(_Request(key, None if wait.arrived else work), daemon)
    finally:
        del _waits[key]
    assert wait.reply
    if wait.reply.error:
        raise wait.reply.error
    return wait.reply.value


def _has_gone(daemon: int) -> bool:
    try:
        return daemon not in membership.alive()
    except DatabaseError:
        return False


def _logging_failures(work: Callable[[], object]) -> None:
    try:
        work()
    except Exception:
        logger.exception("Another daemon's notice could not be followed")
