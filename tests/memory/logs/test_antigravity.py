from tests.memory.logs.homes import later


def transcript(logs, session, *steps, product="antigravity"):
    path = f".gemini/{product}/brain/{session}/.system_generated/logs/transcript.jsonl"
    numbered = ({"step_index": n, "created_at": later()} | step for n, step in enumerate(steps))
    logs.write(path, *numbered)


def request(text, source="USER_EXPLICIT"):
    return {"type": "USER_INPUT", "source": source, "content": f"<USER_REQUEST>\n{text}"}


def test_subagents_and_implicit_input_are_left_out(logs):
    letter = {"type": "SYSTEM_MESSAGE", "content": "[Message] sender=parent content=Search."}
    plan = {"type": "PLANNER_RESPONSE", "tool_calls": [{"name": "grep_search", "args": {}}]}
    transcript(logs, "child", letter, request("a task"), plan)
    transcript(logs, "parent", request("one"), letter, request("x", "SYSTEM"), request("one"))

    assert logs.said() == [("parent", "one")] * 2
    assert logs.tools() == []


def test_a_print_mode_run_gives_its_tools_and_no_text(logs):
    tools = [{"name": name, "args": {"Lines": "3", "Clipped": '"ab'}} for name in "abc"]
    steps = [
        {"type": "PLANNER_RESPONSE", "tool_calls": tools},
        {"type": "VIEW_FILE", "status": "ERROR"},
        {"type": "SYSTEM_MESSAGE", "status": "DONE"},
        {"type": "RUN_COMMAND", "status": "RUNNING"},
    ]
    transcript(logs, "printed", request("by a script"), *steps, product="antigravity-cli")
    transcript(logs, "by-id", request("known by its id"), product="antigravity-cli")
    transcript(logs, "by-text", request("known by its text"), product="antigravity-cli")
    history = [{"conversationId": "by-id", "display": "x"}, {"display": "known by its text"}]
    logs.write(".gemini/antigravity-cli/history.jsonl", *history)

    assert logs.texts() == ["known by its id", "known by its text"]
    assert logs.tools() == [(name, {"Lines": 3, "Clipped": '"ab'}, name == "b") for name in "abc"]


def test_the_editors_newer_folder_is_read_and_a_copy_there_counts_once(logs):
    first = request("one") | {"created_at": later()}
    transcript(logs, "s", first)
    transcript(logs, "s", first, request("two"), product="antigravity-ide")

    assert logs.texts() == ["one", "two"]
