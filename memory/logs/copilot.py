"""Copilot CLI: a file of events for each session, or before 0.0.342 one JSON document."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path

from memory.logs import files
from memory.logs.fields import record_of, records_in, text_of, texts_in, time_of
from memory.logs.files import Record
from memory.logs.places import Places
from memory.logs.reader import Reader, Result, Step, Turns, paired
from memory.logs.records import Prompt, Skipped, ToolCall
from memory.logs.typed import joined

_EVENTS = "events.jsonl"
_OLD_NAME = re.compile(r"session_(?P<id>.+)_(?P<time>[^_]+)\.json")
_ADDED = re.compile(r"<(current_datetime|reminder|system_reminder)>.*?(?:</\1>|\Z)", re.DOTALL)


class Copilot(Reader):
    host = "copilot"

    def __init__(self, places: Places) -> None:
        super().__init__(places)
        self._migrated_from: dict[Path, Path] = {}

    def find(self, skipped: Skipped) -> list[Path]:
        """A session that was migrated is read in its newest form."""
        root = self.places.folder("COPILOT_HOME", ".copilot")
        logs = {log.stem: log for log in files.entries(root / "session-state", Skipped(), ".jsonl")}
        for entry in files.entries(root / "session-state", skipped):
            if entry.suffix != ".jsonl" and files.entries(entry, skipped, _EVENTS):
                logs[entry.name] = entry / _EVENTS
        old = files.entries(root / "history-session-state", skipped, ".json")
        ids = {log: name["id"] for log in old if (name := _OLD_NAME.fullmatch(log.name))}
        self._migrated_from = {logs[name]: log for log, name in ids.items() if name in logs}
        return [*(log for log, name in ids.items() if name not in logs), *logs.values()]

    def originals_first(self, logs: list[Path]) -> list[Path]:
        def start(log: Path) -> float:
            first = {} if log.suffix == ".json" else next(files.records(log, Skipped()), {})
            started = record_of(first.get("data")).get("startTime")
            time = time_of(started) or time_of(first.get("timestamp"))
            return time.timestamp() if time else 0

        return sorted(logs, key=start)

    def prompts(self, log: Path, skipped: Skipped) -> Iterator[Prompt]:
        """A migrated turn keeps its old key, under which it may be stored or forgotten."""
        keys: defaultdict[str, deque[str]] = defaultdict(deque)
        if old := self._migrated_from.get(log):
            for prompt in self._prompts(old, Skipped()):
                keys[prompt.text].append(prompt.key)
        for prompt in self._prompts(log, skipped):
            known = keys.get(prompt.text)
            yield prompt._replace(key=known.popleft()) if known else prompt

    def _prompts(self, log: Path, skipped: Skipped) -> Iterator[Prompt]:
        turns = Turns(self.host, log.parent.name if log.name == _EVENTS else log.stem, skipped)
        if log.suffix == ".json":
            yield from _old_prompts(_old_session(log, turns), turns)
            return
        for event, data in _events(log, turns):
            is_typed = data.get("source") in (None, "user")
            is_typed &= not data.get("isAutopilotContinuation")
            if event.get("type") == "user.message" and is_typed:
                text = joined(texts_in(data.get("content")))
                yield from turns.prompt(text, event.get("timestamp"), own_id=event.get("id"))

    def calls(self, log: Path, skipped: Skipped) -> Iterator[ToolCall]:
        turns = Turns(self.host, log.parent.name if log.name == _EVENTS else log.stem, skipped)
        if log.suffix == ".json":
            return paired(_old_steps(_old_session(log, turns), turns))
        return paired(_steps(log, turns))


def _events(log: Path, turns: Turns) -> Iterator[tuple[Record, Record]]:
    """Those of the main agent."""
    for event in files.records(log, turns.skipped):
        kind, data = event.get("type"), record_of(event.get("data"))
        if event.get("agentId") or data.get("parentToolCallId"):
            continue
        if kind in ("session.start", "session.resume", "session.context_changed"):
            turns.folder = text_of(record_of(data.get("context", data)).get("cwd")) or turns.folder
        yield event, data


def _steps(log: Path, turns: Turns) -> Iterator[Step]:
    for event, data in _events(log, turns):
        call_id = text_of(data.get("toolCallId"))
        if event.get("type") == "tool.execution_start":
            name, given, when = data.get("toolName"), data.get("arguments"), event.get("timestamp")
            yield call_id, turns.call(name, given, when, own_id=event.get("id"))
        elif event.get("type") == "tool.execution_complete":
            yield Result(call_id, data.get("success") is True)


def _old_session(log: Path, turns: Turns) -> Record:
    session, name = files.document(log, turns.skipped), _OLD_NAME.fullmatch(log.name)
    assert name
    turns.session = text_of(session.get("sessionId")) or name["id"]
    in_name = int(name["time"]) if name["time"].isdecimal() else name["time"]
    return session | {"startTime": session.get("startTime") or in_name}


def _old_prompts(session: Record, turns: Turns) -> Iterator[Prompt]:
    """The timeline is what the person saw. The chat is what the model got, with no times."""
    started = session["startTime"]
    shown = [entry for entry in records_in(session.get("timeline")) if entry.get("type") == "user"]
    for entry in shown:
        text = text_of(entry.get("text", entry.get("content")))
        yield from turns.prompt(text, entry.get("timestamp") or started)
    for message in () if shown else records_in(session.get("chatMessages")):
        if message.get("role") == "user":
            text = joined(_ADDED.sub("", block) for block in texts_in(message.get("content")))
            yield from turns.prompt(text, started)


def _old_steps(session: Record, turns: Turns) -> Iterator[Step]:
    started = session["startTime"]
    timeline = records_in(session.get("timeline"))
    done = [entry for entry in timeline if entry.get("type") == "tool_call_completed"]
    for entry in done:
        call_id, when = text_of(entry.get("callId")), entry.get("timestamp") or started
        yield call_id, turns.call(entry.get("name"), entry.get("arguments"), when, own_id=call_id)
        yield Result(call_id, record_of(entry.get("result")).get("type") in (None, "success"))
    for message in () if done else records_in(session.get("chatMessages")):
        for asked in records_in(message.get("tool_calls")):
            call_id, tool = text_of(asked.get("id")), record_of(asked.get("function"))
            name, given = tool.get("name"), tool.get("arguments")
            yield call_id, turns.call(name, given, started, own_id=call_id)
        if message.get("role") == "tool":
            yield Result(text_of(message.get("tool_call_id")), True)
