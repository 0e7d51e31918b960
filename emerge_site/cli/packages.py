"""The commands that export and import a connector, and approve what has arrived in one."""

import contextlib
import os
import zipfile
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from emerge_site.cli.client import DaemonClient, current_folder
from emerge_site.cli.printing import json_option, say, say_json, say_table, say_text
from journal.errors import ConflictError, EmergeError

_FILE = click.Path(dir_okay=False, path_type=Path)
_connector_option = click.option("--connector", required=True, metavar="NAME")
_expect_option = click.option(
    "--expect", default="", metavar="STAMP", help="Do exactly what that preview showed, or nothing."
)
_GROUPS = [
    ("Takes effect at once", ("added", "replaced")),
    ("Waits for approval", ("pending", "held")),
    ("Here already", ("unchanged",)),
]


@click.command("connector-export")
@_connector_option
@click.option("--out", required=True, type=_FILE, help="A new file, or a package to replace.")
@json_option
def export_connector(connector: str, out: Path, as_json: bool) -> None:
    """Pack a connector into a zip, without its dotfiles and secrets."""
    out = current_folder() / _expanded(out)
    _check_it_is_free(out)
    client = DaemonClient.find()
    reply = client.post("/api/packages/export", {"connector": connector}, timeout=None)
    _save(out, client.download(reply.pop("download")))
    if as_json:
        say_json(reply | {"path": str(out)})
        return
    counts = [_counted(len(reply[f"{kind}s"]), kind) for kind in ("pipeline", "composite", "file")]
    say(f"Exported {reply['connector']} to {out}: {', '.join(counts)}.")
    _say_list("Left out", reply["left_out"])
    _say_list("Worth a look", reply["warnings"])


@click.command("connector-import")
@click.option("--pkg", required=True, type=_FILE, help="The zip to import.")
@click.option("--overwrite", is_flag=True, help="Import into a connector that is here already.")
@click.option("--preview", "--dry-run", is_flag=True, help="Say what it would do, and do nothing.")
@_expect_option
@json_option
def import_connector(pkg: Path, overwrite: bool, preview: bool, expect: str, as_json: bool) -> None:
    """Import a package, all or nothing. Whatever could run waits for approval."""
    client = DaemonClient.find()
    try:
        file = _expanded(pkg).open("rb")
    except OSError as error:
        raise EmergeError(f"{pkg} cannot be read: {error.strerror}.") from None
    with file:
        route = "preview" if preview else "import"
        reply = client.upload(f"/api/packages/{route}", file, overwrite=overwrite, expect=expect)
    if as_json:
        say_json(reply)
        return
    name, arrivals = reply["connector"], reply["arrivals"]
    say(f"A preview of {name}. Nothing has changed." if preview else f"Imported {name}.")
    for title, outcomes in _GROUPS:
        _say_list(title, [each for each in arrivals if each["outcome"] in outcomes])
    _say_list("Left out", reply["left_out"])
    if preview:
        flag = " --overwrite" * reply["exists"]
        say(f"To import exactly this, in place of --preview give:{flag} --expect {reply['stamp']}")
    elif any(each["outcome"] in ("pending", "held") for each in arrivals):
        say(f"Read what waits at {client.address.url}/connectors/{name}#waiting")
        say(f"Once you have, to approve it all: emerge connector-approve --connector {name}")


@click.command("connector-approve")
@_connector_option
@click.option("--file", metavar="PATH", help="Only this held file, by its path in the connector.")
@click.option("--reject", is_flag=True, help="Set that file aside instead.")
@click.option("--preview", "--dry-run", is_flag=True, help="List what waits, or print that file.")
@_expect_option
@json_option
def approve_connector(
    connector: str, file: str | None, reject: bool, preview: bool, expect: str, as_json: bool
) -> None:
    """Approve a connector's pending versions and held files. Suspended versions stay so."""
    if reject and file is None:
        raise click.UsageError("--reject needs --file. `emerge reject INTENT` rejects a version.")
    client, route = DaemonClient.find(), f"/api/connectors/{quote(os.fsencode(connector), safe='')}"
    if file is None:
        shown = client.get(f"{route}/waiting")
    else:
        shown = client.get(f"{route}/held", file=file)
        shown["stamp"] = shown["key"]
    if expect and expect != shown["stamp"]:
        raise ConflictError("Nothing was done: what waits has changed since that preview.")
    if preview:
        (say_json if as_json else _say_waiting)(shown)
    elif file is None:
        keys = [each["key"] for each in shown["waiting"]]
        _say_approved(client.post(f"{route}/approve", {"keys": keys}, timeout=None), as_json)
    else:
        decision = "reject" if reject else "approve"
        reply = client.post(f"{route}/decide", {"key": shown["key"], "decision": decision})
        if as_json:
            say_json(reply)
        else:
            say(f"{reply['name']} is {'set aside' if reject else 'in use now'}.")


def _say_waiting(shown: dict[str, Any]) -> None:
    if "text" in shown:
        not_text = f"Its {shown['size']:,} bytes cannot be shown as text."
        say_text(not_text if shown["text"] is None else shown["text"])
    elif shown["waiting"]:
        fields = ("kind", "name", "digest", "origin")
        rows = [[each[field] for field in fields] for each in shown["waiting"]]
        say_table(["KIND", "NAME", "HASH", "FROM"], rows)
        _say_findings("Findings", shown["findings"])
    else:
        say(f"Nothing waits for approval in {shown['connector']}.")
        return
    say(f"To approve exactly this, in place of --preview give: --expect {shown['stamp']}", err=True)


def _say_approved(reply: dict[str, Any], as_json: bool) -> None:
    if as_json:
        say_json(reply)
    elif names := [*reply["files"], *reply["versions"]]:
        _say_list("Approved", [{"name": name} for name in names])
        _say_findings(
            "Findings about them (`emerge rollback INTENT` undoes one)", reply["findings"]
        )
    elif not reply["problems"]:
        say("Nothing was waiting for approval.")
    if reply["unseen"] and not as_json:
        say(f"Arrived meanwhile, and not approved: {reply['unseen']:,}")
    if reply["problems"]:
        raise EmergeError(" ".join(["Some still wait.", *reply["problems"]]))


def _say_findings(title: str, findings: list[dict[str, Any]]) -> None:
    _say_list(title, [{"name": ", ".join(each["names"]), "why": each["text"]} for each in findings])


def _say_list(title: str, entries: list[dict[str, Any]]) -> None:
    if entries:
        say(f"{title} ({len(entries):,}):")
    for entry in entries:
        remark = entry.get("why") or entry.get("detail")
        say(f"  {entry['name']}: {remark}" if remark else f"  {entry['name']}")
        for finding in entry.get("findings", ()):
            say(f"    {finding}")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _expanded(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        # As in a shell, `~name` is a plain name where there is no such user.
        return path


def _check_it_is_free(path: Path) -> None:
    try:
        if not path.parent.is_dir():
            raise EmergeError(f"There is no folder {path.parent}.")
        if path.exists() and not (path.is_file() and _is_replaceable(path)):
            raise EmergeError(f"{path} is there already, and is no package. Give another --out.")
    except OSError as error:
        raise EmergeError(f"{path} cannot be written: {error.strerror}.") from None


def _is_replaceable(path: Path) -> bool:
    """Whether it is an earlier package, or empty, as mktemp leaves it."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return path.stat().st_size == 0
    return "manifest.json" in names and any(name.startswith("connectors/") for name in names)


def _save(path: Path, data: bytes) -> None:
    """An earlier file of that name stays whole until the new one is."""
    draft = path.with_name(f".{os.urandom(4).hex()}.part")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    except OSError as error:
        raise EmergeError(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


COMMANDS: list[click.Command] = [export_connector, import_connector, approve_connector]
