"""Rules, quotes and generations, into a state and out of one. None of this serves anything."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress

from memory.models.profile import Generation, Origin, Receipt, Rule, Status
from memory.profile.drafts import Draft
from memory.profile.generations import Content
from memory.profile.rulebook import Rulebook, draft_of
from memory.sync.state import LONGEST_TEXT, CarriedQuote, CarriedRule, State, checked, flaw_in

MOST_GENERATIONS = 50


def store_generations(state: State) -> None:
    """The oldest first, which is the order that the history is listed by."""
    held = Generation.objects.filter(digest__in=state.generations)
    known = dict(held.values_list("digest", "content"))
    new = {digest: text for digest, text in state.generations.items() if known.get(digest) != text}
    for digest in sorted(new, key=lambda each: Content.model_validate_json(new[each]).made_at):
        Generation.objects.update_or_create(digest=digest, defaults={"content": new[digest]})


def store_rules(book: Rulebook, state: State, forgotten: Collection[str]) -> None:
    """A new one starts as lapsed, so that a generation or a rollback can serve it."""
    head = Content.model_validate_json(state.generations[state.head]).rules if state.head else []
    decided = {served.rule_id for served in head if served.decided_at}
    for carried in state.rules:
        if (rule := book.with_id(carried.rule_id)) is None:
            unfounded = carried.quotes and all(quote.mark in forgotten for quote in carried.quotes)
            if unfounded and carried.rule_id not in decided:
                continue
            draft = Draft.model_validate(carried.model_dump(exclude={"quotes"}))
            rule = book.add(draft, carried.origin, rule_id=carried.rule_id)
            rule.status, rule.created_at = Status.RETIRED, carried.created_at
            rule.save()
        if more := [known for known in carried.wordings if known not in rule.wordings]:
            rule.wordings = [*rule.wordings, *more]
            rule.save(update_fields=["wordings"])


def store_evidence(book: Rulebook, state: State, forgotten: Collection[str]) -> None:
    """Once it is settled which rules are refused."""
    receipts = []
    for carried in state.rules:
        if (rule := book.with_id(carried.rule_id)) is None:
            continue
        quotes = [quote for quote in carried.quotes if quote.mark not in forgotten]
        if not rule.is_vetoed:
            receipts += [Receipt(rule=rule, **dict(quote)) for quote in quotes]
            continue
        marks = {*carried.vetoed_marks, *(q.mark for q in quotes if rule.status == Status.REJECTED)}
        if not marks.issubset(rule.vetoed_marks):
            rule.vetoed_marks = sorted({*rule.vetoed_marks, *marks})
            rule.save(update_fields=["vetoed_marks"])
    Receipt.objects.bulk_create(receipts, ignore_conflicts=True)


def generations_to_carry(theirs: State, head: str) -> dict[str, str]:
    """The head and the newest of both sides, so that every machine chooses the same."""
    newest = Generation.objects.order_by("-pk")[:MOST_GENERATIONS]
    texts = {g.digest: g.content for g in (*newest, *Generation.objects.filter(digest=head))}
    texts |= theirs.generations
    made = {}
    for digest, text in texts.items():
        with suppress(ValueError):
            made[digest] = checked(digest, text).made_at
    chosen = sorted(made, key=lambda digest: (made[digest], digest))[-MOST_GENERATIONS:]
    return {digest: texts[digest] for digest in (*chosen, head) if digest}


def rules_to_carry(theirs: State, generations: Mapping[str, str]) -> list[CarriedRule]:
    """Those that are refused, and those of these generations. What is carried already stays so."""
    contents = map(Content.model_validate_json, generations.values())
    served = {each.rule_id for content in contents for each in content.rules}
    before = {carried.rule_id: carried for carried in theirs.rules}
    receipts = defaultdict(list)
    for receipt in Receipt.objects.all():
        receipts[receipt.rule_id].append(receipt)
    return [
        _carried(rule, [] if rule.is_vetoed else receipts[rule.pk], before.get(rule.rule_id))
        for rule in Rule.objects.order_by("rule_id")
        if rule.is_vetoed or rule.rule_id in served
    ]


def _carried(rule: Rule, receipts: list[Receipt], before: CarriedRule | None) -> CarriedRule:
    # Not validated here: `state.pack` checks the whole, and names no text when it refuses.
    fields = CarriedQuote.model_fields
    there = {(quote.mark, quote.text): quote for quote in before.quotes} if before else {}
    quotes = [
        there.get((receipt.mark, receipt.text))
        or CarriedQuote.model_construct(**{name: getattr(receipt, name) for name in fields})
        for receipt in sorted(receipts, key=lambda each: (each.mark, each.text))
    ]
    draft = draft_of(rule)
    # A candidate may have been rejected for this very reason, and the no must still travel.
    if flaw_in(draft.text) or flaw_in(draft.implication):
        draft.text, draft.implication = f"{rule} (its text is unfit to travel)", ""
    first = before or CarriedRule.model_construct(
        **draft.model_dump(exclude={"quotes", "doubts"}),
        rule_id=rule.rule_id,
        origin=Origin(rule.origin),
        created_at=rule.created_at,
        wordings=[],
        vetoed_marks=[],
        quotes=[],
    )
    marks = sorted(rule.vetoed_marks) if rule.is_vetoed else []
    wordings = sorted(known for known in rule.wordings if len(known) <= LONGEST_TEXT)
    return first.model_copy(update={"wordings": wordings, "vetoed_marks": marks, "quotes": quotes})
