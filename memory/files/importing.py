"""An existing profile becomes candidates. Nothing stands behind them, so a person decides."""

from collections.abc import Sequence
from pathlib import Path

from django.db import transaction
from pydantic import BaseModel

from journal import events
from journal.errors import InvalidInputError
from memory import projects
from memory.files import reading
from memory.files.documents import Document
from memory.files.reading import Found
from memory.logs.privacy import redact
from memory.models.profile import Kind, Origin, Status
from memory.profile import review, wording
from memory.profile.drafts import Draft
from memory.profile.rulebook import Rulebook

_MOST_RULES = 1000
_UNVERIFIED = "It was imported from a file, and is unverified: no quote stands behind it."
_SCOPE_UNKNOWN = "It held in one project, and the file does not say which. Check its scope."


class Candidate(BaseModel):
    path: str
    line: int
    rule_id: str
    status: str
    domain: str
    voice: str
    text: str
    implication: str


class Skipped(BaseModel):
    path: str
    line: int
    reason: str


class Imported(BaseModel):
    added: list[Candidate] = []
    # Those that were here already, and stay as they were.
    known: list[Candidate] = []
    skipped: list[Skipped] = []


def import_documents(documents: Sequence[Document], *, actor: str) -> Imported:
    """All of the files, or none."""
    imported, drafts = Imported(), list[tuple[str, int, Draft]]()
    for document in documents:
        read = reading.read(document)
        if not read.rules:
            raise InvalidInputError(
                f"{document.path} holds no rule. Write each as an item of a list: `- Never …`."
            )
        if len(drafts) + len(read.rules) > _MOST_RULES:
            raise InvalidInputError(f"That is over {_MOST_RULES:,} rules. Import fewer at a time.")
        for found in read.rules:
            if max(len(found.text), len(found.implication)) > wording.LONGEST:
                reason = f"It, or its action, is over {wording.LONGEST} characters long."
                read.skipped.append((found.line, reason))
            else:
                drafts.append((document.path, found.line, _draft_of(found, document.path)))
        imported.skipped += [
            Skipped(path=document.path, line=line, reason=why) for line, why in sorted(read.skipped)
        ]
    with transaction.atomic():
        book = Rulebook(actor)
        for path, line, draft in drafts:
            known = book.worded(draft.text)
            waited = known is not None and known.status == Status.PENDING
            rule = review.propose(book, draft, Origin.IMPORTED)
            is_new = rule.status == Status.PENDING and not waited
            (imported.added if is_new else imported.known).append(
                Candidate(
                    path=path,
                    line=line,
                    rule_id=rule.rule_id,
                    status=rule.status,
                    domain=rule.domain,
                    voice=rule.register,
                    text=rule.text,
                    implication=rule.implication,
                )
            )
        counts = {name: len(listed) for name, listed in imported}
        events.record("profile_imported", subject="", actor=actor, files=len(documents), **counts)
    return imported


def _draft_of(found: Found, path: str) -> Draft:
    return Draft(
        text=redact(found.text),
        implication=redact(found.implication),
        kind=Kind.PREFERENCE,
        domain=found.domain,
        voice=found.voice,
        project=_project_of(Path(path)) if found.only_here else "",
        doubts=[_UNVERIFIED, *([_SCOPE_UNKNOWN] if found.only_here else [])],
    )


def _project_of(file: Path) -> str:
    in_cursor = file.parts[-3:-1] == (".cursor", "rules")
    return projects.project_of(file.parents[2] if in_cursor else file.parent)
