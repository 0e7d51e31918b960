"""The kernel's main loop."""

from __future__ import annotations

import contextlib
import faulthandler
import io
import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import emitting, files, frames, operations
from .pipeline import PipelineRunner
from .session import Session
from .watch import Watch

# How long the daemon's reaper gets to find this process, and through it its descendants.
_REAPING_S = 3


def serve(reply_fd: int, end_mark: bytes) -> None:
    """Answer requests until one says `close`, or the daemon has gone.

    Requests and replies use descriptors that users' code does not know, so nothing that it reads
    or prints can disturb them. `end_mark` follows each call's output on both output streams.
    """
    if sys.platform == "win32":
        import msvcrt

        reply_fd = msvcrt.open_osfhandle(reply_fd, 0)
    os.set_inheritable(reply_fd, False)
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(reply_fd, "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    streams = _Streams(end_mark)
    sys.argv[:] = [""]
    sys.path.insert(0, str(Path.cwd()))
    # No __pycache__ appears in the project, and none can hide an edit made within the second.
    sys.dont_write_bytecode = True
    own_pid = os.getpid()

    emitting.offer()
    watch = Watch()
    session, pipeline = Session(watch), PipelineRunner(watch)
    handlers: dict[str, Callable[..., dict[str, Any]]] = {
        "exec": session.execute,
        "restore": session.restore,
        "load": pipeline.load,
        "call": pipeline.call,
        "unload": pipeline.unload,
        "shell": operations.shell,
        "bash": operations.bash,
        "files": files.answer,
        "script": pipeline.script,
        "http": operations.http,
        "variables": operations.variables,
    }
    while (request := frames.receive(requests)) is not None and request["op"] != "close":
        reply = handlers[request.pop("op")](**request)
        if os.getpid() != own_pid:
            streams.flush()
            os._exit(0)
        reply.update(watch.take(), events=emitting.take())
        streams.flush()
        with contextlib.suppress(BrokenPipeError):
            streams.end_call()
            frames.send(replies, reply)
    session.close()
    if request is None and sys.platform != "win32":
        time.sleep(_REAPING_S)
        os.killpg(own_pid, signal.SIGKILL)
    os._exit(0)


class _Streams:
    """The standard streams, put in order after each call, whatever it did to them."""

    def __init__(self, end_mark: bytes) -> None:
        self._end_mark = end_mark
        self._originals = {fd: os.dup(fd) for fd in (0, 1, 2)}
        faulthandler.enable(self._originals[2], all_threads=False)
        self._renew()

    def flush(self) -> None:
        for stream in (sys.stdout, sys.stderr, *self._ours, sys.__stdout__, sys.__stderr__):
            with contextlib.suppress(Exception):
                if stream is not None:
                    stream.flush()

    def end_call(self) -> None:
        # A wrapper that the code made closes what it wraps once it is dropped, so that comes first.
        sys.stdin, sys.stdout, sys.stderr = sys.__stdin__, sys.__stdout__, sys.__stderr__
        for fd, original in self._originals.items():
            if sys.platform != "win32":
                os.set_blocking(original, True)
            os.dup2(original, fd)
        self._renew()
        for fd in (1, 2):
            os.write(fd, self._end_mark)

    def _renew(self) -> None:
        """Line buffering keeps print() in order with the output of child processes."""
        self._ours = [
            io.TextIOWrapper(
                os.fdopen(fd, "wb", closefd=False),
                "utf-8",
                "backslashreplace",
                newline="\n",
                line_buffering=True,
            )
            for fd in (1, 2)
        ]
        sys.stdin = os.fdopen(0, encoding="utf-8", closefd=False)
        sys.stdout, sys.stderr = self._ours
