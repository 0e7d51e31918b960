"""The commands that show and change the lifecycle's thresholds."""

import json
from typing import Any

import click

from emerge_site.cli.client import DaemonClient
from emerge_site.cli.printing import json_option, say, say_json, say_table


def _changes(ctx: click.Context, argument: click.Parameter, given: tuple[str, ...]) -> Any:
    changes = {}
    for name, _, text in (pair.partition("=") for pair in given):
        if name in changes:
            raise click.BadParameter(f"`{name}` was given twice.")
        try:
            changes[name] = json.loads(text)
        except (ValueError, RecursionError):
            raise click.BadParameter(f"write `{name}` as NAME=NUMBER, such as 5 or 0.9.") from None
    return changes


@click.command("thresholds")
@json_option
def list_thresholds(as_json: bool) -> None:
    """Show the thresholds by which intents move between stages."""
    _show(DaemonClient.find().get("/api/settings"), as_json)


@click.command("threshold-set")
@click.argument("changes", nargs=-1, required=True, callback=_changes, metavar="NAME=NUMBER...")
@json_option
def set_thresholds(changes: dict[str, Any], as_json: bool) -> None:
    """Change thresholds, all or none. Every intent is judged again at once."""
    _show(DaemonClient.find().post("/api/settings", {"policy": changes}), as_json)


def _show(reply: dict[str, Any], as_json: bool) -> None:
    if as_json:
        say_json(reply)
        return
    from policy.lifecycle import Thresholds  # Slow to import.

    now, defaults = reply["settings"]["policy"], Thresholds().model_dump()
    say_table(["THRESHOLD", "NOW", "DEFAULT"], [[n, v, defaults.get(n)] for n, v in now.items()])
    if reply["settings"]["require_approve"]:
        say("Every new version waits for approval.")
    for problem in reply["problems"]:
        say(f"Problem: {problem}")
