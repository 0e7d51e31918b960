import json

import pytest

from runners.models.operators import OperatorEvent, Pattern
from runners.operators import intake, patterns
from tests.cockpit.queueing import Watching
from tests.daemon import wait_until
from tests.runners.operators.desk import Desk, now_ms

SECRET = "ghp_" + "a1B2" * 9
NESTED = '{"app": "a", "event_type": "b", "payload": {"x": %s1%s}}'


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("[]", "must be a JSON object"),
        ("{", "not valid JSON"),
        ('{"app": "a"}', "has no event_type"),
        ('{"app": 7, "event_type": "b"}', "app must be text"),
        ('{"app": "a", "event_type": "b", "payload": []}', "payload must be a JSON object"),
        ('{"app": "a", "event_type": "b", "ts_ms": 1798000000}', "not seconds"),
        ('{"app": "a", "event_type": "b", "ts_ms": 1e30}', "over a day ahead"),
        ('{"app": "a", "event_type": "b", "ts_ms": "today"}', "must be a number"),
        ('{"app": "a", "event_type": "b", "payload": {"n": NaN}}', "payload.n is NaN"),
        (r'{"app": "a", "event_type": "b\u0000"}', "event_type holds a NUL"),
        (r'{"app": "a", "event_type": "b", "payload": {"\ud800": 1}}', "surrogate"),
        pytest.param(NESTED % ("[" * 20, "]" * 20), "nested over 16", id="deep"),
        pytest.param(NESTED % ("[" * 10**5, "]" * 10**5), "nested too deeply", id="deeper"),
        pytest.param(NESTED % ('"' + "x" * 70_000, '"'), "over 65536 characters", id="large"),
        ('{"type": "operator_mesage", "text": "hi"}', "as its type: operator_message"),
        ('{"type": "operator_event", "app": "a"}', "has no event_type"),
        ('{"type": "operator_message"}', "has no text"),
        ('{"type": "evidence_report", "sig": "a.read.b"}', "success: Field required"),
        ('{"type": "pattern_suggestion"}', "no intent_signature_hint"),
    ],
)
def test_a_malformed_event_is_refused_with_its_cause(daemon, body, cause):
    reply = daemon.http.post("/api/operator-events", content=body)
    assert reply.status_code == 400
    assert cause in reply.json()["error"]


def test_no_secret_and_no_dropped_field_is_stored(desk):
    parser = {"pattern": r"(?P<action>\w+) by (?P<user>\w+)"}
    drop = {"drop_fields": ["user", "customer.Email"]}
    assert not desk.watch({"type": "event"}, parser=parser, redaction=drop)
    payload = {"content": "export by ann", "note": SECRET, "customer": {"email": "x", "id": 4}}
    desk.post("operator-events", app=desk.app.upper(), payload=payload, user="ann")
    (event,) = desk.events()
    assert event["event_type"] == "export"
    assert event["payload"] == {
        "action": "export",
        "content": "export by [REDACTED:dropped]",
        "note": "[REDACTED:token]",
        "customer": {"id": 4},
    }


def test_a_runners_events_are_its_own_whatever_they_claim(desk):
    machine, other = desk.machine(), desk.machine()
    for claimed in ("one", "one", "two", "two"):
        event = desk.event("save", machine_id=claimed, runner_profile=other["runner_profile"])
        desk.send(machine, event).raise_for_status()
    assert desk.events(other["runner_profile"]) == []
    assert len(desk.events(machine["runner_profile"])) == 4
    assert desk.names() == ["save"]


def test_a_message_id_counts_once_for_each_sender(desk):
    machines = desk.machine(), desk.machine()
    for machine in machines * 3:
        desk.send(machine, desk.event("save", message_id="1")).raise_for_status()
    assert [len(desk.events(machine["runner_profile"])) for machine in machines] == [1, 1]

    other = Desk(desk.daemon)
    for event in (other.event("save"), other.event("save", session_id="next")):
        desk.send(machines[0], event | {"message_id": "1"}).raise_for_status()
    assert len(other.events(machines[0]["runner_profile"])) == 2


def test_a_restart_forgets_no_id_no_window_no_dismissal_and_no_good_profile(start_daemon):
    desk = Desk(start_daemon())
    desk.watch({"type": "event"}, redaction={"drop_fields": ["user"]})
    desk.do("print print print")
    desk.post(f"patterns/{desk.patterns()[0]['id']}/dismiss")
    desk.do("save", message_id="1")
    desk.do("save", message_id="2")
    desk.write("watcher_profile.yaml", "connector: [")
    desk.daemon.kill()
    desk.daemon.start()

    desk.do("save", message_id="2")
    assert desk.names() == ["print"]
    desk.do("save print", payload={"user": "ann"})
    states = {pattern["steps"][0]: pattern["state"] for pattern in desk.patterns()}
    assert states == {"print": "dismissed", "save": "observed"}
    assert len(desk.facts()) == 2
    assert desk.events()[-1]["payload"] == {}
    assert "The last good one stays in force" in desk.problems()[0]


def test_a_runners_watcher_hears_its_messages_suggestions_and_patterns_once(desk):
    machine = desk.machine()
    suggestion = {"intent_signature_hint": desk.signature, "context_hint": "after each payment"}
    with Watching(desk.daemon, "--runner-profile", machine["runner_profile"]) as watching:
        for event in (
            {"type": "pattern_suggestion", **suggestion},
            {"type": "runner_subagent_message", "payload": suggestion},
            *[desk.event("save", payload={"layer": "a/b"})] * 5,
            {"type": "operator_message", "text": "The printer is jammed"},
        ):
            desk.send(machine, event).raise_for_status()
        wait_until(lambda: len(watching.lines()) >= 3)
    suggested, observed, message = watching.lines()
    assert (suggested["type"], suggested["subject"]) == ("pattern_aggregated", desk.signature)
    assert (observed["type"], observed["subject"]) == ("pattern_observed", f"{desk.app}.save.a_b")
    assert (observed["data"]["stage"], observed["data"]["action"]) == ("explore", "silent")
    assert observed["data"]["meta"]["occurrences"] == 3
    assert message["data"]["text"] == "The printer is jammed"

    listed = desk.get("control-plane/monitors")["runners"]
    (monitor,) = (entry for entry in listed if entry["runner_id"] == machine["runner_id"])
    assert monitor["last_alert"]["name"] == observed["subject"]
    assert not monitor["connected"]
    today = desk.get("control-plane/runner-events", profile=machine["runner_profile"])
    assert (sum(today["activity"]), len(today["activity"])) == (8, 10)


def test_a_report_can_take_trust_away_once_but_never_adds_to_it(desk):
    desk.automate("canary")
    machine = desk.machine()

    def report(**fields):
        event = {"type": "evidence_report", "sig": desk.signature, "success": True, **fields}
        desk.send(machine, event).raise_for_status()
        intent = desk.intent()
        return intent["stage"], intent["attempts"]

    assert report() == ("canary", 0)
    assert report(success=False, evidence_unit_id="u1") == ("canary", 1)
    assert report(success=False, evidence_unit_id="u1") == ("canary", 1)
    assert report(type="bridge_outcome_report", success=False) == ("explore", 2)
    assert report(success=False, ts_ms=now_ms() - 3_600_000) == ("explore", 2)
    report(human_fix=True, evidence_unit_id="u2")
    assert desk.intent()["human_fixes"] == 1
    report(sig=f"{desk.app}.read.unknown", success=False)


def test_the_command_and_the_bus_files_of_0_3_are_local_emitters(desk):
    done = desk.daemon.cli("emit", "--app", desk.app, "--event-type", "save", "--field", "n=a=1")
    assert done.returncode == 0, done.stderr
    assert desk.events()[0]["payload"] == {"n": "a=1"}
    bus = desk.daemon.home / "operator-events" / desk.app / "events.jsonl"
    bus.parent.mkdir(parents=True)
    bus.write_text("not JSON\n{}\n" + f"{json.dumps(desk.event('print'))}\n" * 3)
    (pattern,) = wait_until(desk.patterns)
    assert pattern["machine_ids"] == [desk.app]
    assert [fact["kind"] for fact in desk.facts()] == ["local_pattern_observed"]


@pytest.mark.django_db
def test_only_the_newest_events_are_kept_and_a_pattern_keeps_its_evidence(monkeypatch):

    monkeypatch.setattr(intake, "KEPT_EVENTS", 10)
    for step in ["save"] * 3 + [f"step{n}" for n in range(300)]:
        intake.take({"app": "kept", "event_type": step}, runner=None, origin="local")
    assert OperatorEvent.objects.count() < 270
    assert not OperatorEvent.objects.filter(event_type="save").exists()
    assert len(patterns.evidence_of(Pattern.objects.get())) == 3


def test_a_runner_refuses_a_malformed_event_at_its_door(direct_runner):
    event = {"app": "cad", "event_type": "save", "ts_ms": "yesterday"}
    refusal = direct_runner.http.post("/operator-event", json=event)
    assert (refusal.status_code, "ts_ms must be a number" in refusal.json()["error"]) == (400, True)
    with pytest.raises(AssertionError, match="ts_ms must be a number"):
        direct_runner.emit(event)
