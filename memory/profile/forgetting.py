"""Forgetting messages, with all that was made from them."""

import datetime

from django.db import transaction
from django.db.models import Q
from pydantic import BaseModel, ConfigDict

from journal import events, write_ahead_log
from journal.errors import InvalidInputError
from memory import projects
from memory.models.messages import Forgotten, Message
from memory.models.mining import Approval, Reduction, Segment
from memory.models.profile import Generation, Kind, Profile, Receipt, Rule, Status
from memory.profile import generations
from memory.profile.drafts import sessions_of
from memory.profile.rulebook import Rulebook
from memory.signals import profile_changed


class Selection(BaseModel):
    """The messages that meet all of these."""

    model_config = ConfigDict(extra="forbid")

    session: str = ""
    host: str = ""
    project: str = ""
    before: datetime.date | None = None
    # Also every rule and generation. Only what the person said no to stays.
    everything: bool = False

    def as_filter(self) -> Q:
        if not all(text.isprintable() for text in (self.session, self.host, self.project)):
            raise InvalidInputError("A session, host or project is printable text on one line.")
        wanted = {"session": self.session, "host": self.host, "date__lt": self.before}
        chosen = Q(**{name: value for name, value in wanted.items() if value})
        if self.project:
            if not (project := projects.project_of(self.project)):
                raise InvalidInputError(
                    f"{self.project[:200]!r} is not the full path of a project."
                )
            chosen &= Q(project=project) | Q(project__startswith=f"{project}/")
        if bool(chosen) == self.everything:
            raise InvalidInputError(
                "Say what to forget: a session, a host, a project or a date, or else everything."
            )
        return chosen


class Forgot(BaseModel):
    messages: int
    quotes: int
    # Those that are no longer served, or no longer wait.
    rules_ended: list[str]


def forget(selection: Selection, *, actor: str) -> Forgot:
    with transaction.atomic():
        forgot = forget_where(selection.as_filter(), actor=actor)
        if selection.everything:
            forgot.rules_ended += _forget_the_rest()
        if forgot.messages or forgot.quotes or selection.everything:
            events.record("messages_forgotten", actor=actor, **forgot.model_dump())
        transaction.on_commit(write_ahead_log.empty)
    return forgot


@transaction.atomic
def forget_where(chosen: Q, *, actor: str) -> Forgot:
    """`chosen` names fields that a message and a receipt both have."""
    book = Rulebook(actor)
    messages, receipts = Message.objects.filter(chosen), Receipt.objects.filter(chosen)
    names = {name for pair in messages.values_list("mark", "key") for name in pair}
    names.update(receipts.values_list("mark", flat=True))
    Forgotten.objects.bulk_create((Forgotten(name=name) for name in names), ignore_conflicts=True)
    segments = Segment.objects.filter(pk__in=messages.values("segment"))
    Reduction.objects.filter(segments__in=segments).delete()
    Approval.objects.filter(segments__in=segments).delete()
    segments.delete()
    weakened = set(receipts.values_list("rule", flat=True))
    forgot = Forgot(messages=messages.delete()[0], quotes=receipts.delete()[0], rules_ended=[])
    for rule in book.rules:
        if rule.pk in weakened and not rule.decided_at and _end_if_unfounded(book, rule):
            forgot.rules_ended.append(rule.rule_id)
    if weakened:
        generations.switch("Messages were forgotten", actor=actor)
    if names:
        profile_changed.send(Forgotten)
    return forgot


def _end_if_unfounded(book: Rulebook, rule: Rule) -> bool:
    """Only for a rule that no person has decided on. Theirs stand by their word."""
    sessions, was_in_use = len(sessions_of(rule.receipts.all())), rule.status != Status.RETIRED
    if not sessions:
        book.record("rule_forgotten", rule)
        Rule.objects.filter(kind=Kind.RETIREMENT, replaces=rule).delete()
        Rule.objects.filter(pk=rule.pk).delete()
        return was_in_use
    if ended := sessions == 1 and rule.kind == Kind.INFERRED and was_in_use:
        book.lapse(rule)
    return ended


def _forget_the_rest() -> list[str]:
    rest = Rule.objects.exclude(pk__in=Rule.objects.vetoed())
    ended = list(rest.exclude(status=Status.RETIRED).values_list("rule_id", flat=True))
    rest.delete()
    Rule.objects.pending().update(status=Status.RETIRED, doubts=[])
    Profile.objects.update(current=None)
    Generation.objects.all().delete()
    profile_changed.send(Generation)
    return ended
