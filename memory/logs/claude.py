"""Claude Code: one JSONL file for each session."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from memory.logs import files
from memory.logs.fields import record_of, records_in, text_of, texts_in, time_of
from memory.logs.reader import Reader, Result, Step, Turns, paired
from memory.logs.records import Prompt, Skipped, ToolCall
from memory.logs.typed import of_claude

_HEADLESS = ("sdk-cli", "sdk-py", "sdk-ts")
_ABSENT = msgspec.Raw()


class _Line(msgspec.Struct, rename="camel", gc=False):
    """The large fields are checked as JSON, and decoded only where they are needed."""

    type: Any = None
    uuid: Any = None
    session_id: Any = None
    timestamp: Any = None
    cwd: Any = None
    entrypoint: Any = None
    origin: Any = None
    prompt_source: Any = None
    is_meta: Any = None
    is_sidechain: Any = None
    is_compact_summary: Any = None
    plan_content: Any = None
    message: msgspec.Raw = _ABSENT
    attachment: msgspec.Raw = _ABSENT
    tool_use_result: msgspec.Raw = _ABSENT


_decode = msgspec.json.Decoder(_Line).decode


class Claude(Reader):
    host = "claude"

    def find(self, skipped: Skipped) -> Iterator[Path]:
        projects = self.places.folder("CLAUDE_CONFIG_DIR", ".claude") / "projects"
        for project in files.entries(projects, skipped):
            logs = files.entries(project, skipped, ".jsonl")
            yield from (log for log in logs if not log.name.startswith("agent-"))

    def originals_first(self, logs: list[Path]) -> Iterator[Path]:
        """Of logs that begin alike, the original is the one that goes its own way first."""
        families = defaultdict(list)
        for log in logs:
            families[tuple(islice(_trail(log), 1))].append(log)
        for _, family in sorted(families.items()):
            yield from family if len(family) == 1 else sorted(family, key=lambda f: [*_trail(f)])

    def prompts(self, log: Path, skipped: Skipped) -> Iterator[Prompt]:
        turns = Turns(self.host, log.stem, skipped)
        for line in files.decoded_lines(log, _decode, skipped):
            if line.type == "user" and not line.tool_use_result:
                content, origin = _body(line.message, skipped).get("content"), line.origin
            elif line.type == "attachment" and b"queued_command" in bytes(line.attachment):
                queued = _body(line.attachment, skipped)
                if not _is_prompt(queued):
                    continue
                content, origin = queued.get("prompt"), queued.get("origin") or line.origin
            else:
                continue
            is_result = any(block.get("type") == "tool_result" for block in records_in(content))
            if not is_result and _is_human(line, origin):
                _follow(line, turns)
                text = of_claude(texts_in(content))
                yield from turns.prompt(text, line.timestamp, own_id=_id(line.uuid))

    def calls(self, log: Path, skipped: Skipped) -> Iterator[ToolCall]:
        return paired(self._steps(log, skipped))

    def _steps(self, log: Path, skipped: Skipped) -> Iterator[Step]:
        turns = Turns(self.host, log.stem, skipped)
        for line in files.decoded_lines(log, _decode, skipped):
            if line.is_sidechain or line.type not in ("user", "assistant"):
                continue
            for block in records_in(_body(line.message, skipped).get("content")):
                if block.get("type") == "tool_result":
                    yield Result(text_of(block.get("tool_use_id")), not block.get("is_error"))
                elif block.get("type") == "tool_use":
                    _follow(line, turns)
                    call_id = text_of(block.get("id"))
                    own_id = _id(line.uuid, call_id) or call_id
                    name, given = block.get("name"), block.get("input")
                    yield call_id, turns.call(name, given, line.timestamp, own_id=own_id)


def _trail(log: Path) -> Iterator[tuple[float, str]]:
    for line in files.decoded_lines(log, _decode, Skipped()):
        if (uuid := text_of(line.uuid)) and (time := time_of(line.timestamp)):
            yield time.timestamp(), uuid


def _id(uuid: object, part: str = "") -> str:
    """Long enough to count in every session, as a fork does not name its original."""
    return f"the record {uuid} {part}" if text_of(uuid) else ""


def _body(raw: msgspec.Raw, skipped: Skipped) -> files.Record:
    return files.parsed(bytes(raw), skipped)


def _follow(line: _Line, turns: Turns) -> None:
    turns.session = text_of(line.session_id) or turns.session
    turns.folder = text_of(line.cwd) or turns.folder


def _is_prompt(queued: files.Record) -> bool:
    if queued.get("type") != "queued_command" or queued.get("isMeta"):
        return False
    return queued.get("commandMode") in (None, "prompt")


def _is_human(line: _Line, origin: object) -> bool:
    if line.is_meta or line.is_sidechain or line.is_compact_summary or line.plan_content:
        return False
    if line.prompt_source == "system":
        return False
    if origin:
        return "human" in (origin, record_of(origin).get("kind"))
    return line.entrypoint not in _HEADLESS
