"""The commands that list intents, and steer them by hand."""

from collections.abc import Iterator
from typing import Any

import click

from emerge_site.cli.client import DaemonClient
from emerge_site.cli.printing import json_option, say, say_json, say_table
from policy.stages import Stage

_key_option = click.option("--intent-key", "key", required=True, metavar="INTENT")


@click.command("intents")
@click.option("--connector", default="", metavar="NAME", help="Only this connector's.")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the latest N.")
@json_option
def list_intents(connector: str, limit: int | None, as_json: bool) -> None:
    """List the intents and their pipelines, most recently used first."""
    paging = {"limit": limit} if limit else {}
    report = DaemonClient.find().get("/api/policy", connector=connector, **paging)
    if as_json:
        say_json(report)
        return
    intents = report["intents"]
    if intents:
        say_table(
            ["INTENT", "STAGE", "RUNS", "PIPELINE"],
            [[i["key"], _stage(i), i["attempts"], _pipelines(i)] for i in intents],
        )
    elif connector:
        say(f"The connector {connector} has no intents.")
    else:
        say("No intents yet. They come from your agent's icc_exec calls; `emerge demo` shows how.")
    if more := report["intent_count"] - len(intents):
        say(f"And {more} more.")
    for need in (*report["problems"], *(need for intent in intents for need in _needs(intent))):
        say(f"Needs you: {need}")


@click.command("intent-set")
@_key_option
@click.option("--stage", type=click.Choice([stage.value for stage in Stage]))
@click.option("--freeze/--unfreeze", "frozen", default=None, help="Hold its stage, or let it move.")
@json_option
def set_intent(key: str, stage: str | None, frozen: bool | None, as_json: bool) -> None:
    """Move an intent to a stage by hand, or freeze it at one."""
    if stage is None and frozen is None:
        raise click.UsageError("Give --stage, --freeze or --unfreeze.")
    change = {"key": key, "stage": stage, "frozen": frozen}
    reply = DaemonClient.find().post("/api/control-plane/policy/set", change)
    if as_json:
        say_json(reply)
    else:
        say(f"{reply['intent']['key']} is {_stage(reply['intent'])}.")


@click.command("intent-delete")
@_key_option
@json_option
def delete_intent(key: str, as_json: bool) -> None:
    """Forget an intent and its versions. Its files are set aside."""
    reply = DaemonClient.find().post("/api/control-plane/policy/delete", {"key": key})
    if as_json:
        say_json(reply)
    else:
        say(f"{reply['key']} is deleted.")
        if reply.get("leaves_the_hub"):
            say("It is taken off the hub too. Teammates who use it are asked whether to keep it.")


def _stage(intent: dict[str, Any]) -> str:
    return f"{intent['stage']}, frozen" if intent["frozen"] else str(intent["stage"])


def _pipelines(intent: dict[str, Any]) -> str:
    versions = [
        f"{each['state']} {each['version']} ({', '.join(each['args']['properties'])})"
        for each in intent["versions"]
    ]
    return "; ".join(versions) or " then ".join(intent["composed_from"]) or "none"


def _needs(intent: dict[str, Any]) -> Iterator[str]:
    name = intent["key"]
    for run in intent["unknown_writes"]:
        yield f"Check whether run {run} took effect, then `emerge resolve {name} --run {run}`."
    for each in intent["versions"]:
        approve = f"`emerge approve {name} --version {each['version']}`"
        if each["state"] == "pending":
            yield f"A version waits for {approve}."
        elif each["state"] == "suspended":
            yield f"A version is suspended ({each['suspended_reason']}) {approve} brings it back."
