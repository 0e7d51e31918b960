"""The profile goes into a person's file, and comes out again without a trace."""

import json
import os
import stat
from codecs import BOM_UTF8
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from memory import marks
from tests.memory.person import BUTTONS, TESTS

START, END = marks.BLOCK_START.encode(), marks.BLOCK_END.encode()
EMULO_BLOCK = b"# Ours\n%s\n- Be like Emulo.\n%s\nThe end." % (START, END)
EMULO_SKILL = b"---\nname: you\ndescription: Mine\n---\n- Be like Emulo.\n"


def send(person, action, folder, target="agents", **more):
    body = {"target": target, "folder": str(folder)} | more
    return person.daemon.http.post(f"/api/profile/{action}", json=body).json()


def saved(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize(
    ("target", "variable", "place", "front"),
    [
        ("claude", "HOME", ".claude/skills/you/SKILL.md", {"name": "you"}),
        ("claude", "CLAUDE_CONFIG_DIR", "skills/you/SKILL.md", {"name": "you"}),
        ("codex", "CODEX_HOME", "skills/you/SKILL.md", {"name": "you"}),
        ("opencode", "XDG_CONFIG_HOME", "opencode/AGENTS.md", {}),
        ("cursor", "UNUSED", ".cursor/rules/you.mdc", {"alwaysApply": True}),
        ("gemini", "UNUSED", "GEMINI.md", {}),
    ],
)
def test_each_target_gets_the_rules_where_the_commands_own_environment_says(
    miner, tmp_path, target, variable, place, front
):
    done = miner.daemon.cli(
        "profile", "install", "--target", target, cwd=tmp_path, **{variable: tmp_path}
    )

    assert done.stdout == f"Installed 4 rules in {tmp_path / place}\n", done.stderr
    before, _, text = (tmp_path / place).read_text().partition(marks.BLOCK_START)
    assert front.items() <= (yaml.safe_load(before.replace("---", "")) or {}).items()
    assert TESTS["text"] in text and BUTTONS["text"] in text
    for private in (TESTS["quote"], miner.get()["generation"], str(tmp_path), "s-jan"):
        assert private not in text
    folder = tmp_path / ".claude" if variable == "HOME" else tmp_path
    assert send(miner, "uninstall", folder, target)["changed"]
    assert not list(tmp_path.iterdir())


def test_it_finds_the_repositorys_top_and_warns_that_teammates_will_read_it(miner, tmp_path):
    (tmp_path / ".git").mkdir()
    (deep := tmp_path / "src/deep").mkdir(parents=True)
    command = ("profile", "install", "--target", "agents")

    assert "teammates" in miner.daemon.cli(*command, cwd=deep).stderr
    again = miner.daemon.cli(*command, "--repo", tmp_path)
    listed = miner.daemon.cli("profile", "installed").stdout
    removed = json.loads(miner.daemon.cli(*command, "--remove", "--json", cwd=deep).stdout)

    assert (again.stdout, again.stderr) == (f"Already current: {tmp_path}/AGENTS.md\n", "")
    assert f"current  {tmp_path}/AGENTS.md" in listed
    assert removed["changed"] and not (tmp_path / "AGENTS.md").exists()
    assert not send(miner, "uninstall", tmp_path)["changed"]


PIECES = [b"\n", b"\r\n", b"\r", b"```", b"~~~\n", b"- ", b"> ", b"    ", b"\xe9", START, END]
FILES = st.tuples(
    st.sampled_from([b"", BOM_UTF8]),
    st.lists(st.sampled_from(PIECES) | st.binary(max_size=6), max_size=10).map(b"".join),
).map(b"".join)


@settings(max_examples=120)
@given(FILES | st.just(EMULO_BLOCK), st.sampled_from(["agents", "cursor"]))
def test_install_then_remove_restores_any_file(miner, tmp_path_factory, data, target):
    folder = tmp_path_factory.mktemp("any")
    file = saved(folder / ("AGENTS.md" if target == "agents" else ".cursor/rules/you.mdc"), data)

    reply = send(miner, "install", folder, target, yes=True)

    if reply["ok"]:
        assert TESTS["text"].encode() in file.read_bytes()
        assert send(miner, "uninstall", folder, target)["changed"]
    else:
        assert ", line " in reply["error"] or "UTF-16" in reply["error"]
    assert file.read_bytes() == data
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(
    "data",
    [
        b"",
        BOM_UTF8 + b"# Notes\r\n",
        b"caf\xe9",
        b"```\n%s\n%s\n```\n" % (START, END),
        b"`%s`" % END,
    ],
)
def test_the_block_follows_what_the_file_held(miner, tmp_path, data):
    file = saved(tmp_path / "AGENTS.md", data)

    assert send(miner, "install", tmp_path)["changed"]

    now = file.read_bytes()
    assert now.startswith(data)
    assert now.count(b"\r\n") == (now.count(b"\n") if b"\r\n" in data else 0)
    send(miner, "uninstall", tmp_path)
    assert file.read_bytes() == data


def test_what_the_person_added_since_stays(miner, tmp_path):
    file = saved(tmp_path / "AGENTS.md", b"First")
    send(miner, "install", tmp_path)
    send(miner, "install", tmp_path, "cursor")
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n") + b"Later\r\n")
    theirs = saved(tmp_path / ".cursor/mcp.json", b"{}")

    assert send(miner, "uninstall", tmp_path)["backup"] == ""
    send(miner, "uninstall", tmp_path, "cursor")

    assert file.read_bytes() == b"First\r\nLater\r\n"
    assert list(theirs.parent.iterdir()) == [theirs]


def test_it_writes_through_links_and_keeps_the_mode(miner, tmp_path):
    real = saved(tmp_path / "CLAUDE.md", b"Ours\n")
    real.chmod(0o440)
    for name in ("AGENTS.md", "GEMINI.md"):
        (tmp_path / name).symlink_to("CLAUDE.md")

    assert "read-only" in send(miner, "install", tmp_path)["error"]
    assert send(miner, "install", tmp_path, yes=True)["file"] == str(real)
    assert not send(miner, "install", tmp_path, "gemini")["changed"]
    assert real.read_bytes().count(START) == 1
    send(miner, "uninstall", tmp_path)

    assert (tmp_path / "AGENTS.md").is_symlink()
    assert (real.read_bytes(), stat.S_IMODE(real.stat().st_mode)) == (b"Ours\n", 0o440)


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"a\n%s\nb" % START, "line 2: a start marker with no end"),
        (b"%s\n%s\n" % (END, START), "line 1: an end marker with no start"),
        (b"%s\r\n%s\r\n\r\n%s\r\n%s" % (START, END, START, END), "line 4: a second start"),
        (b"%s\n%s\n%s" % (START, END, END), "line 3: a second end"),
        (b"a\n\n```sh\nmake\n", "line 3: this code fence is never closed"),
        ("# Notes".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_file_that_cannot_take_a_block_is_refused_and_left_alone(miner, tmp_path, data, problem):
    file = saved(tmp_path / "AGENTS.md", data)

    assert problem in send(miner, "install", tmp_path, yes=True)["error"]

    assert file.read_bytes() == data
    assert str(file) not in str(miner.get("/installed"))


@pytest.mark.parametrize(
    ("target", "place", "data"),
    [("agents", "AGENTS.md", EMULO_BLOCK), ("claude", "skills/you/SKILL.md", EMULO_SKILL)],
)
def test_replacing_what_emulo_wrote_takes_a_yes_and_can_be_undone(
    miner, tmp_path, target, place, data
):
    file = saved(tmp_path / place, data)

    assert "--yes" in send(miner, "install", tmp_path, target)["error"]
    assert not send(miner, "uninstall", tmp_path, target).get("changed")
    assert file.read_bytes() == data
    backup = Path(send(miner, "install", tmp_path, target, yes=True)["backup"])

    assert b"Be like Emulo" not in file.read_bytes()
    assert backup.is_relative_to(miner.daemon.home) and backup.read_bytes() == data
    assert send(miner, "uninstall", tmp_path, target)["restored"]
    assert file.read_bytes() == data


@pytest.mark.parametrize("action", ["install", "uninstall"])
def test_a_hand_edit_is_not_lost(miner, tmp_path, action):
    file = Path(send(miner, "install", tmp_path)["path"])
    edited = saved(file, file.read_bytes().replace(b"flat", b"round")).read_bytes()

    assert "edited by hand" in send(miner, action, tmp_path)["error"]
    assert Path(send(miner, action, tmp_path, yes=True)["backup"]).read_bytes() == edited

    send(miner, "uninstall", tmp_path)
    assert not file.exists()


def test_a_place_that_cannot_be_written_is_one_clear_line(miner, tmp_path):
    os.mkfifo(tmp_path / "AGENTS.md")
    (tmp_path / "GEMINI.md").symlink_to("GEMINI.md")
    saved(tmp_path / ".cursor", b"")
    install = ("profile", "install", "--target")

    assert "not a regular file" in send(miner, "install", tmp_path)["error"]
    assert "symbolic links" in send(miner, "install", tmp_path, "gemini")["error"]
    assert "Not a directory" in send(miner, "install", tmp_path, "cursor")["error"]
    assert "no folder" in send(miner, "install", tmp_path / "typo")["error"]
    assert "full, printable path" in send(miner, "install", "relative")["error"]
    assert "takes no --repo" in miner.daemon.cli(*install, "codex", "--repo", tmp_path).stderr
    at_home = miner.daemon.cli(*install, "agents", cwd=miner.daemon.user_home)
    assert (at_home.returncode, "--repo" in at_home.stderr) == (1, True)
