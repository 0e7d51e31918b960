"""Claude Code: one JSONL file for each session."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from memory.logs import files
from memory.logs.fields import record_of, records_in, text_of, texts_in, time_of
from memory.logs.files import Record
from memory.logs.reader import Reader, Result, Step, Turns, paired
from memory.logs.records import Prompt, Skipped, ToolCall
from memory.logs.typed import of_claude

_HEADLESS = ("sdk-cli", "sdk-py", "sdk-ts")
_NOT_TYPED = ("isMeta", "isSidechain", "isCompactSummary", "planContent")


class _Glance(msgspec.Struct, rename="camel", gc=False):
    """Enough to pass over most lines. The rest of one is checked as JSON, and not built."""

    type: Any = None
    tool_use_result: msgspec.Raw = msgspec.Raw()


_glance = msgspec.json.Decoder(_Glance).decode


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
        for record in files.decoded_lines(log, _candidate, skipped):
            content, origin = _content(record), record.get("origin")
            if record["type"] == "attachment":
                queued = record_of(record.get("attachment"))
                content = queued.get("prompt") if _is_prompt(queued) else None
                origin = queued.get("origin") or origin
            is_result = any(block.get("type") == "tool_result" for block in records_in(content))
            if not is_result and _is_human(record, origin):
                _follow(record, turns)
                text = of_claude(texts_in(content), is_prose="promptSource" in record)
                yield from turns.prompt(text, record.get("timestamp"), own_id=_id(record))

    def calls(self, log: Path, skipped: Skipped) -> Iterator[ToolCall]:
        return paired(_steps(log, Turns(self.host, log.stem, skipped)))


def _candidate(line: bytes) -> Record | None:
    seen = _glance(line)
    if seen.type == "user":
        return None if seen.tool_use_result else files.decode_record(line)
    is_queued = seen.type == "attachment" and b"queued_command" in line
    return files.decode_record(line) if is_queued else None


def _steps(log: Path, turns: Turns) -> Iterator[Step]:
    for record in files.records(log, turns.skipped):
        if record.get("isSidechain") or record.get("type") not in ("user", "assistant"):
            continue
        for block in records_in(_content(record)):
            if block.get("type") == "tool_result":
                yield Result(text_of(block.get("tool_use_id")), not block.get("is_error"))
            elif block.get("type") == "tool_use":
                _follow(record, turns)
                call_id, when = text_of(block.get("id")), record.get("timestamp")
                own_id = _id(record, call_id) or call_id
                yield call_id, turns.call(block.get("name"), block.get("input"), when, own_id)


def _trail(log: Path) -> Iterator[tuple[float, str]]:
    for record in files.records(log, Skipped()):
        if (uuid := text_of(record.get("uuid"))) and (time := time_of(record.get("timestamp"))):
            yield time.timestamp(), uuid


def _id(record: Record, part: str = "") -> str:
    """Long enough to count in every session, as a fork does not name its original."""
    uuid = text_of(record.get("uuid"))
    return f"the record {uuid} {part}" if uuid else ""


def _content(record: Record) -> object:
    return record_of(record.get("message")).get("content")


def _follow(record: Record, turns: Turns) -> None:
    turns.session = text_of(record.get("sessionId")) or turns.session
    turns.folder = text_of(record.get("cwd")) or turns.folder


def _is_prompt(queued: Record) -> bool:
    if queued.get("type") != "queued_command" or queued.get("isMeta"):
        return False
    return queued.get("commandMode") in (None, "prompt")


def _is_human(record: Record, origin: object) -> bool:
    if any(map(record.get, _NOT_TYPED)) or record.get("promptSource") == "system":
        return False
    if origin:
        return "human" in (origin, record_of(origin).get("kind"))
    return record.get("entrypoint") not in _HEADLESS
