"""The checks behind /health/deep. Each returns what it found, or raises what is wrong."""

import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import connection, transaction
from django.utils import timezone

from emerge_site.monitoring.attempts import Attempt
from journal import cluster, worker
from journal.errors import EmergeError
from journal.models import Event
from journal.redaction import redact
from runners import capacity
from runners.places import Caller
from runners.process import KernelProcess

_LEAST_FREE_BYTES = 256 * 2**20
# A kernel costs a tenth of a second, so one that worked speaks for this long.
_KERNEL_TRUSTED_S = 30


@dataclass(frozen=True)
class Finding:
    ok: bool
    detail: str
    ms: int


def examine(patience_s: float) -> dict[str, Finding]:
    """All checks run side by side. One that has not ended in time has failed."""
    started = {name: check.start() for name, check in _CHECKS.items()}
    wait(started.values(), patience_s)
    return {name: _finding(_CHECKS[name], each, patience_s) for name, each in started.items()}


def _finding(check: Attempt[str], outcome: Future[str], patience_s: float) -> Finding:
    if not outcome.done():
        return Finding(False, f"It did not end within {patience_s:g} s.", round(patience_s * 1000))
    error, ms = outcome.exception(), round(check.seconds * 1000)
    if error is None:
        return Finding(True, outcome.result(), ms)
    cause = str(error) if isinstance(error, EmergeError) else f"{type(error).__name__}: {error}"
    return Finding(False, " ".join(redact(cause).split()), ms)


def _database_read() -> str:
    Event.objects.order_by("-pk").values_list("pk").first()
    return f"{connection.display_name} answers."


def _database_write() -> str:
    """It commits, since a full disk shows no sooner, and it leaves no row behind."""
    with transaction.atomic():
        key = f"health-{secrets.token_hex(8)}"
        Session.objects.create(session_key=key, expire_date=timezone.now()).delete()
    return "A change was committed."


def _disk() -> str:
    free = shutil.disk_usage(settings.EMERGE_HOME).free
    found = f"{free / 2**20:,.0f} MiB are free in {settings.EMERGE_HOME}."
    if free < _LEAST_FREE_BYTES:
        raise EmergeError(f"Only {found} Make room, or keep fewer runs and uploads.")
    _write_in(settings.EMERGE_HOME)
    return found


def _connector_folder() -> str:
    root: Path = settings.EMERGE_CONNECTOR_ROOT
    # A root outside the home is made along with its first pipeline.
    if not os.path.lexists(root) and root.parent != settings.EMERGE_HOME:
        _write_in(root.parent)
        return f"{root} can be made."
    next(root.iterdir(), None)
    _write_in(root)
    return f"{root} can be read and written."


def _write_in(folder: Path) -> None:
    with tempfile.TemporaryFile(dir=folder, prefix=".health-", buffering=0) as file:
        file.write(b"health")


def _job_worker() -> str:
    if trouble := worker.trouble():
        raise EmergeError(trouble)
    return "It is taking jobs."


def _cluster() -> str:
    if trouble := cluster.trouble():
        raise EmergeError(trouble)
    members = ", ".join(cluster.members())
    return f"It hears {members}." if members else "It serves alone."


class _Kernel:
    def __init__(self) -> None:
        self._found, self._trusted_until = "", 0.0

    def __call__(self) -> str:
        if time.monotonic() < self._trusted_until:
            return self._found
        # One more would end somebody's idle kernel.
        if len(capacity.live()) >= settings.EMERGE_MAX_KERNELS:
            return "As many are live as EMERGE_MAX_KERNELS allows, so none was started."
        place = Caller("health", settings.EMERGE_HOME).here()
        kernel = KernelProcess(place)
        try:
            code = {"code": "1", "path": "", "args": {}, "result_var": "", "replay": False}
            reply = kernel.request("exec", timeout_s=_KERNEL_TRUSTED_S, **code)
        finally:
            kernel.end()
        if reply.failure:
            raise EmergeError(f"A kernel of {place.python} failed: {reply.failure.summary}")
        self._found = f"{place.python} ran code."
        self._trusted_until = time.monotonic() + _KERNEL_TRUSTED_S
        return self._found


_WORK: dict[str, Callable[[], str]] = {
    "database_read": _database_read,
    "database_write": _database_write,
    "disk": _disk,
    "connector_folder": _connector_folder,
    "job_worker": _job_worker,
    "kernel": _Kernel(),
    "cluster": _cluster,
}
_CHECKS = {name: Attempt(work) for name, work in _WORK.items()}
