"""`emerge discover`: repeated work in the agents' logs. Each command imports only what it needs."""

import contextlib
import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click
from click.core import ParameterSource

from emerge_site import environment
from emerge_site.cli.client import DaemonClient, NotRunningError
from emerge_site.cli.logs import count, home_option, places_of, prepare, say_skipped
from emerge_site.cli.printing import as_text, json_option, say, say_json, say_text
from journal.errors import InvalidInputError
from memory.logs.places import Places

Reply = Mapping[str, Any]

_API = "/api/suggestions"
_limit_option = click.option(
    "--limit", type=click.IntRange(1, 1000), default=20, show_default=True, help="At most so many."
)


@click.group(invoke_without_command=True, subcommand_metavar="[COMMAND [ARGS]...]")
@home_option
@_limit_option
@json_option
@click.pass_context
def discover(ctx: click.Context, home: Path | None, limit: int, as_json: bool) -> None:
    """Find the work that your agents repeat, in their logs.

    With no daemon it stores nothing. With one, the suggestions are kept for you to adopt.
    """
    if ctx.invoked_subcommand:
        if any(ctx.get_parameter_source(name) != ParameterSource.DEFAULT for name in ctx.params):
            raise click.UsageError(f"Put options after `{ctx.invoked_subcommand}`.")
        return
    places, daemon = places_of(home), None
    with contextlib.suppress(NotRunningError):
        daemon = DaemonClient.find()
    if daemon:
        reply = daemon.post(f"{_API}/discover", {**_which(places), "limit": limit}, timeout=None)
        found, read = reply["suggestions"], reply["last"]
    else:
        read = _discovered(places, limit)
        found = read["routines"]
    _say_all(found, as_json)
    if not as_json:
        calls, sessions = count(read["calls"], "tool call"), count(read["sessions"], "session")
        say(f"{count(len(found), 'suggestion')} from {calls} in {sessions}.")
        if found and not daemon:
            say("Nothing was stored. To adopt one, start `emerge serve` and run this again.")
    unreadable = read.get("logs_unreadable", 0)
    say_skipped(read["broken_lines"], read["long_lines"], read["unreadable"], unreadable)


@discover.command("list")
@click.option("--state", type=click.Choice(["waiting", "adopted", "dismissed"]), default="waiting")
@_limit_option
@json_option
def list_suggestions(state: str, limit: int, as_json: bool) -> None:
    """List the suggestions that the daemon holds. It reads no log."""
    reply = DaemonClient.find().get(_API, state=state, limit=limit)
    _say_all(reply["suggestions"], as_json)
    if not as_json:
        say(f"{count(reply['total'], 'suggestion')} {state}.")


@discover.command()
@click.argument("suggestion")
@click.option("--as", "signature", default="", metavar="SIGNATURE", help="Your name for it.")
@click.option("--description", default="", help="What prompts are matched against.")
@click.option("--folder", type=click.Path(path_type=Path), help="Where its own folder is gone.")
@click.option(
    "--seen", default="", help="The mark of the steps that you saw. It then asks nothing."
)
@json_option
def adopt(
    suggestion: str, signature: str, description: str, folder: Path | None, seen: str, as_json: bool
) -> None:
    """Show a suggestion's steps, ask, and make them an approved pipeline."""
    daemon = DaemonClient.find()
    shown = daemon.get(_path(suggestion))["suggestion"]
    if not seen and shown["state"] == "waiting":
        say_text(_text_of(shown), err=True)
        if not _agrees(f"Adopt these steps as {signature or shown['signature']!r}?"):
            raise InvalidInputError(
                f"Not adopted. To be asked nothing, add --seen {shown['seen']}."
            )
    body = {"seen": seen or shown["seen"], "signature": signature, "description": description}
    body["folder"] = str(folder.absolute()) if folder else ""
    reply = daemon.post(f"{_path(shown['id'])}/adopt", body)
    if as_json:
        say_json(reply)
        return
    args = shown["examples"][0]["args"] if shown["examples"] else {}
    given = "".join(f" --arg {shlex.quote(f'{n}={as_text(v)}')}" for n, v in args.items())
    say(f"Adopted as {reply['intent_signature']}. Run it in {reply['folder']}, like this:")
    say(f"  emerge run {reply['intent_signature']}{given}")


@discover.command()
@click.argument("suggestion")
@json_option
def dismiss(suggestion: str, as_json: bool) -> None:
    """Never suggest this again."""
    reply = DaemonClient.find().post(f"{_path(suggestion)}/dismiss")
    undo = f"emerge discover restore {reply['suggestion']['id']}"
    _say_reply(reply, as_json, f"Dismissed. `{undo}` takes that back.")


@discover.command()
@click.argument("suggestion")
@json_option
def restore(suggestion: str, as_json: bool) -> None:
    """Take a dismissal back."""
    reply = DaemonClient.find().post(f"{_path(suggestion)}/restore")
    _say_reply(reply, as_json, f"Restored {reply['suggestion']['signature']}.")


@discover.command()
@click.argument("switch", type=click.Choice(["on", "off"]), required=False)
@home_option
@json_option
def rerun(switch: str | None, home: Path | None, as_json: bool) -> None:
    """Show or set whether the logs are searched again at each session's end."""
    daemon = DaemonClient.find()
    if switch:
        which = _which(places_of(home)) if switch == "on" else {}
        on = daemon.post(f"{_API}/rerun", {"on": switch == "on", **which})["rerun"]
    else:
        on = daemon.get(_API, limit=1)["rerun"]
    when = "at the end of each session" if on else "only when you ask"
    _say_reply({"ok": True, "rerun": on}, as_json, f"The logs are searched {when}.")


def _discovered(places: Places, limit: int) -> Reply:
    import django

    # The crystallizer imports models, though nothing here opens the database.
    environment.use_our_settings()
    django.setup()
    from memory.discovery import finding

    prepare()
    found = finding.discover(places, environment=environment.users_own(), most=limit)
    return found.model_dump(mode="json")


def _which(places: Places) -> Reply:
    return {"home": str(places.home), "environment": places.overrides}


def _path(suggestion: str) -> str:
    return f"{_API}/{quote(suggestion, safe='', errors='replace')}"


def _agrees(question: str) -> bool:
    try:
        return click.confirm(f"\n{question}", err=True)
    except click.Abort:
        click.echo(err=True)
        return False


def _say_reply(reply: Reply, as_json: bool, line: str) -> None:
    if as_json:
        say_json(reply)
    else:
        say(line)


def _say_all(found: Sequence[Reply], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(found))
        return
    for rank, routine in enumerate(found, 1):
        say_text(f"{rank}. {_text_of(routine)}")
        if routine.get("state") == "waiting":
            say(f"   Adopt       emerge discover adopt {routine['id']} --seen {routine['seen']}")
        click.echo()


def _text_of(routine: Reply) -> str:
    times, sessions = count(routine["occurrences"], "time"), count(routine["sessions"], "session")
    trips = count(routine["round_trips"], "round trip")
    schemas = routine["parameters"].get("properties", {})
    parameters = [f"{name} ({schema.get('type', 'any')})" for name, schema in schemas.items()]
    facts = [
        ("Id", [routine["id"]] if "id" in routine else []),
        ("Steps", routine["steps"]),
        ("Parameters", [", ".join(parameters) or "none"]),
        *(("Example", example["calls"]) for example in routine["examples"]),
        ("Seen", [f"{times} in {sessions}, last on {routine['last_seen']}"]),
        ("Saving", [f"{trips} and {count(routine['characters'], 'character')}"]),
        ("Project", [routine["folder"] + " (gone)" * routine.get("folder_gone", False)]),
        ("Writes", [routine["change"]] if routine["writes"] else []),
        *(("Caution", [caution]) for caution in routine["cautions"]),
    ]
    kind = "looks like a write" if routine["writes"] else "a read"
    lines = [f"{routine.get('intent') or routine['signature']} ({kind})"]
    for label, texts in facts:
        parts = [part for text in texts for part in text.split("\n")]
        lines += [f"   {'' if number else label:<12}{part}" for number, part in enumerate(parts)]
    return "\n".join(lines)


COMMANDS: list[click.Command] = [discover]
