"""The hooks in the real Claude Code."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.agent import Agent
from tests.connectors.hub.team import Mate, Remote
from tests.pipelines.shop import PAY, Shop, rows_of
from tests.plugin.claude import ALLOWED, SERVER, TOOL_PREFIX, bash, call, emerge, subagent

PERSON = {"command": sys.executable, "args": [str(Path(__file__).with_name("person.py"))]}
MINE = "import os\n__result = [globals().get('mine'), os.getcwd()]\nmine = {!r}"


@pytest.fixture
def shop(daemon, claude):
    with Agent(daemon, claude.project) as agent:
        yield Shop(agent)


def test_a_prompt_brings_its_pipeline_and_a_proven_read_needs_no_permission(claude, shop):
    shop.teach_sales("stable")
    shop.write("write.pay", PAY, stage="stable")
    (shop.file(shop.sales).parents[2] / "NOTES.md").write_text("Totals are in cents.")
    script = [
        emerge("icc_run", intent_signature=shop.sales.upper(), args={"region": "coast"}),
        emerge("icc_run", intent_signature=shop.pay, args={"who": "bob", "amount": 1}),
        emerge("icc_exec", code="open('ran', 'w')"),
    ]

    session = claude.run(f"How are {shop.agent.connector} sales on the coast?", script, allowed=())

    assert f"- {shop.sales} args(region: string" in session.requests[0].text
    read, write, code = session.results
    assert read.json["rows"] == rows_of("coast")
    assert session.requests[-1].text.count("Totals are in cents.") == 1
    assert write.is_error and code.is_error
    assert shop.payments == [] and not (claude.project / "ran").exists()


def test_two_sessions_and_a_subagent_are_kept_apart(claude, shop, tmp_path):
    def opening(name):
        return emerge("icc_span_open", intent_signature=f"{shop.agent.connector}{name}.read.job")

    def remembering(name):
        return emerge("icc_exec", code=MINE.format(name))

    closing = lambda _: emerge("icc_span_close", outcome="success")  # noqa: E731
    others = []

    def meanwhile(_):
        script = [remembering("b"), opening("b"), closing]
        others.append(claude.run("Work on b.", script, cwd=tmp_path))

    child = [remembering("child"), opening("child"), "Finished.", closing]
    script = [
        opening("a"),
        remembering("a"),
        meanwhile,
        subagent("Help."),
        remembering("a"),
        closing,
    ]

    first = claude.run("Work on a.", script, subagents={"Help.": child})

    def replies(session, key):
        ours = (r.json for r in session.results if r.call.name != "Agent")
        return [reply[key] for reply in ours if key in reply]

    here = str(claude.project)
    assert replies(first, "result") == [[None, here], [None, here], ["a", here]]
    assert replies(others[0], "result") == [[None, str(tmp_path)]]
    assert replies(first, "outcome") + replies(others[0], "outcome") == ["success"] * 3
    reminded = {
        bool(r.agent) for r in first.requests + others[0].requests if "still open" in r.text
    }
    assert reminded == {True}


def test_stop_blocks_once_and_compaction_keeps_the_span_and_the_risk(claude, shop):
    script = [
        emerge("icc_exec", code="raise OSError('the bank hung up')", intent_signature=shop.pay),
        emerge("icc_span_open", intent_signature=shop.pay),
        "Stopping.",
        "Stopping all the same.",
        call("ReadMcpResourceTool", server=SERVER, uri="state://deltas"),
        "Done.",
    ]

    session = claude.run(["Pay.", "/compact", "Go on."], script)

    assert "Stop hook feedback" in session.requests[3].news
    assert len(session.requests) == len(script)
    restored = session.requests[-2].text.partition("FLYWHEEL_TOKEN\n")[2].splitlines()[0]
    assert json.loads(restored)["active_span_id"] == session.results[1].json["span_id"]
    assert "the bank hung up" in restored
    state = json.loads(session.results[-1].json["contents"][0]["text"])
    assert (state["session_id"], state["verification_state"]) == (session.id, "degraded")


def test_a_call_that_the_users_own_rule_asks_about_is_not_allowed_for_them(claude):
    rules = json.dumps({"permissions": {"ask": [f"{TOOL_PREFIX}icc_find"]}})

    session = claude.run("Go.", [emerge("icc_find", query="a")], flags=["--settings", rules])

    assert session.results[0].is_error


def test_an_approval_goes_to_the_person_even_where_the_tool_is_allowed(claude, shop):
    shop.propose(shop.pay, PAY)
    shop.set(shop.pay, stage="stable")

    def approve(*flags):
        script = [emerge("icc_span_approve", intent_signature=shop.pay)]
        return claude.run("Approve it.", script, flags=flags).results[0]

    assert approve().is_error
    assert shop.states(shop.pay) == ["pending"]

    servers = json.dumps({"mcpServers": {"person": PERSON}})
    answer = approve("--mcp-config", servers, "--permission-prompt-tool", "mcp__person__say_yes")
    assert answer.json["approved"]


def test_the_hubs_decisions_go_to_the_person(new_claude, start_daemon, tmp_path):
    remote = Remote(tmp_path)
    remote.put({"shop/NOTES.md": "Theirs.\n"})
    mate = Mate(start_daemon(), "A", remote, "shop")
    mate.notes = "Ours.\n"
    mate.join()
    claude, conflict = new_claude(mate.daemon), mate.conflict()["conflict_id"]
    script = [
        emerge("icc_hub", action="sync"),
        emerge("icc_hub", action="resolve", conflict_id=conflict, resolution="theirs"),
        emerge("icc_hub", action="configure", auto_approve=True),
    ]

    alone = claude.run("/emerge:hub", script)
    assert [result.is_error for result in alone.results] == [False, True, True]
    assert (mate.notes, mate.status()["auto_approve"]) == ("Ours.\n", False)

    servers = json.dumps({"mcpServers": {"person": PERSON}})
    asking = ["--mcp-config", servers, "--permission-prompt-tool", "mcp__person__say_yes"]
    claude.run("/emerge:hub", script, flags=asking)
    assert (mate.notes, mate.status()["auto_approve"]) == ("Theirs.\n", True)


def test_worktrees_work_and_a_pipeline_runs_in_the_callers(claude, shop):
    shop.teach_sales("stable")
    for command in ("init -q", "add shop.db", "-c user.name=t -c user.email=t@t commit -qm Start"):
        subprocess.run(["git", *command.split()], cwd=claude.project, env=claude.env, check=True)
    shop.sql("update orders set total = -1")
    sales = {"intent_signature": shop.sales, "args": {"region": "coast"}}
    script = [
        subagent("Look.", isolation="worktree"),
        emerge("icc_run", **sales),
        call("EnterWorktree", name="feature"),
        bash("pwd"),
        emerge("icc_run", **sales),
    ]

    session = claude.run(
        "Compare.",
        script,
        subagents={"Look.": [emerge("icc_run", **sales)]},
        allowed=[*ALLOWED, "EnterWorktree"],
    )

    isolated, _, at_home, _, folder, inside = session.results
    assert folder.text.splitlines()[0].endswith("worktrees/feature")
    assert isolated.json["rows"] == inside.json["rows"] == rows_of("coast")
    assert at_home.json["rows"] == [{"region": "coast", "total": -1}]


def test_the_session_goes_on_while_the_daemon_hangs(new_claude, start_daemon):
    daemon = start_daemon()
    claude = new_claude(daemon)
    # Each lost hook is waited for, so the test shortens the wait.
    hooks = claude.plugin_dir / "hooks/hooks.json"
    hooks.write_text(hooks.read_text().replace('"timeout": 5', '"timeout": 0.5'))
    script = [
        lambda _: daemon.process.send_signal(signal.SIGSTOP),
        bash("echo still here"),
        lambda _: daemon.process.send_signal(signal.SIGCONT),
        emerge("icc_find", query="anything"),
    ]

    try:
        shell, found = claude.run("Go.", script).results
    finally:
        daemon.process.send_signal(signal.SIGCONT)

    assert shell.text.startswith("still here")
    assert found.json["pipelines"] == []
