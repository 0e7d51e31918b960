import uuid

from tests.memory.logs.homes import later

STARTED = "2025-10-01T10:00:00.000Z"


def event(kind, agent=None, **data):
    record = {"type": kind, "data": data, "id": str(uuid.uuid4()), "timestamp": later()}
    return record | ({"agentId": agent} if agent else {})


def old_session(logs, name, **fields):
    path = f".copilot/history-session-state/session_{name}_1759312800000.json"
    logs.write(path, {"sessionId": name, "startTime": STARTED} | fields)


def test_subagents_and_the_autopilot_are_left_out(logs):
    logs.write(".copilot/session-state/s/files/events.jsonl", event("user.message", content="deep"))
    logs.write(
        ".copilot/session-state/s/events.jsonl",
        event("user.message", "helper", content="a task"),
        event("tool.execution_start", "helper", toolCallId="a", toolName="view"),
        event("user.message", content="continue", isAutopilotContinuation=True),
        event("user.message", content="a report", source="agent-helper"),
        event("user.message", content="mine", source="user", parentAgentTaskId="t"),
    )

    assert logs.said() == [("s", "mine")]
    assert logs.tools() == []


def test_the_oldest_generation_is_read_from_its_timeline_or_else_its_chat(logs):
    asked = {"id": "a", "function": {"name": "bash", "arguments": '{"command": "ls"}'}}
    chat = [
        {"role": "user", "content": "<current_datetime>x</current_datetime>\nsent"},
        {"role": "assistant", "content": "Sure.", "tool_calls": [asked]},
        {"role": "tool", "tool_call_id": "a", "content": "a.py"},
    ]
    done = {"callId": "a", "name": "view", "arguments": {}, "result": {"type": "failure"}}
    timeline = [
        {"type": "user", "text": "shown", "timestamp": "2025-10-02T00:00:01Z"},
        {"type": "copilot", "text": "Sure."},
        {"type": "tool_call_completed"} | done,
    ]
    old_session(logs, "a", chatMessages=chat, timeline=timeline)
    old_session(logs, "b", chatMessages=chat)
    old_session(logs, "migrated", chatMessages=chat)
    logs.write(".copilot/session-state/migrated.jsonl", event("user.message", content="sent"))

    assert [(m["session"], m["date"], m["text"]) for m in logs.json("messages")] == [
        ("a", "2025-10-02", "shown"),
        ("b", "2025-10-01", "sent"),
        ("migrated", "2026-03-09", "sent"),
    ]
    assert logs.tools() == [("view", {}, False), ("bash", {"command": "ls"}, True)]
