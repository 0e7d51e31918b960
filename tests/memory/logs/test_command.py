"""`emerge logs messages` and `emerge logs tools`, which need no daemon."""

import json
import sys

import pytest

from memory.logs.places import HOSTS
from tests.memory.logs.homes import SAMPLES, meta, tool_result, tool_use, turn, user


@pytest.mark.parametrize("host", HOSTS)
def test_each_sample_gives_what_was_typed_and_the_tool_calls_in_order(logs, host):
    logs.add_sample(host)

    messages = logs.json("messages", "--home", logs.home)
    expected = json.loads((SAMPLES / host / "expected.json").read_text())
    assert sorted(messages, key=str) == sorted(expected, key=str)
    assert logs.remarks == ""

    calls = {}
    for call in logs.json("tools", "--home", logs.home):
        calls.setdefault(call["session"], []).append({"name": call["name"], "ok": call["ok"]})
    assert calls == json.loads((SAMPLES / host / "expected_tools.json").read_text())


def test_reading_changes_nothing_on_disk(logs):
    def state():
        return {path: path.stat().st_mtime_ns for path in logs.scratch.folder.rglob("*")}

    for host in HOSTS:
        logs.add_sample(host)
    before = state()

    assert len(logs.json("messages")) == 20
    assert {call["host"] for call in logs.json("tools", "--host", "codex")} == {"codex"}
    assert state() == before


def test_overrides_count_unless_a_home_is_given(logs):
    for host in ("claude", "codex", "copilot", "opencode"):
        logs.add_sample(host)
    moved = logs.home.rename(logs.scratch.folder / "moved")
    logs.claude("s", user("at home"))
    overrides = {
        "CLAUDE_CONFIG_DIR": moved / ".claude",
        "CODEX_HOME": "../moved/.codex",
        "COPILOT_HOME": "~/../moved/.copilot",
        "XDG_DATA_HOME": moved / ".local/share",
    }

    assert len(logs.texts(**overrides)) == 16
    assert logs.texts("--home", logs.home, **overrides) == ["at home"]


def test_the_listing_is_readable_and_cannot_steer_the_terminal(logs):
    assert logs.json("messages") == []
    assert "Found nothing" in logs.run("messages")
    logs.codex("s", meta("s"), *turn("1", "one\x1b[2J\ntwo"))

    assert logs.run("messages") == "codex s\n  [2026-03-09] one\\x1b[2J\n    two\n"


def test_a_tool_call_has_its_time_and_folder_and_no_secret(logs):
    given = {"command": "login ann@example.com", "password": "swordfish"}
    logs.claude("s", tool_use("a", "Bash", given, timestamp="2026-03-09T01:00:00+02:00"))
    logs.claude("s", tool_result("a"))

    assert logs.json("tools") == [
        {
            "host": "claude",
            "session": "s",
            "name": "Bash",
            "ok": True,
            "folder": "/work",
            "input": {"command": "login [REDACTED:email]", "password": "[REDACTED:secret]"},
            "time": "2026-03-08T23:00:00+00:00",
        }
    ]


@pytest.mark.parametrize("words", [["--home", "nowhere"], ["--host", "cursor"]])
def test_a_wrong_argument_is_named_in_one_line(logs, words):
    done = logs.scratch.cli("logs", "messages", *words)

    (line,) = done.stderr.splitlines()
    assert done.returncode != 0
    assert words[1] in line


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [(["--help"], {"django", "msgspec"}), (["logs", "messages"], {"django", "pydantic"})],
)
def test_a_command_imports_no_more_than_it_needs(logs, words, unwanted):
    logs.claude("s", user("hello"))
    script = "import sys\nfrom emerge_site.cli import main\n"
    script += f"main({words}, standalone_mode=False)\nprint(*sys.modules)"

    done = logs.scratch.run(sys.executable, "-c", script, DJANGO_SETTINGS_MODULE="their.settings")

    assert done.returncode == 0, done.stderr
    assert not unwanted & set(done.stdout.splitlines()[-1].split())
