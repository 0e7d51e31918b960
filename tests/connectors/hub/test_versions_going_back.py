"""Rolling back, approving older versions, and fixing a teammate's."""

import json

from tests.agent import Agent
from tests.connectors.hub.team import pipeline, sharing


def updated(team):
    """Both serve "second", which Alice wrote over the "first" that Bob wrote."""
    alice, bob = team
    sharing(bob, alice)
    first = bob.intent()["versions"][0]["version"]
    sharing(alice, bob, "second")
    return alice, bob, first


def test_approving_an_older_version_holds_only_here(team, remote):
    _, bob, first = updated(team)

    bob.post("pipelines/approve", intent_signature=bob.signature(), version=first)
    bob.set_stage("stable")

    assert (bob.sync()["conflicts"], bob.answer(), bob.states()) == ([], "first", ["active"])
    assert "second" in remote.text(f"{bob.connector}/pipelines/read/sales.py")


def test_ones_own_text_that_comes_back_is_treated_as_the_hubs(team, remote):
    alice, bob, _ = updated(team)
    alice.decide("rollback")
    alice.sync()

    assert bob.sync()["awaiting_approval"] == [bob.signature()]
    bob.decide("approve"), bob.decide("rollback"), bob.set_stage("stable"), bob.sync()
    assert "first" in remote.text(f"{bob.connector}/pipelines/read/sales.py")


def test_an_author_who_withdraws_their_only_version_warns_the_others(team):
    alice, bob = team
    sharing(alice, bob)
    alice.decide("rollback")
    alice.sync()
    assert "they rolled it back" in bob.sync()["warnings"][0]

    version = bob.intent()["versions"][0]["version"]
    alice.post("hub/leave"), alice.join()
    alice.post("pipelines/approve", intent_signature=bob.signature(), version=version)
    assert alice.sync()["warnings"] == bob.sync()["warnings"] == []


def test_an_agents_fix_for_one_project_is_shared_once_it_is_stable(team):
    alice, bob = team
    sharing(alice, bob)
    fix = pipeline(bob.signature(), "fixed")
    with Agent(bob.daemon) as agent:
        given = {"source": fix[".py"], "metadata": fix[".yaml"]}
        agent.call("icc_propose", intent_signature=bob.signature(), **given)
    bob.decide("approve"), bob.set_stage("stable"), bob.sync(), alice.sync()

    alice.decide("approve")

    assert alice.answer() == "fixed"


def test_failures_of_the_agents_own_code_flag_no_version(team):
    alice, bob = team
    alice.write("first")
    alice.sync(), bob.sync()
    with Agent(bob.daemon) as agent:
        for _ in range(2):
            agent.fails("icc_exec", code="1 / 0", intent_signature=bob.signature())
    bob.decide("approve"), bob.sync()

    assert alice.sync()["warnings"] == []


def test_auto_approve_never_activates_what_may_be_flagged(team, remote):
    _, bob = team
    bob.write("his")
    bob.post("hub/configure", auto_approve=True), bob.sync()
    folder, flag = f"{bob.connector}/pipelines/read", {"last_demotion": {"reason": "bridge_broken"}}
    with bob.offline():
        bob.write("his again")
        hers = {f"{folder}/sales{e}": t for e, t in pipeline(bob.signature(), "hers").items()}
        spans = json.dumps({"spans": {bob.signature(): flag}})
        remote.put(hers | {f"{bob.connector}/spans.json": spans})

    assert "once it is approved" in bob.resolve("theirs")["message"]
    assert bob.answer() == "his again"

    copied = {
        f"{folder}/copy.py": pipeline("", "x")[".py"],
        f"{folder}/copy.yaml": "synthesized: true",
    }
    remote.put(copied), bob.sync()
    assert bob.states("copy") == ["pending"]

    new = {f"{folder}/new{e}": t for e, t in pipeline(bob.signature("new"), "x").items()}
    remote.put(new | {f"{bob.connector}/spans.json": "{"})
    assert "spans.json" in bob.sync()["problems"][0]
    assert bob.states("new") == ["pending"]


def test_half_a_character_stops_only_its_own_pipeline(team, remote):
    _, bob = team
    source, files = pipeline("", "x")[".py"], {}
    for name, about in (("whole", "Sales 📈"), ("half", "\ud83d")):
        stem = f"{bob.connector}/pipelines/read/{name}"
        files |= {f"{stem}.py": source, f"{stem}.yaml": f"description: {json.dumps(about)}\n"}
    remote.put(files)

    (problem,) = bob.sync()["problems"]

    assert "read/half" in problem
    assert bob.intent("whole")["description"] == "Sales 📈"
