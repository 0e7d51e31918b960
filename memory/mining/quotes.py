"""The gate of a quote: it stands verbatim in a message of the session and date that it claims."""

import re
from collections.abc import Sequence

from memory.mining.contracts import Cited
from memory.models.messages import Message
from memory.profile import wording
from memory.profile.drafts import Quote

_LEAST_WORDS = 3
_LETTERS = re.compile(r"[A-Za-z0-9\u00c0-\u052f]{2}|[A-Za-z]['\u2019]t")


class NoQuoteError(Exception):
    """The message says what to fix."""


def quote_of(cited: Cited, messages: Sequence[Message]) -> Quote:
    text = cited.text.strip()
    holding = [message for message in messages if text and text in message.text]
    claimed = [m for m in holding if (m.session, m.date) == (cited.session_id, cited.date)]
    if not claimed:
        raise NoQuoteError(_where_it_is(cited, holding, messages))
    problem = ""
    for message in claimed:
        for match in re.finditer(re.escape(text), message.text):
            if not (problem := _badly_cut(message.text, *match.span())):
                return Quote.model_validate(message).model_copy(update={"text": text})
    raise NoQuoteError(problem)


def _where_it_is(cited: Cited, holding: Sequence[Message], messages: Sequence[Message]) -> str:
    if holding:
        real = next((each for each in holding if each.session == cited.session_id), holding[0])
        return (
            f"it was not typed in session {cited.session_id[:80]} on {cited.date}, but in session "
            f"{real.session} on {real.date}. Give that session and date."
        )
    loose = wording.normal(cited.text)
    if loose and any(loose in wording.normal(message.text) for message in messages):
        return "its case, spacing or punctuation differs from the message. Copy it exactly."
    return "no message of this segment has these words. Copy what was typed, or leave it out."


def _badly_cut(message: str, start: int, end: int) -> str:
    if wording.word_count(message[start:end]) < _LEAST_WORDS and end - start < len(message):
        return (
            f"it is too short to show anything. Quote {_LEAST_WORDS} words, or the whole message."
        )
    if any(_LETTERS.match(message, edge - 1) for edge in (start, end) if edge):
        return "it starts or ends inside a word. Quote whole words."
    if before := wording.negation_before(message, start):
        return f"it leaves out the {before!r} before it, which changes its meaning. Include that."
    return ""
