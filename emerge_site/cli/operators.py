"""The commands that report an operator's events, and decide about the patterns in them."""

import json
import sys
from typing import Any

import click

from emerge_site.cli.client import DaemonClient
from emerge_site.cli.printing import as_text, json_option, say, say_json, say_table
from journal.errors import InvalidInputError

_STATES = ("observed", "accepted", "dismissed")
_number = click.argument("number", metavar="ID", type=click.IntRange(min=1))
_profile_option = click.option(
    "--runner-profile", "profile", default="", metavar="P", help="Only its own, or `local`."
)


@click.command()
@click.argument("event", required=False)
@click.option("--app", metavar="NAME")
@click.option("--event-type", metavar="NAME")
@click.option("--field", "fields", multiple=True, metavar="K=V", help="Text for the payload.")
@json_option
def emit(
    event: str | None,
    app: str | None,
    event_type: str | None,
    fields: tuple[str, ...],
    as_json: bool,
) -> None:
    """Report what an operator did on this machine. EVENT is a JSON object, or - for stdin."""
    given = _parsed(sys.stdin.buffer.read() if event == "-" else event or "{}")
    given |= {name: text for name, text in (("app", app), ("event_type", event_type)) if text}
    for field in fields:
        name, equals, value = field.partition("=")
        if not (name and equals and isinstance(given.setdefault("payload", {}), dict)):
            raise click.UsageError("Write --field as NAME=VALUE, for a payload that is an object.")
        given["payload"][name] = value
    reply = DaemonClient.find().post("/api/operator-events", given)
    if as_json:
        say_json(reply)


@click.command("patterns")
@click.argument("number", metavar="[ID]", type=click.IntRange(min=1), required=False)
@click.option("--state", type=click.Choice(_STATES))
@_profile_option
@json_option
def list_patterns(number: int | None, state: str | None, profile: str, as_json: bool) -> None:
    """List the work that operators repeat, or show one pattern with its events."""
    daemon = DaemonClient.find()
    query = {"profile": profile} | ({"state": state} if state else {})
    reply = (
        daemon.get(f"/api/patterns/{number}") if number else daemon.get("/api/patterns", **query)
    )
    if as_json:
        say_json(reply)
        return
    if found := [reply["pattern"]] if number else reply["patterns"]:
        columns = ("id", "name", "runner_profile", "occurrences")
        rows = [[*map(p.get, columns), _standing(p), p["intent_signature"]] for p in found]
        say_table(["ID", "PATTERN", "WHERE", "TIMES", "STATE", "INTENT"], rows)
    else:
        say("No patterns. One appears when an operator does the same three times in 20 minutes.")
    if number:
        say(reply["pattern"]["summary"])
        for event in reply["evidence"]:
            what = event.get("event_type", "")
            say(f"  {event['machine_id']}  {what}  {as_text(event['payload'])}")
        return
    if more := reply["pattern_count"] - len(found):
        say(f"And {more} more.")
    for problem in daemon.get("/api/watcher-profiles")["problems"]:
        say(f"Needs you: {problem}")


@click.command("pattern-accept")
@_number
@click.option("--intent", default="", metavar="INTENT", help="In the place of the suggested one.")
@json_option
def accept_pattern(number: int, intent: str, as_json: bool) -> None:
    """Ask the agent to write a pattern's pipeline."""
    _decide(number, "accept", {"intent_signature": intent}, as_json)


@click.command("pattern-dismiss")
@_number
@json_option
def dismiss_pattern(number: int, as_json: bool) -> None:
    """Never hear of a pattern again."""
    _decide(number, "dismiss", {}, as_json)


@click.command("pattern-reopen")
@_number
@json_option
def reopen_pattern(number: int, as_json: bool) -> None:
    """Take a dismissal back."""
    _decide(number, "reopen", {}, as_json)


@click.command("reactions")
@_profile_option
@click.option("--intent", default="", metavar="INTENT", help="Only this intent's.")
@json_option
def list_reactions(profile: str, intent: str, as_json: bool) -> None:
    """List what was done about the latest events that matched a pipeline's trigger."""
    reply = DaemonClient.find().get("/api/reactions", profile=profile, intent=intent)
    if as_json:
        say_json(reply)
    elif found := reply["reactions"]:
        columns = ("intent_signature", "machine_id", "stage", "state", "args", "detail")
        header = ["INTENT", "MACHINE", "STAGE", "STATE", "ARGUMENTS", "DETAIL"]
        say_table(header, [[*map(reaction.get, columns)] for reaction in found])
    else:
        say("No event has matched a pipeline's trigger.")


def _parsed(text: str | bytes) -> dict[str, Any]:
    try:
        event = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"The event is not valid JSON: {error}.") from None
    if not isinstance(event, dict):
        raise InvalidInputError("The event must be a JSON object.")
    return event


def _decide(number: int, verb: str, body: dict[str, str], as_json: bool) -> None:
    reply = DaemonClient.find().post(f"/api/patterns/{number}/{verb}", body)
    pattern = reply["pattern"]
    if as_json:
        say_json(reply)
    elif pattern["state"] == "accepted":
        say(f"{pattern['name']} is accepted. The agent is asked for {pattern['intent_signature']}.")
    else:
        say(f"{pattern['name']} is {pattern['state']}.")


def _standing(pattern: dict[str, Any]) -> str:
    return str(pattern["progress"].replace("_", " ") or pattern["state"])


COMMANDS: list[click.Command] = [
    *(emit, list_patterns, list_reactions),
    *(accept_pattern, dismiss_pattern, reopen_pattern),
]
