"""What is asked of a direct runner: a daemon's polls and commands, and Emerge 0.3's /run."""

from __future__ import annotations

import json
import threading
import time
from http import HTTPStatus
from typing import TYPE_CHECKING

from ..kernel.child import TIMEOUT, Message
from .client import RefusedError
from .home import RunnerError
from .outbox import EVENTS, RESULTS, as_array
from .protocol import BEATS_PER_LEASE
from .uplink import LOOK_S

if TYPE_CHECKING:
    from .service import Service

_TIMEOUT_S = 600
_GOODBYE_S = 0.5
_LIMITS = {"stdout_bytes": 256 * 2**10, "stderr_bytes": 64 * 2**10}
_ARGUMENTS = {"code": str, "script_args": dict, "result_var": str, "target_profile": str}


class Polls:
    """The same exchange as with a runner that dials out, with each side's part turned round."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._lock = threading.Lock()
        self._daemon, self._polled = "", 0.0
        self._leaving = self._told = False
        self._understood = threading.Event()
        service.goodbyes.append(self._say_goodbye)

    def poll(self, given: Message) -> bytes:
        """Drop what the daemon has had, and give it the rest, waiting a while for some."""
        service = self._service
        self._serve(str(given.get("daemon")))
        for kind, outbox in service.outboxes.items():
            outbox.remove(given.get("received", {}).get(kind, ()))
        if self._told:
            self._understood.set()
            raise RefusedError(HTTPStatus.CONFLICT, "It was stopped.")
        known = given.get("instance") == service.instance
        until = time.monotonic() + (service.lease_s / BEATS_PER_LEASE if known else 0)
        filled = service.outboxes[RESULTS].filled
        while True:
            filled.clear()
            leaving = self._leaving
            batches = {kind: outbox.oldest() for kind, outbox in service.outboxes.items()}
            if leaving or any(batches.values()) or (left := until - time.monotonic()) <= 0:
                break
            filled.wait(min(left, LOOK_S))
        self._told = leaving and len(batches[RESULTS]) == len(service.outboxes[RESULTS])
        head = {
            **service.heartbeat(),
            "stopped": self._told,
            "clock": time.time(),
            "names": {kind: list(batch) for kind, batch in batches.items()},
            "description": None if known else service.description(),
        }
        parts = (json.dumps(head).encode()[:-1], *(as_array(batches[k]) for k in (RESULTS, EVENTS)))
        return b'%b, "results": %b, "events": %b}' % parts

    def command(self, given: Message) -> Message:
        """`clock` is from the last poll, and shows a command on which the daemon has given up."""
        service, clock = self._service, given.get("clock")
        in_time = isinstance(clock, float) and time.time() - clock < service.lease_s
        if given.get("instance") != service.instance or not in_time:
            raise RefusedError(HTTPStatus.CONFLICT, "The command is out of date. Poll again.")
        service.take(given["command"])
        return {}

    def _say_goodbye(self) -> None:
        """The open poll carries it, and the next one shows that it has arrived."""
        self._leaving = True
        self._service.outboxes[RESULTS].filled.set()
        if self._daemon and time.monotonic() - self._polled < self._service.lease_s:
            self._understood.wait(_GOODBYE_S)

    def _serve(self, daemon: str) -> None:
        """Two daemons would take each other's results."""
        with self._lock:
            taken = time.monotonic() - self._polled < self._service.lease_s
            if self._service.config.team_lead_url or (self._daemon not in ("", daemon) and taken):
                raise RefusedError(
                    HTTPStatus.CONFLICT,
                    "This runner serves another daemon. Start a second one for this daemon, with "
                    "an EMERGE_RUNNER_HOME and a port of its own.",
                )
            self._daemon, self._polled = daemon, time.monotonic()


class Execs:
    """Code from any program with the token, in one lasting kernel for each target_profile."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def run(self, given: Message) -> Message:
        arguments = given.get("arguments")
        if given.get("tool_name") != "icc_exec" or not isinstance(arguments, dict):
            raise RunnerError('Send {"tool_name": "icc_exec", "arguments": {"code": "..."}}.')
        for name, kind in _ARGUMENTS.items():
            if not isinstance(arguments.get(name, kind()), kind):
                raise RunnerError(f"`{name}` must be {'text' if kind is str else 'an object'}.")
        if not arguments.get("code", "").strip():
            raise RunnerError("Send `code`. A runner holds no scripts and no pipelines.")
        request = {
            "op": "exec",
            "code": arguments["code"],
            "path": "",
            "args": arguments.get("script_args", {}),
            "result_var": arguments.get("result_var", ""),
            "replay": False,
        }
        kernel = f"run/{arguments.get('target_profile', 'default')}"
        command = {"kernel": kernel, "fresh": True, "timeout_s": _TIMEOUT_S, **_LIMITS}
        reply = self._service.kernels.answer({**command, "request": request})["reply"]
        warnings = [*_cuts(reply), *self._queue(reply.get("events", []))]
        return {"result": _as_exec_result(reply, request["result_var"], warnings)}

    def _queue(self, events: list[Message]) -> list[str]:
        """Gives a warning for each kind of refusal."""
        warnings = []
        for event in events:
            try:
                # With this origin it sets off no trigger.
                self._service.emit({**event, "origin": "pipeline"})
            except RunnerError as refusal:
                warnings.append(f"emit_event: {refusal}")
        return list(dict.fromkeys(warnings))


def _cuts(reply: Message) -> list[str]:
    return [
        f"Its {name} of {reply[name]['size']} bytes was cut to {reply[name]['limit']}."
        for name in ("stdout", "stderr")
        if reply[name].get("size", 0) > reply[name].get("limit", 0)
    ]


def _as_exec_result(reply: Message, result_var: str, warnings: list[str]) -> Message:
    failure = reply.get("failure")
    texts = {name: reply[name].get("text", "") for name in ("stdout", "stderr")}
    texts["error"] = (failure.get("traceback") or failure["summary"]) if failure else ""
    texts["warnings"] = "\n".join(warnings)
    text = "\n\n".join(f"{name}:\n{part}" for name, part in texts.items() if part)
    result: Message = {"content": [{"type": "text", "text": text or "ok"}]}
    if failure:
        result.update(
            isError=True,
            error_class=failure["kind"],
            error_summary=failure["summary"],
            failed_line=failure.get("line"),
            timed_out=failure["kind"] == TIMEOUT,
        )
    elif name := result_var or reply.get("result_name"):
        result.update(result_var_name=name, result_var_value=reply.get("value"))
    return result
