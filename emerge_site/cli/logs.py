"""`emerge logs`: what the coding agents' own logs hold. Each command imports only what it needs."""

import gc
import json
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from emerge_site.cli.printing import json_option, say, say_json, say_table, say_text
from memory.logs.places import HOSTS, Places

if TYPE_CHECKING:
    from emerge_site.cli.client import DaemonClient
    from memory.logs.records import Skipped

Reply = Mapping[str, Any]

_POLL_S, _MOST_NAMED, _PAGE = 0.2, 10, 2**16

home_option = click.option(
    "--home",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Take this folder for your home, and ignore variables such as CODEX_HOME.",
)
_host_option = click.option(
    "--host", "hosts", multiple=True, type=click.Choice(HOSTS), help="Only this one. Repeat it."
)


@click.group()
def logs() -> None:
    """Read what you typed to your coding agents, from their logs."""


@logs.command()
@home_option
@_host_option
@json_option
def messages(home: Path | None, hosts: tuple[str, ...], as_json: bool) -> None:
    """List what you typed, with secrets taken out. It needs no daemon and stores nothing."""
    from memory.logs import history

    skipped = prepare()
    prompts = history.prompts(places_of(home), skipped, hosts or HOSTS)
    if as_json:
        _say_list(
            {"host": p.host, "session": p.session, "date": p.date, "text": p.text} for p in prompts
        )
    else:
        _say_by_session((p.host, p.session, f"[{p.date}] {p.text}") for p in prompts)
    say_skipped(skipped.broken_lines, skipped.long_lines, skipped.unreadable)


@logs.command()
@home_option
@_host_option
@json_option
def tools(home: Path | None, hosts: tuple[str, ...], as_json: bool) -> None:
    """List your agents' tool calls, with secrets taken out. It needs no daemon either."""
    from memory.logs import history, privacy

    skipped = prepare()
    calls: Iterable[Reply] = (
        {
            "host": call.host,
            "session": call.session,
            "name": call.name,
            "input": privacy.redact_json(call.input),
            "ok": call.ok,
            "time": call.time.isoformat(),
            "folder": call.folder,
        }
        for call in history.tool_calls(places_of(home), skipped, hosts or HOSTS)
    )
    if as_json:
        _say_list(calls)
    else:
        _say_by_session((call["host"], call["session"], _line_of(call)) for call in calls)
    say_skipped(skipped.broken_lines, skipped.long_lines, skipped.unreadable)


@logs.command()
@home_option
@click.option("--again", is_flag=True, help="Read every log again, with what you had forgotten.")
@json_option
def ingest(home: Path | None, again: bool, as_json: bool) -> None:
    """Store your new messages in Emerge, where they outlive the logs."""
    from emerge_site.cli.client import DaemonClient

    places = places_of(home)
    body = {"home": str(places.home), "environment": places.overrides, "again": again}
    reply = _ingested(DaemonClient.find(), body)
    (say_json if as_json else _say_result)(reply)


@logs.command()
@json_option
def status(as_json: bool) -> None:
    """Show how many messages Emerge holds, and how the last ingestion went."""
    from emerge_site.cli.client import DaemonClient

    reply = DaemonClient.find().get("/api/logs")
    if as_json:
        say_json(reply)
        return
    if reply["held"]:
        rows = [[held["host"], held["sessions"], held["messages"]] for held in reply["held"]]
        say_table(["HOST", "SESSIONS", "MESSAGES"], rows)
    else:
        say("Emerge holds no messages. `emerge logs ingest` reads them from your agents' logs.")
    if reply["running"]:
        say(f"Reading now: {reply['done']:,} of {count(reply['total'], 'log')}.")
    if last := reply["last"]:
        say(f"Last read: {datetime.fromisoformat(last['finished_at']).astimezone():%Y-%m-%d %H:%M}")
        _say_result(last)


def places_of(home: Path | None) -> Places:
    return Places.of(home, {} if home else os.environ)


def prepare() -> "Skipped":
    """The daemon would take its own token out of a message, so this does too."""
    from emerge_site.home import Home
    from journal.redaction import note_secrets
    from memory.logs.records import Skipped

    note_secrets(filter(None, [Home.from_environment().token()]))
    # What was imported lives to the end, so no collection need look at it.
    gc.freeze()
    return Skipped()


def _ingested(daemon: "DaemonClient", body: Reply) -> Reply:
    # An executor's thread would make Ctrl+C wait for the answer.
    from multiprocessing.pool import ThreadPool

    with ThreadPool(1) as pool, ExitStack() as stack:
        answer = pool.apply_async(daemon.post, ("/api/logs/ingest", body), {"timeout": None})
        answer.wait(_POLL_S)
        bar = None
        while not answer.ready():
            now = daemon.get("/api/logs")
            if now["total"]:
                bar = bar or stack.enter_context(
                    click.progressbar(length=now["total"], label="Reading logs", file=sys.stderr)
                )
                bar.update(now["done"] - bar.pos)
            answer.wait(_POLL_S)
        reply = answer.get()
        if bar and bar.length:
            bar.update(bar.length - bar.pos)
    return reply


def _say_list(items: Iterable[Reply]) -> None:
    """A page at a time, so that the list is never held."""
    page, before = "[", "\n"
    for item in items:
        page += before + json.dumps(item)
        before = ",\n"
        if len(page) > _PAGE:
            sys.stdout.write(page)
            page = ""
    click.echo("[]" if page == "[" else f"{page}\n]")


def _say_by_session(entries: Iterable[tuple[str, str, str]]) -> None:
    last = None
    for host, session, text in entries:
        if (host, session) != last:
            say_text(f"{chr(10) if last else ''}{host} {session}")
            last = host, session
        say_text("  " + "\n    ".join(text.splitlines()))
    if not last:
        say("Found nothing in your agents' logs.")


def _line_of(call: Reply) -> str:
    given = json.dumps(call["input"], ensure_ascii=False)
    return f"[{call['time'][:19]}] {call['name']}{'' if call['ok'] else ' (failed)'} {given}"


def _say_result(result: Reply) -> None:
    say(
        f"Stored {count(result['new_messages'], 'new message')}. "
        f"Found {count(result['logs_found'], 'log')}: "
        f"{result['logs_read']:,} read, {result['logs_unchanged']:,} unchanged."
    )
    causes = {log["path"]: log["cause"] for log in result["unreadable"]}
    say_skipped(result["broken_lines"], result["long_lines"], causes, result["logs_unreadable"])


def say_skipped(broken: int, long: int, causes: Mapping[str, str], unreadable: int = 0) -> None:
    counts = {"broken line": broken, "over-long line": long}
    counts["unreadable log"] = unreadable or len(causes)
    if named := [count(number, noun) for noun, number in counts.items() if number]:
        say(f"Skipped {', '.join(named)}.", err=True)
    for path, cause in [*causes.items()][:_MOST_NAMED]:
        say(f"  {path}: {cause}", err=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


COMMANDS: list[click.Command] = [logs]
