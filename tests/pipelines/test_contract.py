"""What a pipeline's author may rely on, and what its caller is refused."""

import re

import pytest
import yaml

from tests.daemon import REPOSITORY
from tests.pipelines.shop import PAY, SALES, rows_of

ECHO = "def run_read(metadata, args):\n    return [{}]\n"


@pytest.mark.usefixtures("anywhere")
def test_a_read_is_verified_only_if_its_verify_looks_at_something(shop):
    plain = ECHO.format("metadata['unit']")
    blind = plain + "def verify_read(metadata, args, rows):\n    return {'ok': True}\n"
    shop.write("read.sales", SALES)

    assert shop.agent.run(shop.sales, region="west")["verification_state"] == "verified"
    for name, source in (("read.plain", plain), ("read.blind", blind)):
        answer = shop.agent.run(shop.write(name, source, unit="kg"))
        assert (answer["rows"], answer["verification_state"]) == (["kg"], "unverified")


def test_a_verify_that_repeats_the_writes_own_ok_verifies_nothing(shop):
    source = """
def run_write(metadata, args):
    return {"ok": True}
def verify_write(metadata, args, action_result):
    return {"ok": bool(action_result.get("ok"))}
"""
    assert shop.agent.run(shop.write("write.x", source))["verification_state"] == "unverified"


@pytest.mark.parametrize(
    ("policy", "who", "amount", "words", "kept"),
    [
        ("stop", "bob", 5000, "over the limit. Nothing was rolled back", True),
        ("rollback", "bob", 5000, "over the limit. It was rolled back", False),
        ("stop", "verify-raises", 1, "the ledger is busy", True),
        ("rollback", "verify-raises", 1, "the ledger is busy", False),
        ("rollback", "verify-crashes", 1, "It was rolled back", False),
        ("rollback", "stuck", 5000, "not rolled back: RuntimeError: too late", True),
        ("rollback", "raise", 1, "may have changed something", True),
        ("rollback", "declined", 1, "did not succeed", True),
    ],
)
@pytest.mark.usefixtures("anywhere")
def test_a_failed_write_says_what_ran_and_what_was_undone(shop, policy, who, amount, words, kept):
    shop.write("write.pay", PAY, rollback_or_stop_policy=policy)

    reply = shop.attempt(shop.pay, who=who, amount=amount)

    assert words in reply["error"]
    assert (reply["outcome"], reply["verification_state"]) == ("failure", "degraded")
    assert shop.payments == [(who, amount)] * kept


def test_a_workflow_has_either_contract_and_counts_as_a_write(shop):
    acting, reading = shop.write("workflow.pay", PAY), shop.write("workflow.sales", SALES)

    assert shop.agent.run(acting, who="bob", amount=1)["action_result"] == {"ok": True, "row": 1}
    answer = shop.agent.run(reading, region="west")
    assert (answer["rows"], answer["outcome"]) == (rows_of("west"), "success")


@pytest.mark.usefixtures("anywhere")
def test_a_pipeline_for_0_3_finds_its_arguments_under_the_old_keys(shop):
    old = shop.write("read.old", ECHO.format('args["args"]["a"], args["script_args"]["b"]'))

    assert shop.agent.run(old, a=1, b=2)["rows"] == [1, 2]
    assert "`b` is missing" in shop.attempt(old, a=1)["error"]


@pytest.mark.usefixtures("anywhere")
def test_each_run_has_a_fresh_namespace(shop):
    source = "seen = []\ndef run_read(metadata, args):\n    seen.append(1)\n    return seen\n"
    counter = shop.write("read.counter", source)

    assert [shop.agent.run(counter)["rows"] for _ in range(2)] == [[1], [1]]


def test_a_function_that_cannot_be_called_by_keyword_is_refused_before_it_writes(shop):
    for old, new, fix in [
        ("args, action_result):\n    if", "args, r):\n    if", "(metadata, args, action_result)"),
        ("def run_write", "async def run_write", "def run_write(metadata, args)"),
        ("run_write(metadata, args)", "run_write(args)", "def run_write(metadata, args)"),
    ]:
        shop.write("write.pay", PAY.replace(old, new))
        assert fix in shop.attempt(shop.pay, who="bob", amount=1)["error"]

    assert shop.payments == []


@pytest.mark.usefixtures("anywhere")
def test_bad_arguments_are_refused_by_name_and_are_no_evidence(shop):
    properties = {"who": {"type": "string", "pattern": "^[a-z]+$"}, "amount": {"type": "integer"}}
    shop.write("write.pay", PAY, args={"properties": properties, "required": ["who", "amount"]})

    for args, words in [
        ({"who": "carol"}, "`amount` is missing"),
        ({"who": "carol", "amount": 7, "memo": "x"}, "`memo` is unknown"),
        ({"who": "carol", "amount": "7"}, "`amount`: '7' is not of type 'integer'"),
        ({"who": "carol", "amount": True}, "`amount`"),
        ({"who": "carol\n", "amount": 7}, "`who`"),
        ({"who": "x __prev_result", "amount": 7}, "`who`"),
        ({"who": "carol", "amount": 7, "__prev_result": {}}, "`__prev_result` is unknown"),
    ]:
        assert words in shop.attempt(shop.pay, **args)["error"]

    assert (shop.payments, shop.agent.intent(shop.pay)["attempts"]) == ([], 0)


def test_a_write_with_no_schema_never_acts_on_a_default(shop):
    body = 'args.get("who", "alice"), args.get("amount") or 100, args.get("memo", "")'
    pay = shop.write("write.pay", ECHO.replace("read", "write").format(body))
    listing = shop.write("read.listing", ECHO.format('args.get("limit", 10)'))

    assert "`amount` is missing; `who` is missing." in shop.attempt(pay)["error"]
    assert shop.agent.run(pay, who="carol", amount=7)["action_result"]["result"] == ["carol", 7, ""]
    assert shop.agent.run(listing)["rows"] == [10]


def test_an_argument_stays_required_though_the_verify_only_asks_for_it(shop):
    shop.write("read.sales", SALES.replace('== args["region"]', '== args.get("region")'))

    assert "`region` is missing" in shop.attempt(shop.sales)["error"]


@pytest.mark.usefixtures("anywhere")
def test_steps_quote_compare_and_call_other_pipelines(shop):
    shop.write("read.sales", SALES)
    call = {"type": "connector_call", "intent": shop.sales, "args": {"region": "{{ region }}"}}
    big = {"type": "derive", "set": {"big": True}}
    steps = [
        {"type": "cli", "run": "echo {{ who }}", "extract_stdout": "said"},
        {"type": "branch", "condition": "{{ amount > 10 }}", "when": [big]},
        call | {"extract": {"total": "rows.0.total"}},
    ]
    args = {"who": "bob; touch x", "amount": 10.5, "region": "west"}

    done = shop.agent.run(shop.write("workflow.steps", steps=steps), **args)["action_result"]

    assert done == args | {"said": "bob; touch x", "big": True, "total": 20, "ok": True}
    assert not (shop.agent.project / "x").exists()


@pytest.mark.parametrize("mode", ["write", "read"])
@pytest.mark.usefixtures("anywhere")
def test_steps_that_fail_their_verify_are_rolled_back_whatever_their_label(shop, mode):
    make = shop.write(
        f"{mode}.make",
        rollback_or_stop_policy="rollback",
        steps=[{"type": "cli", "run": "touch -- {{ name }}"}],
        verify=[{"type": "cli", "run": "test -s {{ name }}"}],
        rollback=[{"type": "cli", "run": "rm -- {{ name }}"}],
    )

    assert "It was rolled back" in shop.attempt(make, name="a b")["error"]
    assert not (shop.agent.project / "a b").exists()


def test_a_pipeline_that_calls_itself_is_refused(shop):
    step = {"type": "connector_call", "intent": shop.agent.signature("read.loop")}

    assert "calls itself" in shop.attempt(shop.write("read.loop", steps=[step]))["error"]


@pytest.mark.usefixtures("anywhere")
def test_the_example_in_the_manual_works(shop):
    manual = (REPOSITORY / "docs/pipelines.md").read_text()
    source, metadata = re.findall(r"```(?:python|yaml)\n(.*?)```", manual, re.DOTALL)
    shop.write("write.pay", source, **yaml.safe_load(metadata.replace("shop.write.pay", shop.pay)))

    assert shop.agent.run(shop.pay, who="carol", amount=7)["verification_state"] == "verified"
    assert shop.payments == [("carol", 7)]


def test_a_python_that_cannot_start_is_no_evidence_and_leaves_the_key_unused(shop):
    python = shop.agent.project / ".venv/bin/python"
    python.parent.mkdir(parents=True)
    python.touch()
    shop.write("write.pay", PAY, stage="stable")
    args = {"who": "carol", "amount": 7}

    assert "could not be started" in shop.attempt(shop.pay, key=shop.pay, **args)["error"]
    assert "could not be started" in shop.span(shop.pay, args)["warnings"][0]
    python.unlink()

    assert shop.attempt(shop.pay, key=shop.pay, **args)["ok"]
    assert shop.agent.intent(shop.pay)["attempts"] == 1
