"""What the doors show of notes and tasks. A task's file holds its entry too."""

import datetime
from pathlib import Path
from typing import Any

from django.db.models import Count, QuerySet
from django.utils import timezone
from pydantic import BaseModel

from connectors.words import query_words
from memory.logs.typed import storable
from memory.models.notes import Mirror, Note, NoteQuerySet, Scope, Task, TaskStatus


class NoteEntry(BaseModel):
    note_id: int
    project: str
    name: str
    scope: Scope
    field: str
    text: str
    goal: str
    created: datetime.date
    expires: datetime.date | None
    expired: bool
    edited: bool
    task_id: str

    @classmethod
    def of(cls, note: Note) -> "NoteEntry":
        derived = {
            "note_id": note.pk,
            "project": note.project.folder,
            "expired": bool(note.expires and note.expires < timezone.now().date()),
            "edited": bool(note.edited_at),
            "task_id": str(note.task or ""),
        }
        return cls.model_validate(vars(note) | derived)


class Source(BaseModel):
    archive_id: str
    archive_path: str
    created_at: str | None


class TaskEntry(BaseModel):
    task_id: str
    source_archive: Source
    status: TaskStatus
    created_at: datetime.datetime
    updated_at: datetime.datetime
    started_at: datetime.datetime | None
    completed_at: datetime.datetime | None
    retry_count: int
    max_retries: int
    # The paths of its notes' files, under `.agent`.
    extracted: dict[str, list[str]]
    classification: dict[str, int]
    errors: list[dict[str, Any]]


class Status(BaseModel):
    project: str
    tasks: dict[str, int]
    notes: dict[str, int]
    # The `.agent` folders that are kept up to date.
    files_in: list[str]
    problems: list[str]
    # Notes that went with their files.
    restorable: int


def path_of(note: Note) -> str:
    return f"memory/{note.scope}/{note.name}.md"


def task_entries(tasks: QuerySet[Task]) -> list[TaskEntry]:
    return [task_entry(task) for task in tasks.select_related("job").prefetch_related("notes")]


def task_entry(task: Task) -> TaskEntry:
    job, errors = task.job, list(task.errors)
    updated = task.completed_at or task.started_at or task.created_at
    # A crash, or a fault of our own, is known only to the job.
    if job and job.error and job.error not in [error["message"] for error in errors]:
        errors.append({"at": updated.isoformat(), "stage": "worker", "message": job.error})
    own = sorted(task.notes.all(), key=lambda note: note.pk)
    unfailed = task.status in (TaskStatus.RUNNING, TaskStatus.COMPLETED)
    return TaskEntry(
        task_id=task.task_id,
        source_archive=Source(
            archive_id=task.archive_id,
            archive_path=task.path,
            created_at=(task.archive or {}).get("created_at"),
        ),
        status=task.status,
        created_at=task.created_at,
        updated_at=updated,
        started_at=task.started_at,
        completed_at=task.completed_at,
        retry_count=max(job.attempts - unfailed, 0) if job else len(errors),
        max_retries=job.max_attempts if job else 0,
        extracted={
            s: [path_of(n) for n in own if n.scope == s and not n.deleted_at] for s in Scope.values
        },
        classification=task.classification,
        errors=errors,
    )


def status(folder: str) -> Status:
    wanted = Mirror.objects.filter(project__folder=folder, wanted=True).defer("written", "indexed")
    mirrors = [mirror for mirror in wanted if Path(mirror.folder).parent.is_dir()]
    tasks = Task.objects.filter(project__folder=folder)
    notes = Note.objects.live().filter(project__folder=folder).values_list("scope")
    return Status(
        project=folder,
        tasks={each.value: tasks.having(each).count() for each in TaskStatus},
        notes=dict.fromkeys(Scope.values, 0) | dict(notes.annotate(Count("pk"))),
        files_in=[mirror.folder for mirror in mirrors],
        problems=[problem for mirror in mirrors for problem in mirror.problems],
        restorable=Note.objects.restorable().filter(project__folder=folder).count(),
    )


def search(query: str = "", *, folder: str = "", scope: str = "") -> NoteQuerySet:
    """Those that have each of the words, or the very text. Expired ones are listed too."""
    wanted = {"project__folder": storable(folder), "scope": scope}
    found = Note.objects.kept().filter(**{name: value for name, value in wanted.items() if value})
    if query := storable(query).strip()[:200]:
        by_words = found if query_words(query) else found.none()
        for word in query_words(query):
            by_words = by_words.filter(words__contains=word)
        found = by_words | found.filter(text__icontains=query)
    return found.select_related("project", "task").defer("task__archive").order_by("-pk")
