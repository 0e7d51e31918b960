"""All the rules at once: which of them a wording is, and whether a person has said no to it."""

from collections.abc import Collection, Iterable
from datetime import datetime

from journal import events
from memory.models.profile import Origin, Profile, Receipt, Rule, Status
from memory.profile import wording
from memory.profile.drafts import Draft, Quote


class Rulebook:
    """Make one inside the transaction that changes the rules, and change them through it."""

    def __init__(self, actor: str) -> None:
        self.actor = actor
        self.profile = Profile.locked()
        self.rules = list(Rule.objects.order_by("pk"))
        self._by_id = {rule.rule_id: rule for rule in self.rules}
        # After a sync two rules can share a wording. One that was refused counts, then one in use.
        ranked = sorted(self.rules, key=lambda r: (r.is_vetoed, r.status == Status.ACTIVE))
        self._by_wording = {known: rule for rule in ranked for known in rule.wordings}
        self._vetoed = [
            (rule, [set(wording.key_words(known)) for known in (*rule.wordings, rule.implication)])
            for rule in self.rules
            if rule.is_vetoed
        ]

    def with_id(self, rule_id: str) -> Rule | None:
        return self._by_id.get(rule_id)

    def worded(self, text: str) -> Rule | None:
        """The rule that has this text, or once had it."""
        return self._by_wording.get(wording.normal(text)) or self.with_id(wording.id_of(text))

    def objections(
        self, text: str, implication: str, marks: Iterable[str], *, since: datetime | None = None
    ) -> list[str]:
        """Why this may be a rule that a person said no to, in other words.

        `since` is when a person said yes to it, which answers each no from before then.
        """
        found, own, cited = [], self.worded(text), set(marks)
        parts = [set(wording.key_words(part)) for part in (text, implication)]
        for rule, wordings in self._vetoed:
            which = (
                f"{rule}, which you {'rejected' if rule.status == Status.REJECTED else 'retired'}"
            )
            if rule is own or (since and rule.decided_at and rule.decided_at <= since):
                continue
            if not cited.isdisjoint(rule.vetoed_marks):
                found.append(f"It rests on the same evidence as {which}.")
            elif any(_reads_like(known, part) for known in wordings for part in parts):
                found.append(f"It reads like {which}.")
        return found

    def object_only_for(self, rule_ids: Collection[str]) -> None:
        """From now on, since each other no has been weighed already."""
        self._vetoed = [pair for pair in self._vetoed if pair[0].rule_id in rule_ids]

    def add(self, draft: Draft, origin: Origin, *, rule_id: str = "") -> Rule:
        """A new rule. It is pending, and has no event until `set_status`."""
        rule = Rule(rule_id=rule_id or wording.id_of(draft.text), origin=origin)
        self.reword(rule, draft)
        self.rules.append(rule)
        self._by_id[rule.rule_id] = rule
        self.cite(rule, draft.quotes)
        return rule

    def reword(self, rule: Rule, draft: Draft) -> None:
        rule.text, rule.implication, rule.kind = draft.text, draft.implication, draft.kind
        rule.domain, rule.register, rule.project = draft.domain, draft.voice, draft.project
        rule.wordings = list(dict.fromkeys([*rule.wordings, wording.normal(draft.text)]))
        rule.save()
        self._by_wording[wording.normal(draft.text)] = rule

    def cite(self, rule: Rule, quotes: Collection[Quote]) -> None:
        """More evidence for a rule that was turned down is turned down with it."""
        if rule.status == Status.REJECTED:
            rule.vetoed_marks = sorted({*rule.vetoed_marks, *(quote.mark for quote in quotes)})
            rule.save(update_fields=["vetoed_marks"])
        else:
            receipts = [Receipt(rule=rule, **dict(quote)) for quote in quotes]
            Receipt.objects.bulk_create(receipts, ignore_conflicts=True)

    def set_status(
        self, rule: Rule, status: Status, event: str, doubts: Iterable[str] = ()
    ) -> None:
        rule.status, rule.doubts = status, list(dict.fromkeys(doubts))
        rule.save()
        self.record(event, rule)

    def lapse(self, rule: Rule) -> None:
        """End it with no veto, so that evidence or a rollback can bring it back."""
        rule.decided_at = None
        self.set_status(rule, Status.RETIRED, "rule_lapsed")

    def reopen(self, rule: Rule, quotes: Collection[Quote]) -> bool:
        """Put a rule that a person retired up for review, if they have said it again since."""
        assert rule.decided_at
        since, seen = rule.decided_at.date(), set(rule.vetoed_marks)
        again = any(quote.date >= since and quote.mark not in seen for quote in quotes)
        if again := again and rule.status == Status.RETIRED:
            self.cite(rule, quotes)
            doubt = "You retired it, and have said it again since."
            self.set_status(rule, Status.PENDING, "rule_proposed", [doubt])
        return again

    def record(self, event: str, rule: Rule) -> None:
        """With no text of the rule, since the event log cannot forget."""
        events.record(event, subject=str(rule), actor=self.actor)

    def active(self) -> list[Rule]:
        return [r for r in self.rules if r.status == Status.ACTIVE]


def _reads_like(refused: set[str], words: set[str]) -> bool:
    return bool(refused) and (refused <= words or wording.alike(refused, words))


def draft_of(rule: Rule) -> Draft:
    return Draft.model_validate(
        {name: getattr(rule, name) for name in ("text", "implication", "kind", "domain", "project")}
        | {"voice": rule.register}
    )
