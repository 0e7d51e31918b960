"""The commands that start, find and stop the daemon."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from emerge_site.cli.client import DaemonClient, NotRunningError
from emerge_site.cli.printing import json_option, say, say_json
from emerge_site.home import Home
from journal.errors import EmergeError

if TYPE_CHECKING:
    import psutil

_LONGEST_WAIT_S = 30


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help="0 picks a free one. Default: EMERGE_PORT, or 8789.",
)
@click.option("--bind", metavar="ADDRESS", help="Default: EMERGE_DAEMON_BIND, or 127.0.0.1.")
@click.option(
    "--tls-cert",
    type=Path,
    metavar="FILE",
    help="Serve HTTPS at --bind, and plain HTTP only on 127.0.0.1. Default: EMERGE_TLS_CERT.",
)
@click.option("--tls-key", type=Path, metavar="FILE", help="Its key. Default: EMERGE_TLS_KEY.")
@click.option(
    "--tls-port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help="The port of HTTPS. Default: EMERGE_TLS_PORT, or 8790.",
)
@click.option("--no-link", is_flag=True, help="Print no sign-in link, as when output is logged.")
def serve(
    port: int | None,
    bind: str | None,
    tls_cert: Path | None,
    tls_key: Path | None,
    tls_port: int | None,
    no_link: bool,
) -> None:
    """Run the daemon, and print a link that signs a browser in."""
    from emerge_site import daemon

    daemon.serve(
        bind=bind,
        port=port,
        say=click.echo,
        link=not no_link,
        tls_cert=tls_cert,
        tls_key=tls_key,
        tls_port=tls_port,
    )


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether the daemon is running, and what it holds. Exits with 1 if it is not."""
    try:
        client = DaemonClient.find()
    except NotRunningError as error:
        if as_json:
            say_json({"ok": False, "running": False, "error": str(error)})
        raise
    report = {**client.get("/api/status"), "running": True, "url": client.address.url}
    if as_json:
        say_json(report)
        return
    stages = ", ".join(f"{n} {stage}" for stage, n in report["stage_counts"].items() if n)
    jobs = ", ".join(f"{n} {state}" for state, n in report["job_counts"].items() if n)
    click.echo(f"Emerge {report['version']} is running at {report['url']} (pid {report['pid']})")
    click.echo(f"Home:    {report['home']}")
    if report["daemons"]:
        click.echo(f"Daemons: {', '.join(report['daemons'])}")
    click.echo(f"Intents: {stages or 'none yet'}")
    click.echo(f"Jobs:    {jobs or 'none'}")
    for problem in report["problems"]:
        say(f"Problem: {problem}")


@click.command()
def stop() -> None:
    """Stop this home's daemons on this machine, and wait until they are gone."""
    home = Home.from_environment()
    processes = list(home.daemon_processes())
    for process in processes:
        _end(process)
    click.echo("Emerge has stopped." if processes else f"Emerge is not running on {home.path}.")


def _end(process: "psutil.Process") -> None:
    import psutil

    deadline = time.monotonic() + _LONGEST_WAIT_S
    with suppress(psutil.NoSuchProcess):
        process.terminate()
        # `wait` would not return while the daemon's parent has yet to collect it.
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                raise EmergeError(
                    f"Emerge did not stop within {_LONGEST_WAIT_S} s. "
                    f"End it with `kill -9 {process.pid}`."
                )
            time.sleep(0.02)


@click.command("open")
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@json_option
def open_cockpit(no_browser: bool, as_json: bool) -> None:
    """Print a new one-time sign-in link, and open the cockpit with it."""
    import webbrowser

    reply = DaemonClient.find().post("/api/sign-in-link")
    if as_json:
        say_json(reply)
    else:
        say(reply["link"])
    if not no_browser and not webbrowser.open(reply["link"]):
        click.echo("No browser could be opened. Paste the link into one.", err=True)
