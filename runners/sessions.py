"""Each caller's lasting kernel: starting it, saving its names and bringing them back."""

import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from django.db import transaction

from journal.errors import ConflictError
from journal.redaction import holds_secret, secrets_in
from runners import kernels
from runners.errors import OfflineError
from runners.models import SavedName, Session
from runners.places import Place
from runners.replies import Reply

Status = Literal["busy", "idle", "ended"]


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
    def __init__(self, caller: str) -> None:
        self.lock = threading.Lock()
        self.process: kernels.Kernel | None = None
        self._caller = caller
        # Those seen in this session, so that a copy under a harmless name is known too.
        self._secrets: set[str] = set()

    def execute(self, place: Place, code: Code) -> tuple[Reply, Restart | None]:
        restart = None
        if self.process is None or not self.process.usable or self.process.place != place:
            restart = self._start(place)
        reply = self._send(code)
        if reply.died and not reply.ran:
            # Only asking shows that a kernel on a runner has gone since its last call.
            restart, reply = self._start(place), self._send(code)
        if reply.died and reply.failure:
            reply.failure.summary += (
                " The next call gets a new kernel, with the names as they were before this one."
            )
        self._secrets |= secrets_in(f"{code.text}\n{code.args!r}" if code.args else code.text)
        if reply.checkpoint:
            self._save(reply.checkpoint)
        reply.secrets = frozenset(self._secrets)
        return reply, restart

    def end(self) -> None:
        if self.process:
            self.process.end()
            self.process = None

    def _send(self, code: Code) -> Reply:
        assert self.process
        return self.process.request(
            "exec",
            code=code.text,
            path=code.path,
            args=code.args,
            result_var=code.result_var,
            replay=code.replay,
        )

    def _start(self, place: Place) -> Restart | None:
        self.end()
        self._session, _ = Session.objects.get_or_create(
            caller=self._caller, profile=place.profile, folder=str(place.folder)
        )
        self.process = kernels.start(place)
        saved = dict(self._session.names.values_list("name", "entry"))
        if not saved:
            return None
        reply = self.process.request("restore", saved=saved)
        lost = reply.lost
        if reply.cut_off and reply.failure:
            raise OfflineError(f"{reply.failure.summary} Nothing ran.")
        if reply.died:
            # An import that kills the process must not make the session unusable for good.
            lost, self.process = sorted(saved), kernels.start(place)
        self._session.names.filter(name__in=lost).delete()
        return Restart(kept=sorted(saved.keys() - lost), lost=lost)

    def _save(self, checkpoint: dict[str, dict[str, Any] | None]) -> None:
        entries = {name: entry for name, entry in checkpoint.items() if entry is not None}
        # Searching a large value takes a while, so it is done before the database is locked.
        telling = {
            name: secrets_in(f"{name} = {entry['literal']}")
            for name, entry in entries.items()
            if entry["literal"]
        }
        self._secrets.update(*telling.values())
        rows = [
            SavedName(
                session=self._session,
                name=name,
                entry=self._without_secrets(entry, telling=bool(telling.get(name))),
            )
            for name, entry in entries.items()
            if not self._is_secret(name)
        ]
        with transaction.atomic():
            if gone := checkpoint.keys() - entries.keys():
                self._session.names.filter(name__in=gone).delete()
            SavedName.objects.bulk_create(
                rows,
                update_conflicts=True,
                unique_fields=["session", "name"],
                update_fields=["entry"],
            )

    def _without_secrets(self, entry: dict[str, Any], *, telling: bool) -> dict[str, Any]:
        """A value that holds a secret comes back only if its statement reads the environment."""
        literal, source = entry["literal"] or "", entry["source"]
        if self._is_secret(source):
            return {**entry, "source": "", "literal": None}
        if telling or self._repeats_a_secret(literal):
            return {**entry, "literal": None}
        return entry

    def _is_secret(self, text: str) -> bool:
        if not text or text.isidentifier():
            return False
        return holds_secret(text) or self._repeats_a_secret(text)

    def _repeats_a_secret(self, text: str) -> bool:
        return any(secret in text or repr(secret)[1:-1] in text for secret in self._secrets)


_kernels: dict[tuple[str, str, Path], _Kernel] = {}
_kernels_lock = threading.Lock()


def execute(caller: str, place: Place, code: Code) -> tuple[Reply, Restart | None]:
    """Run code in the caller's kernel. Calls of one caller take turns."""
    key = (caller, place.profile, place.folder)
    while True:
        with _kernels_lock:
            kernel = _kernels.get(key)
            if kernel is None:
                kernel = _kernels[key] = _Kernel(caller)
        with kernel.lock:
            if _kernels.get(key) is kernel:
                return kernel.execute(place, code)


def end(caller: str) -> None:
    """End the idle kernels of a caller and of its subagents. Their saved names stay."""
    evict(0, of=caller)


def evict(idle_s: float, *, of: str | None = None) -> None:
    """End the kernels that have been idle for this long."""
    for key, kernel in _kernels.copy().items():
        meant = of is None or _belongs(key[0], of)
        if meant and kernel.lock.acquire(blocking=False):
            try:
                if not kernel.process or time.monotonic() - kernel.process.used_at >= idle_s:
                    kernel.end()
                    _kernels.pop(key, None)
            finally:
                kernel.lock.release()


def status_of(session: Session) -> Status:
    kernel = _kernels.get((session.caller, session.profile, Path(session.folder)))
    if kernel and kernel.lock.locked():
        return "busy"
    return "idle" if kernel and (process := kernel.process) and process.usable else "ended"


def reset(caller: str) -> None:
    """End the kernels of a caller and of its subagents, and forget their names. All or none."""
    with ExitStack() as held:
        # No kernel may start from the saved names while they are being forgotten.
        with _kernels_lock:
            meant = {key: k for key, k in _kernels.copy().items() if _belongs(key[0], caller)}
            for (_, _, folder), kernel in meant.items():
                if not kernel.lock.acquire(blocking=False):
                    raise ConflictError(
                        f"Code is still running in this session's kernel in {folder}, so nothing "
                        "was reset. Try again once it has finished."
                    )
                held.callback(kernel.lock.release)
            near = Session.objects.filter(caller__startswith=caller)
            own = [session for session in near if _belongs(session.caller, caller)]
            SavedName.objects.filter(session__in=own).delete()
            for key in meant:
                _kernels.pop(key, None)
        for kernel in meant.values():
            kernel.end()


def _belongs(agent: str, caller: str) -> bool:
    return f"{agent}/".startswith(f"{caller}/")
