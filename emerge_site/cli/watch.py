"""`emerge watch`, which prints for an agent what waits for it, and the agent's answer."""

import re
import signal
from urllib.parse import quote

import click

from emerge_site.cli.action_lines import as_line, submission
from emerge_site.cli.client import DaemonClient
from emerge_site.cli.printing import json_option, say, say_json
from journal import audiences
from journal.errors import NotFoundError


def _a_name(ctx: click.Context, option: click.Parameter, value: str | None) -> str | None:
    if value is not None and not re.fullmatch(audiences.PROFILE, value):
        raise click.BadParameter("Use 1 to 64 letters, digits, dots, dashes or underscores.")
    return value


@click.command()
@click.option("--local", is_flag=True, help="Only the patterns seen on this machine.")
@click.option("--runner-profile", metavar="P", callback=_a_name, help="Only this runner's events.")
@click.option("--all", "everything", is_flag=True, help="Every event, each single call too.")
@click.option("--name", metavar="NAME", callback=_a_name, help="Keep a place in the log as this.")
@click.option("--actions-only", is_flag=True, help="No news, and no exit on trouble.")
@click.option(
    "--once",
    "once_s",
    metavar="SECONDS",
    type=click.IntRange(1, 86_400),
    help="End after the first lines, or after this long with none.",
)
def watch(
    local: bool,
    runner_profile: str | None,
    everything: bool,
    name: str | None,
    actions_only: bool,
    once_s: int | None,
) -> None:
    """Print queued actions and news for the agent, one line of JSON each, until stopped."""
    from emerge_site.cli.watcher import Watcher

    if local and runner_profile:
        raise click.UsageError("Give --local or --runner-profile, not both.")
    if actions_only and (local or runner_profile or everything):
        raise click.UsageError("--actions-only goes with none of --all, --local, --runner-profile.")
    target = audiences.LOCAL if local else audiences.GLOBAL
    if runner_profile:
        target = audiences.runner_target(runner_profile)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    Watcher(target, name=name, everything=everything, actions_only=actions_only).run(once_s)


@click.command("action-show")
@click.argument("event_id")
def action_show(event_id: str) -> None:
    """Print, as a line of JSON, the actions of a submission that the agent has yet to report on."""
    newest_first = DaemonClient.find().get("/api/actions", event_id=event_id)["actions"]
    actions = [
        action
        for action in reversed(newest_first)
        if action["event_id"] == event_id and action["state"] in ("queued", "delivered")
    ]
    if not actions:
        raise NotFoundError(f"No action of the submission {event_id!r} is left for the agent.")
    click.echo(as_line(submission(actions)))


@click.command("action-done")
@click.argument("action_id")
@click.option("--failed", is_flag=True, help="It could not be done.")
@click.option("--note", default="", metavar="TEXT", help="What happened, for the person who asked.")
@json_option
def action_done(action_id: str, failed: bool, note: str, as_json: bool) -> None:
    """Tell the cockpit what became of an action that `emerge watch` printed."""
    outcome = {"state": "failed" if failed else "applied", "note": note}
    reply = DaemonClient.find().post(f"/api/actions/{quote(action_id, safe='')}/outcome", outcome)
    if as_json:
        say_json(reply)
    else:
        say(f"{action_id} is recorded as {reply['action']['state']}.")
