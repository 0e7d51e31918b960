"""The log of tool calls, by which a call to Emerge is traced to the agent that made it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from journal import rows
from journal.redaction import redact
from pipelines.effects import change_in_shell
from plugin import shells
from plugin.models import ToolUse, UseState
from plugin.prose import clipped
from runners.places import Caller

_LONGEST_SUMMARY = 200
# Redacting a longer stretch than is kept leaves no secret cut in half.
_LOOKED_AT = 2000
_TELLING = ("command", "file_path", "pattern", "intent_signature", "url", "query", "description")
_ONLY_LOOK = {
    *("Read", "Glob", "Grep", "WebFetch", "WebSearch", "ToolSearch", "AskUserQuestion"),
    *("ListMcpResourcesTool", "ReadMcpResourceTool", "TaskList", "TaskGet"),
    *("icc_find", "icc_span_close", "load_emulo_profile"),
}


def note_start(caller: Caller, tool: str, given: Mapping[str, Any], *, question: str) -> None:
    use = ToolUse(
        call_id=caller.call_id,
        session=caller.hooked_session,
        agent=caller.session,
        folder=str(caller.folder),
        tool=tool,
        summary=clipped(redact(_summary(given)[:_LOOKED_AT]), _LONGEST_SUMMARY),
        has_side_effects=may_change(tool, given),
        question=question,
    )
    # A call that was put off is announced again when it runs.
    ToolUse.objects.bulk_create(
        [use],
        update_conflicts=True,
        unique_fields=["call_id"],
        update_fields=["session", "agent", "folder", "state", "question", "prompted"],
    )


def note_prompt(caller: Caller, question: str) -> None:
    """The client shows its prompt. Its event names no call, so the question has to."""
    waiting = ToolUse.objects.filter(session=caller.hooked_session, agent=caller.session)
    waiting.filter(question=question).update(prompted=True)


def note_end(call_id: str, ending: UseState) -> None:
    ToolUse.objects.filter(call_id=call_id).update(state=ending, question="")


def caller_of(call_id: str) -> Caller | None:
    """The agent whose PreToolUse carried this id."""
    if call_id and (use := rows.first(ToolUse, "call_id = %s", call_id)):
        # A client that gave up waiting for the hook has gone on without asking.
        consent = use.question if use.prompted else ""
        shell = shells.shell_of(use.session)
        return Caller(use.agent, Path(use.folder), call_id, use.session, consent, shell)
    return None


def _summary(given: Mapping[str, Any]) -> str:
    return next((given[key] for key in _TELLING if isinstance(given.get(key), str)), "")


def may_change(tool: str, given: Mapping[str, Any]) -> bool:
    summary = _summary(given)
    if tool == "Bash":
        return len(summary) > _LOOKED_AT or bool(change_in_shell(summary))
    if tool in ("icc_run", "icc_span_open"):
        return ".read." not in summary.lower()
    return tool not in _ONLY_LOOK
