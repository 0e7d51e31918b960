"""`emerge plugin persona`. The daemon words the subagent, and this writes its file."""

import hashlib
import os
import re
from pathlib import Path

import click

from emerge_site import environment
from emerge_site.cli.client import DaemonClient
from emerge_site.cli.printing import json_option, say, say_json
from journal.errors import ConflictError, EmergeError, NotFoundError
from policy.signatures import CONNECTOR

_OPENING = b"---\n"
_SEAL = re.compile(rb"# Written by `emerge plugin persona`\. Checksum: (\w+)\n")


@click.command()
@click.argument("connector")
@click.option("--user", is_flag=True, help="For all your projects, and not only this one.")
@click.option("--out", default="", metavar="PATH", help="A file ending in .md, or else a folder.")
@click.option("--no-examples", is_flag=True, help="Leave out recorded arguments and results.")
@click.option("--overwrite", is_flag=True, help="Replace a file that a person made or edited.")
@json_option
def persona(
    connector: str, user: bool, out: str, no_examples: bool, overwrite: bool, as_json: bool
) -> None:
    """Write a subagent that does a connector's work through its stable pipelines."""
    if user and out:
        raise click.UsageError("Give --user or --out, not both.")
    if not CONNECTOR.fullmatch(connector.lower()):
        raise NotFoundError(f"{connector!r} is not a connector. `emerge connectors` lists them.")
    route = f"/api/connectors/{connector}/persona"
    reply = DaemonClient.find().get(route, examples=int(not no_examples))
    path = _destination(f"{reply['name']}.md", user, out)
    _write(path, reply.pop("text").encode(), overwrite)
    if user and not reply["portable"]:
        reply["warnings"].append(
            "Some of its pipelines belong to this project, and are refused in any other."
        )
    if as_json:
        say_json(reply | {"path": str(path)})
        return
    say(f"Wrote the subagent {reply['name']} to {path}")
    if reply["examples"]:
        say("It quotes real arguments and results, so read it before you share it.")
    for warning in reply["warnings"]:
        say(f"Warning: {warning}", err=True)


def _destination(filename: str, user: bool, out: str) -> Path:
    if out:
        # Claude Code loads no other kind of file.
        return Path.cwd() / (out if out.endswith(".md") else Path(out, filename))
    if user:
        return environment.path("CLAUDE_CONFIG_DIR", Path("~/.claude")) / "agents" / filename
    return Path.cwd() / ".claude/agents" / filename


def _write(path: Path, text: bytes, overwrite: bool) -> None:
    seal = f"# Written by `emerge plugin persona`. Checksum: {_checksum(text)}\n".encode()
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{os.urandom(4).hex()}.part")
    try:
        if target.exists() and not target.is_file():
            raise ConflictError(f"{path} is not a regular file. Name another with --out.")
        if target.exists() and not overwrite and not _is_untouched(target.read_bytes()):
            raise ConflictError(
                f"{path} was made or edited by a person, so it is left alone. "
                "Give --overwrite to replace it, or --out to write elsewhere."
            )
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(_OPENING + seal + text.removeprefix(_OPENING))
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except FileExistsError as error:
        raise EmergeError(f"{path} cannot be written: {error.filename} is no folder.") from None
    except OSError as error:
        raise EmergeError(f"{path} cannot be written: {error.strerror}.") from None


def _is_untouched(content: bytes) -> bool:
    # Git may have changed its line ends, which is no edit.
    content = content.replace(b"\r\n", b"\n")
    seal = _SEAL.search(content)
    return seal is not None and seal[1].decode() == _checksum(content.replace(seal[0], b"", 1))


def _checksum(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:16]
