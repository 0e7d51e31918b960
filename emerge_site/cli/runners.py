"""The commands that add, list, update and revoke runners."""

from datetime import UTC, datetime
from typing import Any

import click

from emerge_site.cli.client import DaemonClient
from emerge_site.cli.printing import json_option, say, say_json, say_table, say_text
from journal.errors import EmergeError

_pretty_option = click.option("--pretty", is_flag=True, hidden=True, expose_value=False)
_NONE_YET = "There are no runners. `emerge runner-install-url` gives the line that adds one."


@click.command("runner-install-url")
@click.option("--target-profile", default="", metavar="PROFILE", help="Default: its host name.")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="A capability. Repeat for more.")
@click.option(
    "--minutes",
    type=click.IntRange(1, 7 * 24 * 60),
    metavar="N",
    help="How long the line works. Default: 30.",
)
@_pretty_option
@json_option
def install_url(
    target_profile: str, tags: tuple[str, ...], minutes: int | None, as_json: bool
) -> None:
    """Print the line that makes one machine a runner, for bash and for PowerShell."""
    lifetime = {"expires_in_s": 60 * minutes} if minutes else {}
    body = {"profile": target_profile, "tags": tags, **lifetime}
    reply = DaemonClient.find().post("/api/runners/enrolments", body)
    if as_json:
        say_json(reply)
        return
    until = datetime.fromtimestamp(reply["expires_at_ms"] / 1000, UTC).astimezone()
    say_text(
        f"Paste one of these on the new machine. It works for one, until {until:%a %H:%M %Z}.\n\n"
        f"Linux and macOS:\n{reply['bash']}\n\nWindows PowerShell:\n{reply['powershell']}"
    )
    for warning in reply["warnings"]:
        say_text(f"\nWarning: {warning}", err=True)


@click.command("runner-status")
@_pretty_option
@json_option
def status(as_json: bool) -> None:
    """List the runners, and say which are online."""
    reply = DaemonClient.find().get("/api/runners")
    if as_json:
        say_json(reply)
        return
    runners = reply["runners"]
    if runners:
        header = ["RUNNER", "PROFILE", "STATE", "MACHINE", "TAGS", "VERSION"]
        say_table(header, [_row(runner, reply["build"]) for runner in runners])
    else:
        say(_NONE_YET)
    for runner in runners:
        for problem in filter(None, [runner["error"], *runner["problems"]]):
            say(f"Problem on {runner['runner_id']}: {problem}")
    for problem in reply["problems"]:
        say(f"Problem: {problem}")


@click.command("runner-logs")
@click.argument("runner")
@click.option("-n", "--lines", type=click.IntRange(1, 2000), default=100, metavar="N")
@json_option
def logs(runner: str, lines: int, as_json: bool) -> None:
    """Print the end of a runner's log. RUNNER is its id, or its profile."""
    reply = DaemonClient.find().get("/api/runners/logs", runner=runner, lines=lines)
    if as_json:
        say_json(reply)
    else:
        say_text(reply["text"])


@click.command("runner-deploy")
@click.option("--target-profile", default="", metavar="PROFILE", help="A profile or a runner id.")
@click.option("--all", "everyone", is_flag=True, help="Every runner.")
@click.option(
    "--wait",
    type=click.IntRange(0, 3600),
    default=30,
    metavar="SECONDS",
    help="How long to wait for them to come back. Default: 30.",
)
@_pretty_option
@json_option
def deploy(target_profile: str, everyone: bool, wait: int, as_json: bool) -> None:
    """Update runners to this daemon's release. Exits with 1 unless all of them run it."""
    if everyone == bool(target_profile):
        raise click.UsageError("Give either --target-profile or --all.")
    body = {"runner": target_profile, "all": everyone, "wait_s": wait}
    reply = DaemonClient.find().post("/api/runners/deploy", body, timeout=None)
    if as_json:
        say_json({**reply, "ok": reply["complete"]})
    elif reply["runners"]:
        rows = [[one["runner_id"], one["state"], one["detail"]] for one in reply["runners"]]
        say_table(["RUNNER", "RESULT", "DETAIL"], rows)
    else:
        say(_NONE_YET)
    if not reply["complete"]:
        raise EmergeError(f"Not every runner is online with the build {reply['build']}.")


@click.command("runner-revoke")
@click.argument("runner", required=False)
@click.option("--target-profile", metavar="PROFILE", help="The same as RUNNER.")
@json_option
def revoke(runner: str | None, target_profile: str | None, as_json: bool) -> None:
    """End a runner's token for good. RUNNER is its id, or a profile that only it has."""
    if bool(runner) == bool(target_profile):
        raise click.UsageError("Name one runner.")
    reply = DaemonClient.find().post("/api/runners/revoke", {"runner": runner or target_profile})
    if as_json:
        say_json(reply)
    else:
        say(f"{reply['runner_id']} is revoked. Its files stay until it is uninstalled there.")


def _row(runner: dict[str, Any], build: str) -> list[str]:
    state = "offline" if not runner["connected"] else "busy" if runner["busy"] else "online"
    outdated = " (other build)" if runner["build"] not in ("", build) else ""
    return [
        runner["runner_id"],
        runner["runner_profile"],
        state,
        runner["url"] or runner["hostname"],
        ",".join(runner["tags"]),
        runner["version"] + outdated,
    ]


COMMANDS: list[click.Command] = [install_url, status, logs, deploy, revoke]
