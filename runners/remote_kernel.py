"""A kernel on a runner, which the daemon uses as it would a process of its own."""

import contextlib
import secrets
import time
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from django.conf import settings
from pydantic import BaseModel, ValidationError

from journal import cluster
from runners import links
from runners.errors import CannotStartError, CutOffError, OfflineError
from runners.kernel.child import DIED, LONGEST_START_S
from runners.places import Place
from runners.replies import Failure, Reply

RUNNER_LOST = "RunnerLost"
_LONGEST_END_S = 10.0
# Their results tell nobody anything.
_BOOKKEEPING = ("unload", "restore", "load", "variables")


class About(BaseModel):
    """Goes out with a request and comes back with its result, which may outlive the daemon."""

    subject: str = ""
    run_id: int | None = None
    part: str = ""
    # It runs only to be checked, so what it emits is dropped.
    trial: bool = True


_about: ContextVar[About | None] = ContextVar("about", default=None)


class Answer(BaseModel):
    reply: Reply | None = None
    # The runner could not put the request to a kernel, or send the reply.
    error: str = ""
    usable: bool = False
    alone: bool = False
    folder: str = ""


@contextlib.contextmanager
def on_behalf_of(subject: str, run_id: int | None = None, *, trial: bool = False) -> Iterator[None]:
    """Name the intent and the run to which a late result will belong."""
    token = _about.set(About(subject=subject, run_id=run_id, trial=trial))
    try:
        yield
    finally:
        _about.reset(token)


def subject() -> str:
    return (_about.get() or About()).subject


class RemoteKernel:
    def __init__(self, place: Place) -> None:
        assert place.runner
        self.place, self._link = place, links.of(place.runner)
        self._id = f"{links.kernel_prefix(cluster.ID)}{secrets.token_hex(8)}"
        self._instance = self._link.instance
        self._link.kernels.add(self._id)
        # Whether it holds nothing, so that the runner may replace a process that has gone.
        self._fresh = True
        self._last = Answer()
        greeting = self.request("unload", timeout_s=LONGEST_START_S)
        if greeting.failure:
            self.end()
            refusal = OfflineError if greeting.cut_off else CannotStartError
            raise refusal(f"{greeting.failure.summary} Nothing ran.")
        self.folder = self._last.folder

    @property
    def usable(self) -> bool:
        """As of its last reply. If it has gone since, the next reply says that nothing ran."""
        return self._last.usable and self._link.instance == self._instance and self._link.online

    def wait_for_return(self) -> None:
        if self._last.usable:
            self._link.wait_for_return()

    @property
    def alone(self) -> bool:
        return self._last.alone

    def request(self, op: str, *, timeout_s: float | None = None, **fields: object) -> Reply:
        timeout_s = timeout_s or settings.EMERGE_EXEC_TIMEOUT_S
        command: dict[str, Any] = {
            "type": "kernel",
            "kernel": self._id,
            "fresh": self._fresh,
            "request": {"op": op, **fields},
            "timeout_s": timeout_s,
            "stdout_bytes": settings.EMERGE_EXEC_STDOUT_BYTES,
            "stderr_bytes": settings.EMERGE_EXEC_STDERR_BYTES,
        }
        if op not in _BOOKKEEPING:
            part = str(fields.get("function", op))
            command["about"] = (_about.get() or About()).model_dump() | {"part": part}
        self.used_at, self._fresh = time.monotonic(), op == "unload"
        self._last = self._answer_to(command, timeout_s)
        self.used_at = time.monotonic()
        assert self._last.reply
        return self._last.reply

    def close(self) -> None:
        self._release(gently=True)

    def end(self) -> None:
        self._release(gently=False)

    def _answer_to(self, command: dict[str, Any], timeout_s: float) -> Answer:
        try:
            result = self._link.call(command, timeout_s=timeout_s, instance=self._instance)
            answer = Answer.model_validate(result)
        except CutOffError as error:
            # The runner ends it when it is back, once it has finished what it was doing.
            self._link.kernels.discard(self._id)
            lost = Failure(kind=RUNNER_LOST, summary=str(error))
            return Answer(reply=Reply(died=True, cut_off=True, failure=lost))
        except ValidationError:
            answer = Answer(error="Its reply cannot be read. Run `emerge runner-deploy`.")
        if answer.reply:
            return answer
        failure = Failure(kind=DIED, summary=f"On the runner {self._link.name}: {answer.error}")
        return Answer(reply=Reply(died=True, failure=failure))

    def _release(self, *, gently: bool) -> None:
        reachable = self.usable
        self._link.kernels.discard(self._id)
        self._last = Answer()
        command = {"type": "release", "kernel": self._id, "gently": gently}
        if not reachable:
            self._link.tell(command)
            return
        # What it holds, such as a port or a lock, is free before its successor starts.
        with contextlib.suppress(CutOffError, OfflineError):
            self._link.call(command, timeout_s=_LONGEST_END_S)
