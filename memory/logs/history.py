"""Everything in a home's logs, each turn once, in each session's own order."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import TypeVar

from memory.logs.antigravity import Antigravity
from memory.logs.claude import Claude
from memory.logs.codex import Codex
from memory.logs.copilot import Copilot
from memory.logs.opencode import OpenCode
from memory.logs.places import HOSTS, Places
from memory.logs.reader import Reader
from memory.logs.records import Prompt, Skipped, ToolCall

T = TypeVar("T", Prompt, ToolCall)


def readers(places: Places, hosts: Collection[str] = HOSTS) -> list[Reader]:
    kinds: list[type[Reader]] = [Claude, Codex, Copilot, OpenCode, Antigravity]
    return [kind(places) for kind in kinds if kind.host in hosts]


def prompts(places: Places, skipped: Skipped, hosts: Collection[str] = HOSTS) -> Iterator[Prompt]:
    for reader in readers(places, hosts):
        yield from (prompt for prompt in _once(reader, reader.prompts, skipped) if prompt.text)


def tool_calls(
    places: Places, skipped: Skipped, hosts: Collection[str] = HOSTS
) -> Iterator[ToolCall]:
    for reader in readers(places, hosts):
        yield from _once(reader, reader.calls, skipped)


def _once(
    reader: Reader, read: Callable[[Path, Skipped], Iterator[T]], skipped: Skipped
) -> Iterator[T]:
    seen: set[str] = set()
    for log in reader.originals_first([*reader.find(skipped)]):
        for turn in read(log, skipped):
            if turn.key not in seen:
                seen.add(turn.key)
                yield turn
