"""The kernel's main loop."""

from __future__ import annotations

import contextlib
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import frames, operations
from .pipeline import PipelineRunner
from .session import Session
from .watch import Watch


def serve(reply_fd: int, end_mark: bytes) -> None:
    """Answer requests until standard input closes.

    Requests and replies use descriptors that users' code does not know, so nothing that it reads
    or prints can disturb them. `end_mark` follows each call's output on both output streams.
    """
    os.set_inheritable(reply_fd, False)
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(reply_fd, "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    outputs = {1: os.dup(1), 2: os.dup(2)}
    sys.argv[:] = [""]
    sys.path.insert(0, str(Path.cwd()))
    own_pid = os.getpid()

    watch = Watch()
    session, pipeline = Session(), PipelineRunner()
    handlers: dict[str, Callable[..., dict[str, Any]]] = {
        "exec": session.execute,
        "restore": session.restore,
        "load": pipeline.load,
        "call": pipeline.call,
        "unload": pipeline.unload,
        "shell": operations.shell,
        "http": operations.http,
    }
    streams = [_text_stream(fd) for fd in outputs]
    while (request := frames.receive(requests)) is not None:
        streams = [_text_stream(fd) if s.closed else s for fd, s in zip(outputs, streams)]
        sys.stdout, sys.stderr = streams
        reply = handlers[request.pop("op")](**request)
        if os.getpid() != own_pid:
            os._exit(0)
        for stream in (sys.stdout, sys.stderr, *streams):
            with contextlib.suppress(ValueError, OSError, AttributeError):
                stream.flush()
        for fd, original in outputs.items():
            os.dup2(original, fd)
            os.write(original, end_mark)
        frames.send(replies, {**reply, **watch.take()})
    session.close()
    os._exit(0)


def _text_stream(fd: int) -> io.TextIOWrapper:
    """Line buffering keeps print() in order with the output of child processes."""
    binary = os.fdopen(fd, "wb", closefd=False)
    return io.TextIOWrapper(binary, "utf-8", "backslashreplace", line_buffering=True)
