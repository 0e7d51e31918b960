"""The payloads that Claude Code 2.1.358 really sends, and ones that it never would."""

import json
import os
from pathlib import Path

import pytest

from plugin.hooks import HANDLERS
from tests.daemon import REPOSITORY
from tests.mcp_endpoint import wire
from tests.plugin.session import HOOKS, PREFIX, Session, fire

SAMPLES = {
    path.stem: json.loads(path.read_bytes())
    for path in sorted(Path(__file__).with_name("payloads").glob("*.json"))
}
UNREGISTERED = {"WorktreeCreate", "WorktreeRemove", "CwdChanged"}
# The client takes additionalContext from any other event for an error, or drops it.
TAKE_CONTEXT = {"SessionStart", "UserPromptSubmit", "PreToolUse", "SubagentStart"}
WRONG_VALUES = [None, 7, True, [], ["x"], {"a": 1}, "", "{", "[]", "\0", "x" * 5000]


def test_each_of_the_24_events_is_handled_and_documented_or_left_out_on_purpose():
    events = {sample["hook_event_name"] for sample in SAMPLES.values()} - {"UserPromptExpansion"}
    manual = (REPOSITORY / "docs/reference/hooks.md").read_text()

    assert len(events) == 24
    assert HOOKS.keys() == HANDLERS.keys() == events - UNREGISTERED | {"PostToolBatch"}
    assert [event for event in events if f"\n| `{event}` |" not in manual] == []


def test_only_events_outside_the_mcp_connection_start_a_process():
    commands = {
        (event, entry.get("matcher"))
        for event, entries in HOOKS.items()
        for entry in entries
        if entry["hooks"][0]["type"] != "mcp_tool"
    }

    assert commands == {
        ("Setup", None),
        ("SessionStart", "startup|resume|clear|fork"),
        ("SessionEnd", None),
    }


@pytest.mark.parametrize("door", ["as registered", "whole"])
def test_every_sample_is_answered_in_a_form_that_its_event_takes(daemon, tmp_path, door):
    printed, spoke = daemon.output, set()
    for name, sample in SAMPLES.items():
        with Session(daemon, tmp_path) as session:
            session.call("icc_span_open", intent_signature=session.signature("write.job"))
            payload = sample | {"session_id": session.id, "cwd": str(tmp_path)}
            if door == "whole":
                output = daemon.http.post("/api/hook", json=payload).json()
            else:
                output = fire(daemon, payload)
        if own := output.get("hookSpecificOutput"):
            assert own.keys() == {"hookEventName", "additionalContext"}, name
            assert own["hookEventName"] == sample["hook_event_name"] in TAKE_CONTEXT
        spoke |= {name} if output else set()

    assert spoke == {
        *("Setup", "SessionStart-compact", "InstructionsLoaded", "SubagentStart"),
        *("UserPromptSubmit", "UserPromptSubmit-slash", "Stop", "TaskCompleted"),
    }
    assert daemon.output == printed


def test_a_payload_with_any_field_wrong_blocks_nothing_and_breaks_nothing(daemon, session):
    printed = daemon.output
    ours = {"tool_name": f"{PREFIX}icc_run", "tool_input": {"intent_signature": "a.write.b"}}
    one_of_each = {sample["hook_event_name"]: sample for sample in SAMPLES.values()}
    for event, entries in HOOKS.items():
        sample = one_of_each.get(event, {"hook_event_name": event}) | ours
        sample |= {"session_id": session.id}
        fields = entries[-1]["hooks"][0].get("input", ["session_id", "cwd"])
        for number, field in enumerate(fields):
            for wrong in WRONG_VALUES[(number + len(event)) % 3 :: 3]:
                result = wire.call(daemon, "hook", **sample | {field: wrong})["result"]
                assert not result.get("isError")
                assert not any(word in str(result) for word in ('"block"', '"deny"', '"allow"'))

    assert "Traceback" not in daemon.output.removeprefix(printed)
    assert session.call("icc_exec", code="__result = 1")["result"] == 1


@pytest.mark.parametrize("wrong", WRONG_VALUES[:6])
def test_arguments_of_the_wrong_type_are_left_for_the_server_to_name(session, wrong):
    reply = session.attempt("icc_compose", intent_signature=wrong, children=wrong)

    assert "intent_signature" in reply["error"] or "not an intent signature" in reply["error"]


def test_a_hook_with_no_input_or_an_unknown_event_gets_no_output(daemon):
    for arguments in ({}, {"hook_event_name": "Later", "session_id": "s"}):
        assert wire.call(daemon, "hook", **arguments)["result"]["content"][0]["text"] == ""


def test_the_hook_tool_is_not_offered_to_a_model(agent):
    assert "hook" not in [tool.name for tool in agent.ask("list_tools").tools]


def test_a_broken_database_does_not_stop_a_prompt(start_daemon):
    daemon = start_daemon()
    daemon.sql("DROP TABLE plugin_conversation")

    assert Session(daemon, daemon.project).hook("UserPromptSubmit", prompt="Go on.") == {}
    assert "A hook failed, and was ignored" in daemon.output


def test_a_project_folder_that_is_gone_does_not_stop_a_prompt(daemon, session):
    printed = daemon.output
    session.project = Path(os.devnull) / "gone"

    assert "decision" not in session.hook("UserPromptSubmit", prompt="Go on.")
    assert daemon.output == printed
