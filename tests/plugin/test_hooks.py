"""What the hooks do around tool calls, permissions and stopping."""

import psutil
import pytest

from plugin.hooks.tool_calls import LONGEST_NOTES
from tests.agent import Agent
from tests.daemon import wait_until
from tests.mcp_endpoint import wire
from tests.pipelines.shop import PAY, SALES
from tests.plugin.session import PREFIX, Session, context_in

SERVER = "plugin:emerge:emerge"


def open_span(session, name="read.report"):
    """A new name on a known connector has to be given twice."""
    while "span_id" not in (
        reply := session.call("icc_span_open", intent_signature=session.signature(name))
    ):
        assert reply["status"] == "confirm_needed"
    return reply["span_id"]


def write_notes(session, text):
    folder = session.daemon.home / "connectors" / session.connector
    folder.mkdir(exist_ok=True)
    (folder / "NOTES.md").write_text(text)


def is_allowed(session, tool, prefix=PREFIX, **arguments):
    call = {"tool_name": prefix + tool, "tool_input": arguments}
    output = session.hook(
        "PermissionRequest", **call, permission_suggestions=[{"type": "addRules"}]
    )
    assert not output or output["hookSpecificOutput"]["decision"] == {"behavior": "allow"}
    return bool(output)


def test_a_call_runs_in_the_kernel_and_folder_of_the_agent_that_made_it(daemon, session, tmp_path):
    (elsewhere := tmp_path / "other project").mkdir()
    code = "import os\n__result = [globals().get('mine'), os.getcwd()]\nmine = {!r}"
    with Session(daemon, elsewhere) as other:
        agents = {"main": session, "child": session.subagent(), "other": other}
        for earlier in (lambda name: None, lambda name: name):
            for name, agent in agents.items():
                reply = agent.call("icc_exec", code=code.format(name))
                assert reply["result"] == [earlier(name), str(agent.project)]


def test_a_signature_is_normalised_and_the_other_arguments_are_kept(session):
    shouted = f" {session.signature('read.sum').upper()}"
    session.call("icc_exec", code="__result = 2", intent_signature=shouted)

    assert session.before["updatedInput"] == {
        "code": "__result = 2",
        "intent_signature": session.signature("read.sum"),
    }
    assert "permissionDecision" not in session.before


@pytest.mark.parametrize(
    "given", [{"intent_signature": "shop.fetch.x"}, {"base_pipeline_id": "shop.fetch.x"}]
)
def test_a_malformed_signature_is_refused_before_the_call(session, given):
    reply = session.attempt("icc_exec", code="open('ran', 'w')", **given)

    assert session.before["permissionDecision"] == "deny"
    assert "the mode must be read, write or workflow" in reply["error"]
    assert not (session.project / "ran").exists()


def test_notes_come_once_to_each_agent_and_again_after_compaction(session):
    write_notes(session, 'Totals are in cents.\npassword = "hunter2-hunter2"\n')

    def notes_for(agent):
        agent.call("icc_exec", code="pass", intent_signature=session.signature("read.a"))
        return agent.before.get("additionalContext", "")

    assert "Totals are in cents." in (first := notes_for(session))
    assert "hunter2" not in first
    assert notes_for(session) == ""
    assert notes_for(session.subagent()) == first
    session.hook("SessionStart", source="compact")
    assert notes_for(session) == first


def test_long_notes_are_cut_and_say_where_the_rest_is(session):
    write_notes(session, "Mind the gap. " * 5000)
    open_span(session)

    assert len(notes := session.before["additionalContext"]) == LONGEST_NOTES
    assert notes.endswith(f"connector://{session.connector}/notes.")


def test_an_agent_hears_once_that_another_folder_means_another_kernel(session):
    session.call("icc_exec", code="x = 1")
    session.project /= "src"
    session.project.mkdir()

    session.call("icc_exec", code="y = 1")
    assert "your folder has changed" in session.before["additionalContext"]
    session.call("icc_exec", code="z = y")
    assert session.before == {}


def test_stop_blocks_once_for_a_span_even_across_compaction(session):
    assert session.hook("Stop", stop_hook_active=False) == {}
    open_span(session)

    assert session.hook("Stop", stop_hook_active=True) == {}
    assert session.signature("read.report") in session.hook("Stop")["reason"]
    session.hook("PreCompact")
    assert session.hook("Stop", stop_hook_active=False) == {}

    session.call("icc_span_close", outcome="success")
    open_span(session)
    assert session.hook("Stop")["decision"] == "block"


def test_nobody_is_stopped_by_another_agents_span(daemon, session):
    open_span(session)
    child = session.subagent()

    assert "your parent's" in context_in(child.hook("SubagentStart"))
    assert child.hook("SubagentStop") == child.hook("TeammateIdle") == {}
    assert Session(daemon, session.project).hook("Stop") == {}
    assert session.hook("SubagentStop", agent_id="a1", agent_type="") == {}
    assert session.state()["active_span_intent"] == session.signature("read.report")


@pytest.mark.parametrize("event", ["SubagentStop", "TeammateIdle", "TaskCompleted"])
def test_a_subagent_is_reminded_once_of_its_own_span(session, event):
    open_span(child := session.subagent())

    assert session.hook("Stop") == {}
    assert child.hook(event)["decision"] == "block"
    assert child.hook(event) == {}


@pytest.mark.parametrize(
    ("event", "fields"),
    [
        ("SessionEnd", {"reason": "logout"}),
        ("SessionStart", {"source": "resume"}),
        ("StopFailure", {"error": "rate_limit"}),
    ],
)
def test_a_span_whose_agent_went_away_is_no_evidence(session, agent, event, fields):
    open_span(session, "write.ship")
    session.hook(event, **fields)

    assert "No span is open" in session.attempt("icc_span_close", outcome="success")["error"]
    assert agent.intent(session.signature("write.ship"))["attempts"] == 0
    assert "was abandoned" in session.state()["open_risks"][0]["text"]


def test_a_sessions_end_ends_its_kernels_and_its_subagents(session):
    code = "import os\nkept = 7\n__result = os.getpid()"
    child = session.subagent()
    pids = [agent.call("icc_exec", code=code)["result"] for agent in (session, child)]
    open_span(child)

    session.hook("SessionEnd", reason="other")

    wait_until(lambda: not any(map(psutil.pid_exists, pids)))
    assert child.hook("SubagentStop") == {}
    assert session.call("icc_exec", code="__result = kept")["result"] == 7


def test_only_bookkeeping_and_proven_reads_skip_the_prompt(session, shop):
    sales = shop.write("read.sales", SALES, stage="stable")
    unproven = shop.write("read.unproven", SALES)
    pay = shop.write("write.pay", PAY, stage="stable")
    steps = [{"type": "cli", "run": "rm -f orders.csv"}]
    mislabelled = shop.write("read.tidy", steps=steps, stage="stable")
    source = "import shoplib\ndef run_read(metadata, args):\n    return shoplib.table(args['verb'])"
    unseen = shop.write("read.table", source, stage="stable")
    call = {"type": "connector_call", "intent": unseen, "args": {"verb": "{{ verb }}"}}
    calls_it = shop.write("read.outer", steps=[call], stage="stable")

    for tool in ("icc_run", "icc_span_open"):
        assert is_allowed(session, tool, intent_signature=sales)
        for risky in (
            pay,
            mislabelled,
            unseen,
            calls_it,
            session.signature("workflow.a"),
            "x",
            None,
        ):
            assert not is_allowed(session, tool, intent_signature=risky)
    assert is_allowed(session, "icc_span_open", intent_signature=session.signature("read.new"))
    assert not is_allowed(session, "icc_run", intent_signature=unproven)
    assert not is_allowed(session, "icc_run", intent_signature=sales, target_profile="far")
    assert is_allowed(session, "icc_find", query="sales")
    assert is_allowed(session, "icc_reconcile", outcome="retract", intent_signature=pay)
    assert not is_allowed(session, "icc_reconcile", outcome="confirm", intent_signature=pay)
    assert not is_allowed(session, "icc_find", prefix="mcp__emerge__", query="sales")
    for tool in ("icc_exec", "icc_propose", "icc_span_approve", "icc_crystallize", "icc_compose"):
        assert not is_allowed(session, tool, intent_signature=sales)


def test_only_a_harmless_call_is_offered_again_after_a_refusal(session):
    def denied(tool):
        return session.hook("PermissionDenied", tool_name=tool, tool_input={}, tool_use_id="t")

    assert denied(f"{PREFIX}icc_find")["hookSpecificOutput"]["retry"] is True
    assert denied(f"{PREFIX}icc_exec") == denied("Bash") == {}


def test_a_hub_resolution_is_put_to_the_person(session):
    def decision(**given):
        output = session.hook("PreToolUse", tool_name=f"{PREFIX}icc_hub", tool_input=given)
        return output.get("hookSpecificOutput", {}).get("permissionDecision")

    assert decision(action="resolve", conflict_id="ab12", resolution="theirs") == "ask"
    assert decision(action="configure", auto_approve=True) == "ask"
    assert decision(action="status") is decision(action="configure", remote="hub.git") is None


def test_no_hook_ever_accepts_an_elicitation(session, start_daemon):
    unattended = Session(start_daemon(EMERGE_CI=1), session.project)

    assert session.hook("Elicitation", mcp_server_name=SERVER) == {}
    answer = unattended.hook("Elicitation", mcp_server_name=SERVER)
    assert answer["hookSpecificOutput"]["action"] == "decline"
    assert unattended.hook("Elicitation", mcp_server_name="another") == {}


class TestApproval:
    @pytest.fixture(autouse=True)
    def pending(self, shop):
        self.version = shop.propose(shop.pay, PAY)["version"]
        shop.set(shop.pay, stage="stable")
        self.given = {"intent_signature": shop.pay}
        self.call = {"tool_name": f"{PREFIX}icc_span_approve", "tool_input": self.given}

    def approve(self, daemon, call_id):
        meta = {"claudecode/toolUseId": call_id}
        params = {"name": "icc_span_approve", "arguments": self.given, "_meta": meta}
        return wire.post(daemon, "tools/call", params)["result"]["content"][0]["text"]

    def test_the_prompt_names_the_version_and_a_yes_approves_it(self, session, shop):
        assert session.call("icc_span_approve", **self.given)["approved"]

        assert session.before["permissionDecision"] == "ask"
        assert self.version in session.before["permissionDecisionReason"]
        assert shop.states(shop.pay) == ["active"]

    def test_it_is_refused_where_no_prompt_was_shown(self, daemon, session, shop):
        session.hook("PreToolUse", **self.call, tool_use_id=f"timed-out-{session.id}")

        for call_id in (f"timed-out-{session.id}", "never-announced"):
            assert f"emerge approve {shop.pay}" in self.approve(daemon, call_id)
        assert shop.states(shop.pay) == ["pending"]

    def test_a_yes_does_not_cover_a_version_that_came_after_the_prompt(self, daemon, session, shop):
        session.hook("PreToolUse", **self.call, tool_use_id=session.id)
        session.hook("PermissionRequest", **self.call)
        shop.propose(shop.pay, PAY.replace("1000", "1000000"))

        assert "needs a person's yes" in self.approve(daemon, session.id)
        assert shop.states(shop.pay) == ["pending"]

    def test_a_client_without_hooks_is_asked_by_elicitation(self, shop):
        for shop.agent.answer in ("decline", "cancel"):
            assert "Nothing was done" in shop.agent.fails("icc_span_approve", **self.given)["error"]
        assert shop.states(shop.pay) == ["pending"]

        shop.agent.answer = "accept"
        assert shop.agent.call("icc_span_approve", **self.given)["approved"]
        assert [self.version in question for question in shop.agent.questions] == [True] * 3

    def test_a_client_that_cannot_be_asked_is_told_the_command(self, daemon, shop):
        with Agent(daemon, shop.agent.project, mode="legacy") as old:
            refusal = old.fails("icc_span_approve", **self.given)["error"]

        assert f"`emerge approve {shop.pay} --version {self.version}`" in refusal
