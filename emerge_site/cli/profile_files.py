"""The commands of `emerge profile` that deal in files: install, verify, card and import."""

import os
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from emerge_site import environment
from emerge_site.cli.client import DaemonClient, current_folder
from emerge_site.cli.printing import F, json_option, say, say_json, say_table, say_text
from journal.errors import ConflictError, EmergeError, InvalidInputError, NotFoundError

Reply = Mapping[str, Any]

# Read here, since the daemon may have been started with another environment.
_IN_HOME = {
    "claude": ("CLAUDE_CONFIG_DIR", "~/.claude"),
    "codex": ("CODEX_HOME", "~/.codex"),
    "opencode": ("XDG_CONFIG_HOME", "~/.config"),
}
_TARGETS = click.Choice(["claude", "codex", "cursor", "agents", "gemini", "opencode"])
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_LARGEST = 2**20
_CARD_MARK = b'<meta name="generator" content="emerge profile card">'


def _target_options(command: F) -> F:
    for option in (
        click.option("--yes", is_flag=True, help="Also what Emerge did not write, with a backup."),
        click.option("--repo", type=click.Path(file_okay=False), help="By default, this project."),
        click.option("--target", type=_TARGETS, required=True),
    ):
        command = option(command)
    return json_option(command)


@click.command()
@click.option("--remove", is_flag=True, help="Uninstall it.")
@_target_options
def install(remove: bool, as_json: bool, **where: Any) -> None:
    """Write the profile into an agent's own file, and keep it current there."""
    if remove:
        click.get_current_context().invoke(uninstall, as_json=as_json, **where)
        return
    reply = _send("install", **where)
    if as_json:
        say_json(reply)
        return
    rules = f"{reply['rules']} rule{'' if reply['rules'] == 1 else 's'}"
    _say_outcome(reply, f"Installed {rules} in" if reply["changed"] else "Already current:")
    if reply["left_out"]:
        say(f"{reply['left_out']} more did not fit.")
    for warning in reply["warnings"]:
        say(f"Warning: {warning}", err=True)


@click.command()
@_target_options
def uninstall(as_json: bool, **where: Any) -> None:
    """Take the profile out of an agent's file, and leave that as it was."""
    reply = _send("uninstall", **where)
    if as_json:
        say_json(reply)
        return
    _say_outcome(reply, "Removed the profile from" if reply["changed"] else "No profile block in")
    if reply["restored"]:
        say("What it had replaced is back.")


@click.command()
@json_option
def installed(as_json: bool) -> None:
    """List the installed copies, and say which are stale."""
    reply = DaemonClient.find().get("/api/profile/installed")
    if as_json:
        say_json(reply)
    elif copies := reply["installed"]:
        rows = [[copy["target"], copy["state"], copy["path"], copy["reason"]] for copy in copies]
        say_table(["Target", "State", "File", ""], rows)
    else:
        say("It is installed nowhere. Run `emerge profile install --target TARGET`.")


@click.command()
@click.argument("file", type=_FILE, required=False)
@click.option("--min-words", type=click.IntRange(1), default=4, show_default=True)
@json_option
def verify(file: Path | None, min_words: int, as_json: bool) -> None:
    """Check the profile and its copies, or else that you typed each quote in FILE."""
    if file is None:
        reply = DaemonClient.find().get("/api/profile/verify")
    else:
        try:
            body = {"file": _document(file), "min_words": min_words}
            reply = DaemonClient.find().post("/api/profile/verify", body, timeout=None)
        except EmergeError as error:
            # Exit 1 is kept for a quote that was looked for and not found.
            raise click.UsageError(str(error)) from None
    (say_json if as_json else _say_quotes if file else _say_verdict)(reply)
    if not reply["ok"]:
        click.get_current_context().exit(1)


@click.command()
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Write it as a page.")
@json_option
def card(html: Path | None, as_json: bool) -> None:
    """Show your profile in a few lines that hold no quote."""
    reply = DaemonClient.find().get("/api/profile/card")
    page = reply.pop("html")
    if html:
        _write_card(html, page)
    if as_json:
        say_json(reply | ({"path": str(html.absolute())} if html else {}))
        return
    click.secho(reply["archetype"], bold=True)
    say_text(f"{reply['basis']}\n\n")
    for number, law in enumerate(reply["laws"], 1):
        lines = textwrap.wrap(f"{number}. {law['text']}", 76, subsequent_indent="   ")
        say_text("\n".join([*lines, f"   {law['count']}"]))
    if reply["truth"]:
        say_text(f"\n{reply['truth']}")
    if html:
        say_text(f"\nWrote {html}")


@click.command("import")
@click.argument("files", type=_FILE, nargs=-1, required=True, metavar="FILE...")
@json_option
def import_files(files: tuple[Path, ...], as_json: bool) -> None:
    """Put the rules of a you.md, or of any Markdown list, up for your review."""
    body = {"files": [_document(file) for file in files]}
    reply = DaemonClient.find().post("/api/profile/import", body, timeout=None)
    if as_json:
        say_json(reply)
        return
    for rule in reply["added"]:
        say(f"{rule['rule_id']}  {rule['domain']}: {rule['text']}")
    for rule in reply["known"]:
        say(f"{rule['path']}, line {rule['line']}: {rule['rule_id']} stays {rule['status']}.")
    for skipped in reply["skipped"]:
        say(f"{skipped['path']}, line {skipped['line']}: skipped. {skipped['reason']}")
    say(", ".join(f"{len(reply[name])} {name}" for name in ("added", "known", "skipped")) + ".")
    if reply["added"]:
        say("None is served until you approve it. See `emerge profile queue`.")


def _send(action: str, *, target: str, repo: str | None, yes: bool) -> Reply:
    if target not in _IN_HOME:
        folder = "" if repo is None else os.path.realpath(current_folder() / repo)
    elif repo is None:
        variable, default = _IN_HOME[target]
        folder = str(environment.path(variable, Path(default)))
    else:
        raise click.UsageError(f"The target {target} is in your home, so it takes no --repo.")
    body = {"target": target, "folder": folder, "yes": yes}
    return DaemonClient.find().post(f"/api/profile/{action}", body)


def _document(file: Path) -> dict[str, str]:
    try:
        with file.open("rb") as stream:
            data = stream.read(_LARGEST + 1)
        if len(data) > _LARGEST:
            raise InvalidInputError(f"{file} is over 1 MiB, which no profile is.")
        return {"path": click.format_filename(file.absolute()), "text": data.decode()}
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidInputError(f"{file}, line {line}: not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise NotFoundError(f"{file} cannot be read: {error.strerror}.") from None


def _write_card(file: Path, page: str) -> None:
    try:
        if file.is_file() and (old := file.read_bytes()) and _CARD_MARK not in old:
            raise ConflictError(f"{file} is not a card, so it is left alone. Name another file.")
        file.write_bytes(page.encode())
    except OSError as error:
        raise EmergeError(f"{file} cannot be written: {error.strerror}.") from None


def _say_outcome(reply: Reply, what: str) -> None:
    link = f" (which is {reply['file']})" if reply["file"] != reply["path"] else ""
    say(f"{what} {reply['path']}{link}")
    if reply["backup"]:
        say(f"The file as it was is kept in {reply['backup']}")


def _say_verdict(reply: Reply) -> None:
    for fault in reply["faults"]:
        say(f"{fault['check'].capitalize()} {fault['subject']}: {fault['problem']}")
    say(
        f"Generations: {reply['generations']}. Served rules: {reply['rules']}. "
        f"Quotes that stand: {reply['quotes']}. Installed copies: {reply['copies']}."
    )
    if reply["quotes_not_held"]:
        say(f"Quotes whose message is not held here: {reply['quotes_not_held']}.")
    say(f"Faults: {len(reply['faults']) or 'none'}.")


def _say_quotes(reply: Reply) -> None:
    if not (quotes := reply["quotes"]):
        say("It has no quote that is long enough to check.")
        return
    rows = [[quote[name] for name in ("line", "support", "sessions", "text")] for quote in quotes]
    say_table(["Line", "Support", "Sessions", "Quote"], rows)
    say(f"Found {sum(bool(quote['sessions']) for quote in quotes)} of {len(quotes)}.")


COMMANDS: list[click.Command] = [install, uninstall, installed, verify, card, import_files]
