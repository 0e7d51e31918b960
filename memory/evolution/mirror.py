"""Writing a project's notes and tasks into its `.agent` folder, once a person has asked for that.

A file is replaced or removed only while it is as we wrote it.
"""

import hashlib
import json
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.db import transaction
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.utils import timezone

from connectors.folders import replace_file
from journal import cluster, events, jobs, worker
from journal.errors import InvalidInputError
from journal.models import Event, Job
from journal.signals import daemon_starting
from memory import projects
from memory.evolution import index, note_text, notes, reports, tasks
from memory.logs.files import check_regular
from memory.logs.typed import storable
from memory.models.notes import Mirror, Note, Project, TaskStatus
from memory.signals import notes_changed
from runners.places import top_of_repository

JOB = "write_notes"
_INDEX, _MANIFEST = "memory/MEMORY.md", "memory/MANIFEST.json"
_MOST_PROBLEMS = 20
_writing = cluster.Lock("note files")


def project_in(folder: Path) -> str:
    if not (folder.is_dir() and projects.project_of(folder)):
        raise InvalidInputError(f"{folder} is not a project's folder. Change to one.")
    return storable(projects.project_of(agent_folder_of(folder).parent))


def agent_folder_of(folder: Path) -> Path:
    """The nearest one within the repository or below the home, or else where it would be."""
    folder = folder.resolve()
    top = top_of_repository(folder)
    top = top if top and projects.project_of(top) else None
    for up in (folder, *folder.parents):
        if up == top or (projects.project_of(up) and (up / ".agent").is_dir()):
            return up / ".agent"
    return folder / ".agent"


def ask_for(folder: Path, *, wanted: bool | None, actor: str) -> None:
    """None asks for them unless a person has turned them off. That leaves the files as they are."""
    with _writing, transaction.atomic():
        project = notes.project_at(project_in(folder))
        mirror, new = Mirror.objects.update_or_create(
            folder=storable(str(agent_folder_of(folder))), defaults={"project": project}
        )
        if new or wanted not in (None, mirror.wanted):
            mirror.wanted, mirror.problems = wanted is not False, []
            mirror.save()
            kind = "note_files_started" if mirror.wanted else "note_files_stopped"
            events.record(kind, actor=actor, project=project.folder)


def write(folder: str) -> None:
    with _writing:
        for mirror in Mirror.objects.filter(project__folder=folder, wanted=True):
            # A project or a worktree that was removed is not made again.
            if Path(mirror.folder).parent.is_dir():
                _Writing(mirror).run()


def restore(folder: str, *, actor: str) -> None:
    """Bring back the notes that went with their files, and have those files written afresh."""
    with _writing, transaction.atomic():
        project = notes.project_at(folder)
        names = set(map(reports.path_of, project.notes.restorable()))
        for mirror in project.mirrors.all():
            mirror.written = {k: v for k, v in mirror.written.items() if k not in names}
            mirror.save(update_fields=["written"])
        notes.restore(folder, actor=actor)


class _Writing:
    def __init__(self, mirror: Mirror) -> None:
        self.mirror, self.project, self.root = mirror, mirror.project, Path(mirror.folder)
        self.written: dict[str, list[str]] = mirror.written
        self.problems: list[str] = []

    def run(self) -> None:
        manifest = None
        with self._reporting(_MANIFEST):
            manifest = self._manifest()
        live = self._without_the_removed(_listed(manifest) if manifest else {})
        wanted = {reports.path_of(note): note_text.file_of(note) for note in live}
        for entry in reports.task_entries(self.project.tasks.all()):
            dead = "_dead/" if entry.status == TaskStatus.DEAD else ""
            wanted[f"tasks/evolution/{dead}{entry.task_id}.json"] = (
                f"{entry.model_dump_json(indent=2)}\n"
            )
        for name in [*wanted, *(self.written.keys() - wanted.keys())]:
            with self._reporting(name):
                self._put(name, wanted.get(name))
        # The files come first, so that the index names none that is missing.
        there = [note for note in live if (self.root / reports.path_of(note)).exists()]
        with self._reporting(_INDEX):
            self._write_index(there)
        with self._reporting(_MANIFEST):
            if manifest:
                self._write_manifest(manifest, there)
        self.mirror.problems = self.problems[:_MOST_PROBLEMS]
        self.mirror.save(update_fields=["written", "indexed", "problems"])

    def _without_the_removed(self, listed: Mapping[str, str]) -> list[Note]:
        """A file that is gone while the manifest lists it was deleted by a person.

        Another branch takes the manifest's entry too, and a `git clean` the task's file.
        """
        kept = []
        for note in self.project.notes.live().select_related("task").order_by("-pk"):
            name = reports.path_of(note)
            gone = name in self.written and name in listed and not (self.root / name).exists()
            task = self.root / f"tasks/evolution/{note.task}.json"
            if gone and (note.task is None or task.exists()):
                notes.delete(note.pk, restorable=True, actor="file")
            else:
                kept.append(note)
        return kept

    def _put(self, name: str, text: str | None) -> None:
        path, data = self.root / name, text.encode() if text else None
        found = self._read(name)
        # Git may have given it other line ends.
        plain = found and found.replace(b"\r\n", b"\n")
        if plain is not None and plain != data and _digest(plain) not in self.written.get(name, ()):
            self.problems.append(f"{name} was changed by hand, and is left as it is.")
        elif data is None:
            path.unlink(missing_ok=True)
        else:
            if plain != data:
                replace_file(path, data)
            earlier = [each for each in self.written.get(name, ()) if each != _digest(data)]
            self.written[name] = [*earlier, _digest(data)]

    def _write_index(self, there: list[Note]) -> None:
        entries = defaultdict(list)
        for note in there:
            entries[note_text.type_of(note)].append(note_text.line_of(note))
        if (found := self._read(_INDEX)) is None and not there:
            return
        if b"\0" in (found or b""):
            raise InvalidInputError("it is not UTF-8 text")
        before = (found or b"").decode(errors="surrogateescape")
        text, ours = index.merged(before, entries, self.mirror.indexed)
        if text != before:
            replace_file(self.root / _INDEX, text.encode(errors="surrogateescape"))
        self.mirror.indexed = sorted({*self.mirror.indexed, *ours})

    def _manifest(self) -> dict[str, Any]:
        manifest = json.loads(self._read(_MANIFEST) or b'{"version": 1, "entries": []}')
        if not (isinstance(manifest, dict) and isinstance(manifest.get("entries"), list)):
            raise InvalidInputError("it has no list of entries")
        return manifest

    def _write_manifest(self, manifest: dict[str, Any], there: list[Note]) -> None:
        """It is only added to: an entry for each content of a file, and one for its removal."""
        listed, at = _listed(manifest), timezone.now().isoformat()
        new: list[Mapping[str, object]] = []
        for note in reversed(there):
            name = reports.path_of(note)
            if (digest := self.written.get(name, [""])[-1]) and listed.get(name) != digest:
                source = (
                    {"task_id": str(note.task), "archive_id": note.task.archive_id}
                    if note.task
                    else {}
                )
                new.append(
                    {"path": name, "content_hash": digest, "scope": note.scope, "at": at} | source
                )
        for name in sorted(
            (self.written.keys() & listed.keys()) - set(map(reports.path_of, there))
        ):
            new.append({"path": name, "content_hash": listed[name], "removed": True, "at": at})
        if new:
            text = json.dumps(manifest | {"entries": manifest["entries"] + new}, indent=2)
            replace_file(self.root / _MANIFEST, f"{text}\n".encode())

    def _read(self, name: str) -> bytes | None:
        path = self.root / name
        # A link that came with a repository could lead to any of this user's files.
        if path.resolve() != path:
            raise InvalidInputError("it is a link, or behind one")
        if not path.exists():
            return None
        check_regular(path)
        return path.read_bytes()

    @contextmanager
    def _reporting(self, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, RuntimeError, InvalidInputError) as error:
            cause = getattr(error, "strerror", None) or error
            self.problems.append(storable(f"{name} was not written: {cause}."))


def _listed(manifest: Mapping[str, Any]) -> dict[str, str]:
    """The latest hash of each file that it does not give as removed."""
    latest = {str(e.get("path")): e for e in manifest["entries"] if isinstance(e, dict)}
    return {path: str(e.get("content_hash")) for path, e in latest.items() if not e.get("removed")}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@receiver(notes_changed)
def _queue(project: Project, **kwargs: object) -> None:
    if project.mirrors.filter(wanted=True).exists():
        # With another payload, a job that is running is queued again.
        jobs.enqueue(JOB, key=str(project.pk), payload={"change": uuid.uuid4().hex})


@worker.handles(JOB)
def _run(job: Job) -> None:
    for folder in Project.objects.filter(pk=int(job.key)).values_list("folder", flat=True):
        write(folder)


@receiver(post_save, sender=Event)
def _follow_the_queue(instance: Event, **kwargs: object) -> None:
    if instance.kind == "job_dead" and instance.data["job_kind"] == tasks.JOB:
        for project in Project.objects.filter(tasks=int(instance.data["key"])):
            _queue(project)


@receiver(daemon_starting)
def _catch_up(**kwargs: object) -> None:
    """Feedback expires with no event."""
    for project in Project.objects.filter(mirrors__wanted=True).distinct():
        _queue(project)
