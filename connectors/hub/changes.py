"""Telling cheaply whether anything here has changed that the hub should hear of."""

import contextlib
import os
import threading
from collections.abc import Collection

from django.conf import settings

from connectors.hub.exchange import ACTOR
from connectors.hub.snapshot import NOTES
from journal.models import Event

_KINDS = (
    *("stage_changed", "intent_deleted", "synthesis_needed", "hub_conflict_resolved"),
    *("version_activated", "version_rolled_back", "version_rejected", "version_withdrawn"),
    *("version_suspended", "version_reinstated"),
)

_lock = threading.Lock()
_read_up_to: int | None = None
# The id of each connector's newest such event.
_newest: dict[str, int] = {}


def stamp(connectors: Collection[str]) -> int:
    """Differs after a change to their notes, versions or stages."""
    global _read_up_to
    with _lock:
        log = Event.objects.notable()
        if _read_up_to is None:
            _read_up_to = log.order_by("pk").values_list("pk", flat=True).last() or 0
        for pk, kind, subject, actor in log.after(_read_up_to).values_list(
            "pk", "kind", "subject", "actor"
        ):
            _read_up_to = pk
            if kind in _KINDS and actor != ACTOR:
                _newest[subject.partition(".")[0]] = pk
        return hash(tuple((name, _newest.get(name), _of_notes(name)) for name in connectors))


def stamp_of_pipeline_files(connectors: Collection[str]) -> int:
    root = settings.EMERGE_CONNECTOR_ROOT
    return hash(tuple(_of_folder(f"{root}/{name}/pipelines") for name in connectors))


def _of_notes(connector: str) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = (settings.EMERGE_CONNECTOR_ROOT / connector / NOTES).stat()
        return status.st_ctime_ns, status.st_size
    return None


def _of_folder(folder: str) -> int:
    """This is half of an idle sync's time, and a name is looked up faster than a path."""
    try:
        return sum(
            os.lstat(name, dir_fd=opened).st_ctime_ns
            for _, _, names, opened in os.fwalk(f"{folder}/")
            for name in names
        )
    except OSError:
        return 0
