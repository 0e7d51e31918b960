"""What the doors show of the profile."""

import datetime
from collections import Counter
from collections.abc import Iterable

from django.db.models import Count
from pydantic import BaseModel, ConfigDict

from memory.models.messages import Message
from memory.models.profile import Domain, Generation, Profile, Rule, RuleQuerySet, Status
from memory.profile import generations, risks
from memory.profile.drafts import Quote
from memory.profile.generations import AlteredError, Served


class Held(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    since: datetime.datetime
    until: datetime.datetime | None


class RuleEntry(BaseModel):
    rule_id: str
    status: Status
    domain: Domain
    # The register of a rule for writing.
    voice: str
    text: str
    implication: str
    # Blank for everywhere.
    project: str
    kind: str
    origin: str
    # When a person last said yes or no. A retired rule without this has lapsed.
    decided_at: datetime.datetime | None
    weakness: str
    sessions: int
    first_said: datetime.date | None
    last_said: datetime.date | None
    held: list[Held]
    # Of one that is pending.
    review: risks.Classed | None
    # The rule that approving it retires, and that rule's text.
    replaces: str
    replaces_text: str
    quotes: list[Quote]


class Change(BaseModel):
    before: Served | None
    after: Served | None


class GenerationEntry(BaseModel):
    generation: str
    current: bool
    # Why it cannot be served. The rest is then blank.
    problem: str = ""
    parents: list[str] = []
    made_at: datetime.datetime | None = None
    reason: str = ""
    rules: int = 0
    # Against its first parent.
    changes: list[Change] = []


class Overview(BaseModel):
    generation: str
    # Why it is not served.
    problem: str
    # The active rules of each domain.
    domains: dict[str, int]
    # The rules of each status.
    statuses: dict[str, int]
    generations: int
    messages: int
    sessions: int
    unmined_messages: int
    capture: bool
    auto_approve: bool


def overview() -> Overview:
    profile = Profile.read()
    counted = Rule.objects.values_list("status", "domain").annotate(count=Count("pk"))
    statuses = Counter(dict.fromkeys(Status.values, 0))
    domains = dict.fromkeys(Domain.values, 0)
    for status, domain, count in counted:
        statuses[status] += count
        domains[domain] += count if status == Status.ACTIVE else 0
    return Overview(
        generation=str(profile.current or ""),
        problem=problem_with(profile.current),
        domains=domains,
        statuses=statuses,
        generations=Generation.objects.count(),
        messages=Message.objects.count(),
        sessions=Message.objects.values("host", "session").distinct().count(),
        unmined_messages=Message.objects.filter(segment__evidence__isnull=True).count(),
        capture=profile.capture,
        auto_approve=profile.auto_approve,
    )


def problem_with(generation: Generation | None) -> str:
    try:
        if generation:
            generations.content_of(generation)
    except AlteredError as error:
        return str(error)
    return ""


def chosen(status: Status | None = None, domain: Domain | None = None) -> RuleQuerySet:
    """Those with the most behind them first."""
    wanted = {name: value for name, value in (("status", status), ("domain", domain)) if value}
    counted = Rule.objects.filter(**wanted).annotate(said=Count("receipts__session", distinct=True))
    return counted.order_by("-said", "-pk")


def entries(rules: RuleQuerySet) -> list[RuleEntry]:
    auto_approve = Profile.read().auto_approve
    whole = rules.select_related("replaces").prefetch_related("receipts", "tenures")
    return [_entry(rule, auto_approve) for rule in whole]


def entry_of(rule: Rule) -> RuleEntry:
    return entries(Rule.objects.filter(pk=rule.pk))[0]


def _entry(rule: Rule, auto_approve: bool) -> RuleEntry:
    receipts, pending = list(rule.receipts.all()), rule.status == Status.PENDING
    replaced = rule.replaces if pending else None
    return RuleEntry(
        **Served.of(rule).model_dump(),
        status=Status(rule.status),
        first_said=receipts[0].date if receipts else None,
        last_said=receipts[-1].date if receipts else None,
        held=[Held.model_validate(tenure) for tenure in rule.tenures.all()],
        review=risks.classify(rule, receipts, auto_approve=auto_approve) if pending else None,
        replaces=str(replaced or ""),
        replaces_text=replaced.text if replaced else "",
        quotes=[Quote.model_validate(receipt) for receipt in receipts],
    )


def history(some: Iterable[Generation]) -> list[GenerationEntry]:
    current, contents = Profile.read().current, {each: generations.intact(each) for each in some}
    firsts = [content.parents[0] for content in contents.values() if content and content.parents]
    parents = {
        p.digest: generations.intact(p) for p in Generation.objects.filter(digest__in=firsts)
    }
    listed = []
    for generation, content in contents.items():
        entry = GenerationEntry(generation=str(generation), current=generation == current)
        if content is None:
            entry.problem = problem_with(generation)
        else:
            parent = parents.get(content.parents[0]) if content.parents else None
            entry.parents = [str(Generation(digest=digest)) for digest in content.parents]
            entry.made_at, entry.reason = content.made_at, content.reason
            entry.rules = len(content.rules)
            entry.changes = changes_between(parent.rules if parent else [], content.rules)
        listed.append(entry)
    return listed


def changes_between(before: Iterable[Served], after: Iterable[Served]) -> list[Change]:
    old, new = ({rule.rule_id: rule for rule in rules} for rules in (before, after))
    return [
        Change(before=old.get(rule_id), after=new.get(rule_id))
        for rule_id in old | new
        if old.get(rule_id) != new.get(rule_id)
    ]
