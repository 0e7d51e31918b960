"""Versions, their files and their places."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.agent import Agent
from tests.conftest import require
from tests.pipelines.shop import PAY, QUERY, SALES, Shop, rows_of

WIDER = QUERY.replace("shop.db", "old.db")


def widen(shop):
    """Teach that the database's name varies too."""
    shutil.copy(shop.agent.project / "shop.db", shop.agent.project / "old.db")
    return [shop.ask(region, WIDER) for region in ("east", "west", "north")][-1]


def set_aside(shop, signature):
    return [path.read_text() for path in shop.file(signature).parent.glob("_set_aside/*.py")]


def test_a_hand_edit_serves_at_once_and_drops_a_stable_intent_to_canary(shop):
    shop.teach_sales("stable")
    shop.file(shop.sales).write_bytes(shop.file(shop.sales).read_bytes().replace(b"\n", b"\r\n"))
    assert shop.agent.run(shop.sales, region="west")["policy_status"] == "stable"

    shop.edit(shop.sales, "select *", "select region, total + 1 as total")

    assert shop.agent.run(shop.sales, region="west")["rows"] == [{"region": "west", "total": 21}]
    assert shop.standing(shop.sales) == ("canary", "pipeline_changed")


def test_a_broken_edit_is_reported_and_the_last_good_version_serves(shop):
    shop.write("read.sales", SALES, stage="stable")

    for suffix, damage, words in [
        (".py", b"def run_read(:", "syntax error at line 1"),
        (".py", b"", ".py is missing"),
        (".py", SALES.encode("utf-16"), "Save it as UTF-8"),
        (".yaml", b"a: 1\n\tb: 2", "YAML is not valid at line 2"),
        (".yaml", b"rollback_or_stop_policy: undo", "Write stop or rollback"),
        (".yaml", b"a: 1\nb: 2\na: 3", "line 3: 'a' is there twice"),
        (".yaml", b"```yaml\na: 1\n```", "Markdown fence"),
        (".yaml", "args:\n\xa0\xa0type: object".encode(), "Line 2 of the YAML holds a no-break"),
    ]:
        path = shop.file(shop.sales, suffix)
        good = path.read_bytes()
        path.write_bytes(damage)
        answer = shop.agent.run(shop.sales, region="west")
        assert (answer["rows"], path.read_bytes()) == (rows_of("west"), damage)
        assert words in answer["warnings"][0]
        path.write_bytes(good)

    assert shop.standing(shop.sales) == ("stable", "manual")


def test_a_misnamed_or_removed_file_is_reported(shop):
    shop.write("read.sales", SALES, stage="stable")
    misnamed = shop.file(shop.sales, ".yaml").rename(shop.file(shop.sales, ".yml"))
    assert "Rename that to .yaml" in shop.agent.run(shop.sales, region="west")["warnings"][0]

    shop.file(shop.sales).unlink()
    misnamed.rename(shop.file(shop.sales, ".yaml")).write_text("")
    assert ".yaml is empty" in shop.agent.run(shop.sales, region="west")["warnings"][0]

    shop.file(shop.sales, ".yaml").unlink()
    assert "emerge rollback" in shop.agent.run(shop.sales, region="west")["warnings"][0]


def test_learning_leaves_a_persons_unfinished_file_where_it_is(shop):
    shop.write("read.sales", "def run_read(metadata, args:")

    shop.teach_sales()

    assert shop.file(shop.sales).read_text() == "def run_read(metadata, args:"
    assert shop.agent.run(shop.sales, region="coast")["rows"] == rows_of("coast")
    shop.file(shop.sales).write_text(SALES)
    assert [v["origin"] for v in shop.agent.intent(shop.sales)["versions"]] == ["person"]
    assert list(shop.file(shop.sales).parent.rglob("*.py")) == [shop.file(shop.sales)]


def test_a_file_in_pending_waits_and_its_edit_replaces_it(shop):
    shop.write("write.pay", PAY, folder="_pending")
    assert shop.states(shop.pay) == ["pending"]
    shop.edit(shop.pay, "1000", "9000", folder="_pending")
    assert shop.states(shop.pay) == ["pending"]

    shop.decide("approve", shop.pay)

    assert shop.attempt(shop.pay, who="bob", amount=5000)["ok"]
    assert list(shop.file(shop.pay).parent.rglob("*.py")) == [shop.file(shop.pay)]


def test_rolling_back_restores_each_earlier_version_and_keeps_what_a_person_wrote(shop):
    shop.teach_sales()
    learned = shop.file(shop.sales).read_text()
    first = shop.agent.run(shop.sales, region="west")["version"]
    shop.file(shop.sales).write_text(SALES)
    second = shop.agent.run(shop.sales, region="west")["version"]

    shop.decide("rollback", shop.sales)
    assert shop.agent.run(shop.sales, region="west")["version"] == first
    assert (shop.file(shop.sales).read_text(), set_aside(shop, shop.sales)) == (learned, [SALES])

    shop.decide("rollback", shop.sales)
    shop.teach_sales()
    assert "active" not in shop.states(shop.sales)

    shop.decide("approve", shop.sales, version=second)
    assert shop.file(shop.sales).read_text() == SALES


def test_a_wider_version_takes_over_with_no_demotion_and_can_be_rolled_back(shop):
    shop.teach_sales("stable")

    shortcut = widen(shop)["shortcut"]["args"]

    assert (shortcut["region"], len(shortcut)) == ("north", 2)
    assert shop.agent.run(shop.sales, **shortcut)["rows"] == rows_of("north")
    assert shop.standing(shop.sales) == ("stable", "manual")

    shop.decide("rollback", shop.sales)
    assert "shortcut" not in widen(shop)
    assert shop.agent.run(shop.sales, region="west")["rows"] == rows_of("west")


def test_a_version_learned_from_other_code_must_earn_stable_again(shop):
    shop.teach_sales("stable")

    for region in ["east", "west"] * 3:
        shop.ask(region, QUERY + "__result = [row['total'] for row in __result]")

    assert shop.standing(shop.sales) == ("canary", "pipeline_changed")
    assert shop.agent.run(shop.sales, region="coast")["rows"] == [60]


def test_each_project_learns_and_keeps_a_version_of_its_own(shop, tmp_path):
    shop.teach_sales("stable")

    with shop.caller(tmp_path / "other") as other:
        other.sql("update orders set total = 0")
        assert str(tmp_path) in other.span(shop.sales, {"region": "west"})["warnings"][0]
        assert ["shortcut" in other.ask(r) for r in ("east", "west", "north")] == [0, 0, 1]
        shop.edit(shop.sales, "select *", "select region, -total as total")

        assert shop.agent.run(shop.sales, region="west")["rows"][0]["total"] == -20
        assert other.agent.run(shop.sales, region="west")["rows"][0]["total"] == 0
        assert len(list(shop.file(shop.sales).parent.glob("_places/other-*/sales.py"))) == 1


def test_an_edit_stays_in_its_project_until_it_is_marked_portable(shop, tmp_path):
    shop.teach_sales()
    shop.edit(shop.sales, "select *", "select  *")
    shop.write("write.pay", PAY)

    with shop.caller(tmp_path / "other") as other:
        assert "portable: true" in other.attempt(shop.sales, region="west")["error"]
        shop.edit(shop.sales, "\nargs:", "\nportable: true\nargs:", ".yaml")

        assert other.agent.run(shop.sales, region="west")["rows"] == rows_of("west")
        other.agent.run(shop.pay, who="bob", amount=1)
        assert (shop.payments, other.payments) == ([], [("bob", 1)])


def test_a_worktree_runs_the_repositorys_version_on_its_own_files(shop, tmp_path_factory):
    git = [require("git"), "-C", shop.agent.project, "-c", "user.name=a", "-c", "user.email=a@b"]
    tree = tmp_path_factory.mktemp("trees") / "feature"
    for words in (["init"], ["commit", "--allow-empty", "-m", "a"], ["worktree", "add", tree]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    shop.teach_pay()
    for region in ["east", "west"] * 3:
        shop.ask(region, QUERY.replace("shop.db", f"{shop.agent.project}/shop.db"))

    with shop.caller(tree) as other:
        other.agent.run(shop.pay, who="carol", amount=7)

        assert (shop.payments, other.payments) == ([], [("carol", 7)])
        assert "names its own folder" in other.attempt(shop.sales, region="west")["error"]


def test_with_require_approve_every_version_waits_for_a_person(start_daemon):
    with Agent(start_daemon(EMERGE_REQUIRE_APPROVE=1)) as agent:
        shop = Shop(agent)
        shop.teach_sales()
        waiting = shop.file(shop.sales, folder="_pending").read_text()
        shop.ask("coast")
        assert (shop.states(shop.sales), shop.file(shop.sales).exists()) == (["pending"], False)
        shop.decide("approve", shop.sales)
        assert shop.file(shop.sales).read_text() == waiting

        shop.file(shop.sales).write_text(SALES)
        assert shop.states(shop.sales) == ["active", "pending"]
        shop.file(shop.sales).write_text(waiting)
        assert shop.states(shop.sales) == ["active"]
        shop.file(shop.sales).write_text(SALES)
        shop.decide("reject", shop.sales)
        assert (shop.file(shop.sales).read_text(), set_aside(shop, shop.sales)) == (
            waiting,
            [SALES],
        )

        assert shop.propose(shop.sales, SALES)["verdict"] == "pending"
        shop.write("write.pay", PAY)
        assert "waits for a person" in shop.attempt(shop.pay, who="bob", amount=1)["error"]
        shop.decide("approve", shop.pay)
        assert shop.attempt(shop.pay, who="bob", amount=1)["ok"]


def test_the_files_that_0_3_left_wait_for_a_person_and_then_keep_the_rules(new_daemon):
    daemon = new_daemon()
    shutil.copytree(Path(__file__).parent / "home_0_3", daemon.home)
    for path in daemon.home.rglob("*.py.txt"):
        path.rename(path.with_suffix(""))
    left = {path: path.read_bytes() for path in daemon.home.rglob("*.*")}
    by_region, total, default, steps = (
        f"shop.read.{name}" for name in ("by-region", "region-total", "sales-default", "steps")
    )

    with Agent(daemon.start()) as agent:
        agent.connector = "shop"
        shop = Shop(agent)
        shop.sql("alter table orders rename total to amount")
        shop.sql("drop table payments")
        shop.sql("create table payments (id integer primary key, who, amount)")
        assert "waits for a person" in shop.attempt(by_region, region="west")["error"]
        assert "run_write is a stub" in shop.attempt("crm.write.empty")["error"]
        for signature in (by_region, total, default, steps, shop.pay, "shop.write.pay-lit"):
            shop.decide("approve", signature)

        assert agent.run(steps, who="a; b", amount=10.5)["rows"] == rows_of("west")
        assert "`region` is unknown" in shop.attempt(total, region="west")["error"]
        assert "`region` is missing" in shop.attempt(default)["error"]
        assert "`who` is missing" in shop.attempt("shop.write.pay-lit", amount=7)["error"]
        paid = agent.run("shop.write.pay-lit", who="carol", amount=7)
        assert "It was rolled back" in shop.attempt(shop.pay, who="bob", amount=13)["error"]
        assert (paid["verification_state"], shop.payments) == ("unverified", [(1, "carol", 7)])

    daemon.stop()
    shop.write("read.sales", SALES)
    shop.file(total).unlink(), shop.file(total, ".yaml").unlink()
    with Agent(daemon.start()) as shop.agent:
        assert shop.states(shop.sales) == shop.states(by_region) == ["active"]
    assert {path: path.read_bytes() for path in left} == left


def test_a_read_is_answered_though_its_intent_is_deleted_meanwhile(shop):
    gate = shop.agent.project / "gate"
    os.mkfifo(gate)
    shop.write("read.sales", "def run_read(metadata, args):\n    return [open('gate').read()]\n")

    with ThreadPoolExecutor() as pool:
        answer = pool.submit(shop.agent.run, shop.sales)
        with gate.open("w") as pipe:
            shop.post("/api/control-plane/policy/delete", key=shop.sales)
            pipe.write("late")
        assert answer.result()["rows"] == ["late"]

    assert "There is no intent" in shop.attempt(shop.sales)["error"]
    assert len(set_aside(shop, shop.sales)) == 1
