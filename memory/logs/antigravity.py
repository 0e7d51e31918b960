"""Antigravity: a transcript of steps for each conversation, from the editor or the CLI."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from memory.logs import files
from memory.logs.fields import record_of, records_in, text_of
from memory.logs.files import Record
from memory.logs.reader import Reader, Turns
from memory.logs.records import Prompt, Skipped, ToolCall
from memory.logs.typed import inside

_CLI = "antigravity-cli"
_FULL, _CLIPPED = "transcript_full.jsonl", "transcript.jsonl"
_NO_RESULT = ("SYSTEM_MESSAGE", "EPHEMERAL_MESSAGE", "CHECKPOINT", "CONVERSATION_HISTORY")


class Antigravity(Reader):
    host = "antigravity"

    def find(self, skipped: Skipped) -> Iterator[Path]:
        for product in ("antigravity-ide", "antigravity", _CLI):
            for brain in files.entries(self.places.home / ".gemini" / product / "brain", skipped):
                found = files.entries(brain / ".system_generated" / "logs", skipped)
                logs = {log.name: log for log in found}
                if log := logs.get(_FULL) or logs.get(_CLIPPED):
                    yield log

    def prompts(self, log: Path, skipped: Skipped) -> Iterator[Prompt]:
        turns = Turns(self.host, log.parents[2].name, skipped)
        requests = [
            (inside("USER_REQUEST", text_of(step.get("content"))).strip(), step)
            for step in _steps(log, skipped)
            if step.get("type") == "USER_INPUT" and step.get("source") == "USER_EXPLICIT"
        ]
        if log.parents[4].name == _CLI and self._history is not None:
            # A conversation's first prompt may be noted before the conversation has an id.
            names = [turns.session, *(text for text, _ in requests[:1])]
            folders = [self._history[name] for name in names if name in self._history]
            if not folders:
                return
            turns.folder = folders[0]
        for text, step in requests:
            # The same in both transcripts, though one clips the text. A rewind reuses an index.
            when = step.get("created_at")
            place = f"{step['step_index']} {when}" if "step_index" in step else ""
            yield from turns.prompt(text, when, place=place)

    def calls(self, log: Path, skipped: Skipped) -> Iterator[ToolCall]:
        turns = Turns(self.host, log.parents[2].name, skipped)
        if log.parents[4].name == _CLI:
            turns.folder = (self._history or {}).get(turns.session, "")
        asked: list[ToolCall | None] = []
        # A step that was running is written again when it ends.
        statuses: dict[str, object] = {}
        for number, step in enumerate(_steps(log, skipped)):
            if step.get("type") in ("PLANNER_RESPONSE", "USER_INPUT"):
                yield from _answered(asked, statuses)
                tools, statuses = records_in(step.get("tool_calls")), {}
                asked = [_call(tool, step, turns, log.name == _CLIPPED) for tool in tools]
            elif step.get("type") not in _NO_RESULT:
                statuses[str(step.get("step_index", -number))] = step.get("status")
        yield from _answered(asked, statuses)

    @cached_property
    def _history(self) -> dict[str, str] | None:
        """The folder of each id and each prompt without one. Print-mode runs are not in it."""
        path, skipped = self.places.home / ".gemini" / _CLI / "history.jsonl", Skipped()
        folders = {}
        for entry in files.records(path, skipped):
            name = text_of(entry.get("conversationId")) or text_of(entry.get("display")).strip()
            folders[name] = text_of(entry.get("workspace"))
        return None if skipped.unreadable else folders


def _steps(log: Path, skipped: Skipped) -> Iterator[Record]:
    """None of a subagent, whose task comes as a message from its parent."""
    has_begun = False
    for step in files.records(log, skipped):
        kind = step.get("type")
        if not has_begun and kind == "SYSTEM_MESSAGE" and "sender=" in text_of(step.get("content")):
            return
        has_begun |= kind in ("USER_INPUT", "PLANNER_RESPONSE")
        yield step


def _call(tool: Record, step: Record, turns: Turns, is_encoded: bool) -> ToolCall | None:
    given = record_of(tool.get("args"))
    if is_encoded:
        given = {name: _decoded(value) for name, value in given.items()}
    turns.folder = text_of(given.get("Cwd")) or turns.folder
    return turns.call(tool.get("name"), given, step.get("created_at"))


def _decoded(value: Any) -> Any:
    try:
        return msgspec.json.decode(value) if isinstance(value, str) else value
    except (ValueError, msgspec.DecodeError, RecursionError):
        # It was clipped.
        return value


def _answered(asked: list[ToolCall | None], statuses: dict[str, object]) -> Iterator[ToolCall]:
    results = iter(statuses.values())
    for call in asked:
        ok = next(results, None) in ("DONE", "RUNNING")
        if call:
            yield call._replace(ok=ok)
