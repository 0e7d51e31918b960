"""icc_propose, icc_crystallize and icc_span_approve."""

import pytest

from tests.pipelines.shop import PAY, QUERY, SALES, TAUGHT, rows_of

VERIFY = 'all(row["region"] == args["region"] for row in rows)'
REGION = {"properties": {"region": {"type": "string"}}, "required": ["region"]}


@pytest.fixture
def recorded(shop):
    """Too few runs to be crystallized."""
    shop.ask("east"), shop.ask("west")


def test_a_read_that_agrees_with_the_recorded_code_goes_live_in_its_project(
    shop, recorded, tmp_path
):
    reply = shop.propose(shop.sales, SALES.replace("\n", "\r\n"), args=REGION)

    assert (reply["verdict"], "2 of 2 cases" in reply["reasons"][0]) == ("active", True)
    assert reply["py_path"] == str(shop.file(shop.sales))
    shop.teach_sales()
    assert shop.agent.run(shop.sales, region="coast")["version"] == reply["version"]
    with shop.caller(tmp_path / "other") as other:
        assert "belongs to" in other.attempt(shop.sales, region="west")["error"]


def test_a_read_is_rejected_with_the_reason(shop, recorded):
    east = SALES.replace('(args["region"],)', '("east",)')
    for source, words in [
        (east, "where the code gave"),
        (east.replace(VERIFY, "len(rows) < 9"), "`region`, which it never reads"),
        (SALES.replace(VERIFY, "bool(rows)"), "accepts a corrupted result"),
        (SALES.split("def verify")[0], "accepts a corrupted result"),
        (SALES.replace(VERIFY, "not rows"), "rejects the right result"),
        (SALES.replace("import sqlite3", ""), "`sqlite3`, which nothing defines"),
        (SALES + "password = 'hunter2-hunter2'", "secret"),
        (SALES.replace("    con =", "    raise NotImplementedError\n    con ="), "stub"),
    ]:
        reply = shop.propose(shop.sales, source, args=REGION)
        assert (reply["verdict"], words in reply["reasons"][0]) == ("rejected", True), reply

    assert (shop.states(shop.sales), shop.file(shop.sales).exists()) == ([], False)


def test_text_that_does_not_load_is_an_error_that_names_the_place(shop):
    for source, metadata, words in [
        ("def run_read(:", {}, "syntax error at line 1"),
        ("x = 1", {}, "must define run_read"),
        (SALES, "a: 1\n b: [", "YAML is not valid at line 2"),
        (SALES, {"args": {"region": "string"}}, "JSON Schema"),
        (SALES, {"intent_signature": "a.read.b"}, f"must be {shop.sales}"),
        ("", {"steps": [{"type": "teleport"}]}, "teleport"),
    ]:
        given = {"intent_signature": shop.sales, "source": source, "metadata": metadata}
        assert words in shop.agent.fails("icc_propose", **given)["error"]


def test_a_read_waits_for_a_person_until_a_run_with_rows_can_be_compared(shop):
    assert shop.propose(shop.sales, SALES)["verdict"] == "pending"
    shop.ask("moon"), shop.ask("west", no_replay=True)
    assert shop.propose(shop.sales, SALES)["verdict"] == "pending"
    shop.ask("west")

    assert shop.propose(shop.sales, SALES)["verdict"] == "active"
    assert not shop.file(shop.sales, folder="_pending").exists()


def test_a_write_is_never_tried_and_waits_in_pending(shop):
    reply = shop.propose(shop.pay, PAY)

    assert reply["py_path"] == str(shop.file(shop.pay, folder="_pending"))
    assert "waits for a person" in shop.attempt(shop.pay, who="bob", amount=1)["error"]
    assert "not stable" in shop.agent.fails("icc_span_approve", intent_signature=shop.pay)["error"]
    assert shop.payments == []

    shop.set(shop.pay, stage="stable")
    approved = shop.agent.call("icc_span_approve", intent_signature=shop.pay)

    assert approved["pipeline_path"] == str(shop.file(shop.pay))
    assert not shop.file(shop.pay, folder="_pending").exists()
    assert shop.span(shop.pay, {"who": "bob", "amount": 1})["bridge"]


def test_a_read_that_shows_a_change_is_never_tried(shop, recorded):
    source = SALES.replace("    found =", '    con.execute("delete from orders")\n    found =')

    reply = shop.propose(shop.sales, source)

    assert (reply["verdict"], "never run to be tested" in reply["reasons"][0]) == ("pending", True)


def test_a_proposal_never_replaces_a_persons_pipeline_or_leaves_its_project_unasked(shop, recorded):
    assert shop.propose(shop.sales, SALES, portable=True)["verdict"] == "pending"
    shop.write("read.sales", SALES + "# mine\n")

    assert "a person wrote" in shop.propose(shop.sales, SALES)["reasons"][2]
    assert shop.file(shop.sales).read_text().endswith("# mine\n")


def test_a_proposal_that_replaces_a_version_must_earn_stable_again(shop):
    shop.teach_sales("stable")

    assert shop.propose(shop.sales, SALES)["verdict"] == "active"
    assert shop.standing(shop.sales) == ("canary", "pipeline_changed")


def test_crystallizing_on_request_needs_three_runs_and_spares_what_a_person_wrote(shop, recorded):
    given = {"intent_signature": shop.sales}
    shop.agent.fails("icc_crystallize", **given)
    shop.ask(TAUGHT[2], "# again\n" + QUERY)
    shop.write("read.mine", SALES)

    made = shop.agent.call("icc_crystallize", pipeline_name="by-region", **given)
    refused = shop.agent.fails("icc_crystallize", pipeline_name="mine", **given)

    assert shop.agent.run(made["intent_signature"], region="coast")["rows"] == rows_of("coast")
    assert "never replaces" in refused["error"]
