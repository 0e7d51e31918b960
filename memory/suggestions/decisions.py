"""Adopting a suggestion, dismissing it, and taking a dismissal back."""

import os
from pathlib import Path

from django.db import transaction

from journal import events
from journal.errors import ConflictError, InvalidInputError
from journal.redaction import redact
from memory.models.suggestions import State, Suggestion
from memory.suggestions import reports
from memory.suggestions.reports import Shown
from pipelines import arrivals, edits, files, flaws, plans, versions
from pipelines.definitions import Text
from pipelines.models import Origin, Version, VersionState
from pipelines.yaml_text import dump_metadata
from policy import registry
from policy.lifecycle import Stage
from policy.models import Intent
from policy.signatures import Signature
from runners.places import Caller, Place

LONGEST_DESCRIPTION = 500


def adopt(
    name: str,
    *,
    seen: str,
    signature: str = "",
    description: str = "",
    folder: str = "",
    actor: str,
) -> Version:
    """Make it the active pipeline of a new, stable intent. What is blank stays as proposed."""
    with files.lock:
        shown = _adoptable(name, seen)
        chosen = Signature.parse(signature or shown.signature)
        description = redact(" ".join((description or shown.description).split()))
        place = _place_of(shown, folder)
        candidate = _candidate(shown, chosen, description, place)
        # This makes an intent of files that a person has only just written under that name.
        edits.take_up(chosen)
        with transaction.atomic():
            _adoptable(shown.id, seen)
            _refuse_if_taken(chosen)
            intent = registry.register(chosen, description=description)
            Suggestion.objects.filter(name=shown.id).update(decided=True, intent=intent)
            events.record(
                "suggestion_adopted", subject=str(chosen), actor=actor, suggestion=shown.id
            )
            registry.set_stage(chosen, Stage.STABLE, actor=actor, detail="Adopted a suggestion.")
            version = versions.submit(intent, candidate, trusted=True, actor=actor)
            if version.state == VersionState.PENDING:
                # Every version has to wait for a person here, and this one has just had theirs.
                version = versions.approve(intent, place, actor=actor)
        files.write_out(intent)
    return version


def dismiss(name: str, *, actor: str) -> Shown:
    return _decide(name, True, "suggestion_dismissed", actor)


def restore(name: str, *, actor: str) -> Shown:
    return _decide(name, False, "suggestion_restored", actor)


@transaction.atomic
def _decide(name: str, decided: bool, kind: str, actor: str) -> Shown:
    row = reports.named(name)
    if row.intent:
        raise ConflictError(f"It was adopted as {row.intent}. Deleting that intent dismisses it.")
    if row.decided != decided:
        row.decided = decided
        row.save(update_fields=["decided"])
        events.record(kind, subject=row.name, actor=actor, signature=row.routine["signature"])
    return reports.one(row.name)


def _adoptable(name: str, seen: str) -> Shown:
    shown = reports.one(name)
    if shown.state == State.ADOPTED:
        raise ConflictError(f"It was adopted already, as {shown.intent}.")
    if shown.state == State.DISMISSED:
        raise ConflictError("It was dismissed. Restore it first.")
    if seen != shown.seen:
        raise ConflictError("Its steps have changed since you saw them. Look at them again.")
    return shown


def _place_of(shown: Shown, folder: str) -> Place:
    own = shown.folder
    if not shown.folder_gone:
        if folder and not (reports.is_folder(folder) and Path(folder).samefile(own)):
            raise InvalidInputError(f"It belongs to {own}, which still exists. Give no folder.")
        return Caller("", Path(own)).here()
    if not folder:
        lost = f"Its project folder, {own}, is gone" if own else "Its logs name no project folder"
        raise ConflictError(f"{lost}. Give the folder that it should run in.")
    if not reports.is_folder(folder):
        raise InvalidInputError(f"{folder[:500]!r} is not the full path of a folder.")
    if own and any(own in step for step in shown.steps):
        raise ConflictError(f"Its steps name {own}, so they cannot run in another folder.")
    return Caller("", Path(folder)).here()


def _candidate(
    shown: Shown, signature: Signature, description: str, place: Place
) -> versions.Candidate:
    metadata = {"intent_signature": str(signature), "description": description, **shown.metadata}
    text = Text("", dump_metadata(metadata))
    definition = arrivals.inspect(signature, text)
    if faults := flaws.flaws_of(text):
        raise InvalidInputError(" ".join(faults))
    # This also refuses steps that call a server or a pipeline which is not there.
    change = plans.change_of(definition, place)
    source = f"Found {shown.occurrences:,} times in the agents' logs."
    return versions.Candidate(
        text,
        Origin.DISCOVERED,
        place,
        findings=[source, *shown.cautions],
        observed_change="" if change or not shown.writes else shown.change or "it looks like one",
    )


def _refuse_if_taken(signature: Signature) -> None:
    stems = files.stem_of(signature), files.stem_of(signature, files.PENDING)
    paths = (files.path_of(stem, suffix) for stem in stems for suffix in (*files.SUFFIXES, ".yml"))
    if Intent.objects.filter(signature=str(signature)).exists() or any(map(os.path.lexists, paths)):
        raise ConflictError(f"{signature} exists already. Choose another signature.")
