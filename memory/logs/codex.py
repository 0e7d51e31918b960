"""Codex: a rollout file for each session, in three generations, perhaps compressed."""

import re
from collections.abc import Iterator
from pathlib import Path

from memory.logs import files
from memory.logs.fields import input_of, record_of, text_of, texts_in, time_of
from memory.logs.files import Record
from memory.logs.reader import Reader, Result, Step, Turns, paired
from memory.logs.records import Prompt, Skipped, ToolCall
from memory.logs.typed import joined

_NAME = re.compile(r"rollout-(?:\d{4}-\d\d-\d\d(?:T\d\d-\d\d-\d\d)?-)?(?P<id>[^_.]*)")
# Years, months and days.
_DEEPEST = 3
_INJECTED = re.compile(
    r"# AGENTS\.md instructions|<(?:user_instructions|environment_context|skill|user_shell_command"
    r"|turn_aborted|subagent_notification|codex_internal_context|codex_delegation|heartbeat)[\s/>]"
)
_IMAGE_MARKERS = re.compile(r"(?:(?:</?image\b[^<>]*+>|\[Image(?: #?\d+)?\])\s*+)++", re.IGNORECASE)
_ENVELOPES = ("# Context from my IDE setup:", "# Files mentioned by the user")
_REQUEST = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
_EXIT = re.compile(r"(?:exited with code|^Exit code:) (-?\d{1,9})", re.MULTILINE)


class Codex(Reader):
    host = "codex"

    def find(self, skipped: Skipped) -> Iterator[Path]:
        root = self.places.folder("CODEX_HOME", ".codex")
        for folder in ("sessions", "archived_sessions"):
            yield from _rollouts(root / folder, _DEEPEST, skipped)

    def originals_first(self, logs: list[Path]) -> list[Path]:
        """By the header's time, since the one in the name is local."""

        def start(log: Path) -> tuple[float, str]:
            first = next(files.records(log, Skipped()), {})
            header = record_of(first.get("payload"))
            time = time_of(header.get("timestamp")) or time_of(first.get("timestamp"))
            return time.timestamp() if time else 0, log.name

        return sorted(logs, key=start)

    def prompts(self, log: Path, skipped: Skipped) -> Iterator[Prompt]:
        rollout = _Rollout(log, skipped)
        # Response items repeat the events, among injected text. They serve where there are none.
        items: list[tuple[str, object, str]] = []
        has_events = False
        for kind, item, when in rollout:
            if kind == "event_msg" and (blocks := _of_event(item)) is not None:
                has_events, items = True, []
                yield from rollout.prompt(_typed(blocks), when, rollout.turn)
            elif not has_events and kind == "response_item" and item.get("role") == "user":
                blocks = texts_in(item.get("content"), "input_text")
                items.append((_typed(blocks), when, rollout.turn))
        for text, when, turn in items:
            yield from rollout.prompt(text, when, turn)

    def calls(self, log: Path, skipped: Skipped) -> Iterator[ToolCall]:
        return paired(_steps(_Rollout(log, skipped)))


class _Rollout:
    """A log's items, as of the newer generations, and what is known of the session by then."""

    def __init__(self, log: Path, skipped: Skipped) -> None:
        named = _NAME.match(log.name)
        self.log = log
        self.turns = Turns(Codex.host, named["id"] if named else log.stem, skipped)
        self.turn = ""
        self.is_automated = False

    def __iter__(self) -> Iterator[tuple[object, Record, object]]:
        header: Record = {}
        started = None
        for record in files.records(self.log, self.turns.skipped):
            kind, item = record.get("type"), record_of(record.get("payload"))
            if "payload" not in record:
                is_header = kind is None and "id" in record
                kind, item = "session_meta" if is_header else "response_item", record
            if kind == "session_meta":
                if not header:
                    header, started = item, item.get("timestamp") or record.get("timestamp")
                    if _is_child(header):
                        return
                    self._begin(header)
                # A fork of a fork replays the headers of both.
                self.turns.origin = text_of(item.get("forked_from_id")) or self.turns.origin
            elif kind in ("turn_context", "event_msg"):
                self.turn = text_of(item.get("turn_id")) or self.turn
                if kind == "turn_context":
                    self.turns.folder = text_of(item.get("cwd")) or self.turns.folder
            yield kind, item, record.get("timestamp") or started

    def prompt(self, text: str, when: object, turn: str) -> Iterator[Prompt]:
        for prompt in self.turns.prompt(text, when, turn=turn):
            # A person may fork an automated run, and the fork replays this as if it were typed.
            yield prompt._replace(text="") if self.is_automated else prompt

    def _begin(self, header: Record) -> None:
        self.turns.session = text_of(header.get("id")) or self.turns.session
        self.turns.folder = text_of(header.get("cwd"))
        source, originator = header.get("source"), header.get("originator")
        self.is_automated = source in ("exec", "mcp") or (
            originator == "codex_exec" and source not in ("cli", "vscode")
        )


def _rollouts(folder: Path, depth: int, skipped: Skipped) -> Iterator[Path]:
    found = files.entries(folder, skipped)
    names = {path.name for path in found}
    for path in found:
        if not path.name.startswith("rollout-"):
            yield from _rollouts(path, depth - 1, skipped) if depth else ()
        elif path.suffix == ".jsonl" or (
            path.name.endswith(".jsonl.zst") and path.stem not in names
        ):
            yield path


def _is_child(header: Record) -> bool:
    source = header.get("source")
    return source == "subagent" or "subagent" in record_of(source)


def _of_event(event: Record) -> list[str] | None:
    match event:
        case {"type": "user_message"}:
            return texts_in(event.get("message"))
        case {"type": "item_completed", "item": {"type": "UserMessage", "content": list(content)}}:
            return [text_of(record_of(block).get("text")) for block in content]
    return None


def _typed(blocks: list[str]) -> str:
    return joined(_of_block(block.strip()) for block in blocks)


def _of_block(text: str) -> str:
    if text.startswith(_ENVELOPES):
        request = _REQUEST.search(text)
        return text[request.end() :] if request else ""
    return "" if _INJECTED.match(text) or _IMAGE_MARKERS.fullmatch(text) else text


def _steps(rollout: _Rollout) -> Iterator[Step]:
    turns = rollout.turns
    for kind, item, when in rollout:
        if kind != "response_item":
            continue
        call_id = text_of(item.get("call_id")) or text_of(item.get("id"))
        match text_of(item.get("type")):
            case "function_call" | "custom_tool_call":
                given = item.get("arguments", item.get("input"))
                yield call_id, turns.call(item.get("name"), given, when, own_id=call_id)
            case "local_shell_call":
                yield call_id, turns.call("local_shell", item.get("action"), when, own_id=call_id)
            case "web_search_call":
                yield call_id, turns.call("web_search", item.get("action"), when, own_id=call_id)
                yield Result(call_id, item.get("status") in (None, "completed"))
            case name if name.endswith("_output"):
                yield Result(call_id, _succeeded(item.get("output")))


def _succeeded(output: object) -> bool:
    if isinstance(output, list):
        output = "\n".join(texts_in(output, "input_text"))
    match input_of(output):
        case {"metadata": {"exit_code": code}}:
            return not code
        case {"success": False}:
            return False
        case {"input": str(text)} | {"content": str(text)} | {"output": str(text)}:
            # What the command itself printed follows the heading.
            status = _EXIT.search(text.partition("Output:\n")[0])
            return not (status and int(status[1]))
    return True
