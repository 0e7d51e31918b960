"""What Claude Code's settings say for a project. An organisation's managed ones are not read."""

import json
import os
from pathlib import Path
from typing import Any

from journal.errors import EmergeError

SERVER = "plugin:emerge:emerge"
_TOOLS = "mcp__plugin_emerge_emerge"


class Preferences:
    def __init__(self, project: Path) -> None:
        moved = os.environ.get("CLAUDE_CONFIG_DIR")
        user = Path(moved) if moved else Path.home() / ".claude"
        # In rising order of precedence.
        files = [
            user / "settings.json",
            project / ".claude/settings.json",
            project / ".claude/settings.local.json",
        ]
        self._settings = {path: _read(path) for path in files}
        self._state = _read((Path(moved) if moved else Path.home()) / ".claude.json")
        projects = _section(self._state, "projects")
        # A repository's state is kept under its top folder.
        top = next((up for up in (project, *project.parents) if (up / ".git").exists()), project)
        self._project = _section(projects, top.as_posix()) | _section(projects, project.as_posix())
        self._shared = _read(project / ".mcp.json")

    def variables(self) -> dict[str, str]:
        """What the settings add to a session's environment."""
        return {
            name: str(value)
            for settings in self._settings.values()
            for name, value in _section(settings, "env").items()
        }

    def obstacles(self, url: str | None) -> list[str]:
        """What keeps the plugin from working, each with its fix."""
        found = []
        saying = [
            path for path, settings in self._settings.items() if "disableAllHooks" in settings
        ]
        if saying and self._settings[saying[-1]]["disableAllHooks"] is True:
            found.append(f"All hooks are off. Remove disableAllHooks from {saying[-1]}.")
        for path, settings in self._settings.items():
            denied = _items(_section(settings, "permissions"), "deny")
            if _TOOLS in denied or f"{_TOOLS}__*" in denied:
                found.append(f"Emerge's tools are denied. Remove {_TOOLS} from {path}.")
        if SERVER in _items(self._project, "disabledMcpServers"):
            found.append(f"{SERVER} is switched off in this project. Switch it on under /mcp.")
        for holder in (self._state, self._project, self._shared):
            servers = _section(holder, "mcpServers")
            found += [
                f"The MCP server {name} has the plugin's URL and takes its place, so no hook "
                f"works. Run `claude mcp remove {name}`."
                for name in servers
                if url and _section(servers, name).get("url") == url
            ]
        return found


def _read(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes().strip() or b"{}")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise EmergeError(f"{path} cannot be read: {error}. Mend it.") from None
    return document if isinstance(document, dict) else {}


def _section(document: dict[str, Any], name: str) -> dict[str, Any]:
    return value if isinstance(value := document.get(name), dict) else {}


def _items(document: dict[str, Any], name: str) -> list[Any]:
    return value if isinstance(value := document.get(name), list) else []
