import json

import pytest
import yaml

from connectors.words import hits, query_words
from tests.agent import Agent


def write_read(agent, name, **metadata):
    signature = agent.signature(f"read.{name}")
    source = agent.pipeline_file(signature, ".py")
    source.parent.mkdir(parents=True, exist_ok=True)
    source.write_text("def run_read(metadata, args):\n    return [1]\n")
    source.with_suffix(".yaml").write_text(yaml.dump({"intent_signature": signature, **metadata}))


def names(agent, query):
    found = agent.call("icc_find", query=query)["pipelines"]
    return [match["intent_signature"].split(".")[-1] for match in found]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("Queries", "db.read.slow-query"),
        ("address", "List the addresses"),
        ("status", "Build statuses"),
        ("refunded", "shop.write.refund_order"),
        ("invoice", "getInvoices"),
        ("übersicht", "U\u0308bersicht"),
        ("查询销售额", "按地区统计销售额"),
    ],
)
def test_a_word_is_found_in_another_form(query, text):
    assert hits(query_words(query), text)


@pytest.mark.parametrize(("query", "text"), [("order", "border"), ("what is the", "what is the")])
def test_part_of_a_word_or_filler_is_no_match(query, text):
    assert not hits(query_words(query), text)


def test_more_words_rank_first_then_what_can_run(agent):
    write_read(agent, "harvest", description="Apples picked")
    agent.exec("pass", agent.signature("read.apples"))
    agent.exec("pass", agent.signature("read.yield"), description="Apples of each orchard")
    agent.exec("pass", agent.signature("read.pears"))

    assert names(agent, "apples by orchard") == ["yield", "harvest", "apples"]
    assert names(agent, "quinces") == []
    assert "harvest" in names(agent, "")


def test_a_match_has_its_arguments_or_says_where_it_lives(agent, tmp_path_factory):
    signature = agent.signature("read.plums")
    for n in range(5):
        agent.exec(f"crates = {n}\n__result = [crates]", signature)

    (here,) = agent.call("icc_find", query="plum")["pipelines"]
    with Agent(agent.daemon, tmp_path_factory.mktemp("elsewhere")) as stranger:
        (there,) = stranger.call("icc_find", query="plum")["pipelines"]

    assert (here["runnable"], here["writes"], here["stage"]) == (True, False, "canary")
    assert here["args"]["properties"]["crates"]["type"] == "integer"
    assert not there["runnable"]
    assert str(agent.project) in there["reason"]


def test_the_reply_keeps_to_its_budget_and_counts_the_rest(agent, folder):
    wide = {"type": "object", "properties": {f"p{n}": {"type": "string"} for n in range(400)}}
    write_read(agent, "figs-wide", args=wide)
    for n in range(20):
        write_read(agent, f"figs{n}", description='figs "\\" ' * 100)
    (folder / "NOTES.md").write_text(('figs "\\" ' * 200 + "\n\n") * 20)

    found = agent.call("icc_find", query="wide figs")

    assert len(json.dumps(found, ensure_ascii=False)) <= 6000
    assert found["notes"]
    assert len(found["pipelines"]) + found["left_out"] == 21
    details = agent.ask("read_resource", found["pipelines"][0]["details"]).contents[0].text
    assert json.loads(details)["args"] == wide


def test_notes_are_found_by_their_words_their_heading_or_their_connector(agent, folder):
    (folder / "NOTES.md").write_text(
        "# Shop\n\nAmounts are in cents.\n\n## Refunds\n\n1. Use the ledger table.\n"
        f"2. Never delete.\n\n{'Padding. ' * 100}The walrus column is stale. password=hunter2-x9k"
    )

    def notes(query):
        return [note["text"] for note in agent.call("icc_find", query=query)["notes"]]

    assert notes("cent") == ["Amounts are in cents."]
    assert notes("refund ledger")[:2] == ["1. Use the ledger table.", "2. Never delete."]
    assert notes(agent.connector)[0] == "Amounts are in cents."
    assert notes("walrus")[0].endswith("column is stale. password=[REDACTED:secret]")


def test_notes_that_cannot_be_read_are_named(agent, folder):
    (folder / "NOTES.md").write_text("walrus", encoding="utf-16")

    (warning,) = agent.call("icc_find", query="walrus")["warnings"]

    assert str(folder / "NOTES.md") in warning
    assert "Save it as UTF-8" in warning
