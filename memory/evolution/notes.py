"""Storing, editing and deleting notes. No note takes another's place."""

import unicodedata
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.text import slugify

from connectors.words import words_of
from journal import events
from journal.errors import ConflictError, InvalidInputError, NotFoundError
from memory import marks
from memory.evolution.archives import LONGEST_ENTRY
from memory.evolution.classifying import Entry
from memory.logs import privacy
from memory.logs.typed import storable
from memory.models.notes import Note, NoteWording, Project, Scope, Task
from memory.signals import notes_changed

FEEDBACK_LASTS = timedelta(days=90)
# After a task's name, it makes a blocker that the task's success ends.
FAILED = "failed."


def project_at(folder: str) -> Project:
    """Locked, so that one writer at a time changes its notes and tasks."""
    return Project.objects.select_for_update().get_or_create(folder=folder)[0]


def add(project: Project, entry: Entry, *, goal: str = "", task: Task | None = None) -> Note | None:
    """None for a blank or a repeat. A repeat renews feedback, and marks a plan as done."""
    text, today = entry.text.strip(), timezone.now().date()
    if not any(character.isalnum() for character in text):
        return None
    if entry.field == "done":
        same = Q(wordings__digest=_digest(text, Scope.FEEDBACK))
        settle(project.notes.filter(same | Q(text__startswith=f"{text} {FAILED}")))
    digest = _digest(text, entry.scope)
    expires = today + FEEDBACK_LASTS if entry.scope == Scope.FEEDBACK else None
    note = Note.objects.filter(wordings__project=project, wordings__digest=digest).first()
    if note is None:
        slug = slugify(text[:200].replace(".", " ").replace("_", " "))[:48].strip("-") or "note"
        note = Note(project=project, name=f"{slug}-{digest[:10]}", text=text, words=_words(text))
    elif note.deleted_at or note.edited_at:
        return None
    elif (note.field, entry.field) != ("next", "done"):
        Note.objects.filter(pk=note.pk).update(expires=expires)
        return None
    note.scope, note.field, note.goal, note.task = entry.scope, entry.field, goal, task
    note.created, note.expires = today, expires
    note.save()
    NoteWording.objects.get_or_create(project=project, digest=digest, defaults={"note": note})
    return note


def settle(some: QuerySet[Note]) -> None:
    """Have the feedback among these expire, as it is over. Saying it again renews it."""
    yesterday = timezone.now().date() - timedelta(days=1)
    some.filter(scope=Scope.FEEDBACK, edited_at=None).update(expires=yesterday)


def numbered(note_id: int) -> Note:
    found = Note.objects.kept().select_related("project", "task").filter(pk=note_id).first()
    if found is None:
        raise NotFoundError(f"There is no note {note_id}.")
    return found


@transaction.atomic
def edit(note_id: int, text: str, *, scope: Scope | None = None, actor: str) -> Note:
    project = project_at(numbered(note_id).project.folder)
    note, text = numbered(note_id), storable(text).replace("\r\n", "\n").strip()
    if not text or len(text) > LONGEST_ENTRY:
        raise InvalidInputError(f"A note needs a text, of at most {LONGEST_ENTRY:,} characters.")
    text = privacy.redact(text)
    known, _ = NoteWording.objects.get_or_create(
        project=project, digest=_digest(text, scope or note.scope), defaults={"note": note}
    )
    if known.note != note and not known.note.deleted_at:
        raise ConflictError(f"Note {known.note_id} says that already.")
    if (text, scope or note.scope) != (note.text, note.scope):
        note.text, note.words, note.scope = text, _words(text), scope or note.scope
        note.edited_at = timezone.now()
        note.expires = (
            note.edited_at.date() + FEEDBACK_LASTS if note.scope == Scope.FEEDBACK else None
        )
        note.save()
        _record("note_edited", note, actor)
    return note


@transaction.atomic
def delete(note_id: int, *, restorable: bool = False, actor: str) -> None:
    note = numbered(note_id)
    blanked = {} if restorable else {"text": "", "goal": "", "words": ""}
    Note.objects.filter(pk=note.pk).update(deleted_at=timezone.now(), **blanked)
    _record("note_deleted", note, actor)


@transaction.atomic
def restore(folder: str, *, actor: str) -> None:
    """Those that went with their files, which a program may have removed."""
    for note in project_at(folder).notes.restorable():
        Note.objects.filter(pk=note.pk).update(deleted_at=None)
        _record("note_restored", note, actor)


def _record(kind: str, note: Note, actor: str) -> None:
    events.record(kind, subject=str(note.pk), actor=actor, project=note.project.folder)
    notes_changed.send(Note, project=note.project)


def _digest(text: str, scope: str) -> str:
    """Case, spacing and a final full stop make no other note. What was done can block again."""
    plain = " ".join(unicodedata.normalize("NFC", text).casefold().split()).rstrip(".\u3002")
    return marks.digest_of(f"{scope == Scope.FEEDBACK} {plain}")


def _words(text: str) -> str:
    return " ".join(words_of(text))
