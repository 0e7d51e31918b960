"""Each caller's lasting kernel: starting it, saving its names and bringing them back."""

import json
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from django.db import connection, transaction

from journal import cluster
from journal.errors import ConflictError
from journal.redaction import holds_secret, secrets_in
from runners import kernels, remote_kernel
from runners.errors import OfflineError
from runners.models import SavedName, Session
from runners.places import Place
from runners.process import KernelProcess
from runners.replies import Failure, Reply

Status = Literal["busy", "idle", "ended"]
DAEMON_LOST = "DaemonLost"
# Nearly every call runs this, and the ORM would take longer to build it than to run it.
_SAVE = """
INSERT INTO runners_savedname (session_id, name, entry) VALUES (%s, %s, %s)
ON CONFLICT (session_id, name) DO UPDATE SET entry = excluded.entry
"""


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
        self._tenure = 0
        # Those seen in this session, so that a copy under a harmless name is known too.
        self._secrets: set[str] = set()

    def execute(self, place: Place, code: Code, tenure: int) -> tuple[Reply, Restart | None]:
        if tenure != self._tenure:
            # Another daemon has had the session since, so these variables are out of date.
            self.end()
        restart, self._tenure = None, tenure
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
        kept = [
            (name, json.dumps(self._without_secrets(entry, telling=bool(telling.get(name)))))
            for name, entry in entries.items()
            if not self._is_secret(name)
        ]
        with transaction.atomic(), connection.cursor() as cursor:
            if gone := checkpoint.keys() - entries.keys():
                self._session.names.filter(name__in=gone).delete()
            cursor.executemany(_SAVE, [(self._session.pk, *each) for each in kept])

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


# The caller, the target profile and the folder.
_Key = tuple[str, str, Path]
_kernels: dict[_Key, _Kernel] = {}
_kernels_lock = threading.Lock()


def execute(caller: str, place: Place, code: Code) -> tuple[Reply, Restart | None]:
    """Run code in the caller's kernel, whichever daemon has it. Calls of one caller take turns."""
    if not cluster.is_joined():
        return _execute_here(caller, place, code)
    daemon, tenure = _holder_of(caller, place)
    try:
        sent = (caller, replace(place, shell=None), code, tenure, remote_kernel.subject())
        return _execute_for_another.at(daemon, *sent)
    except cluster.UnreachableError as error:
        raise OfflineError(f"{error} It has this session's kernel, so nothing ran.") from None
    except cluster.CutOffError as error:
        lost = Failure(kind=DAEMON_LOST, summary=f"{error} It had this session's kernel.")
        return Reply(died=True, cut_off=True, failure=lost), None


def _holder_of(caller: str, place: Place) -> tuple[int, int]:
    """The daemon and its tenure. This one takes the session if it has none that is alive."""
    named = {"caller": caller, "profile": place.profile, "folder": str(place.folder)}
    while True:
        row, _ = Session.objects.get_or_create(**named, defaults={"daemon": cluster.ID})
        if row.daemon and (row.daemon == cluster.ID or row.daemon in cluster.alive()):
            return row.daemon, row.tenure
        unchanged = Session.objects.filter(pk=row.pk, tenure=row.tenure)
        unchanged.update(daemon=cluster.ID, tenure=row.tenure + 1)


@cluster.shared
def _execute_for_another(
    caller: str, place: Place, code: Code, tenure: int, subject: str
) -> tuple[Reply, Restart | None]:
    with remote_kernel.on_behalf_of(subject):
        return _execute_here(caller, place, code, tenure)


def _execute_here(
    caller: str, place: Place, code: Code, tenure: int = 0
) -> tuple[Reply, Restart | None]:
    key = (caller, place.profile, place.folder)
    while True:
        with _kernels_lock:
            kernel = _kernels.get(key)
            if kernel is None:
                kernel = _kernels[key] = _Kernel(caller)
        with kernel.lock:
            if _kernels.get(key) is kernel:
                return kernel.execute(place, code, tenure)


def end(caller: str) -> None:
    """End the idle kernels of a caller and of its subagents. Their saved names stay."""
    evict(0, of=caller)
    evict.at_others(0, of=caller)


@cluster.shared
def evict(idle_s: float, *, of: str | None = None) -> None:
    """End the kernels that have been idle for this long."""
    for key, kernel in _kernels.copy().items():
        if of is None or _belongs(key[0], of):
            _end_if_idle(key, kernel, idle_s)


def evict_oldest() -> bool:
    """End the kernel on this machine that has been idle longest. False if all are busy."""
    local = [
        (process.used_at, key, kernel)
        for key, kernel in _kernels.copy().items()
        if isinstance(process := kernel.process, KernelProcess)
    ]
    return any(_end_if_idle(key, kernel, 0) for _, key, kernel in sorted(local))


def _end_if_idle(key: _Key, kernel: _Kernel, idle_s: float) -> bool:
    if not kernel.lock.acquire(blocking=False):
        return False
    try:
        if kernel.process and time.monotonic() - kernel.process.used_at < idle_s:
            return False
        kernel.end()
        if _kernels.get(key) is kernel:
            del _kernels[key]
        return True
    finally:
        kernel.lock.release()


def status_of(session: Session) -> Status:
    if session.daemon and cluster.reachable(session.daemon):
        with suppress(cluster.UnreachableError, cluster.CutOffError):
            return _status_here.at(session.daemon, session)
    return _status_here(session)


@cluster.shared
def _status_here(session: Session) -> Status:
    kernel = _kernels.get((session.caller, session.profile, Path(session.folder)))
    if kernel and kernel.lock.locked():
        return "busy"
    return "idle" if kernel and (process := kernel.process) and process.usable else "ended"


def reset(caller: str) -> None:
    """End the kernels of a caller and of its subagents, and forget their names. All or none."""
    own = [row for row in _rows_of(caller) if row.daemon in cluster.others()]
    for row in own:
        # A daemon that cannot be reached raises here, before anything is forgotten.
        if row.daemon and _status_here.at(row.daemon, row) == "busy":
            raise _still_running(row.folder)
    for daemon in [cluster.ID, *{row.daemon for row in own if row.daemon}]:
        _reset_here.at(daemon, caller)


def _rows_of(caller: str) -> list[Session]:
    near = Session.objects.filter(caller__startswith=caller)
    return [session for session in near if _belongs(session.caller, caller)]


def _still_running(folder: Path | str) -> ConflictError:
    return ConflictError(
        f"Code is still running in this session's kernel in {folder}, so nothing was reset. Try "
        "again once it has finished."
    )


@cluster.shared
def _reset_here(caller: str) -> None:
    with ExitStack() as held:
        # No kernel may start from the saved names while they are being forgotten.
        with _kernels_lock:
            meant = {key: k for key, k in _kernels.copy().items() if _belongs(key[0], caller)}
            for (_, _, folder), kernel in meant.items():
                if not kernel.lock.acquire(blocking=False):
                    raise _still_running(folder)
                held.callback(kernel.lock.release)
            SavedName.objects.filter(session__in=_rows_of(caller)).delete()
            for key in meant:
                _kernels.pop(key, None)
        for kernel in meant.values():
            kernel.end()


def _belongs(agent: str, caller: str) -> bool:
    return f"{agent}/".startswith(f"{caller}/")


def live_count() -> int:
    return sum(1 for kernel in _kernels.copy().values() if kernel.process)
