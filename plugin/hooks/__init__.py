"""Answering Claude Code's hooks. docs/reference/hooks.md says what each is for."""

import logging
from collections.abc import Callable
from typing import Any

from django.db import DatabaseError, connection
from pydantic import ValidationError

from journal.errors import InvalidInputError
from pipelines import span_log
from plugin.hooks import permissions, sessions, stopping, tool_calls
from plugin.hooks.payloads import Output, Payload
from plugin.models import Injection

logger = logging.getLogger(__name__)

# `emerge doctor` sends this, to see that hooks are answered.
PROBE = "Probe"

HANDLERS: dict[str, Callable[[Payload], Output | None]] = {
    "Setup": sessions.set_up,
    "SessionStart": sessions.start,
    "SessionEnd": sessions.end,
    "UserPromptSubmit": sessions.prompt,
    "PreCompact": sessions.before_compaction,
    "PostCompact": sessions.after_compaction,
    "InstructionsLoaded": sessions.instructions_loaded,
    "SubagentStart": sessions.subagent_start,
    "TaskCreated": sessions.task_created,
    "PreToolUse": tool_calls.before,
    "PostToolUse": tool_calls.after,
    "PostToolUseFailure": tool_calls.failed,
    "PostToolBatch": tool_calls.batch_ended,
    "PermissionRequest": permissions.requested,
    "PermissionDenied": permissions.denied,
    "Elicitation": permissions.elicitation,
    "ElicitationResult": permissions.elicitation_result,
    "Stop": stopping.stop,
    "SubagentStop": stopping.subagent_stop,
    "TeammateIdle": stopping.stop,
    "TaskCompleted": stopping.task_completed,
    "StopFailure": stopping.stop_failure,
}


def answer(fields: Any) -> Output:
    """Never raises: whatever is wrong here, the user's session must go on."""
    try:
        return _answer(fields)
    except ValidationError as error:
        logger.warning("%s", InvalidInputError.about("A hook was ignored", error))
    except Exception as error:
        logger.exception("A hook failed, and was ignored")
        if isinstance(error, DatabaseError):
            connection.close()
            span_log.note_outage()
    return {}


def _answer(fields: Any) -> Output:
    if fields == {"hook_event_name": PROBE}:
        return {}
    payload = Payload.model_validate(fields)
    handler = HANDLERS.get(payload.hook_event_name)
    output = (handler(payload) if handler else None) or {}
    if text := output.get("hookSpecificOutput", {}).get("additionalContext"):
        Injection.objects.create(
            session=payload.session_id,
            agent=payload.agent,
            event=payload.hook_event_name,
            text=text,
        )
    return output
