"""Showing the daemon's questions to the operator.

Each window is a process: Tk needs a main thread on macOS, and its crash must not end the runner.
"""

from __future__ import annotations

import base64
import importlib.util
import json
import os
import subprocess
import sys
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from .client import Daemon
from .home import RunnerError

if TYPE_CHECKING:
    from .service import Service

_WINDOW = Path(__file__).with_name("popup_window.py")
_MOST_WINDOWS = 6
_UPLOAD_MAX_BYTES = 50 * 2**20
# A window closes itself on time. This is for one that hangs.
_PATIENCE_S = 5

_lock = threading.Lock()
_slots_in_use: dict[bool, set[int]] = {True: set(), False: set()}


def has_display() -> bool:
    if not all(importlib.util.find_spec(name) for name in ("tkinter", "_tkinter")):
        return False
    if sys.platform == "win32":
        import ctypes

        # Services and SSH commands run in session 0, whose windows nobody sees.
        session = ctypes.c_ulong()
        ctypes.windll.kernel32.ProcessIdToSessionId(os.getpid(), ctypes.byref(session))
        return session.value != 0
    if sys.platform == "darwin":
        return "SSH_CONNECTION" not in os.environ
    return bool(os.environ.get("DISPLAY"))


def notify(service: Service, command: dict[str, Any]) -> dict[str, Any]:
    """The `action` is answered, dismissed, timed_out, or unshown with the reason in `error`."""
    spec = command.get("ui_spec")
    if not isinstance(spec, dict):
        raise RunnerError("A popup needs ui_spec, an object with its type, title and body.")
    limit = command.get("upload_max_bytes", _UPLOAD_MAX_BYTES)
    try:
        if not has_display():
            raise RunnerError("The runner has no display, or its Python has no tkinter.")
        with _slot(spec.get("type") == "toast") as slot:
            result = _show({**spec, "slot": slot, "upload_max_bytes": limit})
    except (RunnerError, OSError) as error:
        return {"action": "unshown", "value": "", "error": str(error)}
    paths = [Path(path) for path in result.pop("paths", [])]
    return {**result, **_attach(service.daemon(), paths, limit)} if paths else result


@contextmanager
def _slot(is_toast: bool) -> Iterator[int]:
    """A place on the screen, so that one window does not hide another."""
    in_use = _slots_in_use[is_toast]
    with _lock:
        slot = min(set(range(_MOST_WINDOWS + 1)) - in_use)
        if slot == _MOST_WINDOWS:
            raise RunnerError(f"The runner's screen has {_MOST_WINDOWS} popups already.")
        in_use.add(slot)
    try:
        yield slot
    finally:
        with _lock:
            in_use.discard(slot)


def _show(spec: dict[str, Any]) -> dict[str, Any]:
    timeout_s = spec.setdefault("timeout_s", 30)
    if not isinstance(timeout_s, (int, float)) or not 0 < timeout_s <= 3600:
        raise RunnerError("timeout_s must be a number of seconds, up to 3600.")
    with subprocess.Popen(
        [sys.executable, "-I", str(_WINDOW)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ) as window:
        assert window.stdin and window.stdout
        reaper = threading.Timer(timeout_s + _PATIENCE_S, window.kill)
        reaper.daemon = True
        reaper.start()
        try:
            # The pipe stays open: when it closes, the window knows that the runner is gone.
            window.stdin.write(json.dumps(spec).encode() + b"\n")
            window.stdin.flush()
            lines = window.stdout.read().decode(errors="replace").splitlines()
        finally:
            reaper.cancel()
    for line in reversed(lines):
        with suppress(ValueError):
            if isinstance(result := json.loads(line), dict):
                return result
    cause = lines[-1][:300] if lines else f"it ended with {window.returncode}"
    raise RunnerError(f"The window could not be shown: {cause}")


def _attach(daemon: Daemon | None, paths: list[Path], limit: int) -> dict[str, Any]:
    """A file that fails is named, and does not cost the operator the rest of the answer."""
    attachments, files, problems = [], [], []
    for path in paths:
        try:
            with path.open("rb") as file:
                data = file.read(limit + 1)
            if len(data) > limit:
                raise RunnerError(f"It is over the limit of {limit} bytes.")
            if daemon:
                attachments.append(_upload(daemon, path.name, data))
            else:
                files.append({"name": path.name, "data": base64.b64encode(data).decode()})
        except (RunnerError, OSError) as error:
            problems.append(f"{path.name!r} could not be attached: {error}")
    return {"attachments": attachments, "files": files, "error": " ".join(problems)}


def _upload(daemon: Daemon, name: str, data: bytes) -> Any:
    boundary = uuid.uuid4().hex
    head = (
        f"--{boundary}\r\nContent-Disposition: form-data; name=file; "
        f"filename*=UTF-8''{quote(name, safe='', errors='replace')}\r\n\r\n"
    )
    body = b"".join([head.encode(), data, f"\r\n--{boundary}--\r\n".encode()])
    headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
    return json.loads(daemon.request("POST", "/runner/upload", body, headers))
