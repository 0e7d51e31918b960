"""Checking that the profile, or a file's quotes, still stand on what was typed."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Literal

from django.db import transaction
from pydantic import BaseModel

from journal.errors import InvalidInputError, NotFoundError
from memory.files import copies
from memory.files.documents import Document, line_of, tree_of
from memory.logs.privacy import redact
from memory.models.messages import Message
from memory.models.profile import Generation, Profile, Receipt, Rule
from memory.profile import generations, reports, wording
from memory.profile.generations import Served

# A mark straight after a letter or a digit opens nothing: 27" screens.
MOST_QUOTES = 5000
_QUOTED = re.compile(
    r"\u201c([^\u201c\u201d]+)\u201d|\u201e([^\u201c\u201d]+)[\u201c\u201d]"
    r'|(?<![0-9A-Za-z])(?:["\u201c]([^"\u201c\u201d]*)["\u201d]|"([^"]+)")'
)
_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_SERVED = {"domain", "voice", "text", "implication", "project"}


class Fault(BaseModel):
    check: Literal["generation", "rule", "quote", "copy"]
    subject: str
    problem: str


class Verdict(BaseModel):
    generations: int
    rules: int
    # Those that stand in their message, and those whose message is not held here.
    quotes: int
    quotes_not_held: int
    copies: int
    faults: list[Fault]


class Span(BaseModel):
    line: int
    text: str
    sessions: int
    support: Literal["supported", "single-session", "unsupported"]


def verify_profile() -> Verdict:
    faults = [
        Fault(check="generation", subject=str(generation), problem=problem)
        for generation in Generation.objects.order_by("pk").iterator()
        if (problem := reports.problem_with(generation))
    ]
    # A decision between these two reads would look like a fault.
    with transaction.atomic():
        current = Profile.locked().current
        active = [Served.of(rule) for rule in Rule.objects.active().prefetch_related("receipts")]
    content = generations.intact(current)
    served = content.rules if content else []
    if content or not current:
        faults += _disagreements(served, active)
    receipts = Receipt.objects.filter(rule__rule_id__in=[rule.rule_id for rule in served])
    held = dict(
        Message.objects.filter(mark__in=receipts.values("mark")).values_list("mark", "text")
    )
    standing = not_held = 0
    for receipt in receipts.select_related("rule"):
        if receipt.mark not in held:
            not_held += 1
        elif receipt.text in held[receipt.mark]:
            standing += 1
        else:
            problem = f"Its quote from {receipt} is not in that message."
            faults.append(Fault(check="quote", subject=str(receipt.rule), problem=problem))
    installed = copies.listed()
    faults += [Fault(check="copy", subject=c.path, problem=c.reason) for c in installed if c.reason]
    return Verdict(
        generations=Generation.objects.count(),
        rules=len(served),
        quotes=standing,
        quotes_not_held=not_held,
        copies=len(installed),
        faults=faults,
    )


def verify_quotes(document: Document, *, min_words: int) -> list[Span]:
    quoted = list(islice(_spans(document), MOST_QUOTES + 1))
    if len(quoted) > MOST_QUOTES:
        raise InvalidInputError(
            f"{document.path} has over {MOST_QUOTES:,} quotes, which is the limit. Split it."
        )
    spans = [(line, text) for line, text in quoted if wording.word_count(text) >= min_words]
    if not Message.objects.exists():
        raise NotFoundError("No message is held to look in. Run `emerge logs ingest` first.")
    saying: dict[str, set[tuple[str, str]]] = {_loose(text): set() for _, text in spans}
    for host, session, text in Message.objects.values_list("host", "session", "text").iterator():
        message = _loose(text)
        for quote, sessions in saying.items():
            if quote in message:
                sessions.add((host, session))
    return [
        Span(
            line=line,
            text=text,
            sessions=(count := len(saying[_loose(text)])),
            support="supported" if count > 1 else "single-session" if count else "unsupported",
        )
        for line, text in spans
    ]


def _disagreements(served: Iterable[Served], active: Iterable[Served]) -> Iterator[Fault]:
    for change in reports.changes_between(served, active):
        before, after = change.before, change.after
        if before and after:
            if before.model_dump(include=_SERVED) != after.model_dump(include=_SERVED):
                problem = "It is served in another form than it has now."
                yield Fault(check="rule", subject=after.rule_id, problem=problem)
        elif rule := before or after:
            problem = "It is served, but not active." if before else "It is active, but not served."
            yield Fault(check="rule", subject=rule.rule_id, problem=problem)


def _spans(document: Document) -> Iterator[tuple[int, str]]:
    """Paragraph by paragraph, so that a stray mark cannot turn the rest inside out."""
    for node in tree_of(document.parts()[1]).walk():
        if node.token and node.content:
            first = line_of(node) + (node.type == "fence")
            for match in _QUOTED.finditer(node.content):
                line = first + node.content.count("\n", 0, match.start())
                # Held messages are redacted, so a quote with a secret is found only if it is too.
                yield line, redact(wording.tidy(match[0][1:-1]))


def _loose(text: str) -> str:
    return wording.tidy(unicodedata.normalize("NFKC", text).casefold().translate(_STRAIGHT))
