"""Sessions, deltas, risks and context through the routes that Emerge 0.3 had."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.agent import Agent
from tests.daemon import wait_until
from tests.pipelines.shop import PAY, Shop

KEY = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
ROUTES = "/api/control-plane/"


@pytest.fixture
def get(daemon):
    def get(route, session_id="", **more):
        reply = daemon.http.get(ROUTES + route, params={"session_id": session_id, **more})
        return reply.raise_for_status().json()

    return get


@pytest.fixture
def post(daemon):
    return lambda route, **body: daemon.http.post(ROUTES + route, json=body)


def fail_a_write(session):
    session.attempt("icc_exec", code="1 / 0", intent_signature=session.signature("write.pay"))


def test_hooked_sessions_and_plain_callers_are_listed_alike(get, session, agent, tmp_path):
    helper = session.subagent()
    helper.call("icc_exec", code="1")
    session.use("Read", {"file_path": "notes.md"}, {})
    agent.call("icc_span_open", intent_signature=agent.signature("read.x"))

    listed = get("sessions", q=tmp_path.name)

    plain, hooked = listed["sessions"]
    assert listed["current_session_id"] == "default"
    assert (plain["session_id"], plain["state"], plain["span_count"]) == (agent.session, "plain", 1)
    assert (hooked["session_id"], hooked["state"], hooked["run_count"]) == (session.id, "open", 1)
    (subagent,) = hooked["subagents"]
    assert [run["session_id"] for run in get("exec-events", session.id)["events"]] == [subagent]
    for who, tools in {session.id: ["Read", "icc_exec"], subagent: ["icc_exec"]}.items():
        assert [use["tool_name"] for use in get("tool-events", who)["events"]] == tools


def test_a_kernel_shows_its_names_and_an_export_holds_no_secret(daemon, get, post, session):
    notes = daemon.home / "connectors" / session.connector / "NOTES.md"
    notes.parent.mkdir(parents=True)
    notes.write_text(f"Sign in with {KEY}")
    session.call("icc_span_open", intent_signature=session.signature("read.x"))
    session.bash(f"echo {KEY}")
    session.call("icc_exec", code=f"import json\nkey = {KEY!r}\nanswer = 'forty' + '-two'")

    shown = get("session", session.id)
    download = daemon.http.get(ROUTES + "session/export", params={"session_id": session.id})

    (kernel,) = shown["checkpoint"]["kernels"]
    assert (kernel["status"], kernel["kept"], kernel["lost"]) == (
        "idle",
        ["answer", "json"],
        ["key"],
    )
    assert (shown["wal_entries"], shown["recovery"]["recovery_degraded"]) == (1, True)
    assert download.headers["content-disposition"].startswith("attachment")
    assert KEY not in download.text
    assert "forty-two" not in download.text
    snapshot = post("session/export", session_id=session.id).json()["snapshot"]
    assert snapshot["spans"] == get("spans", session.id)["spans"]
    assert [call["tool_name"] for call in snapshot["spans"][0]["calls"]] == ["Bash", "icc_exec"]
    assert "Sign in with [REDACTED" in str(snapshot["injections"])
    session.hook("SessionEnd", reason="other")
    assert get("session", session.id)["checkpoint"]["kernels"] == [kernel | {"status": "ended"}]


def test_a_reset_forgets_names_and_spans_but_no_run_evidence_or_key(daemon, get, post, agent):
    shop, key = Shop(agent), uuid.uuid4().hex
    pay = {"intent_signature": shop.write("write.pay", PAY), "args": {"who": "Ann", "amount": 1}}
    agent.call("icc_run", **pay, idempotency_key=key)
    agent.exec("x = 1")
    agent.call("icc_span_open", intent_signature=shop.pay)
    with Agent(daemon, agent.project, session=f"{agent.session}-2") as neighbour:
        neighbour.exec("x = 2")

        post(
            "session/reset", session_id=agent.session, confirm="RESET", full=True
        ).raise_for_status()

        assert neighbour.exec("__result = x")["result"] == 2
    assert get("session", agent.session)["checkpoint"]["kernels"] == []
    assert get("spans", agent.session)["spans"][0]["outcome"] == "abandoned"
    assert "NameError" in str(agent.fails("icc_exec", code="x"))
    assert agent.call("icc_run", **pay, idempotency_key=key)["replayed"]
    assert agent.intent(shop.pay)["attempts"] == 1
    assert get("session", agent.session)["wal_entries"] == 3


def test_only_a_full_reset_clears_deltas_risks_and_what_was_told(daemon, get, post, session):
    (daemon.home / "connectors" / session.connector).mkdir(parents=True)
    fail_a_write(session)
    assert "Emerge connectors" in session.prompt("hello")

    post(f"session/reset?session_id={session.id}", confirm="RESET").raise_for_status()
    kept = get("state", session.id)
    assert (len(kept["deltas"]), kept["verification_state"]) == (1, "degraded")
    assert "Emerge connectors" not in session.prompt("hello")

    post(f"session/reset?session_id={session.id}", confirm="RESET", full=True).raise_for_status()
    cleared = get("state", session.id)
    assert (cleared["deltas"], cleared["verification_state"]) == ([], "verified")
    assert "Emerge connectors" in session.prompt("hello")


def test_a_session_whose_kernel_is_busy_is_not_reset_at_all(get, post, session, tmp_path):
    session.call("icc_exec", code="x = 1")
    session.call("icc_span_open", intent_signature=session.signature("read.x"))
    waiting = "import os, time\nopen('busy', 'w')\nwhile not os.path.exists('go'): time.sleep(0.01)"

    with ThreadPoolExecutor() as pool:
        running = pool.submit(session.subagent().call, "icc_exec", code=waiting)
        try:
            wait_until((tmp_path / "busy").exists)
            refusal = post("session/reset", session_id=session.id, confirm="RESET")
            kernels = get("session", session.id)["checkpoint"]["kernels"]
        finally:
            (tmp_path / "go").touch()
        running.result()

    assert refusal.status_code == 409
    assert "still running" in refusal.json()["error"]
    assert [kernel["status"] for kernel in kernels] == ["idle", "busy"]
    assert get("state", session.id)["active_span_id"]
    assert session.call("icc_exec", code="__result = x")["result"] == 1


def test_a_risk_is_snoozed_reopened_and_handled_by_reconciling_its_delta(get, post, session):
    fail_a_write(session)
    (risk,) = [each for each in get("state", session.id)["risks"] if each["session_id"]]

    def status_after(route, **body):
        post(route, **body).raise_for_status()
        risks = get("state", session.id)["risks"]
        return next(each["status"] for each in risks if each["risk_id"] == risk["risk_id"])

    change, delta = {"risk_id": risk["risk_id"]}, risk["source_delta_id"]
    assert status_after("risk/update", **change, action="snooze") == "snoozed"
    assert status_after("risk/update", **change, action="reopen") == "open"
    assert status_after("risk/update", **change, action="snooze", snooze_duration_ms=1) == "open"
    assert status_after("delta/reconcile", delta_id=delta, outcome="retract") == "handled"
    assert post("delta/reconcile", delta_id=delta, outcome="confirm").status_code == 409


def test_a_preview_is_exactly_what_the_prompt_then_gets(get, post, session, tmp_path):
    fail_a_write(session)
    post("risk/add", session_id=session.id, text="Staging is frozen", sig="shop.write.pay")

    previews = [get("hook-state", session.id, prompt="pay Ann") for _ in range(2)]
    injected = session.prompt("pay Ann")

    assert [each["context_preview"] for each in previews] == [injected] * 2
    assert "Staging is frozen" in injected
    after = get("hook-state", session.id)
    assert (after["injections"][0]["text"], after["hook_fields"]["turn_count"]) == (injected, 1)
    assert "Staging is frozen" not in after["context_preview"]
    assert "Staging is frozen" in after["context_after_compaction"]
    assert get("reflection-cache", session.id)["folder"] == str(tmp_path)


def test_a_request_that_is_wrong_changes_nothing_and_says_how(daemon, get, post, session):
    fail_a_write(session)
    own, before = {"session_id": session.id}, get("state", session.id)
    risk, delta = before["risks"][0]["risk_id"], before["deltas"][0]["id"]
    other = {"session_id": "default"}

    for route, body, status, words in [
        ("session/reset", own, 400, "confirm"),
        ("session/reset", own | {"confirm": "yes"}, 400, "RESET"),
        ("session/reset", {"session_id": "typo", "confirm": "RESET"}, 404, "no session"),
        ("session/reset", {"session_id": f"{session.id}/a", "confirm": "RESET"}, 400, "subagent"),
        ("session/reset?session_id=default", own | {"confirm": "RESET"}, 400, "different"),
        ("risk/add", own | {"text": " "}, 400, "Say what"),
        ("risk/add", {"session_id": "typo", "text": "x"}, 404, "no session"),
        ("risk/update", {"risk_id": "r0", "action": "handle"}, 404, "no risk"),
        ("risk/update", other | {"risk_id": risk, "action": "handle"}, 404, "another"),
        (
            "risk/update",
            {"risk_id": risk, "action": "snooze", "snooze_duration_ms": 10**30},
            400,
            "",
        ),
        ("delta/reconcile", other | {"delta_id": delta, "outcome": "confirm"}, 404, "another"),
    ]:
        refusal = post(route, **body)
        assert (refusal.status_code, words in refusal.json()["error"]) == (status, True), body
    assert get("state", session.id) == before
    for address, status in {
        "summary": 400,
        "summary?session_id=typo": 404,
        "runs?before=-1": 400,
        "spans?state=fine": 400,
        f"spans/{uuid.uuid4()}": 404,
        f"spans/calls/{10**30}": 404,
        "risks?risk=r0": 404,
        "context?folder=nowhere": 200,
    }.items():
        assert daemon.http.get(f"/sessions/{address}").status_code == status, address


def test_with_no_session_named_a_route_is_about_the_caller_s_own(daemon, agent):
    agent.exec("1")
    for route in ("state", "session", "hook-state"):
        assert daemon.http.get(ROUTES + route).json()["session_id"] == "default"
    exported = daemon.http.post(
        ROUTES + "session/export", headers={"X-Emerge-Session": agent.session}
    )
    assert [run["code"] for run in exported.json()["snapshot"]["runs"]] == ["1"]


def test_a_version_links_to_the_spans_that_taught_it_and_a_span_says_why_it_could_not(
    daemon, session
):
    name = session.signature("read.greeting")

    def span_page(who=None):
        args = {"who": who} if who else {}
        opened = session.call("icc_span_open", intent_signature=name, args=args)
        if who:
            session.bash(f"echo hello {who}")
        else:
            session.use("Edit", {"file_path": "a.txt", "old_string": "a", "new_string": "b"}, {})
        session.call("icc_span_close", outcome="success")
        return f"/sessions/spans/{opened['span_id']}"

    edited = span_page()
    taught = [span_page(who) for who in ("bob", "cyd", "dee", "eve")]

    intent = daemon.http.get(f"/intents/{name}").text
    review = intent[intent.index("Learned from spans") : intent.index("Recent spans")]
    assert [page in review for page in [edited, *taught]] == [False, True, True, True, True]
    assert "It taught" in daemon.http.get(taught[0]).text
    assert "cannot teach,</strong> because its call Edit" in daemon.http.get(edited).text
