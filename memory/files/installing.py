"""Putting the profile into an agent's file, and taking it out again.

The file is written last in each transaction, so that a failure to write it leaves no record.
"""

from itertools import chain
from pathlib import Path

from django.db import transaction
from pydantic import BaseModel

from journal import events
from journal.errors import ConflictError, NotFoundError
from memory import marks
from memory.files import blocks, copies, disk
from memory.files.blocks import Marked
from memory.files.targets import Destination, Target, front_matter_of
from memory.models.installations import Installation
from memory.models.profile import Profile
from memory.profile import serving
from runners.places import top_of_repository


class Outcome(BaseModel):
    target: Target
    path: str
    # Differs from the path where that goes through a link.
    file: str
    changed: bool
    # Where the file is kept as it was, if something was replaced that we had not written.
    backup: str


class Installed(Outcome):
    rules: int
    left_out: int
    warnings: list[str]


class Removed(Outcome):
    # What the profile had replaced is there again.
    restored: bool


@transaction.atomic
def install(destination: Destination, *, yes: bool, actor: str) -> Installed:
    Profile.locked()
    path, file = destination.path, disk.behind(destination.path)
    old = disk.read(file)
    if destination.in_project and not destination.folder.is_dir():
        raise NotFoundError(f"There is no folder {destination.folder}.")
    rules = serving.rules_for(destination.project)
    text, shown = serving.render(rules)
    record = _recorded_at(file) or Installation()
    record.target, record.project = destination.target, destination.project
    record.path, record.file, record.problem = str(path), str(file), ""
    if marked := blocks.find(old or b"", path):
        new, loss = _replace_block(record, marked, text)
    else:
        new, loss = _add_block(record, old, text)
    if loss and not yes:
        raise ConflictError(f"{path} {loss}. Give --yes to replace it, and a backup is kept.")
    if not marked and not yes and disk.is_read_only(file):
        raise ConflictError(f"{path} is read-only. Give --yes to write to it all the same.")
    warnings = _warnings(file, shown) if new != old else []
    copies.note_written(record, text)
    backup = disk.back_up(file, old) if loss and old else ""
    if new != old:
        _record("profile_installed", record, actor, rules=shown, backup=backup)
        disk.write(file, new)
    return Installed(
        target=destination.target,
        path=str(path),
        file=str(file),
        changed=new != old,
        backup=backup,
        rules=shown,
        left_out=len(rules) - shown,
        warnings=warnings,
    )


@transaction.atomic
def remove(destination: Destination, *, yes: bool, actor: str) -> Removed:
    Profile.locked()
    path = destination.path
    record = (
        _recorded_at(disk.behind(path))
        # The link that it was installed through may be gone.
        or Installation.objects.filter(path=str(path)).last()
        or Installation(target=destination.target, path=str(path), file=str(path))
    )
    file = disk.behind(record.file)
    old = disk.read(file)
    marked, backup, restored = blocks.find(old or b"", path), "", False
    if old and marked and (loss := _loss(record, marked)):
        if not yes:
            raise ConflictError(f"{path} {loss}. Give --yes to remove it, and a backup is kept.")
        backup = disk.back_up(file, old)
    if marked or record.pk:
        _record("profile_uninstalled", record, actor, backup=backup)
        Installation.objects.filter(pk=record.pk).delete()
    if marked:
        rest, restored = _original(record, marked)
        if rest or not record.made_file:
            disk.write(file, rest)
        else:
            disk.delete(file, record.made_folders)
    return Removed(
        target=destination.target,
        path=str(path),
        file=str(file),
        changed=bool(marked),
        backup=backup,
        restored=restored,
    )


def _recorded_at(file: Path) -> Installation | None:
    """Two targets that link to one file share one block."""
    return next((r for r in Installation.objects.all() if disk.behind(r.file) == file), None)


def _replace_block(record: Installation, marked: Marked, text: str) -> tuple[bytes, str]:
    """The new file, and why it takes the person's yes, if it does."""
    if copies.holds(marked, text):
        return marked.holding(marked.block), ""
    # A profile of ours is never put back, as it may hold a rule that has been rejected since.
    if not record.pk and marks.PROFILE_HEADING.encode() not in marked.block:
        record.displaced = marked.block
    return copies.rewritten(marked, text), _loss(record, marked)


def _add_block(record: Installation, old: bytes | None, text: str) -> tuple[bytes, str]:
    start, front = old or b"", front_matter_of(record.target)
    record.made_file, record.displaced = old is None, b""
    record.made_folders = disk.missing_folders(Path(record.file)) or record.made_folders
    record.made_front_matter = not blocks.with_lf(start).startswith(front)
    if record.made_front_matter:
        record.displaced, start = start, front.replace(b"\n", blocks.line_end_of(start))
    new, record.gap = blocks.append(start, text, record.path)
    return new, "was not written by Emerge" if record.displaced.strip() else ""


def _loss(record: Installation, marked: Marked) -> str:
    # The project may have been moved or cloned since.
    written = Installation.objects.values_list("digests", flat=True)
    if blocks.digest_of(marked.block) in chain(*written):
        return ""
    if record.pk:
        return "has a profile block that was edited by hand"
    return "has a profile block that this Emerge did not write"


def _original(record: Installation, marked: Marked) -> tuple[bytes, bool]:
    """The file without the profile, and whether what that replaced is in it again."""
    displaced, rest = bytes(record.displaced), marked.without_block(record.gap)
    if not record.made_front_matter:
        return (marked.holding(displaced), True) if displaced else (rest, False)
    if blocks.with_lf(rest) == front_matter_of(record.target):
        return displaced, bool(displaced.strip())
    return rest, False


def _warnings(file: Path, shown: int) -> list[str]:
    found = []
    if top := top_of_repository(file.parent):
        found.append(
            f"{file} is in the repository {top}. If you commit it, your teammates and their "
            "agents will read your profile."
        )
    if file.exists() and file.stat().st_nlink > 1:
        found.append(f"{file} had other hard links, which keep the old text.")
    if not shown:
        found.append("No rule holds there yet. The block fills as rules are mined or approved.")
    return found


def _record(event: str, record: Installation, actor: str, **data: object) -> None:
    events.record(event, subject=record.target, actor=actor, path=record.path, **data)
