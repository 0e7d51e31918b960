"""Importing a package, all of it or none."""

import contextlib
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from django.db import transaction

from connectors import folders, held
from connectors.packages import planning
from connectors.packages.archive import Member
from connectors.packages.planning import Plan
from connectors.packages.reports import ImportReport
from journal import events
from journal.errors import ConflictError
from pipelines import arrivals, files
from pipelines.models import Origin, Version
from policy import registry
from policy.models import Intent
from policy.signatures import Signature

_LONGEST_DESCRIPTION = 2000
# One transaction for a thousand pipelines would lock calls out until they fail. SQLite tries a
# waiting writer again every 0.1 s, so that is how long it needs to get its turn.
_BATCH, _TURN_S = 50, 0.11


class PlanChangedError(ConflictError):
    def __init__(self, report: ImportReport) -> None:
        super().__init__(
            f"Nothing was imported: the package or {report.connector} has changed since the "
            "preview. Look at the preview again."
        )
        self.report = report


def preview(data: bytes) -> ImportReport:
    return planning.plan_for(data).report


def import_package(data: bytes, *, overwrite: bool, expect: str = "", actor: str) -> ImportReport:
    """With `expect`, only if it would still do what the preview with that stamp said."""
    with files.lock:
        plan = planning.plan_for(data)
        report = plan.report
        if expect and expect != report.stamp:
            raise PlanChangedError(report)
        if report.exists and not overwrite:
            raise ConflictError(
                f"The connector {report.connector} is here already, so nothing was imported. "
                "--overwrite imports into it, and keeps whatever it replaces."
            )
        if not report.arrivals:
            first = report.left_out[0]
            raise ConflictError(f"Nothing in the package can be used. {first.name}: {first.why}")
        try:
            intents = _carry_out(plan, actor)
        except OSError as error:
            where = error.filename or folders.folder_of(report.connector)
            raise ConflictError(
                f"Nothing was imported, because {where} cannot be written: {error.strerror}."
            ) from None
    for intent in intents:
        files.write_out(intent)
    report.imported = True
    return report


def _carry_out(plan: Plan, actor: str) -> list[Intent]:
    connector, intents, left = plan.package.connector, [], list(plan.pipelines)
    with ExitStack() as undo:
        while len(left) > _BATCH:
            batch, left = left[:_BATCH], left[_BATCH:]
            with transaction.atomic():
                take_back = _way_back(batch, actor)
                intents += [_receive(plan, signature, actor) for signature in batch]
            undo.callback(take_back)
            time.sleep(_TURN_S)
        with transaction.atomic():
            intents += [_receive(plan, signature, actor) for signature in left]
            for signature, children in plan.composites.items():
                words = _description(plan, signature)
                registry.compose(signature, children, description=words, actor=actor)
            # Last, since a killed daemon takes back its transaction but not these.
            for name, member in plan.files.items():
                _write(connector, name, member, undo)
            events.record(
                "connector_imported",
                subject=connector,
                actor=actor,
                pipelines=len(plan.pipelines),
                files=len(plan.files),
                left_out=len(plan.report.left_out),
            )
        undo.pop_all()
    return intents


def _receive(plan: Plan, signature: Signature, actor: str) -> Intent:
    text = plan.pipelines[signature]
    intent = arrivals.receive(signature, text, Origin.PACKAGE, actor=actor).intent
    if not intent.description and (words := _description(plan, signature)):
        registry.register(signature, description=words)
    return intent


def _way_back(batch: list[Signature], actor: str) -> Callable[[], None]:
    """What puts these intents' versions back as they are now. `files.lock` keeps others off."""
    intents = Intent.objects.filter(signature__in=[str(signature) for signature in batch])
    known = list(intents.values_list("pk", flat=True))
    theirs = Version.objects.filter(intent__in=intents)
    states = dict(theirs.values_list("pk", "state"))

    @transaction.atomic
    def take_back() -> None:
        theirs.exclude(pk__in=states).delete()
        for pk, state in states.items():
            theirs.filter(pk=pk).exclude(state=state).update(state=state)
        for intent in intents.exclude(pk__in=known).filter(attempts=0, part_of=None):
            registry.delete(intent.parsed, actor=actor)

    return take_back


def _description(plan: Plan, signature: Signature) -> str:
    entry = plan.package.intents.get(str(signature))
    return (entry.description or "")[:_LONGEST_DESCRIPTION] if entry else ""


def _write(connector: str, name: str, member: Member, undo: ExitStack) -> None:
    """Each step is undone by a rename or a removal, which a full disk still allows."""
    path = planning.destination(connector, name)
    _make_folders(path.parent, undo)
    if path.is_symlink() or path.exists():
        kept = held.new_path_aside(connector, name)
        _make_folders(kept.parent, undo)
        path.rename(kept)
        undo.callback(kept.replace, path)
    folders.replace_file(path, member.data)
    undo.callback(path.unlink)
    if member.executable and held.needs_approval(name):
        held.make_executable(path)


def _make_folders(folder: Path, undo: ExitStack) -> None:
    if not folder.is_dir():
        _make_folders(folder.parent, undo)
        folder.mkdir()
        undo.callback(_remove_if_empty, folder)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
