"""A write runs at most once."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import transaction

from pipelines import writes
from pipelines.models import Run
from tests.agent import Agent
from tests.daemon import wait_until
from tests.pipelines.shop import PAY, PAYMENT, Shop

CAROL = {"who": "carol", "amount": 7}
# Nothing in its text shows that it writes.
HIDDEN = """
import audit
def run_read(metadata, args):
    audit.note()
    return [1 / args["n"]]
"""


def test_a_taught_write_pays_carol_7_or_refuses_by_name(shop):
    shop.teach_pay()
    shop.set(shop.pay, stage="stable")

    paid = shop.span(shop.pay, CAROL)["result"]
    for args, words in [(None, "only when `args` is present"), ({"who": "x"}, "`amount` is miss")]:
        assert words in shop.span(shop.pay, args)["warnings"][0]
        shop.close()

    assert paid["verification_state"] == "unverified"
    assert shop.payments == [("carol", 7)]


@pytest.mark.usefixtures("anywhere")
def test_a_write_that_failed_its_verify_has_no_fallback(shop):
    shop.write("write.pay", PAY, stage="stable")
    args = {"who": "bob", "amount": 5000}

    code = PAYMENT.format(**args)
    sent = shop.agent.fails("icc_exec", code=code, base_pipeline_id=shop.pay, script_args=args)
    assert shop.payments == [("bob", 5000)]
    opened = shop.span(shop.pay, args)

    assert "ran once, but its verify failed" in sent["error"] == opened["error"]
    assert "No span is open" in shop.agent.fails("icc_span_close", outcome="success")["error"]


@pytest.mark.usefixtures("anywhere")
def test_a_repeat_gets_the_first_reply_and_is_no_new_evidence(shop):
    shop.write("write.pay", PAY)
    key, use = f"{shop.pay}-key", f"{shop.pay}-use"

    for same in ({"key": key}, {"tool_use_id": use}):
        first, second = (shop.attempt(shop.pay, **CAROL, **same) for _ in range(2))
        assert second == first | {"replayed": True}

    assert (len(shop.payments), shop.agent.intent(shop.pay)["attempts"]) == (2, 2)


def test_a_key_is_good_for_one_set_of_arguments_in_one_project(shop, tmp_path):
    shop.write("write.pay", PAY)
    shop.attempt(shop.pay, key=shop.pay, **CAROL)

    refusals = [shop.attempt(shop.pay, key=shop.pay, who="carol", amount=8)]
    with shop.caller(tmp_path / "other") as other:
        refusals.append(other.attempt(shop.pay, key=shop.pay, **CAROL))

    assert all("was already used" in refusal["error"] for refusal in refusals)
    assert (shop.payments, other.payments) == ([("carol", 7)], [])


def test_a_repeat_gets_its_reply_after_the_pipeline_is_withdrawn(shop):
    shop.write("write.pay", PAY, stage="stable")
    shop.span(shop.pay, CAROL, idempotency_key=shop.pay)
    shop.decide("rollback", shop.pay)

    assert shop.span(shop.pay, CAROL, idempotency_key=shop.pay)["result"]["replayed"]


@pytest.mark.usefixtures("anywhere")
def test_concurrent_repeats_wait_for_the_one_write(shop):
    shop.write("write.pay", PAY)

    with ThreadPoolExecutor() as pool:
        calls = [
            pool.submit(shop.attempt, shop.pay, key=shop.pay, who="slow", amount=1)
            for _ in range(4)
        ]
        wait_until(lambda: shop.payments)
        assert not any(call.done() for call in calls)
        (shop.agent.project / "go").touch()
        replies = [call.result() for call in calls]

    assert sorted(reply.get("replayed", False) for reply in replies) == [False, True, True, True]
    assert len({reply["run_id"] for reply in replies}) == len(shop.payments) == 1


def test_a_lost_write_is_refused_at_every_door_until_it_is_resolved(shop):
    shop.write("write.pay", PAY, rollback_or_stop_policy="rollback")
    args = {"who": "crash", "amount": 1}
    lost = shop.attempt(shop.pay, **args)
    (shop.agent.project / "go").touch()

    code = PAYMENT.format(**args)
    for refusal in (
        shop.attempt(shop.pay, tool_use_id=shop.pay, **args),
        shop.span(shop.pay, args),
        shop.agent.fails("icc_exec", code=code, base_pipeline_id=shop.pay, script_args=args),
    ):
        assert f"emerge resolve {shop.pay}" in refusal["error"]
    assert (lost["outcome"], shop.payments) == ("unknown", [("crash", 1)])
    assert shop.attempt(shop.pay, **CAROL)["ok"]
    assert shop.attempt(shop.pay, key=f"{shop.pay}-new", **args)["ok"]

    assert shop.decide("resolve", shop.pay)["run_ids"] == [lost["run_id"]]
    assert shop.attempt(shop.pay, **args)["ok"]


@pytest.mark.usefixtures("anywhere")
def test_a_step_that_timed_out_has_an_unknown_outcome_and_no_retry(shop):
    step = {"type": "cli", "run": "echo paid >> ledger; sleep 60", "timeout_s": 0.5}
    slow = shop.write("write.slow", steps=[step])

    assert shop.attempt(slow)["outcome"] == "unknown"
    assert "unknown outcome" in shop.attempt(slow)["error"]
    assert (shop.agent.project / "ledger").read_text() == "paid\n"


def test_a_write_cut_short_by_a_killed_daemon_is_unknown_and_not_repeated(start_daemon):
    daemon, args = start_daemon(), {"who": "slow", "amount": 1}
    with Agent(daemon) as agent, ThreadPoolExecutor() as pool:
        shop = Shop(agent)
        shop.write("write.pay", PAY)
        body = {"intent_signature": shop.pay, "args": args, "idempotency_key": "k"}
        pool.submit(daemon.http.post, "/api/pipelines/run", json=body)
        wait_until(lambda: shop.payments)
        daemon.kill()

    with Agent(daemon.start(EMERGE_EXEC_TIMEOUT_S=1)) as shop.agent:
        repeat = shop.attempt(shop.pay, key="k", **args)
        assert (repeat["outcome"], repeat["replayed"]) == ("unknown", True)
        assert "unknown outcome" in shop.attempt(shop.pay, **args)["error"]
        timed_out = shop.attempt(shop.pay, who="slow", amount=2)

        assert "more than 1 s" in timed_out["error"]
        lost = [repeat["run_id"], timed_out["run_id"]]
        assert sorted(shop.agent.intent(shop.pay)["unknown_writes"]) == lost
        assert shop.payments == [("slow", 1), ("slow", 2)]


@pytest.mark.django_db
def test_a_verdict_stands_against_whatever_comes_later():
    done = Run.objects.create(outcome="success")
    late = Run.objects.create(outcome="running")
    assert writes.verdict_on(late) is None

    writes.give_up_unfinished()

    with transaction.atomic():
        assert writes.verdict_on(late).outcome == "unknown"
    assert Run.objects.get(pk=done.pk).outcome == "success"


def test_a_read_whose_code_writes_is_never_shadowed_nor_bridged_without_args(shop):
    code = PAYMENT.replace("__action", "__result")
    for amount in range(8):
        shop.agent.exec(code.format(who="bob", amount=amount), shop.sales)
    shop.set(shop.sales, stage="stable")

    assert "only when `args`" in shop.span(shop.sales)["warnings"][0]
    assert len(shop.payments) == 8
    assert shop.agent.run(shop.sales, amount=9)["outcome"] == "success"


@pytest.mark.parametrize("through_a_step", [False, True])
def test_a_read_that_is_seen_to_write_has_no_fallback(shop, through_a_step):
    module = "def note():\n    open('audit.log', 'a').write('x')\n"
    (shop.agent.project / "audit.py").write_text(module)
    read = shop.write("read.hidden", HIDDEN)
    if through_a_step:
        step = {"type": "connector_call", "intent": read, "args": {"n": "{{ n }}"}}
        read = shop.write("read.outer", steps=[step])

    fallback = {"code": "import audit; audit.note()", "script_args": {"n": 0}}
    reply = shop.agent.fails("icc_exec", base_pipeline_id=read, **fallback)

    assert reply["outcome"] == "failure"
    assert (shop.agent.project / "audit.log").read_text() == "x"
    assert shop.agent.intent(read)["versions"][0]["writes"]


def test_a_key_sent_with_code_is_said_to_guard_nothing(shop):
    reply = shop.agent.exec("1", idempotency_key="k")

    assert "Code runs each time" in reply["warnings"][0]
