"""A person's decision on a conflict. It holds here at once, and the next sync takes it along."""

from collections.abc import Mapping
from typing import Literal

from django.db import transaction
from django.utils import timezone

from connectors.hub import note_sync, pipeline_sync, reports, schedule
from connectors.hub.snapshot import NOTES
from connectors.models import Conflict, ConflictStatus
from journal import events
from journal.errors import ConflictError, InvalidInputError, NotFoundError
from journal.redaction import MARK, redact
from pipelines import files
from pipelines.definitions import Text

Resolution = Literal["ours", "theirs", "skip", "merged"]


class Detail(reports.ConflictEntry):
    """Each is text by file name."""

    ours: dict[str, str]
    theirs: dict[str, str]
    draft: dict[str, str]


class Resolved(reports.ConflictEntry):
    message: str


def conflict_named(conflict_id: str) -> Conflict:
    wanted = conflict_id.strip().lower()
    if found := wanted.isalnum() and Conflict.objects.filter(conflict_id=wanted).first():
        return found
    raise NotFoundError(
        f"There is no conflict {conflict_id[:40]!r}. The hub's status lists the open ones."
    )


def detail_of(conflict: Conflict) -> Detail:
    ours, theirs = (
        {name: redact(text) for name, text in side.items() if text}
        for side in (conflict.ours, conflict.theirs)
    )
    entry = reports.ConflictEntry.of(conflict)
    return Detail(**dict(entry), ours=ours, theirs=theirs, draft=draft(conflict))


def outcome_of(conflict: Conflict) -> str:
    if conflict.resolution == "skip":
        return "Skipped. Both sides stay as they are, until you decide or either changes."
    took_code = conflict.resolution == "theirs" and conflict.theirs and not conflict.is_of_notes
    if took_code and not pipeline_sync.serves_theirs(conflict):
        signature = pipeline_sync.signature_of(conflict.name)
        return f"Took theirs. It serves once it is approved: `emerge approve {signature}`."
    done = {"ours": "Kept ours", "theirs": "Took theirs"}.get(
        conflict.resolution, "Saved the merge"
    )
    sent = conflict.status == ConflictStatus.APPLIED
    return f"{done}. {'The hub has it.' if sent else 'The hub does not have it yet.'}"


def draft(conflict: Conflict) -> dict[str, str]:
    """Where an edited merge starts, by file name. Code starts as one side, and is never mixed."""
    if conflict.is_of_notes:
        return {NOTES: redact(note_sync.draft(conflict))}
    return {name: redact(text) for name, text in (conflict.ours or conflict.theirs).items()}


def resolve(
    conflict_id: str, resolution: Resolution, *, merged: Mapping[str, str] | None = None, actor: str
) -> Resolved:
    """`merged` has the text of each file, by its name."""
    if (resolution == "merged") != bool(merged):
        raise InvalidInputError("The resolution `merged` needs the merged text, and no other does.")
    try:
        with files.lock:
            conflict = conflict_named(conflict_id)
            _refuse_if_outdated(conflict)
            if resolution != "skip":
                _apply(conflict, resolution, merged, actor)
            _close(conflict, resolution, actor)
    except OSError as error:
        raise ConflictError(f"{error.filename} cannot be written: {error.strerror}.") from None
    finally:
        schedule.look_now()
    return Resolved(**dict(reports.ConflictEntry.of(conflict)), message=outcome_of(conflict))


def _refuse_if_outdated(conflict: Conflict) -> None:
    if conflict.resolution and not conflict.is_undecided and conflict.resolution != "skip":
        raise ConflictError(f"Conflict {conflict} is already resolved, as {conflict.resolution}.")
    is_current = note_sync.is_current if conflict.is_of_notes else pipeline_sync.is_current
    if not (conflict.is_undecided and is_current(conflict)):
        raise ConflictError(
            f"Nothing was done: {conflict.name} has changed since conflict {conflict} was found. "
            "Sync, and look again."
        )


def _apply(conflict: Conflict, side: str, merged: Mapping[str, str] | None, actor: str) -> None:
    names = [*(conflict.ours or conflict.theirs)]
    if unknown := sorted((merged or {}).keys() - names):
        raise InvalidInputError(f"This conflict is about {' and '.join(names)}, not {unknown[0]}.")
    if conflict.is_of_notes:
        note_sync.resolve(conflict, side, edited=merged[NOTES] if merged else None, actor=actor)
        return
    edited = None
    if merged:
        text = pipeline_sync.text_in(conflict.name, (conflict.ours or conflict.theirs) | {**merged})
        edited = Text.sent(text.source if text.source.strip() else "", text.metadata_text)
        if mark := MARK.search(edited.source + edited.metadata_text):
            raise InvalidInputError(
                f"{mark[0]} stands where a secret was. Read that from an environment variable."
            )
    trusted = reports.configured().auto_approve and not conflict.theirs_warning
    pipeline_sync.resolve(conflict, side, edited=edited, trusted=trusted, actor=actor)


@transaction.atomic
def _close(conflict: Conflict, resolution: Resolution, actor: str) -> None:
    conflict.status = ConflictStatus.SKIPPED if resolution == "skip" else ConflictStatus.RESOLVED
    conflict.resolution, conflict.resolved_by = resolution, actor
    conflict.resolved_at = timezone.now()
    conflict.save()
    events.record(
        "hub_conflict_resolved",
        subject=conflict.connector,
        actor=actor,
        conflict_id=conflict.conflict_id,
        file=conflict.file,
        resolution=resolution,
    )
