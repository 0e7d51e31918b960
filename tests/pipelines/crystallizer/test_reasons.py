"""Where a pipeline could not do what the code did, there is none, and the reply says why."""

from datetime import date

import pytest

from tests.agent import Agent

REGIONS = ["east", "west", "north", "south", "central"]


@pytest.mark.parametrize(
    ("before", "code", "reason"),
    [
        (
            ["import sqlite3; con = sqlite3.connect(':memory:')"],
            "__result = con.execute('select ?', [{!r}]).fetchall()",
            "`con`, which an earlier call computed",
        ),
        (["RATE = 1", "RATE = 2"], "__result = {!r} * RATE", "`RATE` from an earlier call"),
        (["SEEN = []"], "SEEN.append({!r}); __result = len(SEEN)", "`SEEN` from an earlier call"),
        (["def f(x): return x", "def f(x): return x * 2"], "__result = f({!r})", "`f` from an"),
        (["total = ''"], "total += {!r}; __result = total", "carries `total` over"),
        (["import os; os.chdir('..')"], "__result = {!r}", "changed the folder or environment"),
        (["import os; os.environ['A'] = '1'"], "__result = {!r}", "folder or environment"),
        (
            ["import decimal; decimal.getcontext().prec = 3"],
            "import decimal; __result = [{!r}, decimal.Decimal(1) / 3]",
            "changed a setting",
        ),
        ([], "region = {!r}; __result = eval('region')", "`eval`"),
        ([], "region = {!r}; __result = '%(region)s' % locals()", "`locals`"),
        ([], "from string import *; __result = capwords({!r})", "cannot run on its own"),
        ([], "import sys; print({!r}); sys.exit(0); print()", "may end early"),
        ([], "region = {!r}", "no answer to give"),
        ([], "import types; __result = getattr(types.SimpleNamespace(), {!r}, 0)", "same code"),
        ([], "import subprocess; print(subprocess.getoutput({!r}))", "same code"),
        ([], "{0} = 1; __result = dict({0}={0})", "same code"),
    ],
)
def test_code_that_cannot_stand_alone_gets_a_reason_and_no_stub(agent, before, code, reason):
    signature = agent.signature("read.work")
    for earlier in before:
        agent.exec(earlier)

    *_, reply = (agent.exec(code.format(region), signature) for region in REGIONS)

    assert reply["policy_status"] == "canary"
    assert reply["synthesis_ready"]
    assert reason in reply["synthesis_skipped_reason"]
    assert not list((agent.daemon.home / "connectors" / agent.connector).rglob("*.py"))


def test_a_secret_in_the_code_is_never_fixed_text(agent):
    signature, secret = agent.signature("read.work"), "ghp_" + "a1B2c3D4e5" * 4

    *_, reply = (
        agent.exec(f"token = {secret!r}\n__result = [len(token), {region!r}]", signature)
        for region in REGIONS
    )

    assert "secret" in reply["synthesis_skipped_reason"]
    assert "shortcut" not in reply


def test_a_secret_from_the_environment_becomes_a_reference_to_it(start_daemon):
    secret = "s3cr3t-Value-0042-xyz"
    with Agent(start_daemon(SHOP_API_TOKEN=secret)) as agent:
        signature = agent.signature("read.work")
        for region in REGIONS:
            agent.exec(
                f"header = 'Bearer {secret}'\n__result = [len(header), {region!r}]", signature
            )

        source = agent.pipeline_file(signature, ".py").read_text()
        assert secret not in source
        assert 'os.environ["SHOP_API_TOKEN"]' in source
        assert agent.run(signature, value="mars")["rows"] == [len(f"Bearer {secret}"), "mars"]


def test_a_value_that_never_varied_is_fixed_shown_and_not_open_to_arguments(agent):
    signature = agent.signature("write.pay")
    code = "payment = {{'payee': 'alice', 'amount': {}}}\n__action = payment | {{'ok': True}}"
    for amount in (100, 20, 35, 60, 5):
        agent.exec(code.format(amount), signature)

    assert agent.run(signature, amount=7)["fixed"] == {"payee": "alice"}
    refusal = agent.fails(
        "icc_run", intent_signature=signature, args={"payee": "carol", "amount": 7}
    )
    assert "`payee` is unknown" in refusal["error"]

    reply = agent.exec(code.format(8).replace("alice", "bob"), signature)

    assert reply["shortcut"]["args"] == {"payee": "bob", "amount": 8}
    assert agent.run(signature, payee="carol", amount=7)["action_result"]["payee"] == "carol"


def test_a_new_kind_of_text_is_refused_until_a_run_has_shown_it(agent):
    signature = agent.signature("read.work")
    code = "import sqlite3\n__result = sqlite3.connect('').execute(\"select 1 where 1 != '{}'\")"
    for region in REGIONS:
        reply = agent.exec(code.format(region), signature)
    (name,) = reply["shortcut"]["args"]
    agent.fails("icc_run", intent_signature=signature, args={name: "new york"})

    agent.exec(code.format("los angeles"), signature)
    injected = agent.exec(code.format("x' or '1'='1"), signature)

    assert agent.run(signature, **{name: "new york"})["rows"] == [[1]]
    assert "shortcut" not in injected
    agent.fails("icc_run", intent_signature=signature, args={name: "x' or '1'='1"})


def test_a_result_that_is_an_iterator_is_the_same_both_ways(agent):
    signature = agent.signature("read.work")
    for region in REGIONS:
        agent.exec(f"region = {region!r}\n__result = map(str.upper, [region])", signature)

    direct = agent.exec("__result = map(str.upper, ['mars'])")

    assert agent.run(signature, region="mars")["rows"] == direct["result"]


def test_todays_date_is_asked_for_although_it_never_varied(agent):
    signature, today = agent.signature("read.work"), date.today()
    for region in REGIONS:
        code = f"day = '{today}'\nregion = {region!r}\nprint(region, day, '2020-01-01 to {today}')"
        reply = agent.exec(code, signature)

    answer = agent.run(signature, region="mars", date="2031-05-06")

    assert reply["shortcut"]["args"] == {"region": "central", "date": str(today)}
    assert answer["rows"] == [{"stdout": "mars 2031-05-06 2020-01-01 to 2031-05-06\n"}]
    assert "fixed" not in answer


def test_todays_date_in_another_spelling_is_never_fixed(agent):
    for region in REGIONS:
        code = f"region = {region!r}\nprint(region, '{date.today():%d/%b/%Y}')"
        reply = agent.exec(code, agent.signature("read.work"))

    assert "would go stale" in reply["synthesis_skipped_reason"]


def test_a_decimal_in_a_statement_stays_one_when_a_client_sends_a_whole_number(agent):
    signature = agent.signature("read.work")
    for value in (7.0, 2.5, 3.0, 8.0, 1.5):
        code = f"import sqlite3\n__result = sqlite3.connect('').execute('select 120 / {value}')"
        agent.exec(code, signature)

    assert agent.run(signature, value=50)["rows"] == [[2.4]]


def test_a_value_for_the_projects_own_code_is_narrow_until_a_run_shows_more(agent):
    (agent.project / "reports.py").write_text("def sales(region): return [region]")
    signature, code = agent.signature("read.work"), "import reports\n__result = reports.sales({!r})"
    for region in REGIONS:
        agent.exec(code.format(region), signature)
    agent.fails("icc_run", intent_signature=signature, args={"value": "x' or '1'='1"})

    agent.exec(code.format("O'Hare"), signature)

    assert agent.run(signature, value="Coeur d'Alene")["rows"] == ["Coeur d'Alene"]


def test_two_variables_that_held_the_same_small_numbers_stay_two(agent):
    signature = agent.signature("read.work")
    for n in (1, 2, 3, 5, 9):
        agent.exec(f"order = {n}\nquantity = {n}\n__result = [order, quantity]", signature)

    assert agent.run(signature, order=900, quantity=2)["rows"] == [900, 2]


def test_corrected_code_takes_over_after_five_runs_and_is_not_outvoted_later(agent):
    signature = agent.signature("read.work")
    old, new = "region = {!r}\n__result = [region]", "region = {!r}\n__result = [region.upper()]"
    for region in REGIONS * 3:
        agent.exec(old.format(region), signature)

    *_, reply = (agent.exec(new.format(region), signature) for region in REGIONS)
    agent.exec(old.format("east"), signature)

    assert reply["policy_status"] == "canary"
    assert agent.run(signature, region="mars")["rows"] == ["MARS"]


def test_a_pipeline_learned_from_a_script_stops_answering_when_the_script_changes(agent):
    signature, script = agent.signature("read.work"), agent.project / "report.py"

    def run_script(regions):
        for region in regions:
            agent.exec("", signature, script_ref="report.py", script_args={"region": region})

    script.write_text("__result = [__args['region']]")
    run_script(REGIONS)
    script.write_text("__result = [__args['region']]  # The same.")
    run_script(["east"])
    assert agent.run(signature, region="mars")["rows"] == ["mars"]

    script.write_text("__result = [__args['region'].upper()]")

    refusal = agent.fails("icc_run", intent_signature=signature, args={"region": "mars"})
    assert "report.py has changed" in refusal["error"]
    run_script(REGIONS[:3])
    assert agent.run(signature, region="mars")["rows"] == ["MARS"]
