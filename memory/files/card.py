"""The card: the profile in a few lines that can be shown to others. It holds no quote."""

from django.db.models import Max, Min
from django.template.loader import render_to_string
from pydantic import BaseModel

from journal.errors import NotFoundError
from memory.models.profile import Domain, Receipt
from memory.profile import serving, wording
from memory.profile.generations import Served

_MOST_LAWS = 3


class Law(BaseModel):
    text: str
    count: str


class Card(BaseModel):
    archetype: str
    # The count that gives the archetype.
    basis: str
    laws: list[Law]
    # None unless the first law was said in more than one session.
    truth: str | None


def card() -> Card:
    rules = [rule for rule in serving.rules_for("") if rule.domain == Domain.WORK]
    if not rules:
        raise NotFoundError(
            "There is no card yet: it takes a served work rule that holds everywhere. "
            "Type /emerge:mine in Claude Code."
        )
    laws = sorted(rules, key=lambda rule: -rule.sessions)[:_MOST_LAWS]
    forbidding = sum(wording.is_negative(rule.text) for rule in rules)
    asking = len(rules) - forbidding
    if forbidding == asking:
        archetype = "The Even Hand"
    else:
        archetype = "The Line Drawer" if forbidding > asking else "The Standard Setter"
    return Card(
        archetype=archetype,
        basis=f"{_counted(len(rules), 'work rule')}: {asking} on what to do, "
        f"{forbidding} on what not to.",
        laws=[Law(text=law.text, count=_counted(law.sessions, "session")) for law in laws],
        truth=_truth(laws[0]),
    )


def page_of(card: Card) -> str:
    return render_to_string("memory/card.html", {"card": card})


def _truth(law: Served) -> str | None:
    receipts = Receipt.objects.filter(rule__rule_id=law.rule_id)
    first, last = receipts.aggregate(Min("date"), Max("date")).values()
    if law.sessions < 2 or not first:
        return None
    since, until = f"{first:%B %Y}", f"{last:%B %Y}"
    when = f"in {since}" if since == until else f"from {since} to {until}"
    return f"The first law came up in {law.sessions} separate sessions, {when}."


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
