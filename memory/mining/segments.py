"""Packing messages into segments, and the text of one."""

import datetime
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from pydantic import BaseModel, ConfigDict

from memory import marks
from memory.models.messages import Message
from memory.models.mining import Segment

SCHEMA_VERSION = "2"
TOKENS = 20_000
BYTES_PER_TOKEN = 4
# Claude Code sets a larger reply aside in a file.
PAGE_BYTES = 30_000
# A repeat this long was pasted, and is one piece of evidence however often it was sent.
_PASTED = 200
# Of a long message, the typed part is at its start or its end.
_HEAD, _TAIL = 4000, 1500


class Coverage(BaseModel):
    model_config = ConfigDict(extra="forbid")

    session_ids: list[str]
    sources: list[str]
    first_date: datetime.date
    last_date: datetime.date
    source_tokens: int


@dataclass(frozen=True)
class Packed:
    """A segment that is not stored yet."""

    segment: Segment
    messages: list[Message]


def pack_the_rest() -> list[Packed]:
    """The messages that are in no segment. Those that are in one stay, so its report holds."""
    if not Message.objects.filter(segment=None).exists():
        return []
    seen, loose = set(), []
    for message in Message.objects.order_by("pk").iterator():
        if len(message.text) >= _PASTED:
            if (digest := marks.digest_of(message.text)) in seen:
                continue
            seen.add(digest)
        if message.segment_id is None:
            loose.append(message)
    by_host = groupby(in_order(loose), lambda message: message.host)
    return [_packed(some) for _, own in by_host for some in _bins(own)]


def in_order(messages: Iterable[Message]) -> list[Message]:
    """By host, then session by session from the oldest, each in the order that it was typed."""
    typed = sorted(messages, key=lambda message: (message.date, message.pk))
    began = {(each.host, each.session): each.date for each in reversed(typed)}
    return sorted(typed, key=lambda m: (m.host, began[m.host, m.session], m.session))


def coverage_of(segment: Segment, messages: Sequence[Message]) -> Coverage:
    return Coverage(
        session_ids=sorted({message.session for message in messages}),
        sources=[segment.host],
        first_date=segment.first_date,
        last_date=segment.last_date,
        source_tokens=segment.tokens,
    )


def pages_of(segment: Segment, messages: Sequence[Message]) -> list[str]:
    parts = list(_chunks(in_order(messages), PAGE_BYTES))
    return [
        f"{marks.SEGMENT_HEADING} {segment}, page {number} of {len(parts)}\n\n{_text(part)}"
        for number, part in enumerate(parts, 1)
    ]


def _bins(messages: Iterable[Message]) -> Iterator[list[Message]]:
    """A session is split only if it is larger than a segment."""
    most, size = TOKENS * BYTES_PER_TOKEN, 0
    filling: list[Message] = []
    for _, session in groupby(messages, lambda message: message.session):
        for part in _chunks(session, most):
            more = len(_text(part).encode())
            if filling and size + more > most:
                yield filling
                filling, size = [], 0
            filling, size = filling + part, size + more
    yield filling


def _chunks(messages: Iterable[Message], most: int) -> Iterator[list[Message]]:
    size = 0
    chunk: list[Message] = []
    for message in messages:
        more = len(_entry(message, chunk[-1] if chunk else None).encode())
        if chunk and size + more > most:
            yield chunk
            chunk, size = [], 0
        chunk.append(message)
        size += more
    yield chunk


def _packed(messages: list[Message]) -> Packed:
    text, dates = _text(in_order(messages)), [message.date for message in messages]
    segment = Segment(
        digest=marks.digest_of(f"{SCHEMA_VERSION}\n{text}"),
        host=messages[0].host,
        first_date=min(dates),
        last_date=max(dates),
        tokens=-(-len(text.encode()) // BYTES_PER_TOKEN),
    )
    return Packed(segment, messages)


def _text(messages: Sequence[Message]) -> str:
    return "".join(map(_entry, messages, [None, *messages]))


def _entry(message: Message, previous: Message | None) -> str:
    lines, text = [], message.text
    if previous is None or previous.session != message.session:
        lines.append(marks.session_heading(message.host, message.session))
    if message.project and (lines or (previous and previous.project != message.project)):
        lines.append(f"project: {message.project}")
    if (cut := len(text) - _HEAD - _TAIL) > _PASTED:
        text = f"{text[:_HEAD]}\n[{cut:,} characters left out]\n{text[-_TAIL:]}"
    return "\n".join([*lines, f"[{message.date}]", text, "", ""])
