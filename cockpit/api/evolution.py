"""The evolution pipeline: a project's archives, tasks and notes."""

from typing import Annotated

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from cockpit.api.conventions import Body, Limit, Offset, Success, actor_of
from memory.evolution import archives, mirror, notes, reports, tasks
from memory.models.notes import Scope, Task, TaskStatus
from runners.places import Caller

router = Router(tags=["memory"])
NoteId = Annotated[int, Field(ge=1, lt=2**63)]


class EvolutionStatus(reports.Status, Success):
    pass


class TaskList(Success):
    tasks: list[reports.TaskEntry]


class TasksQueued(TaskList):
    # The ids of those that the archives did not have already.
    new: list[str]


class NoteList(Success):
    total: int
    notes: list[reports.NoteEntry]


class NoteReply(reports.NoteEntry, Success):
    pass


class NoteFiles(Body):
    wanted: bool | None = Field(True, description="With null, unless they were turned off")


class ArchiveChoice(Body):
    archive_id: str = Field("", description="By default, the newest")
    most: Annotated[int, Field(ge=1, le=10_000)] = 1


class TaskChoice(Body):
    task_id: str


class NoteChoice(Body):
    note_id: NoteId


class NoteEdit(NoteChoice):
    text: str
    scope: Scope | None = None


def _project(request: HttpRequest) -> str:
    return mirror.project_in(Caller.of_request(request.headers).folder)


@router.get("/evolve", response=EvolutionStatus)
def evolution_status(request: HttpRequest) -> EvolutionStatus:
    """The counts of the caller's project's tasks and notes."""
    return EvolutionStatus(**dict(reports.status(_project(request))))


@router.post("/evolve/files", response=EvolutionStatus)
def set_note_files(request: HttpRequest, given: NoteFiles) -> EvolutionStatus:
    """Write the project's `.agent` files now and from now on, or stop that."""
    folder = Caller.of_request(request.headers).folder
    mirror.ask_for(folder, wanted=given.wanted, actor=actor_of(request))
    mirror.write(_project(request))
    return evolution_status(request)


@router.post("/evolve/restore", response=Success)
def restore_notes(request: HttpRequest) -> Success:
    """Bring back the project's notes that were deleted with their files."""
    mirror.restore(_project(request), actor=actor_of(request))
    return Success()


@router.post("/evolve/enqueue", response=TasksQueued)
def enqueue_archives(request: HttpRequest, given: ArchiveChoice) -> TasksQueued:
    """Queue a task for each of these archives in the project's `.agent` folder."""
    project = _project(request)
    folder = mirror.agent_folder_of(Caller.of_request(request.headers).folder)
    named = [archives.named(folder, given.archive_id)] if given.archive_id else []
    queued = [
        tasks.from_file(project, path, actor=actor_of(request))
        for path in named or archives.newest(folder, given.most)
    ]
    return TasksQueued(
        tasks=[reports.task_entry(each.task) for each in queued],
        new=[each.task.task_id for each in queued if each.new],
    )


@router.post("/evolve/work", response=TaskList)
def work_on_a_task(request: HttpRequest) -> TaskList:
    """Try the project's next task now, and wait for it. The daemon does this by itself too."""
    task = tasks.work_once(_project(request))
    return TaskList(tasks=[reports.task_entry(task)] if task else [])


@router.get("/evolve/tasks", response=TaskList)
def list_tasks(
    request: HttpRequest, status: TaskStatus | None = None, offset: Offset = 0, limit: Limit = 500
) -> TaskList:
    """The project's tasks, the newest first."""
    own = Task.objects.filter(project__folder=_project(request)).order_by("-pk")
    chosen = own.having(status) if status else own
    return TaskList(tasks=reports.task_entries(chosen[offset : offset + limit]))


@router.post("/evolve/replay", response=TaskList)
def replay_task(request: HttpRequest, given: TaskChoice) -> TaskList:
    """Queue a task again, with its tries and errors cleared."""
    task = tasks.replay(_project(request), given.task_id, actor=actor_of(request))
    return TaskList(tasks=[reports.task_entry(task)])


@router.get("/notes", response=NoteList)
def list_notes(
    request: HttpRequest,
    query: str = "",
    project: str = "",
    scope: Scope | None = None,
    offset: Offset = 0,
    limit: Limit = 500,
) -> NoteList:
    """The notes of every project, or of the one with this folder, the newest first."""
    found = reports.search(query, folder=project, scope=scope or "")
    listed = [reports.NoteEntry.of(note) for note in found[offset : offset + limit]]
    return NoteList(total=found.count(), notes=listed)


@router.post("/notes/edit", response=NoteReply)
def edit_note(request: HttpRequest, given: NoteEdit) -> NoteReply:
    """Change a note's text or kind. Its old text does not come back."""
    note = notes.edit(given.note_id, given.text, scope=given.scope, actor=actor_of(request))
    return NoteReply(**dict(reports.NoteEntry.of(note)))


@router.post("/notes/delete", response=Success)
def delete_note(request: HttpRequest, given: NoteChoice) -> Success:
    """Delete a note. No archive brings it back."""
    notes.delete(given.note_id, actor=actor_of(request))
    return Success()
