"""Each caller's lasting kernel: starting it, saving its names and bringing them back."""

import threading
import time
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction

from journal.redaction import holds_secret
from runners.models import SavedName, Session
from runners.places import Place
from runners.process import KernelProcess
from runners.replies import Reply


@dataclass(frozen=True)
class Code:
    text: str
    args: dict[str, Any] = field(default_factory=dict)
    result_var: str = ""
    # The file that the text came from, if any.
    path: str = ""
    # False keeps even its imports and definitions from running again after a restart.
    replay: bool = True


@dataclass(frozen=True)
class Restart:
    kept: list[str]
    lost: list[str]


class _Kernel:
    def __init__(self, caller: str, place: Place) -> None:
        self.lock = threading.Lock()
        self.process: KernelProcess | None = None
        self._caller, self._place = caller, place

    def execute(self, code: Code) -> tuple[Reply, Restart | None]:
        restart = None
        if self.process is None or not self.process.usable:
            restart = self._start()
        assert self.process
        reply = self.process.request(
            "exec",
            code=code.text,
            path=code.path,
            args=code.args,
            result_var=code.result_var,
            replay=code.replay,
        )
        if reply.checkpoint:
            self._save(reply.checkpoint)
        return reply, restart

    def end(self) -> None:
        if self.process:
            self.process.close()
            self.process.kill()
            self.process = None

    def _start(self) -> Restart | None:
        self.end()
        self._session, _ = Session.objects.get_or_create(
            caller=self._caller, profile=self._place.profile, folder=str(self._place.folder)
        )
        self.process = KernelProcess(self._place)
        saved = dict(self._session.names.values_list("name", "entry"))
        if not saved:
            return None
        reply = self.process.request("restore", saved=saved)
        lost = reply.lost
        if reply.died:
            # An import that kills the process must not make the session unusable for good.
            lost, self.process = sorted(saved), KernelProcess(self._place)
        self._session.names.filter(name__in=lost).delete()
        return Restart(kept=sorted(saved.keys() - lost), lost=lost)

    @transaction.atomic
    def _save(self, checkpoint: dict[str, dict[str, Any] | None]) -> None:
        if gone := [name for name, entry in checkpoint.items() if entry is None]:
            self._session.names.filter(name__in=gone).delete()
        SavedName.objects.bulk_create(
            [
                SavedName(session=self._session, name=name, entry=_without_secrets(name, entry))
                for name, entry in checkpoint.items()
                if entry is not None
            ],
            update_conflicts=True,
            unique_fields=["session", "name"],
            update_fields=["entry"],
        )


def _without_secrets(name: str, entry: dict[str, Any]) -> dict[str, Any]:
    """A name that holds a secret is not stored, so a restart reports it lost."""
    if holds_secret(f"{entry['source']}\n{name} = {entry['literal']}"):
        return {**entry, "source": "", "literal": None}
    return entry


_kernels: dict[tuple[str, Place], _Kernel] = {}
_kernels_lock = threading.Lock()


def execute(caller: str, place: Place, code: Code) -> tuple[Reply, Restart | None]:
    """Run code in the caller's kernel. Calls of one caller take turns."""
    while True:
        with _kernels_lock:
            kernel = _kernels.get((caller, place))
            if kernel is None:
                kernel = _kernels[caller, place] = _Kernel(caller, place)
        with kernel.lock:
            if _kernels.get((caller, place)) is kernel:
                return kernel.execute(code)


def evict(idle_s: float) -> None:
    """End the kernels that have been idle for this long."""
    for key, kernel in _kernels.copy().items():
        if kernel.lock.acquire(blocking=False):
            try:
                if not kernel.process or time.monotonic() - kernel.process.used_at >= idle_s:
                    kernel.end()
                    _kernels.pop(key, None)
            finally:
                kernel.lock.release()
