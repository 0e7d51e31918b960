from memory import marks
from memory.logs.typed import cleaned
from tests.memory.logs.homes import tool_result, tool_use, user

TRACE = 'Traceback (most recent call last):\n  File "a.py", line 3, in f\n    g()\nKeyError: 1'
NODE_TRACE = "it fails\nTypeError: x\n    at f (/a/b.js:1:2)\n    at /a/c.js:3:4"
PROSE = "Some notes:\nat noon we ship\nat 10:30\nValueError: is what I get\nso fix it\nplease"


def queued(prompt, **fields):
    attachment = {"type": "queued_command", "prompt": prompt} | fields
    return user(None, type="attachment", attachment=attachment)


def test_only_what_a_person_typed_is_kept(logs):
    logs.claude("agent-old", user("a subagent's task, from before they had a folder"))
    logs.claude(
        "s",
        user("inline subagent", isSidechain=True),
        user("from the system", promptSource="system"),
        user("a peer", origin={"kind": "peer"}),
        *(user("headless", entrypoint=name) for name in ("sdk-cli", "sdk-py", "sdk-ts")),
        user("through an SDK", entrypoint="sdk-ts", origin={"kind": "human"}),
        user("a plan", planContent="a plan"),
        user([{"type": "tool_result", "content": "x"}, {"type": "text", "text": "Tool loaded."}]),
        user([{"type": "image"}, {"type": "text", "text": "a"}, {"type": "text", "text": "b"}]),
        queued([{"type": "text", "text": "mid-turn"}]),
        queued("ls", commandMode="bash"),
        queued("meta", isMeta=True),
        queued("a notice", origin={"kind": "task-notification"}),
        {"type": "progress", "message": "working"},
        user("yes"),
        user("yes"),
    )

    assert logs.texts() == ["through an SDK", "a\nb", "mid-turn", "yes", "yes"]
    assert logs.remarks == ""


def test_a_hook_and_a_log_give_the_same_text(logs):
    prompts = {
        "  plain\n": "plain",
        "<system-reminder>a</system-reminder>\n<ide_opened_file>b</ide_opened_file> go": "go",
        "what is <system-reminder> for?": "what is <system-reminder> for?",
        "/emerge:run the report": "the report",
        "<command-message>x</command-message><command-args>the report</command-args>": "the report",
        "/clear": "",
        "/tmp is full": "/tmp is full",
        "/api/users is slow": "/api/users is slow",
        "Implement the following plan:\n1. x": "",
        "Stop hook feedback: no": "",
        f"{marks.SEGMENT_HEADING} 1": "",
        marks.session_heading("codex", "s"): "",
        TRACE: "",
        NODE_TRACE: "",
        PROSE: PROSE,
        "my password is hunter2\0 \ud83d": "my password is [REDACTED:secret] \ufffd",
    }
    logs.claude("s", *map(user, prompts))

    assert {prompt: cleaned(prompt) for prompt in prompts} == prompts
    assert logs.texts() == [text for text in prompts.values() if text]


def test_a_prompt_that_opens_like_a_command_and_was_none_stays_whole(logs):
    logs.claude("s", user("/health needs no auth", promptSource="typed"))

    assert logs.texts() == ["/health needs no auth"]


def test_a_replayed_turn_counts_once_in_the_original(logs):
    shared = [user("first"), tool_use("a", "Read", {}), tool_result("a")]
    second, third, fourth = user("second"), user("third"), user("fourth")
    logs.claude("z-original", *shared, second)
    logs.claude("b-fork", *shared, third)
    logs.claude("a-fork-of-fork", *shared, third, fourth)

    assert logs.said() == [
        ("z-original", "first"),
        ("z-original", "second"),
        ("b-fork", "third"),
        ("a-fork-of-fork", "fourth"),
    ]
    assert [call["session"] for call in logs.json("tools")] == ["z-original"]


def test_calls_keep_their_order_however_their_results_arrive(logs):
    calls = [tool_use(name, name, {"n": "\0"}) for name in "abc"]
    inline = tool_use("d", "d", {}, isSidechain=True)
    logs.claude("s", *calls, inline, tool_result("c"), tool_result("b", is_error=True))

    assert logs.tools() == [(name, {"n": ""}, name == "c") for name in "abc"]
