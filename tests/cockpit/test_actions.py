import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cockpit.queueing import Connector, prompt, queue_prompt, state_of, submit, withdraw_all
from tests.cockpit.seeding import seed


@pytest.fixture(autouse=True)
def http(daemon):
    yield daemon.http
    daemon.http.post("/api/tray/remove", json={}).raise_for_status()
    withdraw_all(daemon)


@pytest.fixture
def shop(daemon):
    return Connector(daemon, "Sales are in cents.\n")


@pytest.fixture
def new_watcher(http):
    """A watcher that speaks the protocol by hand."""
    made = []

    def make(**more):
        made.append({"watcher_id": uuid.uuid4().hex, "instance": uuid.uuid4().hex})
        http.post("/api/control-plane/watchers/heartbeat", json=made[-1] | more).raise_for_status()
        return made[-1]

    yield make
    for watcher in made:
        stop(http, watcher)
        http.post("/api/control-plane/watchers/forget", json={"watcher_id": watcher["watcher_id"]})


def stop(http, watcher):
    http.post("/api/control-plane/watchers/heartbeat", json=watcher | {"stopped": True})


def take(http, watcher):
    return http.post("/api/actions/take", json=watcher).raise_for_status().json()["actions"]


def stage(http, action, panel=""):
    reply = http.post("/api/tray", json={"action": action, "panel": panel})
    return reply.raise_for_status().json()["action"]


def tray(http):
    return http.get("/api/tray").json()["actions"]


def comment(connector, text):
    return {"type": "notes.comment", "connector": connector.name, "comment": text}


def test_each_type_is_listed_with_its_schema(http):
    types = {each["type"]: each for each in http.get("/api/action-types").json()["types"]}

    assert {name for name, each in types.items() if each["for_agent"]} == {
        "core.tool-call",
        "core.crystallize",
        "core.prompt",
    }
    assert types.keys() > {"intent.set", "intent.delete", "notes.comment", "notes.edit"}
    assert types["notes.edit"]["schema"]["required"] == ["connector", "content"]
    assert types["intent.delete"]["hazard"] == "danger"
    assert types["core.prompt"]["description"] == "Send the agent a prompt."


def test_the_daemon_applies_its_actions_and_queues_the_agents(daemon, shop):
    kept, dropped = shop.intent("kept"), shop.intent("dropped")
    fields = {"stage": "canary", "frozen": True, "description": "Totals"}

    reply = submit(
        daemon,
        {"type": "intent.set", "key": kept.upper(), "fields": fields},
        {"type": "intent.delete", "key": dropped},
        {"type": "notes.edit", "connector": shop.name, "content": "Sales are in euros."},
        comment(shop, "Since March."),
        {"type": "core.tool-call", "call": {"tool": "icc_run", "arguments": {"n": 1}}},
        {"type": "core.crystallize", "connector": shop.name, "component": "a.html"},
    ).json()

    assert [each["state"] for each in reply["actions"]] == ["applied"] * 4 + ["queued"] * 2
    assert (reply["action_count"], reply["actions"][5]["action_id"]) == (
        6,
        f"{reply['event_id']}:6",
    )
    (entry,) = shop.intents().values()
    assert {name: entry[name] for name in ("key", *fields)} == {"key": kept, **fields}
    assert shop.notes.read_text().startswith("Sales are in euros.\n\n**api, ")
    assert shop.notes.read_text().endswith(":** Since March.\n")


def test_when_one_action_fails_none_takes_effect_not_even_on_files(daemon, http, shop):
    moved, dropped, frozen = shop.intent("moved"), shop.intent("dropped"), shop.intent("frozen")
    http.post("/api/control-plane/policy/freeze", json={"key": frozen})
    bare = Connector(daemon)
    files, intents = shop.files(), shop.intents()

    reply = submit(
        daemon,
        prompt("Go on"),
        {"type": "intent.set", "key": moved, "fields": {"stage": "stable"}},
        {"type": "intent.delete", "key": dropped},
        {"type": "notes.edit", "connector": shop.name, "content": "Gone"},
        comment(shop, "More"),
        comment(bare, "First"),
        {"type": "intent.set", "key": frozen, "fields": {"stage": "stable"}},
    )

    assert reply.status_code == 409
    assert "because of action 7" in reply.json()["error"]
    assert (shop.files(), shop.intents(), bare.files()) == (files, intents, {})
    recorded = http.get("/api/actions", params={"limit": 7}).json()["actions"]
    assert {each["state"] for each in recorded} == {"failed"}
    assert "is frozen" in recorded[0]["note"]
    assert http.post("/api/pipelines/run", json={"intent_signature": dropped}).json()["rows"]


def test_a_package_adds_a_type_and_its_crash_undoes_the_submission(daemon, shop):
    seed(
        daemon,
        f"""
        from cockpit.actions.submitting import submit
        from journal.action_types import DaemonAction, Preview, register

        @register
        class Divide(DaemonAction):
            type, hazard = "maths.divide", "safe"
            by: int

            def preview(self):
                return Preview("Divide")

            def apply(self, *, actor, undo):
                1 / self.by

        for by in (1, 0):
            note = {comment(shop, "")!r} | dict(comment=f"By {{by}}")
            try:
                submit([note, dict(type="maths.divide", by=by)], actor="test")
            except ZeroDivisionError:
                pass
        """,
    )

    assert shop.notes.read_text().endswith(":** By 1\n")


@pytest.mark.parametrize(
    ("actions", "status", "cause"),
    [
        ([], 400, "from 1 to 50"),
        ([prompt("a")] * 51, 400, "not 51"),
        (["a"], 400, "must be an object"),
        ([{"type": ["a"]}], 400, "not an action type"),
        ([prompt("a"), {"type": "core.shell"}], 400, "action 2. 'core.shell' is not"),
        ([prompt("a") | {"action_id": "x"}], 400, "action_id: this name is not known"),
        ([prompt(" ")], 400, "prompt: it must not be blank"),
        ([prompt("\ud800")], 400, ""),
        ([prompt("Use ghp_" + "a1B2" * 9)], 400, "secret in `prompt`"),
        ([{"type": "core.tool-call", "call": {"tool": "t"}, "meta": float("nan")}], 400, ""),
        ([{"type": "intent.set", "key": "a.read.b", "fields": {}}], 400, "give stage"),
        ([{"type": "intent.set", "key": "a.read.b", "fields": {"attempts": 9}}], 400, "attempts"),
        ([{"type": "intent.delete", "key": "none.read.such"}], 404, "no intent"),
        ([{"type": "notes.edit", "connector": "../..", "content": ""}], 404, "no connector"),
    ],
)
def test_a_bad_submission_is_refused_with_its_cause(daemon, http, actions, status, cause):
    reply = submit(daemon, *actions)

    assert (reply.status_code, reply.json()["ok"]) == (status, False)
    assert cause in reply.json()["error"]
    assert http.get("/api/actions", params={"state": "queued"}).json()["actions"] == []


def test_only_the_actions_that_were_seen_are_submitted_and_only_once(http, shop):
    seen = [stage(http, comment(shop, "Once"))["id"]]
    late = stage(http, prompt("Slipped in"))
    assert "Once" not in shop.notes.read_text()

    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda _: http.post("/api/tray/submit", json={"ids": seen}), range(4))

    assert sorted(reply.status_code for reply in replies) == [200, 409, 409, 409]
    assert shop.notes.read_text().count("Once") == 1
    assert tray(http) == [late]


def test_a_staged_edit_shows_its_difference_and_never_undoes_a_later_one(http, shop):
    edit = {"type": "notes.edit", "connector": shop.name, "content": "Sales are in euros.\n"}
    staged = [stage(http, prompt("Go on")), stage(http, edit)]
    assert staged[1]["detail"].startswith("-Sales are in cents.\n+Sales are in euros.")
    shop.notes.write_text("Sales are in yen.\n")

    reply = http.post("/api/tray/submit", json={"ids": [each["id"] for each in staged]})

    assert reply.status_code == 409
    assert shop.notes.read_text() == "Sales are in yen.\n"
    assert ["have changed" in each["note"] for each in tray(http)] == [False, True]


def test_the_tray_shows_every_field_and_spells_out_what_cannot_be_seen(http):
    call = {"type": "core.tool-call", "call": {"tool": "t", "arguments": {"a": 1}}, "meta": "Also"}

    assert '"meta": "Also"' in stage(http, call)["detail"]
    assert stage(http, prompt("é\u202eb\U000e0041"))["detail"] == "é\\u202eb\\U000e0041"


def test_a_panel_takes_back_only_what_it_added(http):
    own, others = stage(http, prompt("Mine")), stage(http, prompt("Theirs"), "a/other.html")
    stage(http, prompt("Its own"), "a/b.html")

    reaching = http.post("/api/tray/remove", json={"panel": "a/b.html", "ids": [own["id"]]})
    cleared = http.post("/api/tray/remove", json={"panel": "a/b.html"})

    assert (reaching.status_code, cleared.json()["removed"]) == (404, 1)
    assert tray(http) == [own, others]


def test_a_full_tray_refuses_more_and_leaves_pages_light(http):
    for _ in range(50):
        stage(http, prompt("<'>" * 2000))

    assert http.post("/api/tray", json={"action": prompt("More")}).status_code == 409
    assert len(http.get("/watchers").content) < 60_000
    assert http.get(f"/queue/{tray(http)[0]['id']}").text.count("&lt;&#x27;&gt;") >= 2000


def test_any_screen_can_stage_an_action_with_form_fields(http, shop):
    key = shop.intent("sales")
    flat = {"type": "intent.set", "key": key, "fields.stage": "canary", "fields.frozen": "true"}
    whole = {"type": "core.tool-call", "call": '{"tool": "t", "arguments": {"n": 1}}'}

    for fields in (flat, whole, {"type": "core.prompt", "prompt": "12"}):
        http.post("/queue/stage", data=fields).raise_for_status()

    assert [each["payload"] for each in tray(http)] == [
        {"key": key, "fields": {"stage": "canary", "frozen": True}},
        {"call": {"tool": "t", "arguments": {"n": 1}}},
        {"prompt": "12"},
    ]
    assert http.post("/queue/stage", data=whole | {"call": "{"}).status_code == 400


def test_no_action_is_handed_to_two_watchers_at_once(daemon, http, new_watcher):
    watchers = [new_watcher() for _ in range(5)]
    first = submit(daemon, prompt("a"), prompt("b")).json()["event_id"]
    second = queue_prompt(daemon, "c")

    with ThreadPoolExecutor(5) as pool:
        taken = [[a["action_id"] for a in got] for got in pool.map(take, [http] * 5, watchers)]

    assert sorted(filter(None, taken)) == sorted([[f"{first}:1", f"{first}:2"], [second]])
    idle = watchers[taken.index([])]
    assert http.post(f"/api/actions/{second}/ack", json=idle).status_code == 409
    assert http.post(f"/api/actions/{second}/withdraw").status_code == 409


def test_what_a_watcher_never_acknowledged_goes_to_the_next_as_a_repeat(daemon, http, new_watcher):
    action_id, first, second = queue_prompt(daemon, "a"), new_watcher(), new_watcher()
    assert [each["repeat"] for each in take(http, first) + take(http, first)] == [False, False]
    stop(http, first)

    assert [(a["action_id"], a["repeat"]) for a in take(http, second)] == [(action_id, True)]
    for _ in range(2):
        http.post(f"/api/actions/{action_id}/ack", json=second).raise_for_status()
    assert (state_of(daemon, action_id), take(http, second)) == ("delivered", [])


def test_the_agent_says_what_became_of_an_action(daemon, http, new_watcher):
    action_id, watcher = queue_prompt(daemon, "a"), new_watcher()
    outcome = f"/api/actions/{action_id}/outcome"
    assert http.post(outcome, json={"state": "applied"}).status_code == 409
    take(http, watcher)

    done = daemon.cli("action-done", action_id, "--failed", "--note", "No such table")
    late = http.post(f"/api/actions/{action_id}/ack", json=watcher).json()["action"]

    assert done.stdout == f"{action_id} is recorded as failed.\n"
    assert (late["state"], late["note"]) == ("failed", "No such table")
    assert http.post(outcome, json={"state": "applied"}).status_code == 409


def test_a_withdrawn_action_reaches_no_watcher(daemon, http, new_watcher):
    http.post(f"/api/actions/{queue_prompt(daemon, 'a')}/withdraw").raise_for_status()

    assert take(http, new_watcher()) == []
    assert http.post("/api/actions/take", json=new_watcher(target="local")).status_code == 409


def test_the_status_follows_an_action_to_its_acknowledgement(daemon, http, new_watcher, agent):
    action_id, watcher = queue_prompt(daemon, "a"), new_watcher()
    event_id = action_id.split(":")[0]
    waiting = http.get("/api/status").json()
    take(http, watcher)
    http.post(f"/api/actions/{action_id}/ack", json=watcher)
    agent.call("icc_find", query="anything")
    status = http.get("/api/status").json()

    assert waiting["pending"] and waiting["cockpit_ack_pending"]
    assert waiting["last_cockpit_event_id"] == event_id != waiting["last_cockpit_ack_event_id"]
    assert not status["pending"] and not status["cockpit_ack_pending"]
    assert status["last_cockpit_ack_event_id"] == event_id
    assert status["cockpit_ack_lag_ms"] == (
        status["last_cockpit_ack_ts_ms"] - status["last_cockpit_event_ts_ms"]
    )
    assert status["cc_active"] and status["watchers_alive_count"] == 1
