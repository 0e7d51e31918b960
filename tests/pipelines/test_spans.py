"""Spans as evidence, and the synthesis jobs that stand in for a stub."""

import json
import uuid

from tests.pipelines.shop import SALES, rows_of


def brief(shop):
    resource = shop.agent.ask("read_resource", f"connector://{shop.agent.connector}/synthesis")
    return json.loads(resource.contents[0].text)


def test_a_repeated_span_gives_a_reason_and_a_job_but_no_stub(shop):
    for number in range(15):
        shop.span(shop.pay, {"amount": number})
        closed = shop.close(result_summary={"receipt": number})

    assert (closed["policy_status"], closed["synthesis_ready"]) == ("stable", True)
    assert not (shop.daemon.home / "connectors" / shop.agent.connector).exists()
    (job,) = brief(shop)["jobs"]
    assert job["reason"] == closed["synthesis_skipped_reason"]
    assert job["spans"][0]["args"] == {"amount": 14}
    assert job["spans"][0]["result_summary"] == {"receipt": 14}


def test_neither_spans_nor_code_overwrite_a_hand_written_pipeline(shop):
    shop.write("read.sales", SALES)

    for _ in range(15):
        shop.span(shop.sales)
        closed = shop.close()
    shop.teach_sales()

    assert (closed["policy_status"], closed["synthesis_ready"]) == ("stable", False)
    assert shop.file(shop.sales).read_text() == SALES
    assert shop.span(shop.sales, {"region": "west"})["result"]["rows"] == rows_of("west")


def test_only_an_open_span_can_be_closed_and_only_once(shop):
    opened = shop.span(shop.pay)
    shop.close("aborted")

    for span_id in ("", "made-up", str(uuid.uuid4()), opened["span_id"]):
        given = {"span_id": span_id, "intent_signature": shop.pay}
        assert "count" in shop.agent.fails("icc_span_close", outcome="success", **given)["error"]

    intent = shop.agent.intent(shop.pay)
    assert (intent["attempts"], intent["successes"]) == (1, 0)


def test_the_spans_of_two_callers_are_kept_apart(shop):
    mine = shop.span(shop.pay)["span_id"]

    with shop.caller() as other:
        other.agent.fails("icc_span_close", outcome="failure")
        other.agent.fails("icc_span_close", outcome="failure", span_id=mine)
        theirs = other.span(shop.pay)["span_id"]
        assert mine in shop.span(shop.pay)["error"]

        assert (shop.close()["span_id"], other.close()["span_id"]) == (mine, theirs)


def test_a_new_name_on_a_known_connector_is_questioned_once(shop):
    shop.ask("west")

    question = shop.span(shop.agent.signature("read.sale"))

    assert question["existing_intents"] == [f"{shop.sales} (1/1)"]
    assert shop.span(shop.agent.signature("read.sale"))["status"] == "opened"


def test_code_that_teaches_nothing_raises_a_job_with_samples_notes_and_hints(shop):
    folder = shop.daemon.home / "connectors" / shop.agent.connector
    folder.mkdir(parents=True)
    (folder / "NOTES.md").write_text("Totals are in cents.")
    (folder / "synthesis_hints.yaml").write_text("api_imports: [sqlite3]")
    shapes = ["[1]", "list((1,))", "[n for n in (1,)]", "sorted({1})", "[1] * len('a')"]

    for shape in shapes:
        reply = shop.agent.exec(f"password = 'hunter2-hunter2'\n__result = {shape}", shop.sales)

    assert "icc_propose" in reply["next_step"]
    found = brief(shop)
    (job,) = found["jobs"]
    assert [sample["result"] for sample in job["samples"]] == ["[1]"] * 5
    assert shapes[-1] in job["samples"][0]["code"]
    assert "hunter2" not in json.dumps(found)
    assert found["notes"] == "Totals are in cents."
    assert found["synthesis_hints"] == {"api_imports": ["sqlite3"]}

    shop.write("read.sales", SALES)
    shop.agent.run(shop.sales, region="west")
    assert brief(shop)["jobs"] == []
