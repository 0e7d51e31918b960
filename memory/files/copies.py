"""Keeping installed copies current, so that a no sticks in them too."""

import uuid
from typing import Any, Literal

from django.db import transaction
from django.dispatch import receiver
from pydantic import BaseModel

from journal import events, jobs, worker
from journal.errors import ConflictError
from journal.models import Job
from memory.files import blocks, disk
from memory.files.blocks import Marked
from memory.files.targets import text_for
from memory.models.installations import Installation
from memory.models.profile import Profile
from memory.signals import profile_changed

REFRESH = "profile_copies"
_MOST_DIGESTS = 200


class Copy(BaseModel):
    target: str
    path: str
    file: str
    project: str
    state: Literal["current", "stale"]
    # Why it is stale, and what to do.
    reason: str


def listed() -> list[Copy]:
    return [
        Copy(
            target=record.target,
            path=record.path,
            file=record.file,
            project=record.project,
            state="stale" if (reason := _why_stale(record)) else "current",
            reason=reason,
        )
        for record in Installation.objects.all()
    ]


def holds(marked: Marked, text: str) -> bool:
    return blocks.with_lf(marked.block) == blocks.block_of(text)


def rewritten(marked: Marked, text: str) -> bytes:
    return marked.holding(blocks.block_of(text, blocks.line_end_of(marked.block)))


def note_written(record: Installation, text: str) -> None:
    digest = blocks.digest_of(blocks.block_of(text))
    record.digests = [*(each for each in record.digests if each != digest), digest][-_MOST_DIGESTS:]
    record.save()


@receiver(profile_changed)
def _queue_refresh(**kwargs: Any) -> None:
    if Installation.objects.exists():
        # A new payload makes a job that is already running run once more.
        jobs.enqueue(REFRESH, key="all", payload={"change": uuid.uuid4().int % 2**31})


@worker.handles(REFRESH)
def _refresh_all(job: Job) -> None:
    for pk in list(Installation.objects.values_list("pk", flat=True)):
        try:
            _refresh(pk)
        except ConflictError as error:
            Installation.objects.filter(pk=pk).update(problem=str(error))


@transaction.atomic
def _refresh(pk: int) -> None:
    Profile.locked()
    if (record := Installation.objects.filter(pk=pk).first()) is None:
        return
    text = text_for(record.project)
    marked = _untouched(record, text)
    record.problem = ""
    note_written(record, text)
    if not holds(marked, text):
        events.record("profile_copy_refreshed", subject=record.target, path=record.path)
        disk.write(disk.behind(record.file), rewritten(marked, text))


def _untouched(record: Installation, text: str) -> Marked:
    """Its file, if the block there is ours to rewrite."""
    data = disk.read(disk.behind(record.file))
    if (marked := blocks.find(data or b"", record.path)) is None:
        gone = "file" if data is None else "block"
        raise ConflictError(f"The {gone} was deleted. Install it again, or uninstall it.")
    if not holds(marked, text) and blocks.digest_of(marked.block) not in record.digests:
        raise ConflictError(
            "The block was edited by hand, so it no longer follows the profile. "
            "Install it again with --yes."
        )
    return marked


def _why_stale(record: Installation) -> str:
    try:
        text = text_for(record.project)
        marked = _untouched(record, text)
    except ConflictError as error:
        return str(error)
    if holds(marked, text):
        return ""
    failed = f" The last rewrite was not made: {record.problem}" if record.problem else ""
    return f"It holds an older profile. Install it again.{failed}"
