"""The command that moves in from Emerge 0.3."""

import os
import shlex
from collections.abc import Iterable, Iterator
from typing import Any

import click

from emerge_site.cli.client import DaemonClient, current_folder
from emerge_site.cli.printing import json_option, say, say_json

_KNOWN_BY = {
    "hash": "its id has that folder's hash",
    "option": "as you said",
    "earlier import": "as in the last import",
}
_FOUND = {
    "one_run_copy": "0.3's was a copy of one run",
    "missing": "0.3 had none",
}


@click.command("import-legacy")
@click.argument("folder", metavar="DIR")
@click.option(
    "--project",
    "projects",
    multiple=True,
    metavar="[SESSION=]FOLDER",
    help="The project that a session of 0.3 ran in. Give one for each.",
)
@json_option
def import_legacy(folder: str, projects: tuple[str, ...], as_json: bool) -> None:
    """Bring in a home of Emerge 0.3. Nothing from it runs until you approve that."""
    body = {"folder": _full(folder), "projects": [_choice(text) for text in projects]}
    report = DaemonClient.find().post("/api/legacy/import", body, timeout=None)
    if as_json:
        say_json(report)
        return
    say(report["summary"])
    _section("Intents", _about_intents(report["intents"]))
    _section("Projects", map(_about_session, report["sessions"]))
    _section("Waiting for your approval", _waiting(report))
    _section("Not offered", _refused(report["pipelines"]))
    _section("Files", _about_files(report))
    _section("Settings", report["settings"])
    _section("Problems", report["problems"])
    _section("Next", _next_steps(report))


def _full(path: str) -> str:
    # Links stay as they were typed, since 0.3 may have hashed the path that way.
    return os.path.normpath(current_folder() / os.path.expanduser(path))  # noqa: PTH111


def _choice(text: str) -> dict[str, str]:
    session, named, folder = text.partition("=")
    if named and os.sep not in session and not os.path.isdir(text):  # noqa: PTH112
        return {"session": session, "folder": _full(folder)}
    return {"folder": _full(text)}


def _section(title: str, lines: Iterable[str]) -> None:
    if found := list(lines):
        click.secho(f"\n{title}", bold=True)
        for line in found:
            say(f"  {line}")


def _about_intents(tally: dict[str, Any]) -> Iterator[str]:
    if tally["updated"]:
        yield f"Brought up to date: {tally['updated']:,}"
    if tally["already_here"]:
        yield f"Unchanged since the last import: {tally['already_here']:,}"
    if tally["kept"]:
        yield f"These keep the record that they have here: {', '.join(tally['kept'])}"
    if tally["lowered"]:
        yield f"Stable with no pipeline, so now in canary: {', '.join(tally['lowered'])}"


def _about_session(line: dict[str, Any]) -> str:
    where = "an unknown project"
    if line["project"]:
        where = f"{line['project']} ({_KNOWN_BY[line['known_by']]})"
    return f"{line['session']}: {line['runs']:,} run{'s' * (line['runs'] != 1)} in {where}"


def _waiting(report: dict[str, Any]) -> Iterator[str]:
    for line in report["pipelines"]:
        if line["state"] == "pending" and line["found"] != "pipeline":
            why = line["reason"] if line["found"] == "unusable" else f"{_FOUND[line['found']]}."
            where = line["project"] or f"{line['session']}, to run in any project"
            yield f"{line['intent_signature']}: learned from its runs in {where}. {why}"
        elif line["state"] == "pending":
            yield f"{line['intent_signature']}: as it was in 0.3. {line['reason']}".rstrip()
    for line in report["files"]:
        if line["outcome"] == "held":
            yield f"{line['connector']}/{line['name']}"


def _refused(pipelines: list[dict[str, Any]]) -> Iterator[str]:
    for line in pipelines:
        if line["state"] == "none":
            yield f"{line['intent_signature']}: {line['reason']}"
            if line["path"]:
                yield f"  {line['path']}"


def _about_files(report: dict[str, Any]) -> Iterator[str]:
    for line in report["files"]:
        if line["outcome"] != "held":
            outcome = line["outcome"].replace("_", " ")
            yield f"{line['connector']}/{line['name']}: {outcome}. {line['reason']}".rstrip()
    if report["backups"]:
        yield f"Each file that was moved or replaced has a copy in {report['backups']}"


def _next_steps(report: dict[str, Any]) -> Iterator[str]:
    if unplaced := [line["session"] for line in report["sessions"] if not line["project"]]:
        options = [word for name in unplaced for word in ("--project", f"{name}=FOLDER")]
        yield "To tie what a session's runs teach to one project, name it before you approve:"
        yield f"  {shlex.join(['emerge', 'import-legacy', report['folder'], *options])}"
    waiting = {line["connector"] for line in report["files"] if line["outcome"] == "held"}
    for line in report["pipelines"]:
        if line["state"] == "pending":
            waiting.add(line["intent_signature"].partition(".")[0])
    for name in sorted(waiting):
        yield f"Read what waits in the cockpit, at /connectors/{name}#waiting, or approve it all:"
        yield f"  emerge connector-approve --connector {name}"
    if report["hub_command"]:
        yield "Join the hub that 0.3 used:"
        yield f"  {report['hub_command']}"


COMMANDS: list[click.Command] = [import_legacy]
