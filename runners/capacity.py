"""Caps on how many kernels live on the daemon's machine, and on each one's memory."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Protocol

import psutil
from django.conf import settings

from runners.errors import CannotStartError
from runners.signals import room_needed


class Tenant(Protocol):
    @property
    def pid(self) -> int | None:
        """None once it has ended."""

    @property
    def may_have_children(self) -> bool: ...

    def kill_for(self, reason: str) -> None: ...


_lock = threading.Lock()
_starting: set[Tenant] = set()
_started: set[Tenant] = set()


def live() -> list[Tenant]:
    _started.difference_update([each for each in _started.copy() if each.pid is None])
    return list(_started)


@contextlib.contextmanager
def admitting(tenant: Tenant) -> Iterator[None]:
    """Hold a place for it while it starts. An idle one is ended if there is none."""
    while not _is_admitted(tenant):
        if not any(made for _, made in room_needed.send(None)):
            raise CannotStartError(
                f"All {settings.EMERGE_MAX_KERNELS} kernels that EMERGE_MAX_KERNELS allows are "
                "busy, so nothing ran. Try again when one has finished."
            )
    try:
        yield
        _started.add(tenant)
    finally:
        with _lock:
            _starting.discard(tenant)


def end_the_greedy() -> None:
    limit = settings.EMERGE_KERNEL_MEMORY_BYTES or psutil.virtual_memory().total // 2
    for tenant in live():
        with contextlib.suppress(psutil.Error):
            if (used := _bytes_of(tenant, limit)) > limit:
                tenant.kill_for(
                    f"The code held {used / 2**20:,.0f} MiB of memory, so it was killed with all "
                    "that it had started. EMERGE_KERNEL_MEMORY_BYTES allows "
                    f"{limit / 2**20:,.0f} MiB."
                )


def _is_admitted(tenant: Tenant) -> bool:
    with _lock:
        if len(_starting.union(live())) >= settings.EMERGE_MAX_KERNELS:
            return False
        _starting.add(tenant)
        return True


def _bytes_of(tenant: Tenant, limit: int) -> int:
    if (pid := tenant.pid) is None:
        return 0
    own = psutil.Process(pid)
    tree = [own, *own.children(recursive=True)] if tenant.may_have_children else [own]
    resident: int = sum(process.memory_info().rss for process in tree)
    if resident <= limit or len(tree) == 1:
        return resident
    # Slower, but it does not count again what forked processes share.
    exact = [process.memory_full_info() for process in tree]
    return sum(getattr(each, "pss", each.uss) for each in exact)
