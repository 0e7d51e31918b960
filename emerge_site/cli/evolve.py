"""`emerge evolve`: the evolution pipeline, for the project in the current folder."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import click

from emerge_site.cli.client import DaemonClient
from emerge_site.cli.printing import json_option, say, say_json, say_table

Reply = Mapping[str, Any]

_STATUSES = ("pending", "running", "completed", "failed", "dead")
_EVERY, _USUAL_INTERVAL_S = 10**9, 30
# Each option that only qualifies another.
_BELONGS_TO = {
    "max": "enqueue-from-latest",
    "archive": "enqueue",
    "once": "worker",
    "loop": "worker",
    "interval": "loop",
}
_WORK = ("enqueue-from-latest", "enqueue", "worker", "replay", "restore")
_ACTIONS = (*_WORK, "list", "dead-letter", "no-files")


@click.command()
@click.option("--enqueue-from-latest", is_flag=True, help="Queue the newest archive in .agent.")
@click.option("--max", type=click.IntRange(1, 10_000), metavar="N", help="The newest N.")
@click.option("--enqueue", is_flag=True, help="Queue the archive that --archive names.")
@click.option("--archive", metavar="ID")
@click.option("--worker", is_flag=True, help="Try tasks now. The daemon does so by itself too.")
@click.option("--once", is_flag=True, help="One task. This is the default.")
@click.option("--loop", is_flag=True, help="Until Ctrl-C.")
@click.option("--interval", type=click.FloatRange(0.05, 86_400), metavar="S", help="By default 30.")
@click.option(
    "--status", is_flag=False, flag_value="all", type=click.Choice([*_STATUSES, "all"]),
    help="Alone, show the counts. With --list, only the tasks of this status.",
)  # fmt: skip
@click.option("--list", is_flag=True, help="List the tasks.")
@click.option("--replay", metavar="ID", help="Queue a task again, with no tries counted.")
@click.option("--dead-letter", is_flag=True, help="List the tasks that were given up.")
@click.option("--restore", is_flag=True, help="Bring back the notes that went with their files.")
@click.option("--no-files", is_flag=True, help="Stop writing .agent here.")
@json_option
def evolve(as_json: bool, **options: Any) -> None:
    """Turn this project's session archives into notes, and write those to .agent/memory."""
    given = {name.replace("_", "-"): value for name, value in options.items() if value}
    action, client = _action(given), DaemonClient.find()
    # Only looking does not undo --no-files.
    wanted = True if action in _WORK else False if action == "no-files" else None
    if action == "restore":
        client.post("/api/evolve/restore")
    if action in ("status", "no-files", "restore"):
        (say_json if as_json else _say_status)(_write(client, wanted))
    elif "loop" in given:
        _write(client, wanted)
        _loop(client, given.get("interval", _USUAL_INTERVAL_S), as_json)
    else:
        reply = _act(client, action, given)
        status = _write(client, wanted)
        if as_json:
            say_json(reply)
        else:
            _say_tasks(reply, status)
        if action == "worker" and any(t["status"] in ("failed", "dead") for t in reply["tasks"]):
            raise click.exceptions.Exit(1)


def _action(given: Mapping[str, Any]) -> str:
    for option, owner in _BELONGS_TO.items():
        if option in given and owner not in given:
            raise click.UsageError(f"--{option} goes with --{owner}.")
    if "enqueue" in given and "archive" not in given:
        raise click.UsageError("--enqueue needs --archive ID.")
    if "once" in given and "loop" in given:
        raise click.UsageError("Give --once or --loop, not both.")
    chosen = [name for name in _ACTIONS if name in given]
    if "status" in given and chosen != ["list"]:
        chosen.append("status" if given["status"] == "all" else "list")
    if len(chosen) != 1:
        raise click.UsageError(f"Give one of --status, --{', --'.join(_ACTIONS)}.")
    return chosen[0]


def _act(client: DaemonClient, action: str, given: Mapping[str, Any]) -> Reply:
    if action == "worker":
        return client.post("/api/evolve/work")
    if action == "replay":
        return client.post("/api/evolve/replay", {"task_id": given["replay"]})
    if action in ("list", "dead-letter"):
        status = "dead" if action == "dead-letter" else given.get("status", "all")
        only = {"status": status} if status != "all" else {}
        return client.get("/api/evolve/tasks", limit=_EVERY, **only)
    choice = {"archive_id": given.get("archive", ""), "most": given.get("max", 1)}
    return client.post("/api/evolve/enqueue", choice, timeout=None)


def _loop(client: DaemonClient, interval_s: float, as_json: bool) -> None:
    """It hurries no retry, so that a back-off holds. It tells of each task that moves."""
    seen: dict[str, Any] = {}
    with suppress(KeyboardInterrupt):
        while True:
            for task in reversed(client.get("/api/evolve/tasks")["tasks"]):
                if seen.get(task["task_id"]) != (state := (task["status"], task["retry_count"])):
                    seen[task["task_id"]] = state
                    if as_json:
                        say_json(task)
                    else:
                        say(f"{task['task_id']} {task['status']}. {_outcome(task)}")
            time.sleep(interval_s)
            _write(client, None)


def _write(client: DaemonClient, wanted: bool | None) -> Reply:
    return client.post("/api/evolve/files", {"wanted": wanted})


def _say_status(status: Reply) -> None:
    for name in ("tasks", "notes"):
        counts = ", ".join(f"{count:,} {kind}" for kind, count in status[name].items())
        say(f"{name.capitalize()}: {counts}")
    folders = " and ".join(status["files_in"])
    say(f"Files are kept in {folders}." if folders else "No files are written.")
    _say_problems(status)


def _say_tasks(reply: Reply, status: Reply) -> None:
    rows = [
        [task["task_id"], task["status"], task["source_archive"]["archive_id"], _outcome(task)]
        for task in reply["tasks"]
    ]
    if rows:
        say_table(["Task", "Status", "Archive", "Outcome"], rows)
    else:
        counts = ", ".join(f"{n:,} {name}" for name, n in status["tasks"].items() if n)
        say(f"None. This project's tasks: {counts or 'none at all'}.")
    if reply.get("new") == []:
        say("Nothing is new: each archive had its task already.")
    _say_problems(status)


def _say_problems(status: Reply) -> None:
    for problem in status["problems"]:
        say(problem, err=True)
    if count := status["restorable"]:
        say(f"Notes that went with their files: {count:,}. --restore brings them back.", err=True)


def _outcome(task: Reply) -> str:
    if task["status"] == "completed":
        return ", ".join(f"{count} {kind}" for kind, count in task["classification"].items())
    return str(task["errors"][-1]["message"]) if task["errors"] else ""


COMMANDS = [evolve]
