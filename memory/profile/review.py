"""The review queue, and its producer: the directives and corrections that a person types."""

import datetime
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.dispatch import receiver

from journal import events, presence
from memory import marks, projects
from memory.models.messages import Forgotten, Message
from memory.models.profile import Domain, Kind, Origin, Profile, Receipt, Register, Rule, Status
from memory.profile import generations, risks, wording
from memory.profile.directives import Directive, directives_in
from memory.profile.drafts import Draft, Quote
from memory.profile.rulebook import Rulebook
from memory.signals import messages_arrived

_AT_A_TIME = 200
_RANKING = re.compile(r"\b(?:not|over|instead of|rather than)\b")


def configure(*, capture: bool | None = None, auto_approve: bool | None = None, actor: str) -> None:
    """Turning the capture on also searches the messages that are held already."""
    with transaction.atomic():
        book = Rulebook(actor)
        profile = book.profile
        before = profile.capture, profile.auto_approve
        profile.capture = before[0] if capture is None else capture
        profile.auto_approve = before[1] if auto_approve is None else auto_approve
        if before != (profile.capture, profile.auto_approve):
            profile.save()
            data = {"capture": profile.capture, "auto_approve": profile.auto_approve}
            events.record("review_configured", subject="", actor=actor, **data)
            _settle(Rulebook("emerge"), None)
    capture_held()


def capture_prompt(*, host: str, session: str, project: str, text: str) -> None:
    """Of a prompt, only the sentences that are directives are kept. The capture must be on."""
    today = datetime.datetime.now(datetime.UTC).date()
    mark = marks.mark_of(host, session, today.isoformat(), text)
    message = Message(host=host, session=session, date=today, project=project, text=text, mark=mark)
    if found := _found_in([message]):
        with transaction.atomic():
            if not Forgotten.objects.filter(name=mark).exists():
                _take(found)


@receiver(messages_arrived)
def capture_held(**kwargs: Any) -> None:
    while True:
        with transaction.atomic():
            profile = Profile.locked()
            unseen = Message.objects.filter(pk__gt=profile.captured_up_to).order_by("pk")
            if not profile.capture or not (messages := list(unseen[:_AT_A_TIME])):
                return
            Profile.objects.update(captured_up_to=messages[-1].pk)
            if found := _found_in(messages):
                _take(found)
        presence.give_way()


def propose(book: Rulebook, draft: Draft, origin: Origin, *, known: Rule | None = None) -> Rule:
    """Put it in the queue. If it is there already, is served or was turned down, it stays so."""
    rule = known or book.worded(draft.text)
    if rule and rule.is_vetoed and rule.status == Status.RETIRED:
        book.reopen(rule, draft.quotes)
    elif rule and rule.status != Status.RETIRED:
        book.cite(rule, draft.quotes)
    else:
        rule = rule or book.add(draft, origin)
        book.cite(rule, draft.quotes)
        cited = [quote.mark for quote in draft.quotes]
        doubts = [*draft.doubts, *book.objections(draft.text, draft.implication, cited)]
        if draft.kind != Kind.RETIREMENT and (opposite := _opposite(book, rule)):
            # An exception for one project does not end a rule everywhere.
            rule.replaces = opposite if opposite.project == rule.project else None
            ending = ", which approving it retires" if rule.replaces else ""
            doubts.append(f"It contradicts {opposite}{ending}.")
        rule.decided_at = None
        book.set_status(rule, Status.PENDING, "rule_proposed", doubts)
    return rule


def _found_in(messages: Iterable[Message]) -> list[tuple[Directive, Quote]]:
    return [
        (directive, Quote.model_validate(message).model_copy(update={"text": directive.quote}))
        for message in messages
        for directive in directives_in(message.text)
    ]


def _take(found: list[tuple[Directive, Quote]]) -> None:
    book, touched = Rulebook("emerge"), []
    by_gist = {wording.gist(rule.text): rule for rule in book.rules}
    for directive, quote in found:
        draft = _draft_of(directive, quote)
        ended = _called_off(book, directive, draft) if directive.calls_off else None
        if ended:
            draft.text, draft.kind = f"Retire {ended}.", Kind.RETIREMENT
            draft.domain, draft.voice = Domain(ended.domain), ended.register
        elif draft.kind == Kind.RETIREMENT:
            if not draft.project or directive.names_a_rule:
                continue
            draft.kind = Kind.CORRECTION
        if _is_cited(quote):
            continue
        gist = wording.gist(draft.text)
        known = book.worded(draft.text) or by_gist.get(gist)
        by_gist[gist] = rule = propose(book, draft, Origin.TYPED, known=known)
        if ended and rule.status == Status.PENDING:
            rule.replaces = ended
            rule.save(update_fields=["replaces"])
        touched.append(rule)
    _settle(book, touched)


def _draft_of(directive: Directive, quote: Quote) -> Draft:
    voice = Register.SHARED if directive.domain == Domain.WRITE else ""
    text, project, doubts = directive.statement, "", []
    if directive.only_here and (project := quote.project):
        # The same words, said for another project, are another rule.
        text = f"{text.removesuffix('.')} in the {wording.tidy(Path(project).name)[:60]} project."
    elif directive.only_here:
        doubts.append("It was said for one project, and it is not known which.")
    return Draft(
        text=text,
        kind=directive.kind,
        domain=directive.domain,
        voice=voice,
        project=project,
        quotes=[quote],
        doubts=doubts,
    )


def _is_cited(quote: Quote) -> bool:
    """By a rule that was mined from it, or that a hook brought before the message's log did."""
    citing = Q(rule__status=Status.ACTIVE) | Q(rule__origin=Origin.TYPED)
    receipts = Receipt.objects.filter(citing, mark=quote.mark)
    return any(quote.overlaps(Quote.model_validate(receipt)) for receipt in receipts)


def _settle(book: Rulebook, touched: list[Rule] | None) -> None:
    """Approve those that are now safe, if the person allows that, and serve new evidence."""
    reason = "A rule was typed again"
    for rule in (book.rules if touched is None else touched) if book.profile.auto_approve else ():
        if rule.status == Status.PENDING and rule.origin == Origin.TYPED and _is_safe(book, rule):
            book.set_status(rule, Status.ACTIVE, "rule_auto_approved")
            reason = "A safe candidate was approved"
    # An altered generation is left for a person to see.
    if not book.profile.current or generations.intact(book.profile.current):
        generations.switch(reason, actor=book.actor)


def _is_safe(book: Rulebook, rule: Rule) -> bool:
    """Weighed against the rules as they are now, which may have changed since it was proposed."""
    receipts = list(rule.receipts.all())
    if risks.classify(rule, receipts, auto_approve=True).policy_class != risks.PolicyClass.SAFE:
        return False
    doubts = book.objections(rule.text, rule.implication, [each.mark for each in receipts])
    if other := _opposite(book, rule, among=(Status.ACTIVE, Status.PENDING)):
        doubts.append(f"It contradicts {other}.")
    if doubts:
        rule.doubts = doubts
        rule.save(update_fields=["doubts"])
    return not doubts


def _opposite(
    book: Rulebook, new: Rule, among: Collection[Status] = (Status.ACTIVE,)
) -> Rule | None:
    """A rule that forbids what this asks for, or that ranks the same things the other way."""
    words = wording.key_words(new.text)
    for rule in book.rules:
        apart = rule.project and new.project and rule.project != new.project
        if rule.status in among and rule.kind != Kind.RETIREMENT and not apart:
            theirs = wording.key_words(rule.text)
            turned = words != theirs and words == theirs[::-1] and _RANKING.search(rule.text)
            if wording.opposed(new.text, rule.text) or (turned and _RANKING.search(new.text)):
                return rule
    return None


def _called_off(book: Rulebook, directive: Directive, draft: Draft) -> Rule | None:
    """The served rule that it is most about, unless the person has said that rule since."""
    words, (quote,) = set(wording.key_words(directive.statement.removeprefix("End "))), draft.quotes
    scored = [
        (wording.coverage(words, set(wording.key_words(rule.text))), rule)
        for rule in book.active()
        if directive.names_a_rule or not wording.is_negative(rule.text)
        if projects.applies(rule.project, quote.project) and (rule.project or not draft.project)
    ]
    score, rule = max(scored, key=lambda pair: pair[0], default=(0, None))
    if rule is None or score <= 0.5 or rule.receipts.filter(date__gt=quote.date).exists():
        return None
    return rule
