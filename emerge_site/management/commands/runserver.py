import os
from typing import Any

import click
from django.conf import settings
from django.core.management.commands import runserver
from django.utils import autoreload

from emerge_site import daemon, environment
from journal.errors import EmergeError


class Command(runserver.Command):
    """Django's own development server would serve every page with no access control."""

    help = "Runs the daemon as `emerge serve` does, and restarts it when its code changes."

    # Django's `handle` sets these.
    addr: str
    port: str

    def handle(self, *args: Any, **options: Any) -> None:
        self.default_addr = settings.EMERGE_DAEMON_BIND
        self.default_port = str(settings.EMERGE_PORT)
        # The reloader's child takes this environment for the user's own.
        os.environ.pop("TZ", None)
        os.environ.update(environment.AT_START)
        super().handle(*args, **options)

    def inner_run(self, *args: Any, **options: Any) -> None:
        autoreload.raise_last_exception()
        try:
            daemon.serve(bind=self.addr, port=int(self.port), say=click.echo)
        except EmergeError as error:
            click.echo(f"Error: {error}", err=True)
            # Under the reloader this is not the main thread, which alone can exit normally.
            os._exit(1)
