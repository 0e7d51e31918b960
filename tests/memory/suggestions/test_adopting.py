import shutil

import pytest

from tests.agent import Agent
from tests.emerge_site.people import Visitor, new_user
from tests.memory.suggestions.past import ARCHIVE, TRACE, args_for
from tests.plugin.session import Session


def test_an_adopted_routine_runs_at_once_and_is_offered_on_a_matching_prompt(past):
    suggestion = past.found()
    prompt = "Trace order 1077 through payments and shipping"

    with Session(past.daemon, past.project) as session:
        assert "icc_run" not in session.prompt(prompt)
        assert not session.attempt("icc_run", intent_signature=suggestion["signature"])["ok"]
        adopted = past.adopt(suggestion, description="Trace an order in payments and shipping")
        signature = adopted["intent_signature"]

        assert signature in session.prompt(prompt)
        ran = session.call("icc_run", intent_signature=signature, args=args_for(suggestion, 1077))
        by_hand = [session.bash(line.format(1077)) for line in TRACE]

    assert [row["stdout"].strip() for row in ran["rows"]] == by_hand
    assert past.discover() == []
    assert "adopted already" in past.adopt(suggestion, "read.twice")["error"]
    audit = past.daemon.http.get("/audit").text
    assert "Adopted a suggestion as" in audit and "for repeated work" in audit


def test_it_belongs_to_its_own_project(past, tmp_path):
    suggestion = past.found()
    assert "still exists" in past.adopt(suggestion, folder=str(tmp_path))["error"]
    signature = past.adopt(suggestion)["intent_signature"]

    with Agent(past.daemon, tmp_path) as elsewhere:
        reply = elsewhere.attempt("icc_run", intent_signature=signature)

    assert f"belongs to {past.project}" in reply["error"]


def test_where_its_folder_is_gone_a_person_chooses_another(past, tmp_path):
    suggestion = past.found()
    moved = shutil.move(past.project, tmp_path / "moved")

    assert past.now(suggestion)["folder_gone"]
    assert "is gone" in past.adopt(suggestion)["error"]
    assert "not the full path of a folder" in past.adopt(suggestion, folder="moved")["error"]
    assert past.adopt(suggestion, folder=str(moved))["folder"] == str(moved)


def test_a_write_that_is_named_a_read_still_runs_only_once(past):
    suggestion = past.found(ARCHIVE)
    signature = past.adopt(suggestion, "read.archive")["intent_signature"]
    assert suggestion["writes"]
    assert not (past.project / "archive").exists()

    call = {"intent_signature": signature, "args": args_for(suggestion, 1077)}
    with Agent(past.daemon, past.project) as agent:
        agent.call("icc_run", **call, idempotency_key=signature)
        again = agent.call("icc_run", **call, idempotency_key=signature)

    assert again["replayed"]
    assert (past.project / "archive/1077/payments.log").exists()


def test_steps_that_changed_since_they_were_shown_are_not_adopted(past):
    suggestion = past.found()

    past.repeat(orders=[1045])
    assert [found["seen"] for found in past.discover()] == [suggestion["seen"]]

    past.repeat([line.replace("payments", "refunds") for line in TRACE])
    past.discover()

    assert "changed since you saw them" in past.adopt(suggestion)["error"]
    assert past.now(suggestion)["state"] == "waiting"


@pytest.mark.parametrize("holder", ["an intent", "an unfinished file"])
def test_it_takes_over_nothing(past, holder):
    suggestion = past.found()
    draft = past.daemon.home / f"connectors/{past.connector}/pipelines/read/trace-order.py"
    if holder == "an intent":
        with Agent(past.daemon, past.project) as agent:
            agent.exec("__result = 1", f"{past.connector}.read.trace-order")
    else:
        draft.parent.mkdir(parents=True)
        draft.write_text("def run_read(")

    assert "exists already" in past.adopt(suggestion)["error"]
    assert past.now(suggestion)["state"] == "waiting"
    assert not draft.with_suffix(".yaml").exists()


def test_deleting_the_intent_leaves_its_suggestion_dismissed(past):
    suggestion = past.found()
    signature = past.adopt(suggestion)["intent_signature"]

    assert past.daemon.cli("intent-delete", "--intent-key", signature).returncode == 0

    assert past.discover() == []
    past.json("restore", suggestion["id"])
    assert past.adopt(suggestion)["ok"]


def test_someone_who_may_only_look_sees_no_buttons_and_changes_nothing(past):
    address = f"/suggestions/{past.found()['id']}"

    with Visitor(past.daemon) as visitor:
        visitor.sign_in(new_user(past.daemon, staff=False))
        for shown in (visitor.get("/suggestions").text, visitor.get(address).text):
            assert "shipping.log" in shown
            assert 'hx-post="/suggestions' not in shown and "Adopt…" not in shown
        assert visitor.post(f"{address}/dismiss").status_code == 403
