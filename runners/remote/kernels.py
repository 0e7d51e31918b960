"""The kernels on this machine, each under the id that its user gave it."""

from __future__ import annotations

import contextlib
import os
import secrets
import sys
import threading
from collections.abc import Callable, Collection
from pathlib import Path

from ..kernel.child import Child, Launch, Message, StartError, death
from . import reaping
from .home import Config, Home, RunnerError

_GONE = {**death("The Python process had ended before it was asked."), "ran": False}


class _Slot:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.child: Child | None = None
        self.in_a_pipeline = False


class Kernels:
    def __init__(self, home: Home, config: Config) -> None:
        self.folder = Path(config.folder).expanduser().absolute() if config.folder else home.work
        self._own_folder = not config.folder
        self._python = config.python or sys.executable
        self._advice = f"Check `python` and `folder` in {home.config}."
        self._environment = {**os.environ, "EMERGE_RUNNER_HOME": str(home.path)}
        self._environment.pop("EMERGE_RUNNER_TOKEN", None)
        self._mark = f"{secrets.token_hex(8)}/"
        self._reaper = reaping.stand_by(self._mark)
        self._slots: dict[str, _Slot] = {}

    @property
    def in_a_pipeline(self) -> bool:
        """A run is several requests, with any amount of time between its steps."""
        return any(slot.in_a_pipeline for slot in self._slots.copy().values())

    def answer(self, command: Message) -> Message:
        """Pass a request on. `fresh` says that a new process would do as well as the last."""
        slot = self._slots.setdefault(command["kernel"], _Slot())
        with slot.lock:
            if slot.child and not slot.child.usable:
                slot.child.end()
                slot.child = None
            if slot.child is None:
                if not command.get("fresh"):
                    return {"reply": _GONE, "usable": False}
                slot.child = self._start(command["stdout_bytes"], command["stderr_bytes"])
            child, request = slot.child, command["request"]
            slot.in_a_pipeline = request["op"] not in ("exec", "restore", "unload")
            reply = child.exchange(request, command["timeout_s"])
            for event in reply.get("events", ()):
                # A reply may reach the daemon twice, as when that restarts.
                event["message_id"] = event.get("message_id") or secrets.token_hex(16)
            # Finding out takes a look at every process, and matters only for reusing a worker.
            alone = request["op"] == "unload" and child.alone
            return {
                "reply": reply,
                "usable": child.usable,
                "alone": alone,
                "folder": str(self.folder),
            }

    def release(self, command: Message) -> Message:
        self._drop(command["kernel"], Child.close if command.get("gently") else Child.end)
        return {}

    def keep_only(
        self, wanted: Collection[str], *, among: str, spared: tuple[str, ...] = ()
    ) -> None:
        """End the others whose ids start so, each once it has finished what it is doing.

        Those whose ids start with one of `spared` are other daemons'.
        """
        for name in [name for name in self._slots.copy() if name.startswith(among)]:
            if name not in wanted and not name.startswith(spared):
                threading.Thread(target=self._drop, args=[name, Child.end], daemon=True).start()

    def end_all(self) -> None:
        for name, slot in self._slots.copy().items():
            if slot.child and slot.lock.locked():
                slot.child.kill()
            self._drop(name, Child.end)
        if self._reaper:
            self._reaper.communicate()

    def _drop(self, name: str, ending: Callable[[Child], None]) -> None:
        if slot := self._slots.pop(name, None):
            with slot.lock:
                if slot.child:
                    ending(slot.child)

    def _start(self, stdout_bytes: int, stderr_bytes: int) -> Child:
        if self._own_folder:
            # Starting the kernel names the cause.
            with contextlib.suppress(OSError):
                self.folder.mkdir(parents=True, exist_ok=True)
        launch = Launch(
            self._python,
            self.folder,
            self._environment,
            self._mark,
            stdout_bytes,
            stderr_bytes,
            self._advice,
        )
        try:
            return Child(launch, reaping)
        except StartError as error:
            raise RunnerError(str(error)) from None
