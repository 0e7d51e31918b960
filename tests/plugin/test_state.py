"""Deltas, risks, icc_reconcile and the recovery token."""

import json

import pytest

from plugin.state import LONGEST_TOKEN
from tests.pipelines.shop import PAY, PAYMENT, QUERY
from tests.plugin.session import Session, context_in


@pytest.fixture
def pay(session, shop):
    shop.write("write.pay", PAY)

    def run(who, amount=5, agent=session):
        args = {"who": who, "amount": amount}
        return agent.attempt("icc_run", intent_signature=shop.pay, args=args)

    return run


def standings(session):
    return [(d["level"], d["verification_state"]) for d in reversed(session.state()["deltas"])]


def token_in(context):
    lines = context.splitlines()
    assert lines[0] == "FLYWHEEL_TOKEN"
    assert len("\n".join(lines[:2])) <= LONGEST_TOKEN
    return json.loads(lines[1])


def test_each_call_leaves_one_delta_that_says_how_far_it_was_checked(session, shop, pay):
    session.call("icc_exec", code=QUERY.format(region="east"), intent_signature=shop.sales)
    pay("bob")
    assert session.state()["verification_state"] == "verified"
    session.call("icc_exec", code=PAYMENT.format(who="eve", amount=1), intent_signature=shop.sales)
    assert session.state()["verification_state"] == "unverified"
    pay("dan", 5000)

    assert standings(session) == [
        ("peripheral", "unverified"),
        ("core_secondary", "verified"),
        ("core_critical", "unverified"),
        ("core_critical", "degraded"),
    ]
    assert session.state()["verification_state"] == "degraded"
    (risk,) = session.state()["open_risks"]
    assert "over the limit" in risk["text"]


def test_a_subagents_changes_belong_to_its_session_and_to_no_other(daemon, session, pay):
    pay("raise", agent=session.subagent())

    assert len(session.state()["deltas"]) == len(session.state()["open_risks"]) == 1
    with Session(daemon, session.project) as other:
        assert other.state()["deltas"] == []
        assert "raise" not in other.prompt("Hello")
        given = {"delta_id": session.state()["deltas"][0]["id"], "outcome": "confirm"}
        assert "another session's" in other.attempt("icc_reconcile", **given)["error"]


def test_a_client_without_hooks_has_its_deltas_too(shop):
    shop.agent.exec(PAYMENT.format(who="eve", amount=1), shop.pay)

    state = json.loads(shop.agent.ask("read_resource", "state://deltas").contents[0].text)

    (delta,) = state["deltas"]
    reply = shop.agent.call("icc_reconcile", delta_id=delta["id"], outcome="confirm")
    assert (delta["provisional"], reply["verification_state"]) == (True, "verified")


def test_resolving_an_unknown_write_handles_its_risk(session, shop, pay):
    assert pay("crash")["outcome"] == "unknown"
    assert "unknown outcome" in session.state()["open_risks"][0]["text"]

    shop.decide("resolve", shop.pay)

    assert session.state()["open_risks"] == []


def test_a_failure_inside_a_span_is_a_risk_until_the_span_is_over(session):
    session.bash("ls nowhere")
    session.call("icc_span_open", intent_signature=session.signature("read.list"))
    session.hook("PostToolUseFailure", tool_name="Bash", error="Stopped", is_interrupt=True)
    assert session.state()["open_risks"] == []

    session.bash("ls nowhere")
    session.bash("ls nowhere")
    (risk,) = session.state()["open_risks"]
    assert "nowhere" in risk["text"]

    session.call("icc_span_close", outcome="success")
    assert session.state()["open_risks"] == []


@pytest.mark.parametrize(
    ("outcome", "named", "counts"),
    [
        ("confirm", False, (1, 1, 0)),
        ("confirm", True, (2, 2, 0)),
        ("correct", False, (1, 1, 1)),
        ("retract", True, (2, 1, 0)),
    ],
)
def test_a_reconciled_delta_counts_once(session, shop, pay, outcome, named, counts):
    pay("bob")
    given = {"delta_id": session.state()["deltas"][0]["id"], "outcome": outcome}
    for _ in range(3):
        session.call("icc_reconcile", **given, intent_signature=shop.pay if named else "")

    intent = shop.agent.intent(shop.pay)
    assert (intent["attempts"], intent["successes"], intent["human_fixes"]) == counts


def test_reconciling_cannot_promote_another_intent_or_take_a_fault_back(session, shop, pay):
    pay("bob")
    delta = session.state()["deltas"][0]["id"]

    def refusal(**given):
        return session.attempt("icc_reconcile", **{"delta_id": delta} | given)["error"]

    assert "There is no delta" in refusal(delta_id="d" + "9" * 30, outcome="confirm")
    assert f"is about {shop.pay}" in refusal(outcome="confirm", intent_signature=shop.sales)
    session.call("icc_reconcile", delta_id=delta, outcome="confirm")
    session.call("icc_reconcile", delta_id=delta, outcome="retract")
    assert "reconciled already" in refusal(outcome="confirm")


def test_confirming_a_failed_write_handles_its_risk_and_is_no_success(session, shop, pay):
    pay("dan", 5000)
    given = {"delta_id": session.state()["deltas"][0]["id"], "intent_signature": shop.pay}

    session.call("icc_reconcile", **given, outcome="confirm")

    assert session.state()["open_risks"] == []
    assert shop.agent.intent(shop.pay)["successes"] == 0


def test_compaction_keeps_the_open_span_the_risks_and_the_changes(session, shop, pay):
    pay("dan", 5000)
    span = session.call("icc_span_open", intent_signature=shop.pay)["span_id"]

    assert session.hook("PreCompact", trigger="auto") == {}
    token = token_in(context_in(session.hook("SessionStart", source="compact")))
    assert session.hook("PostCompact", trigger="auto") == {}

    assert (token["active_span_id"], token["verification_state"]) == (span, "degraded")
    assert "dan" in token["open_risks"][0]
    assert token["deltas"][0]["id"] == session.state()["deltas"][0]["id"]
    assert session.call("icc_span_close", outcome="success")["span_id"] == span


def test_a_full_token_counts_what_it_leaves_out(session, shop):
    for n in range(12):
        session.attempt("icc_exec", code=f"{n} / 0", intent_signature=shop.pay)

    token = token_in(context_in(session.hook("SessionStart", source="compact")))

    assert token["open_risks"] and token["deltas"]
    assert len(token["open_risks"] + token["deltas"]) + token["left_out"]["count"] == 24
    assert token["left_out"]["see"] == f"state://deltas/{session.id}"


def test_no_secret_is_kept_of_a_tool_call_or_a_task(start_daemon):
    daemon, secret = start_daemon(), "ghp_" + "a1B2" * 9
    with Session(daemon, daemon.project) as session:
        session.call("icc_span_open", intent_signature="a.write.b", args={"token": secret})
        session.bash(f"echo {secret}; false")
        session.hook("TaskCreated", task_subject=f"Rotate {secret}")
        session.prompt(f"Use {secret}")
        assert "Rotate [REDACTED" in session.state()["deltas"][0]["message"]
    daemon.stop()

    assert secret.encode() not in daemon.stored()
