"""Backing a home up, and restoring it. Neither goes through the daemon."""

from dataclasses import asdict
from pathlib import Path

import click

from emerge_site import environment
from emerge_site.cli.printing import json_option, say, say_json
from emerge_site.home import Home

_NAMES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}


@click.command()
@click.argument("file", type=Path)
@click.option("--overwrite", is_flag=True, help="Replace an earlier backup of that name.")
@json_option
def backup(file: Path, overwrite: bool, as_json: bool) -> None:
    """Save the database and the home's files in one zip. The daemon may be running."""
    environment.use_our_settings()
    from emerge_site.data import backups

    saved = backups.back_up(Home.from_environment().shared(), file.absolute(), overwrite=overwrite)
    if as_json:
        say_json({"ok": True, **asdict(saved)})
        return
    for reason in saved.left_out:
        say(f"Left out: {reason}.", err=True)
    size = f"{saved.bytes / 1e6:,.1f} MB" if saved.bytes >= 1e6 else f"{saved.bytes / 1e3:.0f} kB"
    say(
        f"Saved {saved.rows:,} rows from {_NAMES[saved.database]} and {saved.files:,} files in "
        f"{saved.file} ({size}). It holds secrets, so keep it private."
    )


@click.command()
@click.argument("file", type=Path)
@json_option
def restore(file: Path, as_json: bool) -> None:
    """Put a backup in place, and set aside what was there. Stop the daemon first.

    It goes into PostgreSQL if EMERGE_DATABASE_URL is set, and otherwise into SQLite.
    """
    environment.use_our_settings()
    import django

    django.setup()
    from emerge_site.data import restoring

    done = restoring.restore(Home.from_environment().shared(), file.absolute())
    if as_json:
        say_json({"ok": True, **asdict(done)})
        return
    say(
        f"Restored {done.rows:,} rows into {_NAMES[done.database]} and {done.files:,} files into "
        f"{done.home}, as of {done.made_at}."
    )
    say("Writes since then are forgotten with their idempotency keys: a repeat would run again.")
    if done.set_aside:
        say(f"What was there is now in {done.set_aside}.")
        say("Delete that once you are sure: `emerge profile forget` does not reach it.")
    say("Start the daemon with `emerge serve`.")


COMMANDS = [backup, restore]
