"""`emerge hub`: sharing connectors with a team."""

import difflib
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from emerge_site.cli.client import DaemonClient
from emerge_site.cli.printing import json_option, say, say_json, say_table, say_text
from journal.errors import InvalidInputError

Reply = Mapping[str, Any]

_MOST_NAMED = 20
_REMARKS = {
    "held_back": "Held back",
    "problems": "Problem",
    "warnings": "Warning",
    "unshared": "Not shared",
}


@click.group()
def hub() -> None:
    """Share pipelines and notes with a team, through a git branch."""


@hub.command()
@click.option("--remote", metavar="URL", help="A git URL or path that you can push to.")
@click.option("--author", metavar="'NAME <MAIL>'", help="Who your commits are by.")
@click.option("--branch", help="By default emerge-hub.")
@click.option("--connector", "connectors", multiple=True, help="One to share. Repeat it for more.")
@click.option("--poll-interval", type=click.IntRange(1), metavar="SECONDS", help="By default 300.")
@click.option(
    "--auto-approve/--no-auto-approve", default=None, help="Run teammates' pipelines unreviewed."
)
@json_option
def configure(
    connectors: tuple[str, ...], poll_interval: int | None, as_json: bool, **given: object
) -> None:
    """Join a hub or start one. What you leave out stays as it is."""
    more = {"selected_verticals": [*connectors] or None, "poll_interval_seconds": poll_interval}
    reply = _post("configure", given | more)
    if as_json:
        say_json(reply)
        return
    verb = {"created": "Started", "cloned": "Joined"}.get(reply["action"], "Updated")
    say(f"{verb} the hub. {reply['next']}")
    _say_settings(reply)


@hub.command("list")
@json_option
def list_settings(as_json: bool) -> None:
    """Show the hub, and which connectors are shared."""
    reply = DaemonClient.find().get("/api/hub")
    (say_json if as_json else _say_settings)(reply)


@hub.command()
@click.argument("connector")
@json_option
def add(connector: str, as_json: bool) -> None:
    """Share a connector, both ways."""
    (say_json if as_json else _say_settings)(_post("add", {"connector": connector}))


@hub.command()
@click.argument("connector")
@json_option
def remove(connector: str, as_json: bool) -> None:
    """Stop sharing a connector. Its files stay, here and on the hub."""
    (say_json if as_json else _say_settings)(_post("remove", {"connector": connector}))


@hub.command()
@json_option
def leave(as_json: bool) -> None:
    """Forget the hub. Its files stay, here and there."""
    reply = _post("leave", {})
    if as_json:
        say_json(reply)
    else:
        say("Left the hub. Nothing was removed.")


@hub.command()
@click.argument("connector", default="")
@json_option
def sync(connector: str, as_json: bool) -> None:
    """Pull and push now, and report."""
    reply = _post("sync", {"connector": connector})
    if as_json:
        say_json(reply)
        return
    moved = [name for name in ("pulled", "merged", "pushed") if reply[name]]
    for name in moved:
        say(f"{name.capitalize()}: {_named(reply[name])}")
    if not reply["triggered"]:
        say("No connector is shared yet. `emerge hub add NAME` shares one.")
    elif not moved:
        say("Nothing to pull or push.")
        say("A pipeline is pushed once its intent is stable.", err=True)
    _say_what_waits(reply)


@hub.command()
@json_option
def status(as_json: bool) -> None:
    """Show the last sync, conflicts, and what waits for you."""
    reply = DaemonClient.find().get("/api/hub")
    if as_json:
        say_json(reply)
        return
    _say_settings(reply)
    if reply["configured"]:
        say(f"Last sync:  {_when(reply['last_sync_ms']) or 'none yet'}")
    if reply["last_error"]:
        say(f"Failing:    {reply['last_error']}")
    _say_what_waits(reply)


@hub.command()
@click.argument("conflict_id")
@json_option
def show(conflict_id: str, as_json: bool) -> None:
    """Show how the two sides of a conflict differ."""
    reply = DaemonClient.find().get("/api/hub/conflict", conflict_id=conflict_id)
    if as_json:
        say_json(reply)
        return
    say(f"{reply['file']} ({reply['status']}). {reply['summary']}")
    for name in reply["draft"]:
        sides = [reply[side].get(name, "").splitlines() for side in ("ours", "theirs")]
        ours, theirs = (f"{side} {name}, {_by(reply, side)}" for side in ("ours", "theirs"))
        say_text("\n".join(difflib.unified_diff(sides[0], sides[1], ours, theirs, lineterm="")))


@hub.command()
@click.argument("conflict_id")
@click.argument("resolution", type=click.Choice(["ours", "theirs", "skip", "merged"]))
@click.option(
    "--file",
    "paths",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="For merged: your .md, .py or .yaml. Repeat it for a pipeline's pair.",
)
@json_option
def resolve(conflict_id: str, resolution: str, paths: tuple[Path, ...], as_json: bool) -> None:
    """Keep ours, take theirs, leave both as they are, or save a merge that you made."""
    names = DaemonClient.find().get("/api/hub/conflict", conflict_id=conflict_id)["draft"]
    merged = {_stands_for(path, [*names]): _text(path) for path in paths}
    reply = _post(
        "resolve", {"conflict_id": conflict_id, "resolution": resolution, "merged": merged or None}
    )
    if as_json:
        say_json(reply)
    else:
        say(reply["message"])


def _post(action: str, body: Mapping[str, object]) -> dict[str, Any]:
    """The daemon bounds each step of git's, so no limit is needed here."""
    return DaemonClient.find().post(f"/api/hub/{action}", body, timeout=None)


def _stands_for(path: Path, names: list[str]) -> str:
    fitting = [name for name in names if len(names) == 1 or name.endswith(path.suffix or "/")]
    return fitting[0] if fitting else path.name


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _say_settings(reply: Reply) -> None:
    if not reply["configured"]:
        say("There is no hub yet. `emerge hub configure --remote URL --author 'NAME <MAIL>'`")
        return
    say(f"Hub:        {reply['remote']}, branch {reply['branch']}")
    say(f"Author:     {reply['author']}")
    say(f"Shared:     {_named(reply['selected_verticals']) or 'nothing yet'}")
    if others := [name for name in reply["on_the_hub"] if name not in reply["selected_verticals"]]:
        say(f"Also there: {_named(others)}")
    approval = "runs at once" if reply["auto_approve"] else "waits for approval"
    say(f"Pulls:      every {reply['poll_interval_seconds']} s, and pulled code {approval}")


def _say_what_waits(reply: Reply) -> None:
    if waiting := reply["awaiting_approval"]:
        say(f"Awaiting approval: {_named(waiting)}")
        say("Use `emerge approve INTENT`, or `emerge connector-approve --connector NAME`.")
    for key, label in _REMARKS.items():
        for line in reply[key]:
            say(f"{label}: {line}")
    if conflicts := [*reply["conflicts"], *reply["skipped_conflicts"]]:
        rows = [[c["conflict_id"], c["status"], c["file"], _by(c, "theirs")] for c in conflicts]
        say_table(["CONFLICT", "STATUS", "FILE", "THEIRS"], rows)
        say("Read one with `emerge hub show ID`, then `emerge hub resolve ID ours|theirs|skip`.")


def _named(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _by(conflict: Reply, side: str) -> str:
    return f"{conflict[f'{side}_author']} {_when(conflict[f'{side}_ts_ms'])}".strip()


def _when(ms: int | None) -> str:
    return f"{datetime.fromtimestamp(ms / 1000):%Y-%m-%d %H:%M}" if ms else ""


COMMANDS: list[click.Command] = [hub]
