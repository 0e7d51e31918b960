"""Turning a history into stretches: commands in a row, with only looking around between them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple

from memory.discovery import forms, noise, tools
from memory.discovery.forms import Form, Parsed
from memory.discovery.tools import Command, Other
from memory.logs.records import ToolCall
from memory.projects import project_of
from pipelines.crystallizer import SMALLEST
from runners.places import in_main_worktree

FEWEST_SESSIONS = 2
_LONGEST_WAIT = timedelta(minutes=30)
_CALLS_BETWEEN_PAUSES = 500
# Its shell lives on from call to call, and its log shows neither its folder nor its variables.
_KEEPS_ITS_SHELL = "copilot"


@dataclass(eq=False)
class Session:
    host: str
    id: str
    # Where it started, which is where it would call a pipeline from.
    folder: str
    last: datetime
    has_moved: bool = False
    has_set_variables: bool = False
    entries: list["Entry | Other"] = field(default_factory=list)


class Entry(NamedTuple):
    line: str
    folder: str
    time: datetime
    ok: bool


class Use(NamedTuple):
    """One run of a command that may be a step."""

    # Stands for its form in its project.
    number: int
    entry: Entry
    parsed: Parsed
    session: Session
    follows_a_look: bool


class History:
    def __init__(self, calls: Iterable[ToolCall], pause: Callable[[], None]) -> None:
        self.calls = 0
        self.sessions: dict[tuple[str, str], Session] = {}
        # The project and the form that each number stands for.
        self.forms: list[tuple[str, Form]] = []
        self._numbers: dict[tuple[str, Form], int] = {}
        self._pause = pause
        self._is_look, self._project = cache(noise.is_plain_look), cache(_place)
        self._is_project, self._parse = cache(project_of), cache(_parse)
        for call in calls:
            self._add(call)

    def _add(self, call: ToolCall) -> None:
        self.calls += 1
        if not self.calls % _CALLS_BETWEEN_PAUSES:
            self._pause()
        session = self.sessions.get((call.host, call.session))
        if session is None:
            session = Session(call.host, call.session, "", call.time)
            self.sessions[call.host, call.session] = session
        session.folder = session.folder or call.folder.rstrip("/")
        if call.time - session.last > _LONGEST_WAIT:
            session.entries.append(Other.BREAK)
        session.last = call.time
        found = tools.read(call, "" if session.has_moved else call.folder)
        entry = found if isinstance(found, Other) else self._entry(found, call, session)
        if not session.entries or entry is not session.entries[-1]:
            session.entries.append(entry)

    def _entry(self, command: Command, call: ToolCall, session: Session) -> Entry | Other:
        if call.host == _KEEPS_ITS_SHELL:
            session.has_moved = command.folder != call.folder or noise.moves_the_shell(command.line)
            if noise.sets_variables(command.line):
                session.has_set_variables = True
            elif session.has_set_variables:
                return Other.BREAK
        if self._is_look(command.line):
            return Other.LOOK if call.ok else Other.BREAK
        folder = command.folder.rstrip("/")
        if not folder.startswith("/") or "\0" in folder + command.line:
            return Other.BREAK
        is_inside = folder.startswith(f"{session.folder}/") and self._is_project(session.folder)
        start = session.folder if is_inside else folder
        line = tools.from_folder(Command(command.line, folder), start)
        return Entry(line, start, call.time, call.ok)

    def stretches(self) -> Iterator[list[Use]]:
        marked = [self._uses(session) for session in self.sessions.values()]
        usual = _usual(use for uses in marked for use in uses if isinstance(use, Use))
        for uses in marked:
            stretch: list[Use] = []
            has_looked = False
            for use in [*uses, Other.BREAK]:
                if isinstance(use, Use) and use.entry.ok and use.number in usual:
                    if stretch and stretch[-1].entry.folder != use.entry.folder:
                        yield stretch
                        stretch = []
                    stretch.append(use._replace(follows_a_look=True) if has_looked else use)
                    has_looked = False
                elif _only_looks(use):
                    has_looked = True
                else:
                    yield from [stretch] if stretch else []
                    stretch, has_looked = [], False

    def _uses(self, session: Session) -> list[Use | Other]:
        self._pause()
        return [e if isinstance(e, Other) else self._use(e, session) for e in session.entries]

    def _use(self, entry: Entry, session: Session) -> Use | Other:
        parsed = self._parse(entry.line, entry.folder if entry.folder in entry.line else "\0")
        if isinstance(parsed, Other):
            return parsed if entry.ok else Other.BREAK
        named = self._project(entry.folder), parsed.form
        number = self._numbers.setdefault(named, len(self.forms))
        if number == len(self.forms):
            self.forms.append(named)
        return Use(number, entry, parsed, session, False)


def _parse(line: str, folder: str) -> Parsed | Other:
    verdict = noise.judge(line)
    return verdict if isinstance(verdict, Other) else forms.parse(line, folder, changes=verdict)


def _place(folder: str) -> str:
    """The worktrees of one repository are one place."""
    try:
        return str(in_main_worktree(Path(folder)))
    except (OSError, ValueError):
        return folder


def _usual(uses: Iterable[Use]) -> set[int]:
    """The forms that recur, and have not mostly failed."""
    endings: Counter[tuple[int, bool]] = Counter()
    sessions: defaultdict[int, set[Session]] = defaultdict(set)
    for use in uses:
        endings[use.number, use.entry.ok] += 1
        sessions[use.number].add(use.session)
    return {
        number
        for number, where in sessions.items()
        if len(where) >= FEWEST_SESSIONS
        and endings[number, True] >= max(SMALLEST, endings[number, False])
    }


def _only_looks(use: Use | Other) -> bool:
    if isinstance(use, Other):
        return use is Other.LOOK
    return use.entry.ok and not use.parsed.form.changes
