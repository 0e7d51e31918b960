"""Starting the watchdog with the machine or the user's session. No way needs an administrator."""

from __future__ import annotations

import contextlib
import hashlib
import os
import plistlib
import re
import shlex
import subprocess
import sys
from abc import ABC, abstractmethod
from pathlib import Path

from .home import Home, RunnerError, write_whole
from .installation import LAUNCHER, STARTER, for_cmd, render

NONE = "none"
_TIMEOUT_S = 30


class Entry(ABC):
    """One home's entry. Adding it again replaces it. A failure is a RunnerError or an OSError."""

    mode: str
    # What its user should know.
    advice = ""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._name = f"emerge-runner-{hashlib.sha256(bytes(home.path.resolve())).hexdigest()[:8]}"

    def suits(self) -> bool:
        """Whether to try it where the user named no mode."""
        return True

    @abstractmethod
    def add(self) -> None: ...

    @abstractmethod
    def remove(self) -> None: ...

    def start(self) -> bool:
        """Have the system start the watchdog now. False if it cannot."""
        return False

    def _command(self, verb: str) -> list[str]:
        # systemd takes a quote or a backslash in an argument, but not in the program's path.
        return ["/bin/sh", str(self._home.path / LAUNCHER), verb]

    def _windows_command(self) -> list[str]:
        windowless = Path(sys.executable).with_name("pythonw.exe")
        python = str(windowless) if windowless.exists() else sys.executable
        return [python, str(self._home.path / STARTER), "start"]


class FileEntry(Entry):
    @property
    @abstractmethod
    def _path(self) -> Path: ...

    @abstractmethod
    def _content(self) -> bytes: ...

    def add(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(self._path, self._content())
        self._path.chmod(0o644)

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)


class Systemd(FileEntry):
    mode = "systemd"
    advice = "It runs while you are logged in. `loginctl enable-linger` makes that always."

    @property
    def _path(self) -> Path:
        return _config_folder() / "systemd" / "user" / f"{self._name}.service"

    def _content(self) -> bytes:
        words = [re.sub(r'(["\\])', r"\\\1", word) for word in self._command("watchdog")]
        line = " ".join(f'"{word}"' for word in words)
        return render("systemd.service", command=line.replace("%", "%%").replace("$", "$$"))

    def add(self) -> None:
        _call("systemctl", "--user", "show-environment")
        super().add()
        try:
            _call("systemctl", "--user", "daemon-reload")
            _call("systemctl", "--user", "enable", self._path.name)
        except RunnerError:
            super().remove()
            raise

    def remove(self) -> None:
        _succeeds("systemctl", "--user", "disable", self._path.name)
        super().remove()
        _succeeds("systemctl", "--user", "daemon-reload")

    def start(self) -> bool:
        return _succeeds("systemctl", "--user", "start", self._path.name)


class Cron(Entry):
    mode = "cron"

    def add(self) -> None:
        command = shlex.join(self._command("start")).replace("%", r"\%")
        line = os.fsencode(f"@reboot {command} >/dev/null 2>&1 # {self._name}\n")
        _call("crontab", "-", given=self._other_lines() + line)

    def remove(self) -> None:
        _call("crontab", "-", given=self._other_lines())

    def _other_lines(self) -> bytes:
        try:
            table = _call("crontab", "-l")
        except RunnerError as error:
            # After any other failure there may be a table, which writing would wipe out.
            if not re.search("no crontab for|can't open .*No such file", str(error)):
                raise
            return b""
        ours = f"# {self._name}".encode()
        return b"".join(line + b"\n" for line in table.splitlines() if not line.endswith(ours))


class Desktop(FileEntry):
    mode = "xdg"

    @property
    def _path(self) -> Path:
        return _config_folder() / "autostart" / f"{self._name}.desktop"

    def suits(self) -> bool:
        return any(map(os.environ.get, ("XDG_CURRENT_DESKTOP", "DISPLAY", "WAYLAND_DISPLAY")))

    def _content(self) -> bytes:
        words = [re.sub(r'(["`$\\])', r"\\\1", word) for word in self._command("start")]
        line = " ".join(f'"{word}"' for word in words)
        return render("xdg.desktop", command=line.replace("\\", "\\\\").replace("%", "%%"))


class Launchd(FileEntry):
    mode = "launchd"

    @property
    def _path(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{self._name}.plist"

    def _content(self) -> bytes:
        agent = {
            "Label": self._name,
            "ProgramArguments": self._command("watchdog"),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
        }
        return plistlib.dumps(agent)

    def remove(self) -> None:
        _succeeds("launchctl", "bootout", f"{self._domain()}/{self._name}")
        super().remove()

    def start(self) -> bool:
        # Loading starts it, and fails if it is loaded already.
        loaded = _succeeds("launchctl", "bootstrap", self._domain(), str(self._path))
        return loaded or _succeeds("launchctl", "kickstart", f"{self._domain()}/{self._name}")

    def _domain(self) -> str:
        return f"gui/{os.getuid()}"


class RunKey(Entry):
    mode = "run-key"
    _KEY = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Run"
    # Windows ignores a longer one.
    _LONGEST_COMMAND = 260

    def add(self) -> None:
        command = subprocess.list2cmdline(self._windows_command())
        if len(command) > self._LONGEST_COMMAND:
            raise RunnerError("the command is too long for the Run key")
        _call("reg", "add", self._KEY, "/v", self._name, "/t", "REG_SZ", "/d", command, "/f")

    def remove(self) -> None:
        if _succeeds("reg", "query", self._KEY, "/v", self._name):
            _call("reg", "delete", self._KEY, "/v", self._name, "/f")


class StartupFolder(FileEntry):
    mode = "startup-folder"

    @property
    def _path(self) -> Path:
        roaming = Path(os.environ.get("APPDATA") or Path.home() / "AppData" / "Roaming")
        return roaming / "Microsoft/Windows/Start Menu/Programs/Startup" / f"{self._name}.cmd"

    def _content(self) -> bytes:
        return render("startup.cmd", command=" ".join(map(for_cmd, self._windows_command())))


_KINDS: dict[str, list[type[Entry]]] = {
    "linux": [Systemd, Cron, Desktop],
    "darwin": [Launchd],
    "win32": [RunKey, StartupFolder],
}
_BY_MODE = {kind.mode: kind for kinds in _KINDS.values() for kind in kinds}
MODES = [*_BY_MODE, NONE]


def named(mode: str, home: Home) -> Entry | None:
    return _BY_MODE[mode](home) if mode in _BY_MODE else None


def suitable(home: Home) -> list[Entry]:
    """For this system, best first."""
    entries = [kind(home) for kind in _KINDS.get(sys.platform, _KINDS["linux"])]
    return [entry for entry in entries if entry.suits()]


def _config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _call(*command: str, given: bytes = b"") -> bytes:
    try:
        done = subprocess.run(
            command,
            input=given,
            capture_output=True,
            timeout=_TIMEOUT_S,
            env={**os.environ, "LC_ALL": "C"},
        )
    except FileNotFoundError:
        raise RunnerError(f"there is no {command[0]}") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RunnerError(f"{command[0]} failed: {error}") from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise RunnerError(f"{command[0]} failed: {said or f'exit code {done.returncode}'}")
    return done.stdout


def _succeeds(*command: str) -> bool:
    with contextlib.suppress(RunnerError):
        _call(*command)
        return True
    return False
