"""`emerge profile sync`: the profile between one person's machines."""

import sys
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

import click

from emerge_site.cli.client import DaemonClient
from emerge_site.cli.printing import json_option, say, say_json
from journal.errors import InvalidInputError

Reply = Mapping[str, Any]


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def sync(ctx: click.Context, as_json: bool) -> None:
    """Sync the profile between your machines, encrypted, through a git remote."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(now, as_json=as_json)
    elif as_json:
        raise InvalidInputError(f"Put --json after `{ctx.invoked_subcommand}`.")


def _remote_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--passphrase-stdin", is_flag=True, help="Read the passphrase from stdin."),
        click.option(
            "--poll-interval",
            "poll_interval_seconds",
            type=click.IntRange(1),
            metavar="SECONDS",
            help="By default 300.",
        ),
        click.option("--branch", help="By default emerge-profile."),
        click.option("--remote", required=True, metavar="URL", help="A git URL or path."),
    ):
        command = option(command)
    return command


@sync.command()
@_remote_options
@json_option
def init(as_json: bool, passphrase_stdin: bool, **given: object) -> None:
    """Start syncing, on your first machine."""
    reply = _enter("init", given, from_stdin=passphrase_stdin)
    _report(reply, as_json, "Started. Keep the passphrase: nothing else recovers the profile.")


@sync.command()
@_remote_options
@json_option
def join(as_json: bool, passphrase_stdin: bool, **given: object) -> None:
    """Add this machine, or recover the profile. The rules that are here stay."""
    _report(_enter("join", given, from_stdin=passphrase_stdin), as_json, "Joined.")


@sync.command()
@json_option
def now(as_json: bool) -> None:
    """Pull and push now."""
    reply = _post("now")
    moved = " and ".join(name for name in ("pulled", "pushed") if reply[name])
    _report(reply, as_json, f"{moved.capitalize() or 'Nothing to pull or push'}.")


@sync.command()
@json_option
def status(as_json: bool) -> None:
    """Show the remote, the last sync, and any conflict."""
    reply = DaemonClient.find().get("/api/profile/sync")
    lines = ["The profile is not synced. `emerge profile sync init --remote URL` starts that."]
    if reply["configured"]:
        last = reply["last_sync"] and datetime.fromisoformat(reply["last_sync"]).astimezone()
        lines = [
            f"Remote:    {reply['remote']}, branch {reply['branch']}",
            f"Last sync: {f'{last:%Y-%m-%d %H:%M}' if last else 'none yet'}",
        ]
    _report(reply, as_json, *lines)


@sync.command()
@click.argument("choice", type=click.Choice(["ours", "theirs", "both"]))
@json_option
def resolve(choice: str, as_json: bool) -> None:
    """End a conflict with this machine's rules, the other's, or a merge of both."""
    _report(_post("resolve", {"choice": choice}), as_json, "Resolved.")


@sync.command()
@json_option
def leave(as_json: bool) -> None:
    """Stop syncing, and delete the key here."""
    _report(_post("leave"), as_json, "Left. The rules stay, here and on the remote.")


def _enter(action: str, given: Mapping[str, object], *, from_stdin: bool) -> Reply:
    # Before a person types a passphrase in vain.
    DaemonClient.find()
    if from_stdin:
        passphrase = sys.stdin.buffer.readline().decode(errors="backslashreplace").rstrip("\r\n")
    elif sys.stdin.isatty():
        passphrase = _ask(twice=action == "init")
    else:
        raise InvalidInputError("There is no terminal to ask on. Use --passphrase-stdin.")
    chosen = {name: value for name, value in given.items() if value is not None}
    return _post(action, chosen | {"passphrase": passphrase})


def _ask(*, twice: bool) -> str:
    try:
        typed: str = click.prompt(
            "Recovery passphrase", hide_input=True, confirmation_prompt=twice, err=True
        )
    except UnicodeDecodeError:
        raise InvalidInputError(
            "What was typed is not in this terminal's encoding. Nothing was changed."
        ) from None
    return typed


def _post(action: str, body: Mapping[str, object] | None = None) -> Reply:
    return DaemonClient.find().post(f"/api/profile/sync/{action}", body, timeout=None)


def _report(reply: Reply, as_json: bool, *lines: str) -> None:
    if as_json:
        say_json(reply)
        return
    for line in lines:
        say(line)
    if reply.get("error"):
        say(f"Failing:   {reply['error']}")
    if conflict := reply.get("conflict"):
        say("Conflict: both machines changed the profile, and each still serves its own.")
        for side, label in (("ours", "Ours (this machine)"), ("theirs", "Theirs")):
            say(f"{label}:")
            for change in conflict[side]:
                sign = "-" if not change["after"] else "~" if change["before"] else "+"
                say(f"  {sign} {(change['after'] or change['before'])['text']}")
        say("End it with `emerge profile sync resolve ours|theirs|both`.")


COMMANDS: list[click.Command] = [sync]
