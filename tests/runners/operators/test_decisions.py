import json

from tests.daemon import wait_until
from tests.runners.operators.desk import Desk


def brief_of(agent):
    return json.loads(
        agent.ask("read_resource", f"connector://{agent.connector}/synthesis").contents[0].text
    )


def test_a_dismissed_pattern_stays_dismissed_until_a_person_reopens_it(desk):
    desk.do("save save save")
    number = desk.patterns()[0]["id"]
    assert "is dismissed" in desk.daemon.cli("pattern-dismiss", number).stdout
    desk.do("save save save")
    assert [pattern["state"] for pattern in desk.patterns()] == ["dismissed"]
    assert len(desk.facts()) == 1
    assert desk.daemon.http.post(f"/api/patterns/{number}/accept").status_code == 409

    desk.post(f"patterns/{number}/reopen")
    assert desk.daemon.cli("pattern-accept", number, "--intent", desk.signature).returncode == 0
    shown = desk.daemon.cli("patterns", number).stdout
    assert "waiting for agent" in shown
    assert desk.signature in shown


def test_a_job_follows_its_patterns_name_and_goes_with_a_dismissal(agent):
    desk = Desk(agent.daemon, agent.connector)
    desk.do("Save Save Save")
    (pattern,) = desk.patterns()
    assert pattern["intent_signature"] == f"{desk.app}.write.save"
    desk.post(f"patterns/{pattern['id']}/accept")
    desk.post(f"patterns/{pattern['id']}/accept", intent_signature=desk.signature)
    assert [job["intent_signature"] for job in brief_of(agent)["jobs"]] == [desk.signature]
    desk.post(f"patterns/{pattern['id']}/dismiss")
    assert brief_of(agent)["jobs"] == []


def test_the_forward_flywheel_neither_overwrites_nor_closes_a_patterns_job(agent):
    desk, signature = Desk(agent.daemon, agent.connector), agent.signature("read.total")
    desk.do("total total total")
    desk.post(f"patterns/{desk.patterns()[0]['id']}/accept", intent_signature=signature)
    (before,) = brief_of(agent)["jobs"]
    unalike = ["[1]", "[1 + 1]", "[-3]", "[len('a')]", "[*range(2)]"]
    for rows in [*unalike, *(f"[max(0, {n})]" for n in range(1, 5))]:
        agent.exec(f"__result = {rows}", signature)
    wait_until(lambda: agent.intent(signature)["versions"])
    (job,) = brief_of(agent)["jobs"]
    assert (job["reason"], job["patterns"]) == (before["reason"], before["patterns"])


def test_a_read_that_passes_its_gate_still_waits_for_a_person_if_it_has_a_trigger(agent):
    signature = agent.signature("read.double")
    agent.exec("n = 2\n__result = [{'n': n * 2}]", signature)
    source = (
        "def run_read(metadata, args):\n    return [{'n': args['n'] * 2}]\n"
        "def verify_read(metadata, args, rows):\n    return {'ok': type(rows[0].get('n')) is int}\n"
    )
    proposal = {"intent_signature": signature, "source": source}
    trigger = {"app": agent.connector, "event_type": "asked", "args": {"m": "payload.n"}}
    refusal = agent.fails("icc_propose", **proposal, metadata={"trigger": trigger})["error"]
    assert "no argument `m`; no field is named for `n`" in refusal
    trigger["args"] = {"n": "payload.n"}
    assert (
        agent.call("icc_propose", **proposal, metadata={"trigger": trigger})["state"] == "pending"
    )
    assert agent.call("icc_propose", **proposal, metadata={})["state"] == "active"


def test_the_operator_is_asked_once_and_only_where_the_profile_says_so(desk, runner):
    def repeat(step, times=3):
        for _ in range(times):
            desk.send({"token": runner.token}, desk.event(step)).raise_for_status()

    def state_of(step):
        return next(p["state"] for p in desk.patterns() if p["steps"] == [step])

    def answer(step, value):
        # The last question may still be closing.
        wait_until(lambda: repeat(step) or desk.questions())
        assert f": {step}." in desk.answer(value)["body"]

    repeat("quiet")
    desk.watch({"type": "event"}, ask_operator=True)
    answer("closed", None)
    repeat("closed")
    answer("wanted", "Automate it")
    wait_until(lambda: state_of("wanted") == "accepted")
    answer("unwanted", "Never")
    wait_until(lambda: state_of("unwanted") == "dismissed")
    assert (state_of("quiet"), state_of("closed")) == ("observed", "observed")
    assert desk.questions() == []
