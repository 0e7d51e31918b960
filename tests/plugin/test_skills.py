"""The commands, skills and agents in the real client, and the commands that they rest on."""

import json
import re

from tests.plugin.claude import SERVER, TOOL_PREFIX, bash, call, emerge, subagent
from tests.plugin.test_names import AGENTS, BUNDLE, COMMANDS, SKILLS, front_matter
from tests.runners.operators.desk import Desk

ONLY_LOOK = {"connectors", "explain", "intents", "status", "thresholds"}
ONLY_LOOK |= {"patterns", "runner-logs", "runner-status"}
UNLEARNABLE = "__result = eval('[1]') and [{'n': __args['n']}]"
PIPELINE = """
def run_read(metadata, args):
    return [{"n": args["n"]}]

def verify_read(metadata, args, rows):
    return {"ok": rows[0].get("n") == args["n"], "why": "another n"}
"""


def test_a_skill_allows_in_advance_only_commands_that_look():
    allowed = {
        tool.strip()
        for path in (COMMANDS | SKILLS).values()
        for tool in front_matter(path).get("allowed-tools", "").split(",")
    }

    assert allowed - {""} <= {f"Bash(emerge {name}:*)" for name in ONLY_LOOK}
    for path in AGENTS.values():
        assert front_matter(path).keys() <= {"name", "description", "tools", "model"}
        assert "tools" in front_matter(path)


def test_no_skill_leads_to_the_token_or_runs_anything_as_it_loads():
    for path in BUNDLE.rglob("*.md"):
        assert not re.search(r"/token|EMERGE_TOKEN|Bearer|!`|```!", path.read_text()), path


def test_what_every_session_is_told_of_them_stays_short():
    fronts = [front_matter(path) for path in (COMMANDS | SKILLS | AGENTS).values()]
    told = [front["description"] for front in fronts if not front.get("disable-model-invocation")]

    assert max(map(len, told)) <= 100


def test_the_client_validates_lists_and_expands_them(claude):
    fronts = {f"emerge:{name}": front_matter(path) for name, path in (COMMANDS | SKILLS).items()}
    typed = {name for name, front in fronts.items() if front.get("user-invocable", True)}
    chosen = {name for name, front in fronts.items() if not front.get("disable-model-invocation")}

    validation = claude.cli("plugin", "validate", "--strict", claude.plugin_dir)
    session = claude.run("/emerge:init the till", [[call("Skill", skill=name) for name in chosen]])

    assert validation.returncode == 0, validation.stdout
    assert {name for name in session.init["slash_commands"] if name in fronts} == typed
    assert {f"emerge:{name}" for name in AGENTS} <= set(session.init["agents"])
    for path in AGENTS.values():
        assert set(front_matter(path)["tools"].split(", ")) <= set(session.init["tools"])
    first, last = session.requests[0].text, session.requests[-1].text
    assert "The user said: the till" in first
    assert set(re.findall(r"^- (emerge:[\w-]+):", first, re.MULTILINE)) & fronts.keys() == chosen
    for name in chosen:
        path = (COMMANDS | SKILLS)[name.removeprefix("emerge:")]
        assert path.read_text().splitlines()[-1] in last
    assert "$ARGUMENTS" not in last
    assert "${" not in last


def test_the_writer_agent_turns_a_job_into_a_pipeline(new_claude, daemon, agent):
    signature = agent.signature("read.numbers")
    for n in range(5):
        agent.exec(UNLEARNABLE, signature, script_args={"n": n})
    brief = call(
        "ReadMcpResourceTool", server=SERVER, uri=f"connector://{agent.connector}/synthesis"
    )
    proposal = emerge("icc_propose", intent_signature=signature, source=PIPELINE, metadata={})

    session = new_claude(daemon, project=agent.project).run(
        f"/emerge:forward-synthesis {agent.connector}",
        [
            bash(f"emerge connectors | grep {agent.connector}"),
            subagent("Write them.", "emerge:pipeline-writer"),
        ],
        subagents={"Write them.": [brief, proposal]},
    )

    listing, jobs, verdict, _ = session.results
    assert re.search(rf"^{agent.connector} +1 ", listing.text, re.MULTILINE)
    assert signature in jobs.text
    assert verdict.json["verdict"] == "pending"
    assert not {"Bash", "Write", f"{TOOL_PREFIX}icc_exec"} & set(jobs.request.tools)


def test_the_watcher_agent_hears_of_a_pattern_and_reads_its_evidence(new_claude, daemon):
    desk = Desk(daemon)
    machine = desk.machine()
    told = re.search(
        "`(emerge watch --runner-profile .*?)`", AGENTS["operator-watcher"].read_text()
    )
    daemon.cli("watch", "--runner-profile", machine["runner_profile"], "--once", "1")
    for _ in range(3):
        desk.send(machine, desk.event("export", payload={"file": "plan.dwg"})).raise_for_status()

    def watcher():
        heard = yield bash(told[1].replace("PROFILE", machine["runner_profile"]))
        yield bash(f"emerge patterns {heard.json['data']['pattern_id']}")

    session = new_claude(daemon).run(
        f"/emerge:monitor {machine['runner_profile']}",
        [subagent("Watch them.", "emerge:operator-watcher")],
        subagents={"Watch them.": watcher},
    )

    heard, shown = session.results[:2]
    assert (heard.json["type"], bool(heard.request.agent)) == ("pattern_observed", True)
    assert "plan.dwg" in shown.text


def test_explain_shows_why_an_intent_stands_where_it_does(agent, daemon):
    signature = agent.signature("read.numbers")
    for n in range(5):
        agent.exec(UNLEARNABLE, signature, script_args={"n": n})
    agent.fails("icc_exec", code="{}['gone']", intent_signature=signature)

    shown = daemon.cli("explain", signature.upper()).stdout
    unknown = daemon.cli("explain", agent.signature("read.other"), "--json")

    assert f"{signature} is canary." in shown
    assert re.search(r"Still needed: .*9 more attempts", shown)
    assert re.search(r"Synthesis job: .*`eval`", shown)
    assert re.search(r"failure in .*KeyError.*gone", shown)
    assert (unknown.returncode, len(unknown.stderr.splitlines())) == (1, 1)
    assert json.loads(unknown.stdout)["ok"] is False


def test_thresholds_are_changed_all_together_or_not_at_all(daemon):
    changed = daemon.cli("threshold-set", "stable_min_attempts=30")
    refused = daemon.cli("threshold-set", "stable_min_attempts=40", "promote_min_success_rate=90")
    shown = daemon.cli("thresholds")
    daemon.http.post("/api/settings", json={"policy": {"stable_min_attempts": 15}})

    assert (changed.returncode, refused.returncode) == (0, 1)
    assert "promote_min_success_rate" in refused.stderr
    assert re.search(r"stable_min_attempts +30 +15\n", shown.stdout)
