"""The runner: carrying out the daemon's commands, whichever way they arrive."""

from __future__ import annotations

import collections
import contextlib
import json
import logging
import logging.handlers
import platform
import secrets
import signal
import socket
import threading
from collections.abc import Callable, Mapping
from typing import Any

from ..kernel.child import Message
from . import outbox, popups, roles, sources, updating
from .client import Daemon
from .home import Config, Home, RunnerError, build, version
from .kernels import Kernels
from .listener import Listener
from .outbox import EVENTS, RESULTS, Outbox
from .protocol import DAEMONS_KERNEL, LARGEST_DELIVERY
from .uplink import Uplink

logger = logging.getLogger(__name__)

# Exit codes: start me again at once, and never start me again.
RESTART, REVOKED = 75, 77
_REMEMBERED = 10_000
_LOG_BYTES = 2**20
_MOST_LINES = 2000
_LAST_RESULTS_S = 0.5
# A signal interrupts no wait on Windows.
_SIGNAL_CHECK_S = 1.0


class Service:
    def __init__(self, home: Home, config: Config) -> None:
        self.home, self.config = home, config
        self.instance = secrets.token_hex(16)
        self.lease_s = 30.0
        self.outboxes = {kind: Outbox(home, kind) for kind in (RESULTS, EVENTS)}
        self.kernels = Kernels(home, config)
        self.exit_code = 0
        self.stopping = threading.Event()
        # Each tells a daemon that this process has stopped, and does not wait long for that.
        self.goodbyes: list[Callable[[], None]] = []
        self._sources = sources.Sources(home, self.emit)
        self._lock = threading.Lock()
        self._seen: collections.OrderedDict[str, None] = collections.OrderedDict()
        self._running = 0
        self._restart_wanted = False
        self._handlers: dict[str, Callable[[Message], Message]] = {
            "kernel": self.kernels.answer,
            "release": self.kernels.release,
            "logs": lambda command: {"text": self.log_tail(command["lines"])},
            "notify": lambda command: popups.notify(self, command),
            "update": lambda command: updating.update(self, command),
        }

    @property
    def busy(self) -> bool:
        return self._running > 0

    def daemon(self, timeout_s: float = 60) -> Daemon | None:
        config = self.config
        if not config.team_lead_url:
            return None
        return Daemon(config.team_lead_url, config.token, config.certificate, timeout_s)

    def description(self) -> Message:
        return {
            "hostname": socket.gethostname(),
            "tags": self.config.tags,
            "version": version(),
            "build": build(),
            "platform": f"{platform.system()} {platform.release()} {platform.machine()}",
            "python": platform.python_version(),
            "folder": str(self.kernels.folder),
            "display": popups.has_display(),
        }

    def heartbeat(self) -> Message:
        return {"instance": self.instance, "problems": self._sources.problems()}

    def emit(self, event: Mapping[str, Any]) -> None:
        outbox.emit(self.home, event)
        self.outboxes[EVENTS].filled.set()

    def take(self, command: Message) -> None:
        """Start on a command and return. One that has come before is not carried out again."""
        if command["type"] == "welcome":
            self.lease_s = command["lease_s"]
            spared = tuple(command.get("spared", ()))
            self.kernels.keep_only(command["kernels"], among=DAEMONS_KERNEL, spared=spared)
        elif command["type"] == "watch":
            self._sources.follow(command["profiles"])
        else:
            with self._lock:
                key = command.get("id") or secrets.token_hex(16)
                if key in self._seen or self.stopping.is_set():
                    return
                self._seen[key] = None
                if len(self._seen) > _REMEMBERED:
                    self._seen.popitem(last=False)
                self._running += 1
            threading.Thread(target=self._carry_out, args=[command], daemon=True).start()

    def restart_when_idle(self) -> None:
        self._restart_wanted = True

    def stop(self, exit_code: int = 0) -> None:
        if not self.stopping.is_set():
            self.exit_code = exit_code
            self.stopping.set()

    def wait(self) -> None:
        """Until it is told to stop, or may restart."""
        idle_after: str | None = None
        while not self.stopping.wait(_SIGNAL_CHECK_S):
            with self._lock:
                # A command that is on its way would be lost, so it waits for a lull.
                latest = next(reversed(self._seen), "")
                idle = not (self.busy or self.kernels.in_a_pipeline)
                wanted = self._restart_wanted or roles.successor(self.home).pid()
                if wanted and idle and idle_after == latest:
                    self.stop(RESTART)
                idle_after = latest if idle else None

    def close(self) -> None:
        """End all that it has started."""
        self.stop()
        self._sources.stop()
        self.kernels.end_all()
        # After a restart it is the next process that speaks, and a run may go on there.
        if self.exit_code == 0:
            roles.wait_for(lambda: not self.busy, _LAST_RESULTS_S, every_s=0.01)
            for say_goodbye in self.goodbyes:
                say_goodbye()

    def log_tail(self, lines: int) -> str:
        with self.home.log.open(encoding="utf-8", errors="replace") as log:
            return "".join(collections.deque(log, max(min(lines, _MOST_LINES), 0)))

    def _carry_out(self, command: Message) -> None:
        try:
            result = self._result_of(command)
            # A kernel that dies of this runner's own end says nothing about its code.
            if "id" in command and not (self.stopping.is_set() and _tells_of_a_death(result)):
                self._send(command, result)
        except RunnerError as error:
            logger.error("A result was lost, so the runner starts again. %s", error)
            self.stop(RESTART)
        finally:
            with self._lock:
                self._running -= 1

    def _result_of(self, command: Message) -> Message:
        handler = self._handlers.get(command["type"])
        if handler is None:
            return {"error": f"This runner has no {command['type']}. Run `emerge runner-deploy`."}
        try:
            return handler(command)
        except RunnerError as error:
            logger.warning("%s", error)
            return {"error": str(error)}
        except Exception as error:
            # The daemon must get an answer, or its caller would wait out the whole time limit.
            logger.exception("A %s command failed", command["type"])
            return {"error": f"The runner failed with {type(error).__name__}. See its log."}

    def _send(self, command: Message, result: Message) -> None:
        envelope = {"id": command["id"], "about": command.get("about")}
        message = json.dumps({**envelope, "result": result}).encode()
        if len(message) > LARGEST_DELIVERY // 2:
            too_large = {"error": "The result is too large to send."}
            message = json.dumps({**envelope, "result": too_large}).encode()
        self.outboxes[RESULTS].put(message)


def serve(home: Home) -> int:
    config = home.load()
    if not (config.team_lead_url or config.listen):
        raise RunnerError(
            f"{home.config} names no daemon to dial and no address to listen on. Paste the line "
            "from the cockpit's Add runner page, or start it with --port."
        )
    if not config.token:
        raise RunnerError(f"{home.config} holds no token, and a runner does not work without one.")
    _keep_a_log(home)
    service = Service(home, config)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: service.stop())
    with contextlib.ExitStack() as stack:
        stack.callback(service.close)
        try:
            if config.listen:
                Listener(service).start()
            if config.team_lead_url:
                uplink = Uplink(service, revoked=lambda: service.stop(REVOKED))
                uplink.start()
                # First of all, so that the daemon refuses new work and does not lose it.
                stack.callback(uplink.hang_up)
        except RunnerError as error:
            logger.error("%s", error)
            raise
        logger.info("Started, with kernels in %s.", service.kernels.folder)
        service.wait()
    logger.info("Stopped.")
    return service.exit_code


def _tells_of_a_death(result: Message) -> bool:
    return bool(result.get("reply", {}).get("died"))


def _keep_a_log(home: Home) -> None:
    home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    file = logging.handlers.RotatingFileHandler(
        home.log, maxBytes=_LOG_BYTES, backupCount=1, encoding="utf-8", errors="backslashreplace"
    )
    line = "%(asctime)s %(levelname)s %(message)s"
    logging.basicConfig(level=logging.INFO, format=line, handlers=[file])
