"""The command that shows the whole loop on a scratch daemon."""

import contextlib
import shlex
import shutil
import signal
import sys
from pathlib import Path

import click

from emerge_site.cli.printing import say
from journal.errors import EmergeError


@click.command()
@click.option("--exit", "finish", is_flag=True, help="Finish, and do not leave the cockpit open.")
def demo(finish: bool) -> None:
    """Watch a scratch daemon learn a read and a write. Your own home is left alone."""
    from emerge_site.demo import scratch

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    say("Starting a scratch daemon, with a small shop's database.")
    with scratch.daemon() as running:
        from emerge_site.demo import agent, story

        with agent.connected_to(running.client) as connected:
            story.Story(running, connected).tell()
        if not finish:
            link = running.client.post("/api/sign-in-link")["link"]
            with contextlib.suppress(KeyboardInterrupt):
                click.secho("\nThe cockpit is open until you press Ctrl-C\n", bold=True)
                say(f"  Sign in: {link}")
                click.echo("\n  Or, in another terminal:")
                say(f"    export EMERGE_HOME={shlex.quote(str(running.client.home.path))}")
                say(f"    cd {shlex.quote(str(running.project))}")
                say(f"    {_program()} intents")
                say(f"    {_program()} run {story.REFUNDS.signature} --arg customer=alice")
                if code := running.process.wait():
                    raise EmergeError(f"The demo's daemon ended with the code {code}.")
    click.echo("\nThe scratch daemon and its files are gone.")


def _program() -> str:
    """After `make demo`, the command is in a virtual environment that no shell has on its PATH."""
    own = Path(sys.executable).with_name("emerge")
    found = shutil.which("emerge")
    if not own.exists() or (found and own.samefile(found)):
        return "emerge"
    return shlex.quote(str(own))
