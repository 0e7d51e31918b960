"""What the hub tells every door."""

from collections.abc import Iterable
from datetime import datetime

from pydantic import BaseModel

from connectors.models import Conflict, ConflictStatus, Hub
from journal.errors import ConflictError
from pipelines.models import Origin, Version


class Remarks(BaseModel):
    """What stays as it is until somebody acts."""

    # Files that were not pushed because they hold a secret.
    held_back: list[str] = []
    # Files that could not be read, or were refused.
    problems: list[str] = []
    # What went wrong for teammates.
    warnings: list[str] = []
    # Pipelines that differ from the hub's, and why they stay so.
    unshared: list[str] = []

    @classmethod
    def together(cls, parts: Iterable["Remarks"]) -> "Remarks":
        whole = cls()
        for part in parts:
            for name, lines in part:
                setattr(whole, name, list(dict.fromkeys([*getattr(whole, name), *lines])))
        return whole


class ConflictEntry(BaseModel):
    conflict_id: str
    connector: str
    file: str
    summary: str
    status: str
    resolution: str | None
    ours_author: str
    ours_ts_ms: int | None
    theirs_author: str
    theirs_ts_ms: int | None
    theirs_warning: str

    @classmethod
    def of(cls, conflict: Conflict) -> "ConflictEntry":
        times = {"ours_ts_ms": _ms(conflict.ours_at), "theirs_ts_ms": _ms(conflict.theirs_at)}
        words = {"summary": conflict.summary, "resolution": conflict.resolution or None}
        return cls.model_validate(vars(conflict) | times | words)


class Settings(BaseModel):
    configured: bool
    remote: str = ""
    branch: str = ""
    author: str = ""
    selected_verticals: list[str] = []
    poll_interval_seconds: int = 0
    auto_approve: bool = False
    # The connectors that the hub held at the last sync.
    on_the_hub: list[str] = []

    @classmethod
    def of(cls, hub: Hub | None) -> "Settings":
        chosen = {"selected_verticals": hub.connectors} if hub else {}
        return cls.model_validate({"configured": bool(hub), **(vars(hub) if hub else {}), **chosen})


class Status(Settings, Remarks):
    last_sync_ms: int | None
    last_error: str
    pending_conflicts: int
    conflicts: list[ConflictEntry]
    skipped_conflicts: list[ConflictEntry]
    # Conflicts that are decided here, and not yet on the hub.
    awaiting_application: int
    awaiting_approval: list[str]
    queue_depth: int


class Moved(BaseModel):
    """Notes by their path, and pipelines by their signature."""

    pushed: list[str] = []
    pulled: list[str] = []
    merged: list[str] = []


class Synced(Status, Moved):
    triggered: list[str]


def configured() -> Hub:
    if hub := Hub.objects.first():
        return hub
    raise ConflictError(
        "There is no hub yet. Set one up with `emerge hub configure`, or with icc_hub."
    )


def status(hub: Hub | None, *, queue_depth: int = 0) -> Status:
    remarks = Remarks.together(Remarks(**each) for each in (hub.remarks if hub else {}).values())
    undecided = [ConflictEntry.of(c) for c in Conflict.objects.undecided().without_texts()]
    pending = [entry for entry in undecided if entry.status == ConflictStatus.PENDING]
    waiting = Version.objects.pending().filter(
        origin=Origin.HUB, intent__connector__in=hub.connectors if hub else []
    )
    return Status(
        **dict(Settings.of(hub)),
        **dict(remarks),
        last_sync_ms=_ms(hub.synced_at) if hub else None,
        last_error=hub.error if hub else "",
        pending_conflicts=len(pending),
        conflicts=pending,
        skipped_conflicts=[entry for entry in undecided if entry.status != ConflictStatus.PENDING],
        awaiting_application=Conflict.objects.filter(status=ConflictStatus.RESOLVED).count(),
        awaiting_approval=sorted(waiting.values_list("intent__signature", flat=True)),
        queue_depth=queue_depth,
    )


def _ms(moment: datetime | None) -> int | None:
    return int(moment.timestamp() * 1000) if moment else None
