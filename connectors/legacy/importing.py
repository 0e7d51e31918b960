"""One import, part by part. Each part can be done again, so a second run finishes a first."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from django.conf import settings

from connectors.legacy import (
    connector_files,
    home,
    pipeline_files,
    preferences,
    projects,
    runs,
    spans,
)
from connectors.legacy.home import OldHome
from connectors.legacy.intents import Roll
from connectors.legacy.records import Settings
from connectors.legacy.report import Report, SessionLine, counted
from journal import cluster, events
from journal.errors import ConflictError, InvalidInputError
from pipelines.models import Run

_importing = cluster.Lock("import of 0.3")


def import_home(
    folder: Path, *, choices: Sequence[projects.Choice], caller_folder: Path, actor: str
) -> Report:
    if not _importing.acquire(blocking=False):
        raise ConflictError("An import is under way. Run this again when it has finished.")
    try:
        report = _import(OldHome.at(folder), choices, caller_folder, actor)
    except OSError as error:
        raise ConflictError(
            f"The import stopped at {error.filename or folder}: {error.strerror}. Put that right "
            "and run it again, which adds nothing twice."
        ) from None
    finally:
        _importing.release()
    events.record("legacy_imported", actor=actor, folder=report.folder, summary=report.summary)
    return report


def _import(
    old: OldHome, choices: Sequence[projects.Choice], caller_folder: Path, actor: str
) -> Report:
    wals = old.wals
    found = projects.find(wals, choices, _likely_projects(caller_folder))
    report = Report(folder=str(old.path))
    roll = Roll(old, report)
    for session, wal in wals.items():
        if project := found.get(session):
            projects.remember(session, project)
        try:
            count = runs.bring_in(session, wal, project.place if project else None, roll, report)
        except OSError as error:
            report.note_unreadable(wal, error)
            continue
        report.sessions.append(
            SessionLine(
                session=session,
                runs=count,
                project=str(project.place.folder) if project else "",
                known_by=project.known_by if project else "",
            )
        )
    try:
        if old.spans.exists():
            spans.bring_in(old.spans, roll, report)
    except OSError as error:
        report.note_unreadable(old.spans, error)

    roots = _connector_roots(old, report)
    connector_files.bring_in(roots, report)
    if any(home.is_same(root, settings.EMERGE_CONNECTOR_ROOT) for root in roots):
        roots.append(home.backed_up_connectors())
    roll.give_histories(pipeline_files.bring_in(roots, roll, report, actor=actor), actor=actor)

    with _reported(report, "No threshold was taken."):
        preferences.take_thresholds(old, report, actor=actor)
    with _reported(report, "No runner was taken."):
        preferences.take_runner_map(old, report)
    with _reported(report, "Set the hub up with `emerge hub configure`."):
        preferences.name_the_hub(old, report)
    report.backups = str(home.backups()) if home.backups().exists() else ""
    report.summary = _summary(report)
    return report


def _likely_projects(caller_folder: Path) -> list[Path]:
    used = Run.objects.filter(legacy_key="").exclude(folder="").values_list("folder", flat=True)
    around = [caller_folder, *caller_folder.parents, settings.EMERGE_DEFAULT_PROJECT]
    for folder in (caller_folder, caller_folder.parent):
        with contextlib.suppress(OSError):
            around += folder.iterdir()
    return [*around, *map(Path, used.distinct())]


def _connector_roots(old: OldHome, report: Report) -> list[Path]:
    roots = [old.path / "connectors"]
    # A damaged file is reported with the thresholds.
    with contextlib.suppress(InvalidInputError, RuntimeError):
        named = Path(home.read(old.path / "settings.json", Settings).connector_root).expanduser()
        # A copy of a home still names the original's own folder, which may by now be ours.
        is_usual = named.parts[-2:] == (".emerge", "connectors") or home.is_same(named, roots[0])
        if named.parts and not is_usual:
            if named.is_absolute() and named.is_dir():
                roots.insert(0, named)
            else:
                report.problems.append(
                    f"The connector_root {named} is not the full path of a folder here, so its "
                    f"connectors were left out. Correct it in {old.path / 'settings.json'}, and "
                    "import again."
                )
    return roots


@contextlib.contextmanager
def _reported(report: Report, consequence: str) -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        report.problems.append(f"{error} {consequence}")


def _summary(report: Report) -> str:
    waiting = sum(line.state == "pending" for line in report.pipelines)
    held = sum(line.outcome == "held" for line in report.files)
    refused = {line.intent_signature for line in report.pipelines}
    refused -= {line.intent_signature for line in report.pipelines if line.version}
    return (
        f"Brought in {counted(report.intents.added, 'intent')}, "
        f"{counted(report.runs.added, 'run')} and {counted(report.spans.added, 'span')}. "
        f"Waiting for approval: {counted(waiting, 'pipeline')} and {counted(held, 'file')}. "
        f"Not offered: {counted(len(refused), 'pipeline')}."
    )
