"""Exchanging a code for a token, with the daemon that this home belongs to and no other."""

from __future__ import annotations

import contextlib
import hashlib
import os
import socket
import uuid
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path

from . import outbox, standing
from .bootstrap import ENROLLED_PATH, fingerprint
from .client import Daemon, RefusedError
from .home import Config, Home, RunnerError
from .installation import LAUNCHER
from .protocol import is_name


def named_tags() -> list[str]:
    tags = os.environ.get("EMERGE_RUNNER_TAGS", "").replace(",", " ").split()
    for tag in tags:
        if not is_name(tag):
            raise RunnerError(
                f"EMERGE_RUNNER_TAGS holds {tag!r}. A tag is up to 64 letters, digits, dots, "
                "dashes and underscores, with commas between tags."
            )
    return tags


def unsent(home: Home) -> int:
    return sum(len(outbox.Outbox(home, kind)) for kind in (outbox.RESULTS, outbox.EVENTS))


def check_daemon(home: Home, config: Config, url: str, certificate: str) -> None:
    """A daemon is known by its having issued the token, as its address and key may change."""
    if not config.team_lead_url:
        return
    try:
        with contextlib.closing(Daemon(url, fingerprint(config.token), certificate)) as daemon:
            daemon.request("GET", ENROLLED_PATH)
    except RefusedError:
        raise RunnerError(
            f"{home.path} holds the runner {config.runner_id}, which enrolled at "
            f"{config.team_lead_url}. This line is from another daemon. To move the machine, run "
            f"`{home.path / LAUNCHER} uninstall` first. To serve both, set EMERGE_RUNNER_HOME."
        ) from None


def enrol(home: Home, config: Config, url: str, code: str, tags: list[str]) -> Config:
    """A machine that the daemon knows stays the same runner, whether the code is new or spent."""
    if not config.team_lead_url and (count := unsent(home)):
        raise RunnerError(
            f"{home.outbox} holds {count} unsent, which may be meant for another daemon. Move "
            "that folder away and paste the line again. Put it back to send them to this one."
        )
    # A direct runner's token is not for any daemon that it enrols with.
    token = config.token if config.team_lead_url else ""
    config = replace(config, team_lead_url=url, token=token, listen="")
    profile = os.environ.get("EMERGE_PROFILE", "").strip()
    try:
        reply = standing.tell_daemon(
            replace(config, token=code),
            "/runner/enrol",
            profile=profile,
            machine_id=_machine_id(home),
            hostname=socket.gethostname(),
            tags=tags,
            token=config.token,
        )
    except RefusedError as refusal:
        if refusal.status == HTTPStatus.BAD_REQUEST or not token:
            raise
        try:
            reply = {**standing.tell_daemon(config, "/runner/standing"), "token": config.token}
        except RefusedError:
            raise refusal from None
        if profile not in ("", reply["runner_profile"]) or {*map(str.lower, tags)} - {
            *reply["tags"]
        }:
            print("[Install] The profile and the tags stay as they are. A new line changes them.")
    kept = {name: reply[name] for name in ("runner_id", "runner_profile", "token", "tags")}
    return replace(config, **kept)


def _machine_id(home: Home) -> str:
    """The same after an uninstall, and not the same on another machine with this host name."""
    try:
        machine = Path("/etc/machine-id").read_bytes().strip()
    except OSError:
        machine = b""
    digest = hashlib.sha256((machine or b"%d" % uuid.getnode()) + bytes(home.path)).hexdigest()
    return f"{socket.gethostname()[:100]}-{digest[:8]}"
