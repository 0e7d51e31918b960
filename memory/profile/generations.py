"""Generations: what is served, fixed under its hash, and switched in one transaction."""

import re
from collections.abc import Sequence
from typing import Literal

from django.db import transaction
from django.utils import timezone
from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError

from journal import events
from journal.errors import ConflictError, NotFoundError
from memory import marks
from memory.models.profile import Domain, Generation, Kind, Origin, Profile, Receipt, Rule, Tenure
from memory.profile.drafts import sessions_of, strata_of
from memory.signals import profile_changed


class AlteredError(ConflictError):
    """A generation is not what its hash says."""


class Served(BaseModel):
    """A rule as it stood in a generation."""

    model_config = ConfigDict(frozen=True)

    rule_id: str
    domain: Domain
    # Its register, if it is a rule for writing.
    voice: str
    text: str
    implication: str
    project: str
    kind: Kind
    origin: Origin
    sessions: int
    # What is weak about its evidence, if anything is.
    weakness: str
    # When a person said yes to it.
    decided_at: AwareDatetime | None

    @classmethod
    def of(cls, rule: Rule) -> "Served":
        receipts = list(rule.receipts.all())
        return cls(
            rule_id=rule.rule_id,
            domain=Domain(rule.domain),
            voice=rule.register,
            text=rule.text,
            implication=rule.implication,
            project=rule.project,
            kind=Kind(rule.kind),
            origin=Origin(rule.origin),
            sessions=len(sessions_of(receipts)),
            weakness=weakness_of(rule, receipts),
            decided_at=rule.decided_at,
        )


class Content(BaseModel):
    format: Literal[1] = 1
    # The one that it followed, and then any that it merged.
    parents: list[str]
    made_at: AwareDatetime
    reason: str
    rules: list[Served]


def weakness_of(rule: Rule, receipts: Sequence[Receipt]) -> str:
    if not receipts:
        return "no quote"
    if len(sessions_of(receipts)) == 1:
        return "one session"
    return "one period" if rule.kind == Kind.INFERRED and len(strata_of(receipts)) == 1 else ""


def content_of(generation: Generation) -> Content:
    if marks.digest_of(generation.content) != generation.digest:
        raise AlteredError(
            f"Generation {generation} of the profile does not match its hash, so it is not served. "
            "Run `emerge profile rollback`."
        )
    try:
        return Content.model_validate_json(generation.content)
    except ValidationError:
        raise AlteredError(
            f"Generation {generation} of the profile is in a form that this Emerge does not know. "
            "Upgrade Emerge."
        ) from None


def intact(generation: Generation | None) -> Content | None:
    try:
        return content_of(generation) if generation else None
    except AlteredError:
        return None


def named(name: str) -> Generation:
    """By its digest, or by enough of that."""
    start = re.fullmatch(r"[0-9a-f]{6,64}", name.strip().lower())
    found = list(Generation.objects.filter(digest__startswith=start[0])[:2]) if start else []
    if len(found) != 1:
        raise NotFoundError(
            f"There is no generation {name[:70]!r}. `emerge profile generations` lists them."
        )
    return found[0]


@transaction.atomic
def switch(reason: str, *, actor: str, merged: Sequence[str] = ()) -> Generation | None:
    """Serve the active rules, as a new generation if they differ. A reason names no rule's text."""
    current = Profile.locked().current
    active = Rule.objects.active().order_by("rule_id").prefetch_related("receipts")
    rules, before = [Served.of(rule) for rule in active], intact(current)
    unchanged = before.rules == rules if before else not (current or rules)
    if unchanged and not merged:
        return current
    parents = [*([current.digest] if current else []), *merged]
    content = Content(parents=parents, made_at=timezone.now(), reason=reason, rules=rules)
    text = content.model_dump_json()
    generation = Generation.objects.create(digest=marks.digest_of(text), content=text)
    serve(generation, actor=actor)
    return generation


@transaction.atomic
def serve(generation: Generation, *, actor: str) -> None:
    """Move the pointer. The generation's rules must be the active ones."""
    content, now = content_of(generation), timezone.now()
    Profile.objects.filter(pk=Profile.locked().pk).update(current=generation)
    running = Tenure.objects.filter(until=None)
    running.exclude(rule__in=Rule.objects.active()).update(until=now)
    begun = Rule.objects.active().exclude(pk__in=running.values("rule"))
    Tenure.objects.bulk_create([Tenure(rule=rule, since=now) for rule in begun])
    events.record(
        "generation_switched",
        subject=str(generation),
        actor=actor,
        reason=content.reason,
        rules=len(content.rules),
    )
    profile_changed.send(Generation)
