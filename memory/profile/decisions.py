"""What a person can do to one rule. Each takes effect at once, as a new generation."""

from django.db import transaction
from django.utils import timezone
from pydantic import BaseModel, ConfigDict, Field

from journal.errors import ConflictError, InvalidInputError, NotFoundError
from memory import projects
from memory.models.profile import Domain, Kind, Register, Rule, Status
from memory.profile import generations, risks, wording
from memory.profile.rulebook import Rulebook, draft_of
from memory.signals import profile_changed


class Edit(BaseModel):
    """What is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    text: str | None = None
    implication: str | None = None
    domain: Domain | None = None
    voice: Register | None = Field(None, description="The register of a rule for writing")
    project: str | None = Field(None, description="A project's folder, or blank for everywhere")


def rule_named(rule_id: str, book: Rulebook | None = None) -> Rule:
    name = rule_id.strip().lower()
    found = None
    if name.isascii() and name.isprintable():
        found = book.with_id(name) if book else Rule.objects.filter(rule_id=name).first()
    if found is None:
        raise NotFoundError(
            f"There is no rule {rule_id[:40]!r}. `emerge profile rules` lists them."
        )
    return found


@transaction.atomic
def approve(rule_id: str, *, actor: str) -> Rule:
    """Serve it, and keep it as it is whatever mining finds. This also takes back a no."""
    book = Rulebook(actor)
    rule = rule_named(rule_id, book)
    if rule.status == Status.ACTIVE and rule.decided_at:
        return rule
    if risk := risks.unknown_risk(rule.text, rule.implication):
        raise ConflictError(f"{rule} cannot be approved as it stands. {risk} Edit it first.")
    if rule.kind == Kind.RETIREMENT and rule.status != Status.PENDING:
        raise ConflictError(f"{rule} is a retirement that has been decided already.")
    replaced = next((each for each in book.active() if each.pk == rule.replaces_id), None)
    rule.decided_at, rule.vetoed_marks, rule.replaces = timezone.now(), [], None
    status = Status.RETIRED if rule.kind == Kind.RETIREMENT else Status.ACTIVE
    book.set_status(rule, status, "rule_approved")
    if replaced:
        veto(book, replaced, Status.RETIRED)
    generations.switch(f"{rule} was approved", actor=actor)
    return rule


@transaction.atomic
def edit(rule_id: str, changes: Edit, *, actor: str) -> Rule:
    """An active rule then counts as approved. Any other keeps its status."""
    book = Rulebook(actor)
    rule = rule_named(rule_id, book)
    if rule.status == Status.RETIRED and not rule.decided_at:
        raise ConflictError(f"{rule} has lapsed. Approve it before you edit it.")
    before = draft_of(rule)
    draft = before.model_copy(update=changes.model_dump(exclude_none=True))
    draft.text, draft.implication = wording.tidy(draft.text), wording.tidy(draft.implication)
    if not wording.normal(draft.text):
        raise InvalidInputError("A rule needs a text. To end it, retire it or reject it.")
    for name, text in (("text", draft.text), ("action", draft.implication)):
        if flaw := wording.flaw_in(text):
            raise InvalidInputError(f"The {name} {flaw}.")
    if changes.voice and draft.domain != Domain.WRITE:
        raise InvalidInputError("Only a rule of the domain write has a register.")
    draft.voice = (draft.voice or Register.SHARED) if draft.domain == Domain.WRITE else ""
    if draft.project != before.project:
        draft.project = _scope(draft.project)
    if (other := book.worded(draft.text)) and other is not rule:
        raise ConflictError(f"That is the wording of {other}, which is {other.status}.")
    if draft != before:
        if rule.status == Status.ACTIVE:
            rule.decided_at = timezone.now()
        book.reword(rule, draft)
        book.record("rule_edited", rule)
        generations.switch(f"{rule} was edited", actor=actor)
    return rule


@transaction.atomic
def retire(rule_id: str, *, actor: str) -> Rule:
    """It held once, and holds no longer. Saying it again puts it up for review."""
    book = Rulebook(actor)
    rule = rule_named(rule_id, book)
    if rule.status != Status.ACTIVE:
        raise ConflictError(f"{rule} is {rule.status}, and only an active rule can be retired.")
    veto(book, rule, Status.RETIRED)
    generations.switch(f"{rule} was retired", actor=actor)
    return rule


@transaction.atomic
def reject(rule_id: str, *, actor: str) -> Rule:
    """It is wrong. Nothing but a person's approval brings it back."""
    book = Rulebook(actor)
    rule = rule_named(rule_id, book)
    if rule.status != Status.REJECTED:
        veto(book, rule, Status.REJECTED)
        generations.switch(f"{rule} was rejected", actor=actor)
    return rule


BY_NAME = {"approve": approve, "retire": retire, "reject": reject}


def veto(book: Rulebook, rule: Rule, status: Status) -> None:
    rule.decided_at, rule.replaces = timezone.now(), None
    rule.vetoed_marks = sorted({*rule.vetoed_marks, *rule.receipts.values_list("mark", flat=True)})
    book.set_status(rule, status, f"rule_{status}")
    Rule.objects.pending().filter(kind=Kind.RETIREMENT, replaces=rule).delete()
    profile_changed.send(Rule)


def _scope(folder: str) -> str:
    if not folder.strip():
        return ""
    project = projects.project_of(folder.strip()) if folder.isprintable() else ""
    if not project:
        raise InvalidInputError(
            f"{folder[:200]!r} is not a project. Give a folder's full path, and not your home."
        )
    return project
