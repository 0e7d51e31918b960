"""The commands that manage the users of a shared server."""

import sys
from datetime import UTC, datetime
from typing import Any

import click

from emerge_site.cli.client import DaemonClient
from emerge_site.cli.printing import json_option, say, say_json, say_table

_stdin_option = click.option(
    "--password-stdin", is_flag=True, help="Read the password from stdin instead of asking."
)


@click.group()
def user() -> None:
    """Manage the people who sign in with a password."""


@user.command()
@click.argument("name")
@click.option("--staff", is_flag=True, help="May change and run things, and so run code as you.")
@_stdin_option
@json_option
def add(name: str, staff: bool, password_stdin: bool, as_json: bool) -> None:
    """Add a user. Without --staff they can only look."""
    client = DaemonClient.find()
    body = {"name": name, "staff": staff, "password": _password(password_stdin)}
    _report(client.post("/api/users", body), as_json, f"Added {name}, who {_rights(staff)}.")


@user.command()
@click.argument("name")
@_stdin_option
@json_option
def password(name: str, password_stdin: bool, as_json: bool) -> None:
    """Set a user's password, and sign their browsers out."""
    client = DaemonClient.find()
    body = {"name": name, "password": _password(password_stdin)}
    reply = client.post("/api/users/password", body)
    _report(reply, as_json, f"{name} has a new password, and is signed out everywhere.")


@user.command()
@click.argument("name")
@json_option
def remove(name: str, as_json: bool) -> None:
    """Remove a user, and sign their browsers out."""
    reply = DaemonClient.find().post("/api/users/remove", {"name": name})
    _report(reply, as_json, f"Removed {name}.")


@user.command("list")
@json_option
def list_users(as_json: bool) -> None:
    """List the users."""
    reply = DaemonClient.find().get("/api/users")
    if as_json or not reply["users"]:
        _report(reply, as_json, "There are no users. Add one with `emerge user add NAME`.")
        return
    rows = [
        (entry["name"], _rights(entry["staff"]), _moment(entry["last_sign_in_ms"]))
        for entry in reply["users"]
    ]
    say_table(("NAME", "RIGHTS", "LAST SIGN-IN"), rows)


def _password(from_stdin: bool) -> str:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))


def _rights(staff: bool) -> str:
    return "can change and run" if staff else "can only look"


def _moment(epoch_ms: int | None) -> str:
    if epoch_ms is None:
        return "never"
    return f"{datetime.fromtimestamp(epoch_ms / 1000, UTC):%Y-%m-%d %H:%M} UTC"


def _report(reply: dict[str, Any], as_json: bool, line: str) -> None:
    if as_json:
        say_json(reply)
    else:
        say(line)
