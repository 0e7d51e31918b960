"""Telling what a person typed from what a program put in their turn."""

import re
from collections.abc import Iterable

from memory.logs.privacy import redact
from memory.marks import is_our_output

_UNSTORABLE = re.compile("[\ud800-\udfff]")

_LEADING = re.compile(r"\s*+<(system-reminder|ide_opened_file|ide_selection)\b[^<>]{0,200}>")
_INJECTED = (
    "<local-command-",
    "<bash-",
    "<task-notification",
    "[Request interrupted",
    "Stop hook feedback:",
    "This session is being continued",
    "Implement the following plan:",
)
# A hook is given a slash command as it was typed, and a log holds it in tags.
_SLASH_COMMAND = re.compile(
    r"/(?!(?:bin|dev|etc|home|mnt|opt|root|srv|tmp|usr|var)\s)[A-Za-z][\w:-]*+(?:\s|$)"
)

_TRACE_LINE = re.compile(
    r"^[ \t]*+(?:Traceback \(most recent call last\)"
    r"|File \"[^\"\n]*+\", line \d"
    r"|at (?:async |new )?[^\s(]++ ?(?:\[as \w+\] )?\([^\n]*\)"
    r"|at [^\n]{0,300}[A-Za-z>]:(?:line |\d++:)?\d++\)?\r?$"
    r"|(?:Uncaught |Caused by: )?[\w.$]*+(?:(?<=Error)|(?<=Exception))(?::|\r?$)"
    r"|Exception in thread |\.\.\. \d++ more|goroutine \d++ \[|panic: |thread '[^'\n]*+' panicked"
    r"|#\d++ ++(?:0x|/)|\S{1,300}\.(?:go|rb):\d++(?: \+0x|:in ))",
    re.MULTILINE,
)
_SHORTEST_TRACE, _TRACE_SHARE = 4, 0.25


def cleaned(text: str) -> str:
    """What is kept of a Claude Code prompt that a hook was given. It may be blank."""
    return kept(of_claude([text]))


def kept(text: str) -> str:
    """Trimmed and redacted, or blank for a pasted trace or our own output."""
    text = storable(text).strip()
    return "" if not text or is_our_output(text) or _is_trace(text) else redact(text)


def storable(text: str) -> str:
    """PostgreSQL takes no NUL, and no database takes half of a surrogate pair."""
    text = text.replace("\0", "")
    return text if text.isascii() else _UNSTORABLE.sub("\ufffd", text)


def of_claude(blocks: Iterable[str], *, is_prose: bool = False) -> str:
    """In what is known for prose, a leading `/health` is no command."""
    return joined(_of_block(storable(block), is_prose) for block in blocks)


def joined(blocks: Iterable[str]) -> str:
    return "\n".join(filter(None, map(str.strip, blocks)))


def inside(tag: str, text: str) -> str:
    """An element's text. One that was clipped has no end tag."""
    rest = text.partition(f"<{tag}>")[2]
    body, closed, _ = rest.rpartition(f"</{tag}>")
    return body if closed else rest


def _of_block(text: str, is_prose: bool) -> str:
    position = 0
    while opening := _LEADING.match(text, position):
        closing = f"</{opening[1]}>"
        if (end := text.find(closing, opening.end())) < 0:
            return ""
        position = end + len(closing)
    text = text[position:].lstrip()
    if text.startswith(("<command-name", "<command-message")):
        return inside("command-args", text)
    if not is_prose and (command := _SLASH_COMMAND.match(text)):
        return text[command.end() :]
    return "" if text.startswith(_INJECTED) else text


def _is_trace(text: str) -> bool:
    lines = text.count("\n") + 1
    return lines >= _SHORTEST_TRACE and len(_TRACE_LINE.findall(text)) > lines * _TRACE_SHARE
