"""What the doors show of the sync."""

import datetime

from pydantic import BaseModel

from journal.errors import NotFoundError
from memory.models.sync import Link
from memory.profile.reports import Change


class Conflict(BaseModel):
    # The generation that both sides last had, if any, and the other machine's.
    base: str
    their_generation: str
    # What each side has changed since, and the other has not.
    ours: list[Change]
    theirs: list[Change]
    # The rules that the other machine leaves out for a no.
    heeded: list[str]


class Status(BaseModel):
    configured: bool = False
    remote: str = ""
    branch: str = ""
    poll_interval_seconds: int | None = None
    last_sync: datetime.datetime | None = None
    # Why the last try failed.
    error: str = ""
    conflict: Conflict | None = None


class Synced(Status):
    # Whether anything changed here, and on the remote.
    pulled: bool = False
    pushed: bool = False


def status() -> Status:
    if (link := Link.objects.first()) is None:
        return Status()
    return Status(
        configured=True,
        remote=link.remote,
        branch=link.branch,
        poll_interval_seconds=link.poll_interval_seconds,
        last_sync=link.synced_at,
        error=link.error,
        conflict=link.conflict,
    )


def configured() -> Link:
    if (link := Link.objects.first()) is None:
        raise NotFoundError(
            "The profile is not synced. Run `emerge profile sync init --remote URL` on your first "
            "machine, and `emerge profile sync join --remote URL` on the others."
        )
    return link
