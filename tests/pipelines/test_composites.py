"""Composites: order, `__prev_result`, refusing early and undoing in reverse."""

import pytest

from tests.pipelines.shop import PAY, SALES

DOUBLE = """
def run_read(metadata, args):
    return [{"total": 2 * args["__prev_result"]["rows"][0]["total"]}]
"""
LOGGING = """
def log(line):
    with open("log", "a") as file:
        print(line, file=file)
def run_write(metadata, args):
    log("do " + metadata["name"])
    return {"ok": True, "name": metadata["name"]}
def rollback_write(metadata, args, action_result):
    log("undo " + action_result["name"])
"""


def compose(shop, name, *children):
    signature = shop.agent.signature(name)
    shop.agent.call("icc_compose", intent_signature=signature, children=list(children))
    return signature


def logging(shop, name, policy="rollback"):
    signature = shop.write(f"write.{name}", LOGGING, rollback_or_stop_policy=policy)
    shop.edit(signature, "intent_signature", f"name: {name}\nintent_signature", ".yaml")
    return signature


def log_of(shop):
    path = shop.agent.project / "log"
    return path.read_text().splitlines() if path.exists() else []


@pytest.mark.usefixtures("anywhere")
def test_each_child_gets_its_own_arguments_and_the_previous_result(shop):
    double = shop.write("read.double", DOUBLE)
    step = {"type": "cli", "run": "echo {{ __prev_result.rows.0.total }} {{ unit }} > log"}
    children = shop.write("read.sales", SALES), double, double, shop.write("write.x", steps=[step])
    report = compose(shop, "workflow.report", *children)

    reply = shop.agent.run(report, region="west", unit="kg")

    assert tuple(child["intent"] for child in reply["children"]) == children
    assert (log_of(shop), reply["verification_state"]) == (["80 kg"], "unverified")
    assert "`__prev_result` is missing" in shop.attempt(double)["error"]


def test_what_any_child_would_refuse_is_refused_before_the_first_runs(shop):
    both = compose(shop, "workflow.both", logging(shop, "a"), shop.write("write.pay", PAY))

    assert f"`amount` is missing (for {shop.pay})" in shop.attempt(both, who="bob")["error"]
    assert "`memo` is unknown" in shop.attempt(both, who="bob", amount=1, memo="")["error"]
    shop.attempt(shop.pay, who="crash", amount=1)
    assert "unknown outcome" in shop.attempt(both, who="crash", amount=1)["error"]
    shop.decide("rollback", shop.pay)
    assert "no pipeline" in shop.attempt(both, who="bob", amount=1)["error"]

    assert log_of(shop) == []


@pytest.mark.usefixtures("anywhere")
def test_a_failure_undoes_finished_children_in_reverse_and_lists_the_rest(shop):
    a, b, c, d = logging(shop, "a"), logging(shop, "b", "stop"), *(logging(shop, n) for n in "cd")
    pay = shop.write("write.pay", PAY, rollback_or_stop_policy="rollback")
    outer = compose(shop, "workflow.outer", a, compose(shop, "workflow.inner", b, c), pay, d)

    reply = shop.attempt(outer, who="bob", amount=5000)

    assert log_of(shop) == ["do a", "do b", "do c", "undo c", "undo a"]
    assert (reply["rolled_back"], reply["not_rolled_back"], reply["not_run"]) == ([c, a], [b], [d])
    assert (f"Still in effect: {b}" in reply["error"], shop.payments) == (True, [])


def test_a_composite_with_a_write_child_is_a_write_whatever_its_label(shop):
    children = shop.write("read.sales", SALES, stage="stable"), logging(shop, "a")
    shop.set(children[1], stage="stable")
    both = compose(shop, "read.both", *children)

    replies = [shop.span(both, {"region": "west"}, idempotency_key=both) for _ in range(2)]

    assert (replies[1]["result"]["replayed"], log_of(shop)) == (True, ["do a"])
    assert "only when `args`" in shop.span(both)["warnings"][0]


def test_a_failed_composite_of_reads_falls_back_to_a_span(shop):
    children = (
        shop.write("read.sales", SALES, stage="stable"),
        shop.write("read.double", DOUBLE, stage="stable"),
    )

    opened = shop.span(compose(shop, "read.both", *children), {"region": "moon"})

    assert (opened["status"], "IndexError" in opened["warnings"][0]) == ("opened", True)


def test_resolving_a_composite_resolves_the_child_that_was_lost(shop):
    both = compose(shop, "workflow.both", logging(shop, "a"), shop.write("write.pay", PAY))
    assert shop.attempt(both, who="crash", amount=1)["outcome"] == "unknown"
    (shop.agent.project / "go").touch()

    shop.decide("resolve", both)

    assert shop.attempt(both, who="crash", amount=1)["ok"]
