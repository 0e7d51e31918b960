"""When a version answers, how it is found out when it breaks, and how it comes back."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.daemon import wait_until
from tests.pipelines.shop import PAY, PAYMENT, QUERY, SALES, TAUGHT, rows_of

WITH_ARGS = QUERY.replace("{region!r}", '__args["region"]')
WAITING = """
import os, time
def run_read(metadata, args):
    open("started", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.01)
    return [1 / args["n"]]
"""


def bridged(shop, region):
    """The reply to icc_exec with no code."""
    given = {"intent_signature": shop.sales, "script_args": {"region": region}}
    return shop.agent.attempt("icc_exec", **given)


def test_west_never_gets_easts_answer(shop):
    for _ in range(5):
        shop.ask("east")
    shop.set(shop.sales, stage="stable")

    assert "`region` is unknown" in bridged(shop, "west")["error"]
    assert shop.span(shop.sales, {"region": "west"})["status"] == "opened"
    sent = shop.ask("west", base_pipeline_id=shop.sales)

    assert sent["result"] == rows_of("west")
    assert sent["shortcut"]["args"] == {"region": "west"}
    assert bridged(shop, "coast")["rows"] == rows_of("coast")
    assert shop.standing(shop.sales) == ("stable", "manual")


def test_code_always_runs_unless_it_names_a_pipeline_that_asks_the_same(shop):
    shop.teach_sales("stable")
    west = {"script_args": {"region": "west"}, "base_pipeline_id": shop.sales}

    assert "bridge_promoted" not in shop.ask("west")
    assert shop.ask("west", **west)["bridge_promoted"]
    contradicting = shop.ask("north", **west)

    assert contradicting["result"] == rows_of("north")
    assert contradicting["warnings"][0].startswith("bridge fallback")


def test_only_code_that_is_known_to_match_is_offered_a_shortcut(shop):
    shop.write("read.sales", SALES, stage="stable")

    other = shop.ask("", WITH_ARGS + "__result = len(__result)", script_args={"region": "west"})

    assert "shortcut" not in other


def test_a_span_is_bridged_never_in_explore_one_in_five_in_canary_and_always_in_stable(shop):
    shop.write("read.sales", SALES)

    for stage, expected in [("explore", 0), ("canary", 2), ("stable", 10)]:
        shop.set(shop.sales, stage=stage, frozen=True)
        answers = []
        for _ in range(10):
            if (opened := shop.span(shop.sales, {"region": "west"})).get("bridge"):
                answers.append(opened["result"]["rows"])
            else:
                shop.close()
        assert answers == [rows_of("west")] * expected


def test_one_read_in_five_is_shadowed_in_canary_and_none_in_stable(shop):
    shop.write("read.sales", SALES.replace("[dict(row) for row in found]", "[]"), stage="stable")

    def states_after(calls):
        for _ in range(calls):
            assert shop.ask("", WITH_ARGS, script_args={"region": "west"})["result"]
        return shop.states(shop.sales)

    assert states_after(6) == ["active"]
    shop.set(shop.sales, stage="canary")
    assert states_after(5) == ["active"]
    assert states_after(1) == ["suspended"]
    intent = shop.agent.intent(shop.sales)
    assert (intent["verify_rate"], intent["success_rate"]) == (0, 1)
    assert "where the code gave" in intent["versions"][0]["suspended_reason"]


@pytest.mark.parametrize(
    ("damage", "kind"),
    [
        ("drop table orders", "bridge_broken"),
        ("delete from orders", "bridge_silent_empty"),
        ("alter table orders add column tax", "bridge_schema_drift"),
        ("alter table orders rename total to sum", "bridge_schema_drift"),
    ],
)
def test_two_failures_suspend_a_version_and_count_as_no_attempts(shop, damage, kind):
    shop.teach_sales("stable")
    shop.sql(damage)

    assert bridged(shop, "west")["error_class"] == kind
    assert shop.states(shop.sales) == ["active"]
    assert "Send code" in bridged(shop, "coast")["error"]

    intent = shop.agent.intent(shop.sales)
    assert (intent["attempts"], intent["synthesis_ready"]) == (5, True)
    assert (shop.standing(shop.sales), shop.states(shop.sales)) == (("canary", kind), ["suspended"])
    assert "is suspended" in shop.attempt(shop.sales, region="west")["error"]


def test_the_fallbacks_success_does_not_undo_a_demotion(shop):
    for _ in range(3):
        shop.teach_sales()
    shop.sql("alter table orders rename to sold")
    fallback = {"base_pipeline_id": shop.sales, "script_args": {"region": "west"}}
    mended = WITH_ARGS.replace("orders", "sold") + "con.close()"

    replies = [shop.ask("", mended, **fallback) for _ in range(3)]

    assert [reply["policy_status"] for reply in replies] == ["stable", "canary", "canary"]
    assert all(reply["result"] == rows_of("west") for reply in replies)
    assert "no such table" in replies[0]["warnings"][0]


def test_a_success_between_failures_suspends_nothing_but_freezing_is_no_shield(shop):
    shop.write("read.sales", SALES.replace('(args["region"],)', '(args["region"].lower(),)'))
    shop.set(shop.sales, stage="stable", frozen=True)

    assert [bridged(shop, region)["ok"] for region in (1, "west", 1)] == [False, True, False]
    assert shop.states(shop.sales) == ["active"]
    bridged(shop, 1)

    assert (shop.standing(shop.sales)[0], shop.states(shop.sales)) == ("stable", ["suspended"])


def test_nothing_found_for_new_arguments_is_an_answer(shop):
    shop.teach_sales("stable")

    assert [bridged(shop, region)["rows"] for region in ("moon", "mars", "moon")] == [[]] * 3


@pytest.mark.parametrize("by_hand", [False, True])
def test_an_empty_result_is_no_failure_once_the_code_finds_nothing_either(shop, by_hand):
    shop.write("read.sales", SALES, stage="stable") if by_hand else shop.teach_sales("stable")
    bridged(shop, "west")
    shop.sql("delete from orders where region = 'west'")
    assert [bridged(shop, "west")["ok"] for _ in range(2)] == [False, False]

    assert shop.ask("west")["policy_status"] == "stable"

    assert bridged(shop, "west")["rows"] == []
    assert not shop.agent.intent(shop.sales)["synthesis_ready"]


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_suspended_read_returns_after_three_shadow_runs_and_stays_in_canary(shop, by_hand):
    shop.write("read.sales", SALES, stage="stable") if by_hand else shop.teach_sales("stable")
    shop.sql("alter table orders rename to away")
    bridged(shop, "west"), bridged(shop, "west")
    shop.sql("alter table away rename to orders")

    states = [shop.ask(region) and shop.states(shop.sales) for region in TAUGHT[:3]]
    assert states == [["suspended"], ["suspended"], ["active"]]
    assert bridged(shop, "coast")["rows"] == rows_of("coast")

    # Withdrawing a later failure must not withdraw that true demotion.
    shop.sql("delete from orders where region = 'coast'")
    bridged(shop, "coast"), bridged(shop, "coast")
    assert shop.ask("coast")["policy_status"] == "canary"
    assert shop.states(shop.sales) == ["active"]


@pytest.mark.parametrize(
    ("change", "table"),
    [("rename to sold", "sold"), ("rename total to sum", "orders"), ("add column tax", "orders")],
)
def test_newer_runs_bring_a_suspended_read_up_to_date(shop, change, table):
    shop.teach_sales("stable")
    shop.sql(f"alter table orders {change}")
    bridged(shop, "west"), bridged(shop, "west")
    code = QUERY.replace("orders", table)

    for region in TAUGHT[:3]:
        shop.ask(region, code)

    answers = [bridged(shop, region)["rows"] for region in ("south", "coast")]
    assert answers == [shop.ask(region, code)["result"] for region in ("south", "coast")]
    assert not shop.agent.intent(shop.sales)["synthesis_ready"]


def test_a_suspended_write_returns_only_by_a_person(shop):
    shop.teach_pay()
    shop.set(shop.pay, stage="stable")
    shop.sql("alter table payments rename to away")
    for _ in range(2):
        assert shop.span(shop.pay, {"who": "bob", "amount": 1})["outcome"] == "failure"
    shop.sql("alter table away rename to payments")

    for amount in range(4):
        assert "shortcut" not in shop.agent.exec(PAYMENT.format(who="x", amount=amount), shop.pay)
    assert (shop.states(shop.pay), len(shop.payments)) == (["suspended"], 4)

    shop.decide("approve", shop.pay)
    assert shop.attempt(shop.pay, who="carol", amount=7)["ok"]


def test_a_run_by_name_is_evidence_and_counts_once_for_its_tool_use(shop):
    shop.write("read.sales", SALES)
    shop.write("write.pay", PAY)

    for use in "aabcd":
        shop.attempt(shop.sales, region="west", tool_use_id=shop.sales + use)
    assert shop.agent.run(shop.sales, region="west")["policy_status"] == "canary"
    shop.attempt(shop.pay, who="bob", amount=5000)

    sales, pay = shop.agent.intent(shop.sales), shop.agent.intent(shop.pay)
    assert (sales["attempts"], pay["attempts"], pay["verify_rate"]) == (5, 1, 0)


def test_the_late_failure_of_a_replaced_version_does_not_count_against_its_successor(shop):
    (shop.agent.project / "go").touch()
    shop.write("read.sales", WAITING)
    given = {"intent_signature": shop.sales, "script_args": {"n": 0}}
    shop.agent.fails("icc_exec", **given)
    for name in ("go", "started"):
        (shop.agent.project / name).unlink()

    with ThreadPoolExecutor() as pool:
        late = pool.submit(shop.agent.fails, "icc_exec", **given)
        wait_until((shop.agent.project / "started").exists)
        shop.write("read.sales", SALES, stage="stable")
        (shop.agent.project / "go").touch()
        late.result()

    assert (shop.standing(shop.sales)[0], shop.states(shop.sales)) == ("stable", ["active"])
