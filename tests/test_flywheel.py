"""The whole loop, as the README tells it."""

import sqlite3

import yaml

REGIONS = ["east", "west", "north", "south", "central"]
QUERY = """
import sqlite3
region = {region!r}
con = sqlite3.connect("shop.db")
rows = con.execute("select region, sum(amount) from orders where region = ? group by 1", (region,))
__result = [{{"region": name, "total": total}} for name, total in rows]
"""


def test_repeated_code_becomes_a_stable_pipeline_that_answers_a_new_question(agent):
    with sqlite3.connect(agent.project / "shop.db") as shop:
        shop.execute("create table orders (region, amount)")
        shop.executemany(
            "insert into orders values (?, ?)",
            zip([*REGIONS, "O'Hare"], range(10, 70, 10), strict=True),
        )
    sales = agent.signature("read.sales")

    replies = [agent.exec(QUERY.format(region=region), sales) for region in REGIONS * 3]

    assert [reply["policy_status"] for reply in replies] == ["explore"] * 4 + ["canary"] * 10 + [
        "stable"
    ]
    assert "shortcut" not in replies[3]
    assert replies[4]["shortcut"] == {"intent_signature": sales, "args": {"region": "central"}}
    assert 'region = args["region"]' in agent.pipeline_file(sales, ".py").read_text()
    assert yaml.safe_load(agent.pipeline_file(sales, ".yaml").read_text())["args"]["required"] == [
        "region"
    ]
    answer = agent.run(sales, region="O'Hare")
    assert answer["rows"] == [{"region": "O'Hare", "total": 60}]
    assert answer["verification_state"] == "verified"
    assert sales in agent.daemon.http.get("/").text
