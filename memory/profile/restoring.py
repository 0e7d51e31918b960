"""Bringing the rules into line with a generation: an earlier one, or another machine's."""

from collections.abc import Sequence

from django.db import transaction

from journal import events
from journal.errors import ConflictError
from memory.models.profile import Generation, Kind, Rule, Status
from memory.profile import generations
from memory.profile.drafts import Draft, sessions_of
from memory.profile.generations import Content, Served
from memory.profile.rulebook import Rulebook, draft_of


def align(book: Rulebook, wanted: Sequence[Served]) -> list[str]:
    """Make these the active rules, and say which of them were kept out.

    One that was rejected or forgotten stays out, and one that may be a rejected rule in other
    words waits for review. Call `generations.switch` afterwards.
    """
    kept_out, ids = [], {served.rule_id for served in wanted}
    for served in wanted:
        rule = book.with_id(served.rule_id)
        if rule is None or not _restore(book, rule, served):
            kept_out.append(served.rule_id)
    for rule in book.active():
        if rule.rule_id not in ids:
            book.lapse(rule)
    return kept_out


def _restore(book: Rulebook, rule: Rule, served: Served) -> bool:
    twin = book.worded(served.text) or rule
    if Status.REJECTED in (rule.status, twin.status):
        return False
    rests_on_sessions = served.kind == Kind.INFERRED and not served.decided_at
    if (
        rests_on_sessions
        and rule.status != Status.ACTIVE
        and len(sessions_of(rule.receipts.all())) < 2
    ):
        return False
    draft = Draft.model_validate(served.model_dump())
    changed = draft != draft_of(rule)
    if rule.status != Status.ACTIVE or changed:
        marks = rule.receipts.values_list("mark", flat=True)
        if doubts := book.objections(draft.text, draft.implication, marks, since=served.decided_at):
            if rule.status != Status.ACTIVE:
                book.set_status(rule, Status.PENDING, "rule_proposed", doubts)
            return False
    rule.decided_at, rule.origin, rule.vetoed_marks = served.decided_at, served.origin, []
    book.reword(rule, draft)
    if rule.status != Status.ACTIVE:
        book.set_status(rule, Status.ACTIVE, "rule_restored")
    elif changed:
        book.record("rule_reworded", rule)
    return True


@transaction.atomic
def roll_back(name: str = "", *, actor: str) -> list[str]:
    """Serve that generation's rules again, or the previous one's. It gives those kept out."""
    book = Rulebook(actor)
    target = generations.named(name) if name else _previous(book.profile.current)
    kept_out = align(book, generations.content_of(target).rules)
    events.record("profile_rolled_back", subject=str(target), actor=actor, kept_out=kept_out)
    generations.switch(f"Rolled back to {target}", actor=actor)
    return kept_out


def _previous(current: Generation | None) -> Generation:
    """The nearest ancestor that served something else, or else the newest intact earlier one."""
    content = ancestor = generations.intact(current)
    while content and ancestor and ancestor.parents:
        parent = Generation.objects.filter(digest=ancestor.parents[0]).first()
        ancestor = generations.intact(parent)
        if parent and ancestor and _substance(ancestor) != _substance(content):
            return parent
    # One that was stored later is another machine's, which was never served here.
    for generation in Generation.objects.filter(pk__lt=current.pk if current else 0).order_by(
        "-pk"
    ):
        if generations.intact(generation):
            return generation
    raise ConflictError(
        "There is no earlier generation to go back to. Approving, editing or rejecting any rule "
        "makes a new one."
    )


def _substance(content: Content) -> list[dict[str, object]]:
    return [rule.model_dump(exclude={"sessions", "weakness"}) for rule in content.rules]
