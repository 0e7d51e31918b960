"""The commands that run a pipeline, and decide about its versions and its writes."""

import json
from typing import Any

import click

from emerge_site.cli.client import DaemonClient, NoAnswerError
from emerge_site.cli.printing import as_text, json_option, say, say_json, say_text, say_value
from journal.errors import EmergeError

_MAY_HAVE_RUN = "The pipeline may have run, so check before you repeat a write."

_version_option = click.option(
    "--version", default="", metavar="HASH", help="The start of its hash. Default: the newest."
)
_profile_option = click.option(
    "--target-profile", default="default", metavar="NAME", help="The machine that it runs on."
)


def _pairs(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for name, equals, text in (pair.partition("=") for pair in given):
        if not (name and equals):
            raise click.BadParameter("write it as NAME=VALUE.")
        if name in pairs:
            raise click.BadParameter(f"`{name}` was given twice. Write a list as {name}='[1, 2]'.")
        pairs[name] = text
    return pairs


def _json_object(
    ctx: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, Any]:
    if len(given) > 1:
        raise click.BadParameter("give it once.")
    try:
        value = json.loads(given[0]) if given else {}
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"it is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise click.BadParameter('it must be a JSON object, such as {"region": "west"}.')
    return value


@click.command()
@click.argument("intent")
@click.option(
    "--arg",
    "text_args",
    multiple=True,
    callback=_pairs,
    metavar="NAME=VALUE",
    help="One argument, typed by the pipeline's schema. Repeat it for more.",
)
@click.option(
    "--args", multiple=True, callback=_json_object, metavar="JSON", help="Arguments, as an object."
)
@click.option(
    "--idempotency-key", default="", metavar="KEY", help="A write with one key never runs twice."
)
@_profile_option
@json_option
def run(intent: str, as_json: bool, **request: object) -> None:
    """Run an intent's pipeline in this folder, with no model."""
    client = DaemonClient.find()
    try:
        body = {"intent_signature": intent, **request}
        result = client.post("/api/pipelines/run", body, timeout=None)
    except NoAnswerError as error:
        raise EmergeError(f"{error} {_MAY_HAVE_RUN}") from None
    except KeyboardInterrupt:
        raise EmergeError(f"Interrupted, but the daemon carries on. {_MAY_HAVE_RUN}") from None
    if as_json:
        say_json(result)
    elif result["ok"]:
        _show(result)
    else:
        _show_stderr(result)
    if not result["ok"]:
        raise EmergeError(result["error"])


@click.command()
@click.argument("intent")
@_version_option
@_profile_option
@json_option
def approve(intent: str, as_json: bool, **choice: str) -> None:
    """Activate a pending version, or bring back a suspended or earlier one."""
    reply = _decide("approve", intent, choice)
    if as_json:
        say_json(reply)
        return
    say(f"{_version(reply)} is active, and the intent is {reply['stage']}.")
    if path := reply["py_path"] or reply["yaml_path"]:
        say(path)


@click.command()
@click.argument("intent")
@_version_option
@_profile_option
@json_option
def reject(intent: str, as_json: bool, **choice: str) -> None:
    """Turn a pending version down."""
    reply = _decide("reject", intent, choice)
    if as_json:
        say_json(reply)
    else:
        say(f"{_version(reply)} is rejected.")


@click.command()
@click.argument("intent")
@_profile_option
@json_option
def rollback(intent: str, as_json: bool, **choice: str) -> None:
    """Withdraw the active version, so that the one before it serves again."""
    reply = _decide("rollback", intent, choice)
    if as_json:
        say_json(reply)
        return
    restored = ", ".join(each["version"] for each in reply["restored"])
    now = f"Active again: {restored}." if restored else "There is no earlier one to serve."
    say(f"{_version(reply)} is withdrawn. {now}")
    say(f"To undo this: emerge approve {reply['intent_signature']} --version {reply['version']}")


@click.command()
@click.argument("intent")
@click.option("--run", "run_id", type=click.IntRange(min=1), metavar="ID", help="Default: all.")
@click.option("--note", default="", help="What you found, for the event log.")
@json_option
def resolve(intent: str, as_json: bool, **resolution: object) -> None:
    """Say that you have checked a write of unknown outcome, so that it may run again."""
    reply = _decide("resolve", intent, resolution)
    if as_json:
        say_json(reply)
        return
    for run_id in reply["run_ids"]:
        say(f"Run {run_id} of {reply['intent_signature']} is resolved.")


def _decide(decision: str, intent: str, options: dict[str, Any]) -> dict[str, Any]:
    body = {"intent_signature": intent, **options}
    return DaemonClient.find().post(f"/api/pipelines/{decision}", body)


def _version(reply: dict[str, Any]) -> str:
    return f"Version {reply['version']} of {reply['intent_signature']}"


def _show_stderr(failed: dict[str, Any]) -> None:
    for child in failed.get("children", ()):
        _show_stderr(child["result"])
    say_text(failed.get("stderr", ""), err=True)


def _show(result: dict[str, Any]) -> None:
    """The answer goes to stdout, and what is said about it to stderr."""
    for child in result.get("children", ()):
        _show(child["result"])
    say_text(result.get("stdout", ""))
    say_text(result.get("stderr", ""), err=True)
    for part in ("action_result", "rows"):
        if part in result:
            say_value(result[part])
    facts = [result["verification_state"]]
    if version := result.get("version"):
        facts.append(f"version {version}")
    facts += [f"{name} is always {as_text(v)}" for name, v in result.get("fixed", {}).items()]
    if result.get("replayed"):
        facts.append("not run again: this is the first reply for that key")
    say(f"{result['intent_signature']}: {', '.join(facts)}", err=True)
    for warning in result.get("warnings", ()):
        say(f"Warning: {warning}", err=True)
