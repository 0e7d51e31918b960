"""A change that was never committed is no success."""

import textwrap

import pytest

from tests.pipelines.shop import PAY

CONNECT = "import sqlite3\ncon = sqlite3.connect('shop.db')\n"
INSERT = "con.execute('insert into payments values (?, 1)', [args['who']])\n"
NAMES = ["alice", "bob", "dan", "eve", "fay"]
# A stand-in for a server's driver, which notes each statement that reaches it.
DRIVER = """
class connect:
    def __init__(self, *args, **options): pass
    def __enter__(self): return self
    def __exit__(self, *error): pass
    def cursor(self): return self
    def commit(self): pass
    def execute(self, sql, values=()): open("sent.log", "a").write(sql)
"""


def paying(shop, body, rest="", name="write.pay"):
    body = textwrap.indent(f"{body}\nreturn {{'ok': True}}", "    ")
    return shop.write(name, f"def run_write(metadata, args):\n{body}\n{rest}")


def test_code_that_commits_in_a_later_call_teaches_no_pipeline(shop):
    for who in NAMES:
        reply = shop.agent.exec(f"args = {{'who': {who!r}}}\n{CONNECT}{INSERT}", shop.pay)
        shop.agent.exec("con.commit()")

    assert "has not committed" in reply["synthesis_skipped_reason"]
    assert not shop.attempt(shop.pay, who="zed")["ok"]
    assert shop.payments == [(who, 1) for who in NAMES]


def test_code_that_drops_its_changes_is_told_so(shop):
    reply = shop.agent.exec(f"args = {{'who': 'bob'}}\n{CONNECT}{INSERT}con.close()")

    assert "changes are lost" in reply["warnings"][0]
    assert "warnings" not in shop.agent.exec("1")


@pytest.mark.parametrize(
    "body",
    [
        CONNECT + INSERT,
        CONNECT + INSERT + "con.close()",
        "global con\n" + CONNECT + INSERT,
        CONNECT.replace("connect", "Connection") + INSERT,
        CONNECT + INSERT + "con.rollback()\n" + INSERT,
        CONNECT + "con.execute('begin')\ncon.execute('create table ' + args['who'] + '(a)')",
    ],
)
def test_a_pipeline_that_leaves_changes_uncommitted_fails(shop, body):
    reply = shop.attempt(paying(shop, body), who="zed")

    assert (reply["ok"], reply["outcome"]) == (False, "failure")
    assert "uncommitted" in reply["error"]
    assert shop.payments == []


@pytest.mark.parametrize(
    ("body", "rest"),
    [
        (CONNECT + "with con: " + INSERT, ""),
        (CONNECT + "con.isolation_level = None\n" + INSERT, ""),
        (CONNECT + INSERT + "con.rollback()\n" + INSERT + "con.execute('commit')", ""),
        (CONNECT + INSERT + "con.commit()\ncon.execute('begin')\ncon.execute('select 1')", ""),
        (
            CONNECT + INSERT + "con.commit()\ncon.execute('create temp table t (a)')\n"
            "con.execute('insert into t values (1)')",
            "",
        ),
        (
            "global con\n" + CONNECT + INSERT,
            "def verify_write(metadata, args, action_result):\n    con.commit()\n    return True",
        ),
    ],
)
def test_every_way_to_commit_is_a_success(shop, body, rest):
    shop.agent.run(paying(shop, body, rest), who="zed")

    assert shop.payments == [("zed", 1)]


def test_a_verify_that_sees_uncommitted_rows_does_not_make_a_success(shop):
    verify = (
        "def verify_write(metadata, args, action_result):\n"
        "    return {'ok': bool(con.execute('select * from payments').fetchall())}"
    )

    reply = shop.attempt(paying(shop, "global con\n" + CONNECT + INSERT, verify), who="zed")

    assert (reply["ok"], reply["verification_state"]) == (False, "degraded")


def test_a_rollback_that_does_not_commit_is_not_said_to_have_worked(shop):
    forgetful = PAY.replace('sql("delete', 'sqlite3.connect("shop.db").execute("delete').replace(
        'action_result["row"])', '[action_result["row"]])'
    )
    shop.write("write.pay", forgetful, rollback_or_stop_policy="rollback")

    reply = shop.attempt(shop.pay, who="bob", amount=5000)

    assert "It was not rolled back" in reply["error"]
    assert shop.payments == [("bob", 5000)]


def test_another_drivers_missing_commit_is_read_from_the_code(shop):
    (shop.agent.project / "pymysql.py").write_text(DRIVER)
    code = "import pymysql\ncon = pymysql.connect()\nwith con.cursor() as cur:\n    "
    code += INSERT.replace("con.", "cur.")

    refused = shop.attempt(paying(shop, code, name="write.by-hand"), who="zed")

    assert "was not run: it changes rows through `pymysql` and never commits" in refused["error"]
    assert not (shop.agent.project / "sent.log").exists()
    for who in NAMES:
        reply = shop.agent.exec(f"args = {{'who': {who!r}}}\n{code}", shop.pay)
    assert "never commits" in reply["synthesis_skipped_reason"]


@pytest.mark.parametrize(
    "opening",
    [
        "con = pymysql.connect(autocommit=True)",
        "with pymysql.connect() as con: pass",
        "con = pymysql.connect()\ndef finish(): con.commit()",
        "import atexit\ncon = pymysql.connect()\natexit.unregister(con)",
    ],
)
def test_another_drivers_write_runs_if_anything_may_commit_it(shop, opening):
    (shop.agent.project / "pymysql.py").write_text(DRIVER)

    assert shop.agent.run(paying(shop, f"import pymysql\n{opening}\n{INSERT}"), who="zed")["ok"]
