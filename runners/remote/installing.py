"""Installing the runner for one user, and taking it away again. Both are safe to repeat."""

from __future__ import annotations

import contextlib
import hashlib
import os
import secrets
import shutil
import socket
import sys
import uuid
from collections.abc import Iterator
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path

from . import autostart, roles, standing, watchdog
from .bootstrap import CERTIFICATE_VARIABLE, CODE_VARIABLE
from .client import RefusedError
from .home import Config, Home, RunnerError, build
from .installation import LAUNCHER, NOTE, STARTER, Installation, write_launchers
from .protocol import is_name
from .releases import OWN_PACKAGE, Releases

_CONNECT_S = 30.0
_KEPT_VARIABLES = ("PATH", "LANG", "DISPLAY")
# A home may have been set to a folder that holds more, so only these are ever removed.
_OURS = (
    *(LAUNCHER, STARTER, NOTE, "releases", "outbox", "runner-config.json", "runner.log*"),
    *(watchdog.RESTART_FILE, watchdog.RUNNER_OUTPUT, watchdog.WATCHDOG_OUTPUT),
    *("runner.lock", "watchdog.lock", "installer.lock", "active_profiles.json", "offsets"),
)


def install(home: Home, *, url: str, listen: str) -> None:
    """Enrol with the daemon at `url`, or else with `listen` become a direct runner."""
    # Taken out, so that the runner does not inherit them.
    code, certificate = (os.environ.pop(name, "") for name in (CODE_VARIABLE, CERTIFICATE_VARIABLE))
    with contextlib.ExitStack() as stack:
        with _stage("config"):
            if not (url or listen):
                raise RunnerError("Give --url, the daemon to dial, or --port to be called on.")
            if not build():
                raise RunnerError("This is Emerge's own source. Install from runner.tar.gz.")
            if not str(home.path).isprintable():
                raise RunnerError("No autostart can name that home. Set EMERGE_RUNNER_HOME.")
            stack.enter_context(roles.Role(home, "installer").held())
            before, installed, releases = home.load(), Installation.of(home), Releases(home)
            earlier_build, entries = releases.wanted, _autostart_choices(home, installed)
            tags = _tags()
        with _stage("files"):
            _copy_release(releases)
            write_launchers(home)
        with _stage("enrol"):
            if listen:
                config = listening(before, listen)
            else:
                config = _enrolled(home, replace(before, certificate=certificate), url, code, tags)
            home.save(config)
        with _stage("autostart"):
            kept = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
            mode = _arrange_autostart(home, entries, installed)
            Installation(mode, kept).save(home)
        with _stage("start"):
            unchanged = (config, mode, build()) == (before, installed.start_mode, earlier_build)
            if not unchanged:
                watchdog.stop(home)
                releases.prune()
            started = watchdog.start(home)
        with _stage("connect"):
            await_connection(home, config, build())
    news = "is installed and" if started else "was installed already, and is"
    if listen:
        _say(f"The runner {news} listening on {listen}. Its token is in {home.config}.")
    else:
        _say(f"The runner {config.runner_id} {news} online as {config.runner_profile}.")
    _say(f"{home.path / LAUNCHER} has status, start, stop, logs, emit and uninstall.")
    print(f"start_mode={mode}")


def listening(config: Config, listen: str) -> Config:
    """The settings of a runner that is called at this address."""
    if config.team_lead_url:
        return replace(config, listen=listen)
    token = os.environ.pop("EMERGE_RUNNER_TOKEN", "").strip() or config.token
    tags = _tags() or config.tags
    return replace(config, listen=listen, token=token or secrets.token_urlsafe(32), tags=tags)


def uninstall(home: Home) -> None:
    if not (home.config.exists() or (home.path / STARTER).exists()):
        print(f"No runner is installed in {home.path}.")
        return
    config = home.load()
    if entry := autostart.named(Installation.of(home).start_mode, home):
        entry.remove()
    watchdog.stop(home)
    if config.team_lead_url:
        try:
            standing.tell_daemon(config, "/runner/leave")
        except RunnerError as error:
            if not (isinstance(error, RefusedError) and error.status == HTTPStatus.GONE):
                revoke = f"emerge runner-revoke {config.runner_id}"
                print(f"The daemon was not told. {error} Run `{revoke}` there.")
    for path in [path for pattern in _OURS for path in home.path.glob(pattern)]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    for folder in (home.work, home.path):
        with contextlib.suppress(OSError):
            folder.rmdir()
    print("The runner is uninstalled.")
    if home.path.exists():
        print(f"{home.path} is still there, with the files that are not the runner's own.")


@contextlib.contextmanager
def _stage(name: str) -> Iterator[None]:
    try:
        yield
    except (RunnerError, OSError) as error:
        raise RunnerError(f"[Install][{name}] {error}") from None


def _say(text: str) -> None:
    print(f"[Install] {text}", flush=True)


def _tags() -> list[str]:
    tags = os.environ.get("EMERGE_RUNNER_TAGS", "").replace(",", " ").split()
    for tag in tags:
        if not is_name(tag):
            raise RunnerError(
                f"EMERGE_RUNNER_TAGS holds {tag!r}. A tag is up to 64 letters, digits, dots, "
                "dashes and underscores, with commas between tags."
            )
    return tags


def _copy_release(releases: Releases) -> None:
    with releases.draft() as draft:
        shutil.copytree(OWN_PACKAGE, draft / "emerge_runner")
        releases.prove(releases.keep(draft))
    releases.go_back()


def _enrolled(home: Home, config: Config, url: str, code: str, tags: list[str]) -> Config:
    """A machine that the daemon knows stays the same runner, whether the code is new or spent."""
    config = replace(config, team_lead_url=url)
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
        if refusal.status == HTTPStatus.BAD_REQUEST:
            raise
        try:
            reply = {**standing.tell_daemon(config, "/runner/standing"), "token": config.token}
        except RefusedError:
            raise refusal from None
        if profile not in ("", reply["runner_profile"]) or {*map(str.lower, tags)} - {
            *reply["tags"]
        }:
            _say("The profile and the tags stay as they are. Changing them takes a new line.")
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


def _named_mode() -> str:
    return os.environ.get("EMERGE_AUTOSTART", "").strip().lower()


def _autostart_choices(home: Home, installed: Installation) -> list[autostart.Entry]:
    if mode := _named_mode():
        if mode not in autostart.MODES:
            raise RunnerError(f"EMERGE_AUTOSTART is {mode!r}. Use {', '.join(autostart.MODES)}.")
        return list(filter(None, [autostart.named(mode, home)]))
    earlier = autostart.named(installed.start_mode, home)
    others = [entry for entry in autostart.suitable(home) if entry.mode != installed.start_mode]
    return [earlier, *others] if earlier else others


def _arrange_autostart(home: Home, choices: list[autostart.Entry], installed: Installation) -> str:
    mode = autostart.NONE
    for entry in choices:
        try:
            entry.add()
        except (RunnerError, OSError) as error:
            if _named_mode():
                raise RunnerError(
                    f"{entry.mode} cannot be used: {error}. "
                    "Paste the line again with another EMERGE_AUTOSTART."
                ) from None
            _say(f"Not using {entry.mode}: {error}")
        else:
            mode = entry.mode
            if entry.advice:
                _say(entry.advice)
            break
    if mode == autostart.NONE and not _named_mode():
        _say(f"Nothing will start the runner after a restart. Run `{LAUNCHER} start` then.")
    if mode != installed.start_mode and (earlier := autostart.named(installed.start_mode, home)):
        earlier.remove()
    return mode


def await_connection(home: Home, config: Config, wanted: str | None = None) -> None:
    if not roles.wait_for(lambda: standing.is_online(config, wanted), _CONNECT_S, every_s=0.1):
        print(watchdog.last_lines(home.log, 10), file=sys.stderr)
        raise RunnerError(
            f"The runner has not come online in {_CONNECT_S:g} s. "
            f"It goes on trying. The end of {home.log} is above."
        )
