"""Keeping a connector's NOTES.md in step with the hub's, by three-way merge."""

import contextlib
import tempfile
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from connectors import folders, held, notes
from connectors.hub import git
from connectors.hub.exchange import ACTOR, Exchange, Offer
from connectors.hub.snapshot import NOTES, path_of
from connectors.models import Conflict, Shared
from journal.errors import ConflictError, InvalidInputError
from pipelines import files

_WRITTEN = "file:"
# `git merge-file` ends with the number of overlaps, up to this, or else with an error.
_MOST_OVERLAPS = 127
_MARKERS = ("<<<<<<< ours", ">>>>>>> theirs")


def reconcile(exchange: Exchange) -> None:
    connector = exchange.connector
    name = f"{connector}/{NOTES}"
    with exchange.alone(name), files.lock:
        theirs, ours = exchange.snapshot.text(path_of(name)), notes.stored(connector)
        shared = _shared(name, ours)
        base = shared.base if ours or _marker(connector).exists() else ""
        joining = not shared.pk and ours and theirs and ours != theirs
        if joining and exchange.snapshot.once_held({path_of(name): ours}):
            base = ours
        merged: str | None = ours
        if theirs not in (base, ours):
            merged = theirs if ours == base else _cleanly_merged(base, ours, theirs)
        if (ours or merged) and not _marker(connector).exists():
            folders.replace_file(_marker(connector), b"")
        if merged is None:
            exchange.dispute(_conflict(connector, base, ours, theirs), [path_of(name)])
            return
        if merged != ours:
            if joining or not merged:
                held.set_aside(connector, NOTES)
            _take(shared, ours, merged, theirs, ACTOR)
            (exchange.moved.pulled if merged == theirs else exchange.moved.merged).append(name)
        elif shared.base != theirs:
            shared.advance(theirs)
        Conflict.objects.filter(name=name).supersede()
        if merged != theirs:
            exchange.offer(Offer(name, name, merged), {path_of(name): merged})


def resolve(conflict: Conflict, side: str, *, edited: str | None, actor: str) -> None:
    """A side wins only where the two overlap. Both are set aside as they were."""
    connector, theirs = conflict.connector, conflict.theirs.get(NOTES, "")
    ours = notes.stored(connector)
    if edited is not None:
        result = notes.edited(connector, edited, revision=conflict.ours_digest or _digest(""))
        if any(marker in result.splitlines() for marker in _MARKERS):
            raise InvalidInputError(
                f"The merge still has a line {_MARKERS[0]} or {_MARKERS[1]}. Keep what should "
                "stay between them, and delete those lines."
            )
    else:
        result = _favouring(side, conflict.base, ours, theirs)
    if result != ours:
        held.set_aside(connector, NOTES)
    if theirs and result != theirs:
        held.keep(connector, NOTES, theirs.encode())
    folders.replace_file(_marker(connector), b"")
    _take(_shared(conflict.name, ours), ours, result, theirs, actor)


def is_current(conflict: Conflict) -> bool:
    ours = notes.stored(conflict.connector)
    return conflict.ours_digest == (ours and _digest(ours))


def draft(conflict: Conflict) -> str:
    """Both sides in one text, with markers around each overlap, for a person to edit."""
    ours, theirs = conflict.ours.get(NOTES, ""), conflict.theirs.get(NOTES, "")
    return _merged(conflict.base, ours, theirs)[0] if ours and theirs else ours or theirs


def overlook_deletion(connector: str) -> None:
    _marker(connector).unlink(missing_ok=True)


def _marker(connector: str) -> Path:
    """Notes that went together with this were in a folder that was moved or unmounted. Nobody
    deleted them for the team."""
    return folders.folder_of(connector) / ".hub"


def _shared(name: str, ours: str) -> Shared:
    shared = Shared.of(name)
    if shared.proof == _WRITTEN + _digest(ours):
        shared.advance(shared.next_base)
    return shared


def _take(shared: Shared, ours: str, result: str, theirs: str, actor: str) -> None:
    """The file changes before its base does. The other order could push a teammate's edit away."""
    if result != ours:
        shared.next_base, shared.proof = theirs, _WRITTEN + _digest(result)
        shared.save()
        if notes.stored(shared.connector) != ours:
            raise ConflictError("It was saved in the middle of the merge. The next sync takes it.")
        notes.replace(shared.connector, result, actor=actor)
    shared.advance(theirs)


def _cleanly_merged(base: str, ours: str, theirs: str) -> str | None:
    if not (ours and theirs):
        return None
    text, overlaps = _merged(base, ours, theirs)
    return None if overlaps else text


def _favouring(side: str, base: str, ours: str, theirs: str) -> str:
    if ours and theirs:
        text, _ = _merged(base, ours, theirs, f"--{side}")
        # Text that the loser had moved into an overlap would be gone from both its places.
        if not (Counter(ours.split()) & Counter(theirs.split())) - Counter(text.split()):
            return text
    return ours if side == "ours" else theirs


def _merged(base: str, ours: str, theirs: str, *options: str) -> tuple[str, int]:
    with tempfile.TemporaryDirectory() as folder:
        sides = {"ours": ours, "base": base, "theirs": theirs}
        for name, text in sides.items():
            # Or a line added after the last would count as a change to that one too.
            ended = text if text.endswith("\n") or not text else f"{text}\n"
            Path(folder, name).write_bytes(ended.encode())
        done = git.run(Path(folder), "merge-file", "--stdout", *options, *sides)
    if not 0 <= done.code <= _MOST_OVERLAPS:
        raise git.GitError(done.error)
    return done.output.decode(), done.code


def _conflict(connector: str, base: str, ours: str, theirs: str) -> Conflict:
    name = f"{connector}/{NOTES}"
    conflict = Conflict(name=name, file=path_of(name), base=base, ours_at=datetime.now(UTC))
    if ours:
        conflict.ours, conflict.ours_digest = {NOTES: notes.shown(ours).text}, _digest(ours)
        with contextlib.suppress(OSError):
            conflict.ours_at = datetime.fromtimestamp(notes.path_of(connector).stat().st_mtime, UTC)
    if theirs:
        conflict.theirs, conflict.theirs_digest = {NOTES: theirs}, _digest(theirs)
    return conflict


def _digest(text: str) -> str:
    return notes.revision_of(text)
