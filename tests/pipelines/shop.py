"""A small shop in an agent's project, with the code and the pipelines that work on it."""

import contextlib
import sqlite3
from urllib.parse import quote

import yaml

from tests.agent import Agent

TOTALS = {"east": 10, "west": 20, "north": 30, "south": 40, "central": 50, "coast": 60}
TAUGHT = list(TOTALS)[:5]

QUERY = """
import sqlite3
region = {region!r}
con = sqlite3.connect("shop.db")
con.row_factory = sqlite3.Row
__result = [dict(row) for row in con.execute("select * from orders where region = ?", (region,))]
"""
PAYMENT = """
import sqlite3
who = {who!r}
amount = {amount}
con = sqlite3.connect("shop.db")
con.execute("insert into payments values (?, ?)", (who, amount))
con.commit()
__action = {{"ok": True}}
"""

SALES = """
import sqlite3

def run_read(metadata, args):
    con = sqlite3.connect("shop.db")
    con.row_factory = sqlite3.Row
    found = con.execute("select * from orders where region = ?", (args["region"],))
    return [dict(row) for row in found]

def verify_read(metadata, args, rows):
    return {"ok": all(row["region"] == args["region"] for row in rows), "why": "another region"}
"""
# It pays, and then misbehaves according to whom it paid.
PAY = """
import os, sqlite3, time

def sql(statement, *values):
    with sqlite3.connect("shop.db") as con:
        return con.execute(statement, values).lastrowid

def run_write(metadata, args):
    row = sql("insert into payments values (?, ?)", args["who"], args["amount"])
    while args["who"] == "slow" and not os.path.exists("go"):
        time.sleep(0.01)
    if args["who"] == "crash" and not os.path.exists("go"):
        os._exit(1)
    if args["who"] == "raise":
        raise OSError("the bank hung up")
    return {"ok": args["who"] != "declined", "row": row}

def verify_write(metadata, args, action_result):
    if args["who"] == "verify-raises":
        raise RuntimeError("the ledger is busy")
    if args["who"] == "verify-crashes":
        os._exit(1)
    return {"ok": args["amount"] <= 1000, "why": "over the limit"}

def rollback_write(metadata, args, action_result):
    if args["who"] == "stuck":
        raise RuntimeError("too late")
    sql("delete from payments where rowid = ?", action_result["row"])
    return {"ok": True}
"""


def rows_of(region):
    return [{"region": region, "total": TOTALS[region]}]


class Shop:
    def __init__(self, agent):
        self.agent, self.daemon = agent, agent.daemon
        self.sales, self.pay = agent.signature("read.sales"), agent.signature("write.pay")
        if not (agent.project / "shop.db").exists():
            self.sql("create table payments (who, amount)")
            self.sql("create table orders (region, total)")
            self.sql(f"insert into orders values {', '.join(map(repr, TOTALS.items()))}")

    @contextlib.contextmanager
    def caller(self, project=None):
        """Another session that uses the same connector, here or in another project."""
        if project:
            project.mkdir(exist_ok=True)
        with Agent(self.daemon, project or self.agent.project) as other:
            other.connector = self.agent.connector
            yield Shop(other)

    def sql(self, statement):
        with contextlib.closing(sqlite3.connect(self.agent.project / "shop.db")) as con, con:
            con.execute("pragma synchronous = off")
            return con.execute(statement).fetchall()

    @property
    def payments(self):
        return self.sql("select * from payments")

    def ask(self, region, code=QUERY, **more):
        """The long way."""
        return self.agent.exec(code.format(region=region), self.sales, **more)

    def teach_sales(self, stage=None):
        for region in TAUGHT:
            self.ask(region)
        if stage:
            self.set(self.sales, stage=stage)

    def teach_pay(self):
        for amount, who in enumerate(["alice", "bob", "dan", "eve", "fay"], start=100):
            self.agent.exec(PAYMENT.format(who=who, amount=amount), self.pay)
        self.sql("delete from payments")

    def write(self, name, source="", *, folder="", stage=None, **metadata):
        """Save a pipeline as a person would, and give its signature."""
        signature = self.agent.signature(name)
        plain = self.agent.pipeline_file(signature, ".yaml")
        path = plain.parent / folder / plain.name
        path.parent.mkdir(parents=True, exist_ok=True)
        if source:
            path.with_suffix(".py").write_text(source)
        path.write_text(yaml.safe_dump({"intent_signature": signature, **metadata}))
        if stage:
            self.set(signature, stage=stage)
        return signature

    def file(self, signature, suffix=".py", folder=""):
        path = self.agent.pipeline_file(signature, suffix)
        return path.parent / folder / path.name

    def edit(self, signature, old, new, suffix=".py", folder=""):
        path = self.file(signature, suffix, folder)
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def attempt(self, signature, *, key=None, tool_use_id=None, **args):
        """icc_run, whether or not it fails."""
        given = {"intent_signature": signature, "args": args, "idempotency_key": key}
        return self.agent.attempt("icc_run", tool_use_id=tool_use_id, **given)

    def span(self, signature, args=None, **more):
        """icc_span_open. A span that did open is left open."""
        return self.agent.attempt("icc_span_open", intent_signature=signature, args=args, **more)

    def close(self, outcome="success", **more):
        return self.agent.call("icc_span_close", outcome=outcome, **more)

    def propose(self, signature, source="", **metadata):
        given = {"intent_signature": signature, "source": source, "metadata": metadata}
        return self.agent.attempt("icc_propose", **given)

    def decide(self, decision, signature, **more):
        """A person approves, rejects, rolls back or resolves."""
        return self.post(f"/api/pipelines/{decision}", intent_signature=signature, **more)

    def set(self, signature, **change):
        return self.post("/api/control-plane/policy/set", key=signature, **change)

    def post(self, route, **body):
        headers = {"X-Emerge-Project": quote(str(self.agent.project))}
        reply = self.daemon.http.post(route, json=body, headers=headers).json()
        assert reply["ok"], reply
        return reply

    def states(self, signature):
        return [version["state"] for version in self.agent.intent(signature)["versions"]]

    def standing(self, signature):
        intent = self.agent.intent(signature)
        return intent["stage"], intent["last_transition_reason"]
