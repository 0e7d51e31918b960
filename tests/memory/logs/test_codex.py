import json
import uuid

import pytest

from memory.logs.files import zstd
from tests.memory.logs.homes import as_line, item, meta, turn, user_item


def test_the_oldest_generation_takes_its_date_from_the_header(logs):
    command = {"type": "exec", "command": ["ls"]}
    logs.codex(
        "named",
        {"id": "old", "timestamp": "2025-06-01T23:30:00-02:00", "instructions": None},
        {"record_type": "state"},
        user_item("<user_instructions>\ntabs</user_instructions>", "# AGENTS.md instructions"),
        user_item("<environment_context>x</environment_context>", "<skill>x</skill>"),
        user_item("<heartbeat/>", '<codex_delegation to="a">', "<subagent_notification>"),
        user_item("<image name=[Image #1]>", "</image>", "look at [Image #1]"),
        user_item("# Files mentioned by the user:\n\n## a.py\n\n## My request:\nagain"),
        user_item("again"),
        {"type": "local_shell_call", "call_id": "a", "action": command},
        {"type": "function_call_output", "call_id": "a", "output": '{"metadata":{"exit_code":2}}'},
    )

    assert logs.json("messages") == [
        {"host": "codex", "session": "old", "date": "2025-06-02", "text": text}
        for text in ("look at [Image #1]", "again", "again")
    ]
    assert logs.tools() == [("local_shell", command, False)]


def test_the_paginated_generation_is_read_from_its_events(logs):
    content = [{"type": "text", "text": "typed"}, {"type": "local_image", "path": "a.png"}]
    records = [
        meta("s", history_mode="paginated"),
        item("response_item", **user_item("injected in some new way")),
        item("response_item", **user_item("typed")),
        item("event_msg", type="item_completed", item={"type": "UserMessage", "content": content}),
        item("event_msg", type="item_completed", item={"type": "AgentMessage", "content": content}),
    ]
    logs.codex("s", *(record | {"ordinal": n} for n, record in enumerate(records)))

    assert logs.texts() == ["typed"]


@pytest.mark.parametrize("turn_id", [str, lambda number: str(uuid.UUID(int=number))])
def test_forks_and_reverts_add_only_their_own_turns(logs, turn_id):
    def turns(*numbers):
        return [record for number in numbers for record in turn(turn_id(number), f"go {number}")]

    logs.codex("z", meta("z"), *turns(1, 2))
    logs.codex("z_again", meta("z"), *turns(1, 3))
    fork = meta("b", forked_from_id="z")
    logs.codex("b", fork, meta("z"), *turns(1, 4))
    logs.codex("a", meta("a", forked_from_id="b"), fork, meta("z"), *turns(1, 4, 5))

    assert logs.said() == [(name, f"go {n}") for n, name in enumerate("zzzba", 1)]


def test_unrelated_sessions_keep_the_same_words(logs):
    for name in "ab":
        logs.codex(name, meta(name), *turn("1", "yes"), *turn("1", "yes"))

    assert logs.texts() == ["yes"] * 4


def test_a_fork_of_an_automated_run_does_not_make_its_prompt_typed(logs):
    logs.codex("a", meta("a", source="mcp"), *turn("1", "by a program"))
    logs.codex("b", meta("b", forked_from_id="a"), *turn("1", "by a program"), *turn("2", "mine"))

    assert logs.said() == [("b", "mine")]


def test_plain_beats_its_compressed_twin_and_a_truncated_one_gives_what_it_has(logs):
    def compressed(*records):
        return zstd.compress(b"".join(map(as_line, records)))

    logs.codex("a", meta("a"), *turn("1", "plain"))
    logs.codex("a", compressed(meta("a"), *turn("1", "twin")), suffix=".zst")
    cut = compressed(*turn("2", "lost"))[:-9]
    logs.codex("b", compressed(meta("b"), *turn("1", "before the cut")), cut, suffix=".zst")
    logs.codex("c", b"not zstd", suffix=".zst")

    assert logs.texts() == ["plain", "before the cut"]
    assert "2 unreadable logs" in logs.remarks


def test_a_call_fails_by_its_own_exit_status_and_not_by_what_it_printed(logs):
    outputs = {
        "Exit code: 1\nWall time: 1 s\nOutput:\n": False,
        "Process exited with code 0\nOutput:\nchild exited with code 3": True,
        json.dumps({"output": "exited with code 3", "metadata": {"exit_code": 0}}): True,
        "Plan updated": True,
    }
    logs.codex("s", meta("s"), item("response_item", type="web_search_call", action={"query": "q"}))
    for call, output in enumerate(outputs):
        logs.codex(
            "s",
            item("response_item", type="function_call", name="f", call_id=f"{call}", arguments="{"),
            item("response_item", type="function_call_output", call_id=f"{call}", output=output),
        )

    calls = [("f", {"input": "{"}, ok) for ok in outputs.values()]
    assert logs.tools() == [("web_search", {"query": "q"}, True), *calls]
