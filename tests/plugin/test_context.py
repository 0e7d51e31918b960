"""What each prompt is given, and that it stays within its budget."""

import itertools

import pytest

from plugin.context import BUDGET
from tests.agent import Agent
from tests.benchmarks import history
from tests.daemon import Daemon
from tests.pipelines.shop import PAY, SALES, Shop
from tests.plugin.session import Session, context_in

MATCHES = "may fit"
NOTIFICATION = "<task-notification>\n<result>What were the sales by region?</result>"
COMMON_WORDS = """
from policy.models import Intent
names = [f"a.read.{word}-{n}" for word in ("refund", "history") for n in range(500)]
Intent.objects.bulk_create(Intent(signature=name, connector="a") for name in names)
"""


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """Of its own, since what other tests leave would be injected too."""
    with Daemon(tmp_path_factory.mktemp("context")) as own:
        with Session(own, own.project) as first:
            own.first_ever = first.prompt("Hello"), first.hook("SessionStart", source="compact")
        yield own


@pytest.fixture(autouse=True)
def forgotten_afterwards(daemon):
    yield
    for intent in daemon.http.get("/api/policy").json()["intents"]:
        daemon.http.post("/api/control-plane/policy/delete", json={"key": intent["key"]})


def matches_in(context):
    lines = context.partition(MATCHES)[2].splitlines()[1:]
    return [line.split()[1] for line in itertools.takewhile(lambda li: li[0] == "-", lines)]


def test_an_empty_install_says_nothing(daemon):
    assert daemon.first_ever == ("", {})


def test_the_first_prompt_and_compaction_bring_the_index_and_the_reflection(session, shop):
    shop.teach_sales("stable")
    shop.write("write.pay", PAY, stage="canary")

    first = session.prompt("Hello")

    assert first.startswith("Emerge connectors: ")
    assert f"Stable, for icc_run if one fits: {shop.sales}\nOn trial: {shop.pay}" in first
    assert session.prompt("Hello again") == ""
    assert context_in(session.hook("SessionStart", source="compact")) == first
    assert session.prompt("And again") == ""


def test_the_next_prompt_restores_them_if_that_hook_was_lost(session, shop):
    shop.teach_sales("stable")
    first = session.prompt("Hello")

    session.hook("PreCompact")

    assert session.prompt("Hello") == first


def test_the_reflection_says_what_broke_and_why(session, shop):
    shop.teach_sales("stable")
    shop.sql("drop table orders")
    for _ in range(2):
        shop.attempt(shop.sales, region="east")
    shop.agent.exec("pass", shop.pay)
    shop.set(shop.pay, stage="stable")
    for _ in range(2):
        shop.agent.fails("icc_exec", code="open('ledger.csv')", intent_signature=shop.pay)

    first = session.prompt("What were the sales in the east region?")

    sales, pay = first.partition("Broke, so take the long way:\n")[2].splitlines()[:2]
    assert shop.sales in sales and "no such table: orders" in sales
    assert shop.pay in pay and "FileNotFoundError" in pay
    assert "Stable" not in first and MATCHES not in first


def test_a_typed_prompt_gets_the_stable_pipelines_that_match_with_their_arguments(session, shop):
    shop.teach_sales("stable")
    shop.write("write.pay", PAY, stage="stable", description="Send money to a supplier")
    shop.write("read.sales-draft", SALES, stage="canary")
    session.prompt("Hello")

    sales = session.prompt("How are SALES doing in the north?")
    assert matches_in(sales) == [shop.sales]
    assert 'args(region: string e.g. "' in sales
    assert f"{shop.pay} [writes] args(amount, who)" in session.prompt("Sending suppliers money")
    for unrelated in ("Send me the diff", NOTIFICATION, 'a" OR * NEAR(', "", "🙂"):
        assert session.prompt(unrelated) == ""


def test_a_pipeline_that_was_just_edited_is_not_offered_as_stable(session, shop):
    shop.teach_sales("stable")
    shop.edit(shop.sales, "from orders", "from old_orders")

    assert matches_in(session.prompt("How are sales?")) == []


def test_the_request_is_found_at_either_end_of_a_long_paste(session, shop):
    shop.teach_sales("stable")
    paste = " ".join(f"line{n} x{n}" for n in range(20_000))

    for prompt in (f"Get the sales.\n{paste}", f"{paste}\nGet the sales."):
        assert matches_in(session.prompt(prompt)) == [shop.sales]


def test_another_projects_pipelines_failures_and_jobs_are_not_told(daemon, shop, tmp_path):
    shop.teach_sales("stable")
    stock = shop.write("read.stock", SALES, stage="stable")
    both = shop.agent.signature("read.both")
    shop.agent.call("icc_compose", intent_signature=both, children=[shop.sales, stock])
    for n in range(5):
        shop.agent.exec(f"__result = eval('{n}')", shop.agent.signature("read.unlearned"))
    shop.agent.exec("pass", shop.pay)
    shop.set(shop.pay, stage="stable")
    for _ in range(2):
        shop.agent.fails("icc_exec", code="raise ValueError('jane')", intent_signature=shop.pay)
    (elsewhere := tmp_path / "elsewhere").mkdir()

    with Session(daemon, elsewhere) as stranger:
        told = stranger.prompt("How are sales?")

    assert told.splitlines()[1:] == [f"Stable, for icc_run if one fits: {stock}"]


def test_after_a_cd_the_prompt_says_where_the_projects_pipelines_are(session, shop):
    shop.teach_sales("stable")
    top = session.project
    for name in (".git", "web"):
        (top / name).mkdir()

    session.project = top / "web"
    told = session.prompt("How are sales?")

    assert matches_in(told) == [shop.sales] and f"cd back to {top}, then" in told


def test_everyday_words_match_nothing_and_a_names_case_and_ending_do_not_matter(session, shop):
    about = {
        "read.list": "List GitHub tickets",
        "read.status": "Show the working tree status",
        "read.unpaid": "Get all invoices that have not been paid",
        "read.ship-order": "",
    }
    named = {n: shop.write(n, SALES, stage="stable", description=d) for n, d in about.items()}
    session.prompt("Hello")

    for prompt, wanted in [
        ("Any tickets on github?", ["read.list"]),
        ("Was order 44 shipped?", ["read.ship-order"]),
        ("Turn this list into a dict", []),
        ("Why does this return status 500?", []),
        ("That did not work, have another look", []),
        ("Get rid of all the warnings", []),
    ]:
        assert matches_in(session.prompt(prompt)) == [named[name] for name in wanted], prompt


def test_a_new_description_is_searched_at_once_in_any_script(session, shop):
    shop.write("read.sales", SALES, stage="stable", description="Old words")
    action = {
        "type": "intent.set",
        "key": shop.sales,
        "fields": {"description": "地域別の売上 Größe"},
    }
    shop.post("/api/submit", actions=[action])

    assert matches_in(session.prompt("地域別の売上を見せて")) == [shop.sales]
    assert matches_in(session.prompt("old words")) == []


def test_a_synthesis_job_waits_for_the_next_typed_prompt_and_is_named_once(session, shop):
    session.prompt("Hello")
    for n in range(5):
        shop.agent.exec(f"__result = eval('{n}')", shop.sales)

    assert session.prompt(NOTIFICATION) == ""
    assert f"emerge:forward-synthesis: {shop.sales}" in session.prompt("Next")
    assert session.prompt("Next") == ""
    with Session(session.daemon, session.project) as later:
        assert "forward-synthesis" not in later.prompt("Hello")


def test_a_chance_match_on_a_rare_word_hides_no_better_one(new_daemon):
    daemon = new_daemon()
    history.fill(daemon, 1, runs=0, pipelines=0)
    bulk = daemon.manage("shell", "-v0", "-c", f"exec({COMMON_WORDS!r}, {{}})")
    assert bulk.returncode == 0, bulk.stderr
    with Agent(daemon.start()) as agent, Session(daemon, daemon.project) as session:
        Shop(agent).write("read.week", SALES, stage="stable")
        wanted = Shop(agent).write("read.refund-history", SALES, stage="stable")

        assert matches_in(session.prompt("Show the refund history for last week"))[0] == wanted


def test_a_session_that_never_uses_emerge_is_nudged_once(session):
    session.prompt("Hello")
    for n in range(10):
        assert session.prompt("Go on") == ""
        session.use("Bash", {"command": f"make step{n}"}, {"stdout": ""})

    assert "icc_span_open" in session.prompt("Go on")
    assert session.prompt("Go on") == ""


def test_fifty_calls_are_told_once_within_the_budget(session, shop):
    session.prompt("Hello")
    for n in range(50):
        code = f"raise OSError('{n} ' * 500)" if n % 2 else "__action = {'ok': True}"
        session.attempt("icc_exec", code=code, intent_signature=shop.pay, script_args={"n": n})

    told = session.prompt("Next")

    risks = told.partition("\nDelta")[0]
    assert len(told) <= BUDGET and len(risks) <= BUDGET // 3
    assert risks.startswith(f'Open Risks\n- {shop.pay} {{"n": 49}} failed')
    assert told.count(f"more in state://deltas/{session.id}") == 2
    assert session.prompt("Next") == ""


def test_the_right_pipeline_is_found_among_10_000_and_the_budget_holds(new_daemon):
    daemon = new_daemon()
    history.fill(daemon, 10_000, runs=0, pipelines=20)
    with Agent(daemon.start()) as agent, Session(daemon, daemon.project) as session:
        shop = Shop(agent)
        long = "A task about refunds, with a number. " * 50
        schema = {"type": "object", "properties": {f"value_{n}": {} for n in range(20)}}
        for n in range(5):
            shop.write(
                f"read.{'long' * 30}{n}", SALES, stage="stable", description=long, args=schema
            )
        wanted = shop.write("read.refunds", SALES, stage="stable", description="Refunds by region")
        for _ in range(3):
            session.attempt("icc_exec", code="raise OSError('x' * 900)", intent_signature=shop.pay)
        session.call("icc_span_open", intent_signature=shop.pay)

        first = session.prompt("The task: give me the number of refunds in the west region")

        assert matches_in(first)[0] == wanted and len(matches_in(first)) == 3
        later = [session.prompt("Next") for _ in range(3)]
        assert max(map(len, [first, *later])) <= BUDGET
        assert "Emerge connectors: c0, " in first and "Broke, so" in first
        assert "".join([first, *later]).count("Open Risks") == 1
        assert later[-1].startswith("Emerge: your span") and "\n" not in later[-1]
