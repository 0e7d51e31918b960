"""Taking a reduction's rules into the profile, under all that the person has decided."""

from collections import defaultdict
from collections.abc import Sequence

from django.utils import timezone
from pydantic import BaseModel

from journal import events
from memory.models.messages import Message
from memory.models.mining import Approval, Reduction
from memory.models.profile import Origin, Receipt, Rule, Status
from memory.profile import generations, wording
from memory.profile.drafts import Draft, Quote
from memory.profile.rulebook import Rulebook, draft_of


class Remark(BaseModel):
    rule_id: str
    text: str
    why: str = ""


class Applied(BaseModel):
    generation: str = ""
    added: list[Remark] = []
    reworded: list[Remark] = []
    kept: int = 0
    # A change to their action or scope was in doubt.
    unchanged: list[Remark] = []
    # These are not served.
    for_review: list[Remark] = []
    turned_down: list[Remark] = []
    lapsed: list[Remark] = []


def finish(reduction: Reduction, *, actor: str) -> Applied:
    """Call it in a transaction. The same reduction twice changes nothing."""
    approval = Approval.objects.get(digest=reduction.digest)
    taking = _Taking(Rulebook(actor))
    taking.take([Draft.model_validate(each) for each in reduction.rules])
    # A preview has not seen the evidence of the rules that it lacks.
    if approval.mode == "full":
        taking.let_the_rest_lapse()
    applied = taking.applied
    applied.generation = str(generations.switch(f"Mined ({approval.mode})", actor=actor) or "")
    Approval.objects.update(finished_at=timezone.now())
    counts = {name: len(some) for name, some in applied if isinstance(some, list)}
    events.record("profile_mined", subject=approval.digest, actor=actor, **counts)
    return applied


class _Taking:
    def __init__(self, book: Rulebook) -> None:
        self.book = book
        self.applied = Applied()
        # The rules that the reduction has spoken of.
        self.named: set[str] = set()
        self.quotes: dict[int, list[Quote]] = defaultdict(list)
        for receipt in Receipt.objects.all():
            self.quotes[receipt.rule_id].append(Quote.model_validate(receipt))

    def take(self, drafts: Sequence[Draft]) -> None:
        pairs = [(draft, self.book.worded(draft.text)) for draft in drafts]
        self.named = {rule.rule_id for _, rule in pairs if rule}
        # Those that were turned down go first, as their evidence then counts against the others.
        for draft, rule in sorted(pairs, key=lambda pair: not (pair[1] and pair[1].is_vetoed)):
            rule = self._take(draft, rule or self._predecessor(draft))
            self.named.add(rule.rule_id)

    def let_the_rest_lapse(self) -> None:
        # Evidence from another machine was not in this reduction.
        foreign = Receipt.objects.exclude(mark__in=Message.objects.values("mark"))
        spared = self.named | set(foreign.values_list("rule__rule_id", flat=True))
        for rule in self.book.active():
            if rule.origin == Origin.MINED and not rule.decided_at and rule.rule_id not in spared:
                self.book.lapse(rule)
                self.applied.lapsed.append(_remark(rule))

    def _predecessor(self, draft: Draft) -> Rule | None:
        """The rule that this one rewords: about the same, with the most quotes in common."""
        words, scored = set(wording.key_words(draft.text)), []
        for rule in self.book.rules:
            if rule.rule_id in self.named or rule.is_vetoed or rule.domain != draft.domain:
                continue
            shared = sum(any(map(old.overlaps, draft.quotes)) for old in self.quotes[rule.pk])
            in_use = rule.status == Status.ACTIVE or rule.origin == Origin.MINED
            # A person's edit may have left no word of the model's, and must not be undone.
            said = [quote.text for quote in self.quotes[rule.pk] if rule.decided_at]
            theirs = wording.key_words(" ".join([*rule.wordings, *said])) if shared else ()
            if in_use and (common := words.intersection(theirs)):
                scored.append((shared, len(common), -rule.pk, rule))
        return max(scored)[-1] if scored else None

    def _take(self, draft: Draft, rule: Rule | None) -> Rule:
        book, applied = self.book, self.applied
        if rule and rule.is_vetoed and rule.status != Status.PENDING:
            if rule.status == Status.REJECTED:
                book.cite(rule, draft.quotes)
            if not book.reopen(rule, draft.quotes):
                applied.turned_down.append(_remark(rule, f"The user has {rule.status} it."))
                return rule
        if rule and rule.status == Status.PENDING:
            book.cite(rule, draft.quotes)
            applied.for_review.append(_remark(rule, " ".join(rule.doubts) or "It is in the queue."))
            return rule
        if rule and rule.status == Status.ACTIVE and self._stands(rule, draft):
            book.cite(rule, draft.quotes)
            applied.kept += 1
            return rule
        cited = [quote.mark for quote in draft.quotes]
        doubts = [*draft.doubts, *book.objections(draft.text, draft.implication, cited)]
        if not (rule and rule.status == Status.ACTIVE):
            doubts += self._rivals(draft)
        if doubts:
            return self._hold(draft, rule, doubts)
        rule = rule or book.add(draft, Origin.MINED)
        rule.origin = Origin.MINED
        book.reword(rule, draft)
        book.cite(rule, draft.quotes)
        if rule.status == Status.ACTIVE:
            book.record("rule_reworded", rule)
            applied.reworded.append(_remark(rule))
        else:
            book.set_status(rule, Status.ACTIVE, "rule_mined")
            applied.added.append(_remark(rule))
        return rule

    def _rivals(self, draft: Draft) -> list[str]:
        """A second rule from the same words could bring back what a person edited away."""
        return [
            f"It rests on the same quote as {rule}, which you approved or edited."
            for rule in self.book.active()
            if rule.decided_at
            if any(old.overlaps(new) for old in self.quotes[rule.pk] for new in draft.quotes)
        ]

    def _stands(self, rule: Rule, draft: Draft) -> bool:
        """A person's own wording is not the model's to change."""
        same = draft_of(rule) == draft.model_copy(update={"quotes": [], "doubts": []})
        return same or bool(rule.decided_at) or rule.origin != Origin.MINED

    def _hold(self, draft: Draft, rule: Rule | None, doubts: list[str]) -> Rule:
        """A served rule stays as it is while its new wording waits, as a rule of its own."""
        book = self.book
        if rule and rule.status == Status.ACTIVE:
            self.named.add(rule.rule_id)
            if book.worded(draft.text):
                why = f"It stays as it was, and this change was not made. {' '.join(doubts)}"
                self.applied.unchanged.append(_remark(rule, why))
                return rule
            served, rule = rule, book.add(draft, Origin.MINED)
            rule.replaces = served
        else:
            rule = rule or book.add(draft, Origin.MINED)
            book.reword(rule, draft)
            book.cite(rule, draft.quotes)
        book.set_status(rule, Status.PENDING, "rule_proposed", doubts)
        self.applied.for_review.append(_remark(rule, " ".join(doubts)))
        return rule


def _remark(rule: Rule, why: str = "") -> Remark:
    return Remark(rule_id=rule.rule_id, text=rule.text, why=why)
