"""The commands of `emerge profile` that show single rules, and decide on them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from emerge_site.cli.client import DaemonClient
from emerge_site.cli.printing import json_option, say, say_json, say_table

Reply = Mapping[str, Any]

DOMAINS = click.Choice(["work", "design", "write", "video"])
REGISTERS = click.Choice(["shared", "casual", "professional"])
_EVERY = 10**9


@click.command()
@click.argument("rule_id", required=False)
@click.option("--status", type=click.Choice(["active", "pending", "retired", "rejected"]))
@click.option("--domain", type=DOMAINS)
@json_option
def rules(rule_id: str | None, as_json: bool, **filters: str | None) -> None:
    """List the rules, or show one with its quotes."""
    client = DaemonClient.find()
    if rule_id:
        (say_json if as_json else _say_rule)(client.get("/api/profile/rule", rule_id=rule_id))
        return
    query = {name: value for name, value in filters.items() if value}
    reply = client.get("/api/profile/rules", limit=_EVERY, **query)
    if as_json:
        say_json(reply)
    elif reply["rules"]:
        names = ("rule_id", "status", "domain", "sessions", "text")
        rows = [[rule[name] for name in names] for rule in reply["rules"]]
        say_table(["Rule", "Status", "Domain", "Sessions", "Text"], rows)
    else:
        say("There are no such rules.")


@click.command()
@json_option
def queue(as_json: bool) -> None:
    """Show the candidates that wait for your review."""
    reply = DaemonClient.find().get("/api/profile/rules", status="pending", limit=_EVERY)
    if as_json:
        say_json(reply)
        return
    for rule in reply["rules"]:
        _say_rule(rule)
        say("")
    say("Decide with `emerge profile approve|reject RULE`." if reply["rules"] else "Nothing waits.")


def _decision(name: str, about: str) -> click.Command:
    @click.command(name, help=about)
    @click.argument("rule_id")
    @json_option
    def decide(rule_id: str, as_json: bool) -> None:
        body = {"rule_id": rule_id, "decision": name}
        (say_json if as_json else _say_head)(DaemonClient.find().post("/api/profile/decide", body))

    return decide


@click.command()
@click.argument("rule_id")
@click.option("--text")
@click.option("--action", "implication", help="What an agent should do about it.")
@click.option("--domain", type=DOMAINS)
@click.option("--register", "voice", type=REGISTERS)
@click.option("--project", type=click.Path(file_okay=False, path_type=Path), help="Only there.")
@click.option("--everywhere", is_flag=True, help="In every project.")
@json_option
def edit(project: Path | None, everywhere: bool, as_json: bool, **given: str | None) -> None:
    """Change a rule. Mining then leaves it as it is."""
    if project and everywhere:
        raise click.UsageError("Give --project or --everywhere, not both.")
    scope = str(project.absolute()) if project else "" if everywhere else None
    reply = DaemonClient.find().post("/api/profile/edit", given | {"project": scope})
    (say_json if as_json else _say_head)(reply)


def _say_head(rule: Reply) -> None:
    domain = f"{rule['domain']} ({rule['voice']})" if rule["voice"] else rule["domain"]
    facts = [rule["status"], domain, rule["kind"], rule["project"] or "everywhere"]
    if rule["weakness"]:
        facts.append(f"weak evidence: {rule['weakness']}")
    say(f"{rule['rule_id']}  {rule['text']}")
    say(f"  {', '.join(facts)}")
    if rule["implication"]:
        say(f"  Action: {rule['implication']}")


def _say_rule(rule: Reply) -> None:
    _say_head(rule)
    if review := rule["review"]:
        say(f"  Class {review['policy_class']}: {' '.join(review['reasons'])}")
    if rule["replaces"]:
        say(f"  Approving it retires {rule['replaces']}: {rule['replaces_text']}")
    for held in rule["held"]:
        say(f"  Held from {held['since'][:10]} to {(held['until'] or 'now')[:10]}")
    for quote in rule["quotes"]:
        say(f"  {quote['date']} {quote['host']} {quote['session']}: {quote['text']}")


COMMANDS = [
    rules,
    queue,
    edit,
    _decision("approve", "Serve a rule, whatever mining finds. This also takes back a no."),
    _decision("retire", "End a rule that held once. Saying it again puts it up for review."),
    _decision("reject", "Refuse a rule that is wrong, for good."),
]
