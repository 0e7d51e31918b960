"""What the demo does. Each result, stage and reason that it prints comes from the daemon."""

import contextlib
import json
import sqlite3
import textwrap
from dataclasses import dataclass
from importlib.resources import files
from string import Template

import click

from emerge_site.cli.printing import say, say_text
from emerge_site.demo.agent import Agent, Reply
from emerge_site.demo.scratch import Scratch

_SHOP = files("emerge_site.demo") / "shop"
_REGIONS = ["east", "west", "north", "south", "central"] * 3
_UNSEEN_REGION = "islands"
_REFUNDS = {"alice": 100, "bob": 25, "dave": 40, "erin": 15, "frank": 60}
_BREAKAGE = "alter table orders rename column amount to net_amount"
_COLOURS = {"rollback": "red", "explore": "blue", "canary": "yellow", "stable": "green"}


@dataclass(frozen=True)
class Task:
    signature: str
    description: str

    def code(self, **values: object) -> str:
        template = (_SHOP / f"{self.signature.rpartition('.')[2]}.txt").read_text()
        return Template(template).substitute({n: json.dumps(v) for n, v in values.items()})


SALES = Task("shop.read.sales", "Sales by product in one region")
REFUND = Task("shop.write.refund", "Refund an amount to a customer")
REFUNDS = Task("shop.read.refunds", "The refunds that a customer has had")


class Story:
    def __init__(self, scratch: Scratch, agent: Agent) -> None:
        self._scratch, self._agent = scratch, agent
        self._offered: set[Task] = set()

    def tell(self) -> None:
        self._change_data((_SHOP / "shop.sql").read_text())
        self._teach_a_read()
        self._ask_with_no_code()
        self._teach_a_write()
        self._write_with_no_code()
        self._break_the_data()
        self._discover()

    def _teach_a_read(self) -> None:
        _heading("1. An agent sends this code to icc_exec, for one region after another")
        _quote(SALES.code(region=_REGIONS[0]))
        for region in _REGIONS:
            self._teach(SALES, region=region)
        path = self._scratch.client.home.connectors / "shop/pipelines/read/sales.py"
        _heading("2. Emerge has written this pipeline, with no model")
        _quote(path.read_text())
        say(f"  {path}")

    def _ask_with_no_code(self) -> None:
        _heading("3. A region that it has never seen, and no code")
        rows = self._run(SALES, region=_UNSEEN_REGION).get("rows")
        long_way = self._agent.call("icc_exec", code=SALES.code(region=_UNSEEN_REGION))["result"]
        verdict = "the same rows" if rows == long_way else f"other rows: {json.dumps(long_way)}"
        say(f"  The agent's own code gives {verdict}.")

    def _teach_a_write(self) -> None:
        _heading("4. The agent makes refunds, and reads each one back")
        for customer, amount in _REFUNDS.items():
            self._teach(REFUND, customer=customer, amount=amount)
            self._teach(REFUNDS, customer=customer)

    def _write_with_no_code(self) -> None:
        _heading("5. A refund with no code: sent twice under one key, then with no amount")
        for _ in range(2):
            self._run(REFUND, key="refund-carol", customer="carol", amount=7)
        self._run(REFUND, customer="carol")
        self._run(REFUNDS, customer="carol")

    def _break_the_data(self) -> None:
        _heading("6. Someone changes the database under the pipeline")
        _quote(_BREAKAGE)
        self._change_data(_BREAKAGE)
        for region in _REGIONS[:3]:
            self._run(SALES, region=region)
        history = self._scratch.client.get(
            "/api/control-plane/intent-history", intent=SALES.signature
        )
        click.echo(f"\n  The stages of {SALES.signature}:")
        for move in history["transition_history"]:
            stages = f"{_stage(move['from_stage'])} -> {_stage(move['to_stage'])}"
            click.echo(f"    {stages}  {move['reason']}")

    def _discover(self) -> None:
        _heading("7. Emerge searches the logs of some invented, earlier sessions for repeated work")
        for found in self._scratch.client.post("/api/suggestions/discover")["suggestions"]:
            _quote("\n".join(found["steps"]))
            say(
                f"  Seen {found['occurrences']} times in {found['sessions']} sessions. "
                f"It waits under Suggestions, as {found['signature']}."
            )

    def _teach(self, task: Task, **values: object) -> None:
        reply = self._agent.call(
            "icc_exec",
            code=task.code(**values),
            intent_signature=task.signature,
            description=task.description,
        )
        result = reply["result"]
        found = f"{len(result)} row(s)" if isinstance(result, list) else json.dumps(result)
        stage = _stage(reply["policy_status"])
        click.echo(f"  {stage}  {task.signature:<17}  {_pairs(values):<27}  {found}")
        if "shortcut" in reply and task not in self._offered:
            self._offered.add(task)
            names = ", ".join(reply["shortcut"]["args"])
            click.secho(f"  {'':<7}  A pipeline now exists: {task.signature}({names})", bold=True)

    def _run(self, task: Task, *, key: str = "", **args: object) -> Reply:
        say(f"  icc_run {task.signature} {_pairs(args)}")
        reply = self._agent.attempt(
            "icc_run", intent_signature=task.signature, args=args, idempotency_key=key
        )
        if reply["ok"]:
            notes = [reply["verification_state"], *["not run again"] * ("replayed" in reply)]
            answer = json.dumps(reply.get("rows", reply.get("action_result")))
            _indented(f"{answer} ({', '.join(notes)})", "green")
        else:
            _indented(reply["error"], "red")
        return reply

    def _change_data(self, script: str) -> None:
        with contextlib.closing(sqlite3.connect(self._scratch.project / "shop.db")) as shop:
            shop.executescript(script)


def _heading(text: str) -> None:
    click.secho(f"\n{text}\n", bold=True)


def _quote(code: str) -> None:
    say_text(textwrap.indent(code, "  | ", lambda line: True))
    click.echo()


def _indented(text: str, colour: str) -> None:
    click.secho(textwrap.indent(textwrap.fill(text, 92), "      "), fg=colour)


def _stage(stage: str) -> str:
    return click.style(f"{stage:<7}", fg=_COLOURS[stage])


def _pairs(values: dict[str, object]) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())
