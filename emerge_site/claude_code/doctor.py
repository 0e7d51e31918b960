"""Checking each link from Claude Code to the daemon. Nothing is started or changed."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from emerge_site.claude_code.preferences import Preferences
from emerge_site.claude_code.registry import PLUGIN_ID, Registry
from emerge_site.claude_code.rendering import RenderedPlugin
from emerge_site.cli.client import DaemonClient
from emerge_site.home import Home
from journal.errors import EmergeError
from plugin.launcher import running
from plugin.launcher.headers import address_in, refuse_mismatch
from plugin.launcher.programs import LAUNCHER
from plugin.launcher.proxies import refuse_proxy
from plugin.launcher.starting import refuse_busy, users_variables

T = TypeVar("T")

_INSTALL = "Run `emerge plugin install`."
_RESTART = "Run `emerge stop`, and the next session starts it again."
_PATIENCE_S = 10
_PLACEHOLDER = re.compile(r"\$\{(\w+):-([^}]*)\}")


class State(StrEnum):
    OK = "ok"
    BROKEN = "broken"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Finding:
    """The detail of a broken link gives the cause, then the fix."""

    check: str
    state: State
    detail: str


@dataclass(frozen=True)
class _Server:
    url: str
    helper: str


class _SkippedError(Exception):
    pass


def examine(home: Home, project: Path) -> list[Finding]:
    return _Examination(home, project).findings()


class _Examination:
    """Each check returns what it saw, and keeps what later checks need."""

    def __init__(self, home: Home, project: Path) -> None:
        self._home, self._project = home, project
        self._rendered = RenderedPlugin(home)
        self._environment = dict(os.environ)
        self._registry: Registry | None = None
        # Whoever uses --plugin-dir has nothing registered, and the rest of the chain still counts.
        self._folder = self._rendered.folder if self._rendered.binding() else None
        self._server: _Server | None = None
        self._has_launcher = False
        self._daemon: DaemonClient | None = None
        self._address: running.Address | None = None
        self._headers: dict[str, str] | None = None

    def findings(self) -> list[Finding]:
        checks = {
            "claude": self._claude,
            "plugin": self._plugin,
            "bundle": self._bundle,
            "settings": self._settings,
            "launcher": self._launcher,
            "home": self._home_and_token,
            "daemon": self._health,
            "port": self._port,
            "mcp": self._mcp,
            "hooks": self._hooks,
        }
        return [_finding(name, check) for name, check in checks.items()]

    def _claude(self) -> str:
        registry = Registry()
        seen = f"{registry.version()} at {registry.program}"
        self._registry = registry
        return seen

    def _plugin(self) -> str:
        entries = _given(self._registry, "claude").entries()
        enabled = {entry.id: entry for entry in entries if entry.enabled}
        if not entries:
            raise EmergeError(f"Claude Code has no Emerge plugin installed. {_INSTALL}")
        if not enabled:
            name = entries[0].id
            raise EmergeError(f"{name} is disabled. Run `claude plugin enable {name}`.")
        if len(enabled) > 1:
            raise EmergeError(
                f"{' and '.join(enabled)} clash. Remove all but one with `claude plugin uninstall`."
            )
        (entry,) = enabled.values()
        mend = _INSTALL if entry.id == PLUGIN_ID else f"Run `claude plugin update {entry.id}`."
        if entry.errors:
            raise EmergeError(f"{entry.id} does not load: {'; '.join(entry.errors)}. {mend}")
        if entry.id == PLUGIN_ID and entry.folder.resolve() != self._rendered.folder.resolve():
            raise EmergeError(
                f"{entry.id} loads from {entry.folder}, not from {self._home.path}. Set "
                "EMERGE_HOME to its home, or run `emerge plugin install` for this one."
            )
        self._folder = entry.folder
        if entry.id != PLUGIN_ID and entry.version != version("emerge"):
            raise EmergeError(
                f"{entry.id} is {entry.version}, and Emerge is {version('emerge')}. {mend}"
            )
        return f"{entry.id} is enabled"

    def _bundle(self) -> str:
        folder = _given(self._folder, "plugin")
        try:
            server = json.loads((folder / ".mcp.json").read_bytes())["mcpServers"]["emerge"]
            self._server = _Server(str(server["url"]), str(server["headersHelper"]))
        except (OSError, ValueError, KeyError, TypeError):
            raise EmergeError(f"{folder} has no usable .mcp.json. {_INSTALL}") from None
        if self._is_rendered and not self._rendered.is_current():
            raise EmergeError(f"{folder} differs from this install's plugin. {_INSTALL}")
        return str(folder)

    def _settings(self) -> str:
        preferences = Preferences(self._project)
        self._environment |= preferences.variables()
        if obstacles := preferences.obstacles(self._url if self._server else None):
            raise EmergeError(" ".join(obstacles))
        return "Hooks and tools are allowed"

    def _launcher(self) -> str:
        _given(self._folder, "plugin")
        binding = self._rendered.binding() if self._is_rendered else None
        path = self._environment.get("PATH")
        if not (launcher := binding.launcher if binding else shutil.which(LAUNCHER, path=path)):
            raise EmergeError(
                f"{LAUNCHER} is not on PATH. Add its folder, or remove the marketplace's plugin "
                "and run `emerge plugin install`."
            )
        try:
            self._output_of([launcher, "--help"])
        except EmergeError as error:
            raise EmergeError(f"{launcher} does not run: {error} {_INSTALL}") from None
        self._has_launcher = True
        return launcher

    def _home_and_token(self) -> str:
        home = self._home.path
        if not home.exists():
            raise _SkippedError(f"{home} does not exist yet. The next session makes it.")
        if not (home.is_dir() and os.access(home, os.R_OK | os.W_OK | os.X_OK)):
            raise EmergeError(f"{home} is no folder that you can write to. Set EMERGE_HOME to one.")
        users_variables(home)
        if not self._home.token():
            if self._home.daemon_process():
                raise EmergeError(f"The running daemon's token is gone from {home}. {_RESTART}")
            raise _SkippedError(f"{home} has no token yet. The next session makes one.")
        if sys.platform != "win32" and home.stat().st_mode & 0o077:
            raise EmergeError(f"Other users can enter {home}. Give it mode 700.")
        return str(home)

    def _health(self) -> str:
        if not running.has_daemon(self._home.path):
            if self._home.start_failure.exists():
                raise EmergeError(self._home.start_failure.read_text("utf-8", "replace"))
            raise _SkippedError("It is not running. The next session starts it.")
        self._daemon = DaemonClient.find(self._home)
        try:
            status = self._daemon.get("/api/status")
        except EmergeError as error:
            raise EmergeError(f"It gives no status ({error}) {_RESTART}") from None
        if status["version"] != version("emerge"):
            raise EmergeError(
                f"The daemon is {status['version']}, and Emerge is {version('emerge')}. {_RESTART}"
            )
        return f"{status['version']} at {self._daemon.address.url} (pid {status['pid']})"

    def _port(self) -> str:
        wanted = address_in(self._url)
        refuse_proxy(wanted, self._environment)
        if self._daemon is None:
            if running.has_daemon(self._home.path):
                raise _SkippedError("It needs `daemon`.")
            refuse_busy(wanted)
            return f"{wanted} is free"
        actual = running.Address(self._daemon.address.host, self._daemon.address.port)
        refuse_mismatch(actual, wanted)
        self._address = wanted
        return f"The plugin and the daemon agree on {wanted}"

    def _mcp(self) -> str:
        _given(self._daemon, "daemon")
        _given(self._address, "port")
        _given(self._has_launcher or None, "launcher")
        helper = _given(self._server, "bundle").helper
        try:
            headers = json.loads(self._output_of(f"{helper} --no-start"))
        except ValueError:
            raise EmergeError(f"The headers helper prints no JSON. {_INSTALL}") from None
        tools = self._ask(headers, "tools/list", {}).get("tools", [])
        self._headers = headers
        return f"It lists {len(tools)} tools to the helper's headers"

    def _hooks(self) -> str:
        probe = {"name": "hook", "arguments": {"hook_event_name": "Probe"}}
        if self._ask(_given(self._headers, "mcp"), "tools/call", probe).get("isError"):
            raise EmergeError(f"The daemon's hook tool answers with an error. {_RESTART}")
        return "The hook tool answers"

    @property
    def _is_rendered(self) -> bool:
        return (
            self._folder is not None and self._folder.resolve() == self._rendered.folder.resolve()
        )

    @property
    def _url(self) -> str:
        url = _given(self._server, "bundle").url
        return _PLACEHOLDER.sub(lambda found: self._environment.get(found[1], found[2]), url)

    def _ask(self, headers: dict[str, str], method: str, params: object) -> dict[str, Any]:
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        headers = headers | {
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
        }
        address = _given(self._address, "port")
        try:
            reply = running.exchange(address, "/mcp", body, headers, timeout=_PATIENCE_S)
        except running.NO_ANSWER as error:
            raise EmergeError(f"{method} got no answer: {error}. {_RESTART}") from None
        if not isinstance(result := reply.get("result"), dict):
            raise EmergeError(f"{method} was refused: {reply.get('error')}. {_RESTART}")
        return result

    def _output_of(self, command: str | list[str]) -> str:
        """Run it as Claude Code would: a string goes through the shell."""
        given = {"CLAUDE_PROJECT_DIR": str(self._project)}
        if self._server:
            given["CLAUDE_CODE_MCP_SERVER_URL"] = self._url
        try:
            done = subprocess.run(
                command,
                shell=isinstance(command, str),
                env=self._environment | given,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_PATIENCE_S,
            )
        except subprocess.TimeoutExpired:
            raise EmergeError(f"It did not finish within {_PATIENCE_S} s.") from None
        except OSError as error:
            raise EmergeError(f"{error.strerror}.") from None
        if done.returncode:
            lines = done.stderr.strip().splitlines() or [f"It exits with {done.returncode}."]
            raise EmergeError(lines[-1].removeprefix("Error: "))
        return done.stdout


def _given(value: T | None, check: str) -> T:
    if value is None:
        raise _SkippedError(f"It needs `{check}`.")
    return value


def _finding(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(name, State.OK, check())
    except _SkippedError as reason:
        return Finding(name, State.SKIPPED, str(reason))
    except (EmergeError, running.LaunchError, OSError) as error:
        return Finding(name, State.BROKEN, str(error))
