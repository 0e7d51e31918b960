"""Writing one session's calls as each of the five agents logs them."""

import json
import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from memory.logs.places import HOSTS

__all__ = ["HOSTS", "Call", "write"]

_FILE_TOOLS = {
    "claude": {"read": "Read", "search": "Grep", "edit": "Edit"},
    "codex": {"read": "read_file", "search": "grep_files", "edit": "apply_patch"},
    "copilot": {"read": "view", "search": "grep", "edit": "edit"},
    "opencode": {"read": "read", "search": "grep", "edit": "edit"},
    "antigravity": {"read": "view_file", "search": "grep_search", "edit": "replace_file_content"},
}


class Call(NamedTuple):
    # A command line, or a path.
    text: str
    # Or read, search or edit. Any other is a tool's own name.
    kind: str = "shell"
    ok: bool = True
    output: str = "done"


def write(home, host, number, folder, calls):
    """The session's number gives its id and its time."""
    session = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{host} {number}"))
    start = datetime(2026, 1, 5, 9, tzinfo=UTC) + timedelta(hours=26 * number)
    timed = [
        (
            f"call_{session[:18]}_{i}",
            start + timedelta(seconds=9 * i),
            *_tool(host, i, folder, c),
            c,
        )
        for i, c in enumerate(calls)
    ]
    if host == "opencode":
        return _opencode(home, session, folder, start, timed)
    name, records = {
        "claude": (f".claude/projects/{folder.replace('/', '-')}/{session}.jsonl", _claude),
        "codex": (f".codex/sessions/rollout-{start:%Y-%m-%dT%H-%M-%S}-{session}.jsonl", _codex),
        "copilot": (f".copilot/session-state/{session}/events.jsonl", _copilot),
        "antigravity": (
            f".gemini/antigravity/brain/{session}/.system_generated/logs/transcript_full.jsonl",
            _antigravity,
        ),
    }[host]
    (home / name).parent.mkdir(parents=True, exist_ok=True)
    lines = (json.dumps(r, default=datetime.isoformat) for r in records(session, folder, timed))
    return (home / name).write_text("".join(f"{line}\n" for line in lines))


def _tool(host, index, folder, call):
    line = call.text
    if call.kind != "shell":
        return _FILE_TOOLS[host].get(call.kind, call.kind), {"path": line}
    moved = f"cd '{folder}' && {line}" if index % 3 == 0 else line
    argv = ["bash", "-lc", line]
    return {
        "claude": ("Bash", {"command": moved, "description": "Run it"}),
        "codex": [
            ("shell", {"command": argv, "workdir": folder}),
            ("exec_command", {"cmd": line, "workdir": folder, "yield_time_ms": 1000}),
            ("shell_command", {"command": moved}),
            ("local_shell", {"type": "exec", "command": argv, "working_directory": folder}),
        ][index % 4],
        "copilot": ("bash", {"command": moved, "mode": "sync"}),
        "opencode": ("bash", {"command": line, "workdir": folder}),
        "antigravity": ("run_command", {"CommandLine": line, "Cwd": folder}),
    }[host]


def _claude(session, folder, timed):
    for name, time, tool, given, call in timed:
        use = {"type": "tool_use", "id": name, "name": tool, "input": given}
        result = {"type": "tool_result", "tool_use_id": name, "content": call.output}
        for role, block in [("assistant", use), ("user", result | {"is_error": not call.ok})]:
            record = {"type": role, "uuid": f"{name}-{role}", "sessionId": session, "cwd": folder}
            record |= {"timestamp": time, "message": {"role": role, "content": [block]}}
            yield record | ({"toolUseResult": {"stdout": call.output}} if role == "user" else {})


def _codex(session, folder, timed):
    header = {"id": session, "cwd": folder, "source": "cli"}
    yield {"timestamp": timed[0][1], "type": "session_meta", "payload": header}
    for name, time, tool, given, call in timed:
        asked = {"type": "function_call", "name": tool, "arguments": json.dumps(given)}
        asked = {"type": "local_shell_call", "action": given} if tool == "local_shell" else asked
        output = f"Exit code: {int(not call.ok)}\nOutput:\n{call.output}"
        for item in (asked, {"type": "function_call_output", "output": output}):
            yield {"timestamp": time, "type": "response_item", "payload": item | {"call_id": name}}


def _copilot(session, folder, timed):
    yield {"type": "session.start", "timestamp": timed[0][1], "data": {"context": {"cwd": folder}}}
    for name, time, tool, given, call in timed:
        start = {"toolName": tool, "arguments": given}
        end = {"success": call.ok, "result": {"content": call.output}}
        for kind, data in [("start", start), ("complete", end)]:
            event = {"type": f"tool.execution_{kind}", "id": f"{name}-{kind}", "timestamp": time}
            yield event | {"data": data | {"toolCallId": name}}


def _antigravity(session, folder, timed):
    for index, (_, time, tool, given, call) in enumerate(timed):
        asked = {"type": "PLANNER_RESPONSE", "tool_calls": [{"name": tool, "args": given}]}
        yield asked | {"step_index": 2 * index, "status": "DONE", "created_at": time}
        result = {"type": tool.upper(), "status": "DONE" if call.ok else "ERROR"}
        yield result | {"step_index": 2 * index + 1, "created_at": time, "content": call.output}


def _opencode(home, session, folder, start, timed):
    path = home / ".local/share/opencode/opencode.db"
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            "PRAGMA synchronous = OFF;"
            "CREATE TABLE IF NOT EXISTS session (id UNIQUE, parent_id, directory, time_created);"
            "CREATE TABLE IF NOT EXISTS message (id PRIMARY KEY, session_id, time_created, data);"
            "CREATE TABLE IF NOT EXISTS part (id PRIMARY KEY, message_id, data);"
            "CREATE INDEX IF NOT EXISTS parts ON part (message_id);"
        )
        row = session, folder, int(start.timestamp() * 1000)
        database.execute("INSERT INTO session VALUES (?, NULL, ?, ?)", row)
        for name, time, tool, given, call in timed:
            state = {"status": "completed", "input": given, "output": call.output}
            state["metadata"] = {"exit": int(not call.ok)}
            part = json.dumps({"type": "tool", "tool": tool, "callID": name, "state": state})
            message = name, session, int(time.timestamp() * 1000), '{"role": "assistant"}'
            database.execute("INSERT INTO message VALUES (?, ?, ?, ?)", message)
            database.execute("INSERT INTO part VALUES (?, ?, ?)", (name, name, part))
