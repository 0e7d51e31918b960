"""An archive's task, on the journal's job queue."""

import itertools
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.utils import timezone

from journal import events, jobs, worker
from journal.errors import ConflictError, EmergeError, InvalidInputError, NotFoundError
from journal.models import Job, JobState
from journal.redaction import redact
from memory import marks
from memory.evolution import archives, classifying, notes
from memory.evolution.archives import Archive, State
from memory.logs.typed import storable
from memory.models.notes import Project, Scope, Task, TaskStatus
from memory.signals import notes_changed

JOB, TRIES = "evolve", 3
_WHOLE = "session-"
_PATIENCE_S, _POLL_S = 30, 0.05


class Queued(NamedTuple):
    task: Task
    # False where the archive had its task already.
    new: bool


@transaction.atomic
def hand_in(
    folder: str, document: Mapping[str, Any], *, session: str, whole: bool = False, actor: str
) -> Queued:
    """An archive, or only its state. A malformed one is refused here and now.

    One that is `whole` has all of its session, so earlier feedback that it lacks is over.
    """
    if "state" not in document:
        state = {"current_goal" if k == "goal" else k: value for k, value in document.items()}
        if unknown := sorted(state.keys() - State.model_fields):
            raise InvalidInputError(
                f"An archive has goal, done, in_progress, next and blockers, and no {unknown[0]!r}."
            )
        start = _WHOLE if whole else "handed-in-"
        document = {"archive_id": f"{start}{marks.digest_of(session)[:12]}", "state": state}
    archive = archives.parse(dict(document), "The archive")
    archive.created_at = archive.created_at or timezone.now()
    return _queue(notes.project_at(folder), archive, Task(session=session[:200]), actor)


@transaction.atomic
def from_file(folder: str, path: Path, *, actor: str) -> Queued:
    """A malformed one gets its task too, which fails with the cause until the file is mended."""
    project, task = notes.project_at(folder), Task(path=storable(str(path)))
    try:
        archive = archives.read(path)
    except InvalidInputError:
        archive = None
    # One that waits for this file to be mended stands for it.
    if waiting := project.tasks.filter(path=task.path, archive__isnull=True).first():
        if archive and waiting.status == TaskStatus.DEAD:
            return Queued(replay(folder, waiting.task_id, actor=actor), True)
        return Queued(waiting, False)
    task.archive_id = storable(path.stem)[:200]
    task.digest = marks.digest_of(f"{path} {timezone.now()}")
    return _queue(project, archive, task, actor)


@transaction.atomic
def replay(folder: str, task_id: str, *, actor: str) -> Task:
    """Run it again, with no tries counted. One that was completed changes no note."""
    task = named(notes.project_at(folder), task_id)
    if task.status == TaskStatus.RUNNING:
        raise ConflictError(f"{task} is running. Replay it once it has ended.")
    if task.job:
        task.job.delete()
    task.errors, task.started_at, task.completed_at, task.job = [], None, None, None
    _enqueue(task, "task_replayed", actor)
    return task


def named(project: Project, task_id: str) -> Task:
    name = storable(task_id).strip().upper().removesuffix(".JSON")
    if task := project.tasks.select_related("job").filter(task_id=name).first():
        return task
    raise NotFoundError(f"{project} has no task {task_id[:60]!r}.")


def work_once(folder: str) -> Task | None:
    """Have the task that is next tried now, whatever its back-off, and wait for that try."""
    unfinished = Task.objects.filter(project__folder=folder, job__in=Job.objects.unfinished())
    task = unfinished.select_related("job").order_by("job__due").first()
    if task is None or task.job is None:
        return None
    waiting = Job.objects.filter(pk=task.job.pk, state=JobState.QUEUED, attempts=task.job.attempts)
    waiting.update(due=timezone.now())
    jobs.arrived.set()
    running = Job.objects.filter(pk=task.job.pk, state=JobState.RUNNING)
    deadline = time.monotonic() + _PATIENCE_S
    while (waiting.exists() or running.exists()) and time.monotonic() < deadline:
        time.sleep(_POLL_S)
    return named(task.project, task.task_id)


def _queue(project: Project, archive: Archive | None, task: Task, actor: str) -> Queued:
    if archive:
        if known := project.tasks.filter(digest=archive.digest).first():
            return Queued(known, False)
        task.archive_id, task.digest = archive.archive_id, archive.digest
        task.archive = archive.model_dump(mode="json")
    task.project, task.task_id = project, _next_id(project, task.path)
    _enqueue(task, "archive_queued", actor)
    return Queued(task, True)


def _enqueue(task: Task, event: str, actor: str) -> None:
    task.save()
    task.job = jobs.enqueue(JOB, key=str(task.pk), max_attempts=TRIES)
    events.record(event, subject=task.task_id, actor=actor, project=task.project.folder)
    notes_changed.send(Task, project=task.project)


def _next_id(project: Project, path: str) -> str:
    """Another program may have left task files of its own, where ours go or beside the archive."""
    start = f"EVO-{timezone.now():%Y-%m-%d}-"
    used = set(project.tasks.filter(task_id__startswith=start).values_list("task_id", flat=True))
    mirrors = [Path(folder) for folder in project.mirrors.values_list("folder", flat=True)]
    for folder in [*mirrors, *Path(path).parents[2:3]]:
        used |= {file.stem for file in (folder / "tasks").rglob(f"{start}*.json")}
    return next(name for n in itertools.count(1) if (name := f"{start}{n:03}") not in used)


@worker.handles(JOB)
def _run(job: Job) -> None:
    task = Task.objects.select_related("project").filter(job=job).first()
    if task is None:
        return
    Task.objects.filter(pk=task.pk).update(started_at=timezone.now())
    try:
        archive = Archive.model_validate(task.archive) if task.archive else None
        _complete(task, job, archive or archives.read(Path(task.path)))
    except EmergeError as error:
        with transaction.atomic():
            stage = "classify" if task.archive else "read"
            failure = {
                "at": timezone.now().isoformat(),
                "stage": stage,
                "message": redact(storable(str(error))),
            }
            Task.objects.filter(job=job).update(errors=[*task.errors, failure])
            jobs.fail(job, str(error))
            _note_end(task, "task_failed", error=failure["message"])


@transaction.atomic
def _complete(task: Task, job: Job, archive: Archive) -> None:
    project = notes.project_at(task.project.folder)
    if not jobs.finish(job):
        return
    counts = Counter(dict.fromkeys([*Scope.values, "dropped"], 0))
    if task.session and task.archive_id.startswith(_WHOLE) and not task.classification:
        notes.settle(project.notes.filter(task__archive_id=task.archive_id))
    # A replay of one that was completed would only renew what has ended since.
    for entry in () if task.classification else classifying.classify(archive.state):
        note = notes.add(project, entry, goal=archive.state.current_goal, task=task)
        counts[entry.scope.value if note else "dropped"] += 1
    task.archive, task.archive_id = archive.model_dump(mode="json"), archive.archive_id
    if not project.tasks.filter(digest=archive.digest).exists():
        task.digest = archive.digest
    task.classification = task.classification or dict(counts)
    task.completed_at = timezone.now()
    task.save(update_fields=["archive", "archive_id", "digest", "classification", "completed_at"])
    _note_end(
        task, "task_completed", notes=counts.total() - counts["dropped"], dropped=counts["dropped"]
    )


def _note_end(task: Task, event: str, **data: object) -> None:
    events.record(event, subject=task.task_id, actor="emerge", project=task.project.folder, **data)
    notes_changed.send(Task, project=task.project)


@receiver(post_save, sender=Job)
def _follow(instance: Job, created: bool, **kwargs: object) -> None:
    """A dead job that is retried comes back as a new one."""
    if created and instance.kind == JOB:
        Task.objects.filter(pk=int(instance.key)).update(job=instance)
