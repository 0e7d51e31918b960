"""Installing the runner for one user. It is safe to repeat, also after a failure."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace

from . import autostart, enrolling, handover, listening, ownership, roles, standing, watchdog
from .bootstrap import CERTIFICATE_VARIABLE, CODE_VARIABLE
from .home import Config, Home, RunnerError, build
from .installation import LAUNCHER, Installation, write_launchers
from .releases import OWN_PACKAGE, Releases

_CONNECT_S = 30.0
_KEPT_VARIABLES = ("PATH", "LANG", "DISPLAY")


def install(home: Home, *, url: str, listen: str) -> None:
    """Enrol with the daemon at `url`, or else with `listen` become a direct runner."""
    # Taken out, so that the runner does not inherit them.
    code, certificate = (os.environ.pop(name, "") for name in (CODE_VARIABLE, CERTIFICATE_VARIABLE))
    with contextlib.ExitStack() as stack:
        with _stage("config"):
            _check(home, url, listen)
            tags = enrolling.named_tags()
            ownership.claim(home)
            stack.enter_context(roles.Role(home, "installer").held())
            before, installed, releases = home.load(), Installation.of(home), Releases(home)
            entries = _autostart_choices(home, installed)
            if url:
                enrolling.check_daemon(home, before, url, certificate)
        with _stage("files"):
            _copy_release(releases)
            # An earlier installation stays as it is until its runner has stopped.
            if not releases.proven:
                _switch_to_this_build(home)
        with _stage("enrol"):
            if listen:
                config = listening.settings(before, listen, tags)
            else:
                trusting = replace(before, certificate=certificate)
                config = enrolling.enrol(home, trusting, url, code, tags)
                # At once, because the token cannot be had again.
                home.save(config)
                if before.listen:
                    _say(f"The runner dials its daemon, and no longer listens on {before.listen}.")
        with _stage("autostart"):
            wanted = Installation(_add_autostart(entries), _environment(installed))
        with _stage("start"):
            started = _take_over(home, config, installed, wanted)
        with _stage("connect"):
            await_connection(home, config, build())
    news = "is installed and" if started else "was installed already, and is"
    if listen:
        _say(f"The runner {news} listening on {listen}. Its token is in {home.config}.")
    else:
        _say(f"The runner {config.runner_id} {news} online as {config.runner_profile}.")
    _say(f"{home.path / LAUNCHER} has status, start, stop, logs, emit and uninstall.")
    print(f"start_mode={wanted.start_mode}")


def _check(home: Home, url: str, listen: str) -> None:
    if not (url or listen):
        raise RunnerError("Give --url, the daemon to dial, or --port to be called on.")
    if not build():
        raise RunnerError("This is Emerge's own source. Install from runner.tar.gz.")
    if not str(home.path).isprintable():
        raise RunnerError("No autostart can name that home. Set EMERGE_RUNNER_HOME.")
    handover.patience_s()
    if listen:
        listening.check(home, listen)


def _take_over(home: Home, config: Config, installed: Installation, wanted: Installation) -> bool:
    """Have the runner run as it is now installed. False if it did already."""
    # The autostart that is not in use in the end. Removing one may end the runner.
    spare = wanted.start_mode
    try:
        if outdated := not handover.runs_with(home, config, wanted):
            handover.stop_when_idle(home)
        home.save(config)
        _switch_to_this_build(home)
        wanted.save(home)
        spare = installed.start_mode
    finally:
        if wanted.start_mode != installed.start_mode:
            _remove_autostart(home, spare)
    if outdated:
        Releases(home).prune()
    return watchdog.start(home)


@contextlib.contextmanager
def _stage(name: str) -> Iterator[None]:
    try:
        yield
    except (RunnerError, OSError) as error:
        raise RunnerError(f"[Install][{name}] {error}") from None


def _say(text: str) -> None:
    print(f"[Install] {text}", flush=True)


def _copy_release(releases: Releases) -> None:
    with releases.draft() as draft:
        shutil.copytree(OWN_PACKAGE, draft / "emerge_runner")
        releases.keep(draft)


def _switch_to_this_build(home: Home) -> None:
    releases = Releases(home)
    write_launchers(home)
    releases.prove(build())
    releases.go_back()


def _environment(installed: Installation) -> dict[str, str]:
    """Variables that the user has added to the note stay."""
    added = {k: v for k, v in installed.environment.items() if k not in _KEPT_VARIABLES}
    return {**added, **{name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}}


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


def _add_autostart(choices: list[autostart.Entry]) -> str:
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
    return mode


def _remove_autostart(home: Home, mode: str) -> None:
    try:
        if entry := autostart.named(mode, home):
            entry.remove()
    except (RunnerError, OSError) as error:
        _say(f"The runner's {mode} entry is not needed, and could not be removed: {error}")


def await_connection(home: Home, config: Config, wanted: str | None = None) -> None:
    if not roles.wait_for(lambda: standing.is_online(config, wanted), _CONNECT_S, every_s=0.1):
        print(watchdog.last_lines(home.log, 10), file=sys.stderr)
        raise RunnerError(
            f"The runner has not come online in {_CONNECT_S:g} s. "
            f"It goes on trying. The end of {home.log} is above."
        )
