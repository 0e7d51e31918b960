"""Claude Code's list of plugins, read and changed through its own `claude plugin` command."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from journal.errors import ConflictError, EmergeError

MARKETPLACE = "emerge-local"
PLUGIN_ID = f"emerge@{MARKETPLACE}"
_PATIENCE_S = 120


@dataclass(frozen=True)
class Entry:
    """One plugin named emerge. `folder` is the one that sessions load."""

    id: str
    version: str
    enabled: bool
    folder: Path
    errors: list[str]


class Registry:
    def __init__(self) -> None:
        if not (program := shutil.which("claude")):
            raise EmergeError(
                "Claude Code's `claude` command is not on PATH. Install Claude Code, or add the "
                "command's folder to PATH."
            )
        self.program = program

    def version(self) -> str:
        return self._run("--version").strip()

    def entries(self) -> list[Entry]:
        return [
            Entry(
                id=item["id"],
                version=item.get("folderVersion") or item.get("version", ""),
                enabled=bool(item.get("enabled")),
                folder=Path(item.get("readFromFolder") or item.get("installPath", "")),
                errors=[str(error) for error in item.get("errors", [])],
            )
            for item in self._list("plugin", "list")
            if str(item.get("id")).startswith("emerge@")
        ]

    def refuse_rivals(self) -> None:
        for entry in self.entries():
            if entry.enabled and entry.id != PLUGIN_ID:
                raise ConflictError(
                    f"Claude Code already has the plugin {entry.id}, and two would clash. "
                    f"Run `claude plugin uninstall {entry.id}` first."
                )

    def install(self, marketplace: Path) -> None:
        """Each step may be repeated. Adding again moves the marketplace; installing enables."""
        self._run("plugin", "marketplace", "add", str(marketplace))
        self._run("plugin", "install", PLUGIN_ID)
        self._run("plugin", "update", PLUGIN_ID)

    def uninstall(self) -> bool:
        """Whether there was anything to remove. The plugin goes with its marketplace."""
        known = self._list("plugin", "marketplace", "list")
        if found := any(item.get("name") == MARKETPLACE for item in known):
            self._run("plugin", "marketplace", "remove", MARKETPLACE)
        return found

    def _list(self, *arguments: str) -> list[dict[str, Any]]:
        try:
            items = json.loads(self._run(*arguments, "--json"))
        except ValueError:
            items = None
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise EmergeError(
                f"`claude {' '.join(arguments)} --json` printed no list. Run `claude update`."
            )
        return items

    def _run(self, *arguments: str) -> str:
        command = f"`claude {' '.join(arguments)}`"
        try:
            done = subprocess.run(
                [self.program, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_PATIENCE_S,
            )
        except subprocess.TimeoutExpired:
            raise EmergeError(f"{command} did not finish within {_PATIENCE_S} s.") from None
        except OSError as error:
            raise EmergeError(f"{self.program} cannot be run: {error.strerror}.") from None
        if done.returncode:
            cause = (done.stderr.strip() or done.stdout.strip())[-500:]
            raise EmergeError(f"{command} failed: {cause or f'exit code {done.returncode}'}")
        return done.stdout
