"""What the five readers share: their shape, naming turns, and pairing calls with results."""

from abc import ABC, abstractmethod
from binascii import crc_hqx
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import ClassVar, NamedTuple

from memory.logs.fields import input_of, session_id, text_of, time_of
from memory.logs.places import Places
from memory.logs.records import Prompt, Skipped, ToolCall
from memory.logs.typed import kept
from memory.marks import digest_of

# A shorter id may be a counter, which other sessions have too.
_SHORTEST_UNIQUE_ID = 12
_MOST_WAITING = 200


class Result(NamedTuple):
    call_id: str
    ok: bool


Step = tuple[str, ToolCall | None] | Result


class Reader(ABC):
    """One host's logs, for the length of one pass over them."""

    host: ClassVar[str]

    def __init__(self, places: Places) -> None:
        self.places = places

    @abstractmethod
    def find(self, skipped: Skipped) -> Iterable[Path]:
        """Its logs. None is opened."""

    def files_of(self, log: Path) -> Iterable[Path]:
        """The log has changed when one of these has."""
        return [log]

    def originals_first(self, logs: list[Path]) -> Iterable[Path]:
        """A turn belongs to the first log in which it is read."""
        return logs

    @abstractmethod
    def prompts(self, log: Path, skipped: Skipped) -> Iterator[Prompt]: ...

    @abstractmethod
    def calls(self, log: Path, skipped: Skipped) -> Iterator[ToolCall]: ...


class Turns:
    """Makes one log's prompts and calls. One with no usable time counts as a broken line."""

    def __init__(self, host: str, session: str, skipped: Skipped) -> None:
        self.host, self.session, self.skipped = host, session, skipped
        self.folder = ""
        # The session that this one is a fork of, where the log says so.
        self.origin = ""
        self._repeats: Counter[tuple[str, str]] = Counter()

    def prompt(
        self, text: str, when: object, *, own_id: object = None, turn: str = "", place: str = ""
    ) -> Iterator[Prompt]:
        """Named by one of three, or else by its text and how often that has been said.

        `own_id` is of this message alone, in any session. A `turn` may hold several messages.
        A `place` in this session is for copies whose text may differ.
        """
        if not (text := text.strip()) or not (time := self._time(when)):
            return
        key = self.key_of(place) if place else self._key(text_of(own_id), turn, text)
        if text := kept(text):
            yield Prompt(self.host, session_id(self.session), key, time, self.folder, text)

    def call(
        self, name: object, arguments: object, when: object, own_id: object = None, place: str = ""
    ) -> ToolCall | None:
        if not (name := text_of(name)) or not (time := self._time(when)):
            return None
        given = input_of(arguments)
        key = self.key_of(place) if place else self._key(text_of(own_id), "", f"{name}{given}")
        return ToolCall(self.host, session_id(self.session), key, time, self.folder, name, given)

    def key_of(self, place: str) -> str:
        return digest_of(f"{self.session}\0{place}")

    def _key(self, own_id: str, turn: str, text: str) -> str:
        # Of the text only 16 bits, since a digest would let guesses at a secret be checked.
        name = f"{own_id or turn}\0{crc_hqx(text.encode(), 0)}"
        is_unique = len(own_id or turn) >= _SHORTEST_UNIQUE_ID
        scope = "" if is_unique else self.origin or self.session
        if own_id:
            return digest_of(f"{scope}\0{name}")
        self._repeats[scope, name] += 1
        return digest_of(f"{scope}\0{name}\0{self._repeats[scope, name]}")

    def _time(self, when: object) -> datetime | None:
        if not (time := time_of(when)):
            self.skipped.broken_lines += 1
        return time


def paired(steps: Iterable[Step]) -> Iterator[ToolCall]:
    """Calls in their own order, each with its result. One that has none holds up only so many."""
    waiting: deque[tuple[str, ToolCall]] = deque()
    results: dict[str, bool | None] = {}

    def oldest() -> ToolCall:
        call_id, call = waiting.popleft()
        return call._replace(ok=results.pop(call_id, None) or call.ok)

    for step in steps:
        if isinstance(step, Result):
            if step.call_id in results:
                results[step.call_id] = step.ok
        elif step[1]:
            waiting.append((step[0], step[1]))
            results[step[0]] = None
        while waiting and (
            results.get(waiting[0][0], False) is not None or len(waiting) > _MOST_WAITING
        ):
            yield oldest()
    while waiting:
        yield oldest()
