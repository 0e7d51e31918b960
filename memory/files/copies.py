"""Keeping installed copies current, so that a no sticks in them too."""

import re
import sys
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
from memory.profile import serving
from memory.signals import profile_changed

REFRESH = "profile_copies"
_MOST_DIGESTS = 2000
# A rule or its action, without the remarks that change with its evidence.
_ITEM = re.compile(rb"\s*[-*+] +(.*?)(?: \((?:in this project|weak evidence: )[^()]*\))?\s*")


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
    """The digests are of the block, and of each of its items."""
    new = [*_items_in(text), blocks.digest_of(blocks.block_of(text))]
    record.digests = [*(each for each in record.digests if each not in new), *new][-_MOST_DIGESTS:]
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
    marked = _marked(record)
    if _is_edited(record, marked, text):
        block = _pruned(record, marked.block)
        new = marked.holding(block) if block != marked.block else None
    else:
        record.problem = ""
        note_written(record, text)
        new = None if holds(marked, text) else rewritten(marked, text)
    if new:
        events.record("profile_copy_refreshed", subject=record.target, path=record.path)
        disk.write(disk.behind(record.file), new)


def _pruned(record: Installation, block: bytes) -> bytes:
    """Without the items that we wrote and no longer serve. The person's own lines stay."""
    served, _ = serving.render(serving.rules_for(record.project), most=sys.maxsize)
    gone = set(record.digests).difference(_items_in(served))
    return b"".join(line for line in block.splitlines(keepends=True) if _item(line) not in gone)


def _items_in(text: str) -> list[str]:
    return [*filter(None, map(_item, text.encode().splitlines()))]


def _item(line: bytes) -> str:
    return blocks.digest_of(item[1]) if (item := _ITEM.fullmatch(line)) else ""


def _is_edited(record: Installation, marked: Marked, text: str) -> bool:
    return not holds(marked, text) and blocks.digest_of(marked.block) not in record.digests


def _marked(record: Installation) -> Marked:
    data = disk.read(disk.behind(record.file))
    if (marked := blocks.find(data or b"", record.path)) is None:
        gone = "file" if data is None else "block"
        raise ConflictError(f"The {gone} was deleted. Install it again, or uninstall it.")
    return marked


def _why_stale(record: Installation) -> str:
    try:
        text = text_for(record.project)
        marked = _marked(record)
    except ConflictError as error:
        return str(error)
    if _is_edited(record, marked, text):
        return "The block was edited by hand, so it gets no new rule. Install it again with --yes."
    if holds(marked, text):
        return ""
    failed = f" The last rewrite was not made: {record.problem}" if record.problem else ""
    return f"It holds an older profile. Install it again.{failed}"
