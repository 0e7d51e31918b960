"""The daemon's life: lock the home, migrate, listen, announce, stop."""

import gc
import hashlib
import logging
import os
import socket
import sys
import threading
from collections.abc import Callable
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError

from emerge_site import credentials, environment, interpreter, shared_home, views
from emerge_site.claude_code.rendering import RenderedPlugin
from emerge_site.data import opening
from emerge_site.home import Address, Home
from emerge_site.server import DaemonServer, Socket
from emerge_site.tls import Tls
from journal import cluster
from journal.cluster import joining
from journal.errors import EmergeError
from journal.signals import daemon_starting, daemon_stopping
from runners import reach

logger = logging.getLogger(__name__)

_LONGEST_STOP_S = 20.0
_ALLOCATIONS_PER_COLLECTION = 10_000
_OPEN_FILES = 8192
_MOST_SEATS = 16
_LOOPBACK_OF_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def serve(
    *,
    bind: str | None,
    port: int | None,
    say: Callable[[str], object],
    link: bool = True,
    tls_cert: Path | None = None,
    tls_key: Path | None = None,
    tls_port: int | None = None,
) -> None:
    """Serve until SIGTERM or SIGINT. None stands for the value in the settings."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    interpreter.parse_one_at_a_time()
    environment.use_our_settings()
    home = Home.from_environment()
    home.prepare()
    if database_url := environment.text("EMERGE_DATABASE_URL"):
        shared_home.settle(home, database_url)
    tls = _tls(tls_cert, tls_key, tls_port)

    def announce(sockets: list[Socket]) -> None:
        host, port = sockets[0]
        offered = reach.Listener(*sockets[-1], tls.certificate if tls else None)
        reach.note_listener(offered)
        address = Address(_LOOPBACK_OF_WILDCARD.get(host, host), port, os.getpid(), views.INSTANCE)
        if seat == 1:
            _refresh_plugin(home, port)
        home.publish(address)
        way_in = f"{address.url}{sign_in_path}" if link else "run `emerge open`"
        secure = f"HTTPS:   {reach.https_url(offered.host, offered.port)}\n" if tls else ""
        say(
            f"Emerge is running at {address.url} (home: {settings.EMERGE_HOME})\n"
            f"MCP:     {address.url}/mcp\n"
            f"{secure}Sign in: {way_in}"
        )

    with home.locked(seats=_MOST_SEATS if settings.EMERGE_REDIS_URL else 1) as seat:
        django.setup()
        _open(home, seat)
        _allow_many_connections()
        from emerge_site.asgi import application

        joining.greet()
        shared_home.refuse_a_copy()
        sign_in_path = credentials.new_sign_in_path() if link else ""
        # What start-up has loaded lives for good, so no collection need look at it again.
        gc.collect()
        gc.freeze()
        # Requests outlive the young collections, and Python would leave tens of MB of them lying:
        # it waits for a quarter as many objects as it last counted. So it counts again.
        gc.collect()
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION, 3, 3)
        DaemonServer(
            application,
            bind=bind or settings.EMERGE_DAEMON_BIND,
            port=settings.EMERGE_PORT if port is None else port,
            tls=tls,
            handle_signals=threading.current_thread() is threading.main_thread(),
            on_bound=_start,
            on_serving=announce,
            on_stopping=_stop,
        ).run()
        opening.close_database()


def _tls(certificate: Path | None, key: Path | None, port: int | None) -> Tls | None:
    certificate, key = certificate or settings.EMERGE_TLS_CERT, key or settings.EMERGE_TLS_KEY
    if not (certificate or key) and port is None:
        return None
    return Tls.load(certificate, key, settings.EMERGE_TLS_PORT if port is None else port)


def _open(home: Home, seat: int) -> None:
    place = hashlib.sha256(os.fsencode(f"{home.path}:{seat}")).hexdigest()
    try:
        joining.enter(f"{socket.gethostname().partition('.')[0][:50]}-{place[:6]}")
        with cluster.Lock("migrating"):
            opening.open_database(home.shared())
            if cluster.is_joined():
                call_command("createcachetable", verbosity=0)
                shared_home.agree_on_the_project()
    except DatabaseError as error:
        raise EmergeError(f"The database cannot be used: {error}") from None


def _refresh_plugin(home: Home, port: int) -> None:
    try:
        RenderedPlugin(home).refresh(port)
    except EmergeError as error:
        logger.warning("The Claude Code plugin was not brought up to date: %s", error)


def _allow_many_connections() -> None:
    """Each stream is an open file, and a shell often allows only 256 or 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _start() -> None:
    try:
        daemon_starting.send(None)
        joining.serve()
    except BaseException:
        # The receivers that did start may hold threads and processes.
        _stop()
        raise


def _stop() -> None:
    watchdog = threading.Timer(_LONGEST_STOP_S, _abandon)
    watchdog.daemon = True
    watchdog.start()
    joining.leave()
    daemon_stopping.send_robust(None)


def _abandon() -> None:
    logger.error("Work was still running %.0f s after the stop; exiting now.", _LONGEST_STOP_S)
    os._exit(1)
