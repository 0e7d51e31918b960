"""Where the hosts keep their logs."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from journal.errors import InvalidInputError

HOSTS = ("claude", "codex", "copilot", "opencode", "antigravity")
FOLDER_OVERRIDES = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME", "XDG_DATA_HOME")
# This one is relative to OpenCode's own folder.
OVERRIDES = (*FOLDER_OVERRIDES, "OPENCODE_DB")


@dataclass(frozen=True)
class Places:
    home: Path
    overrides: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, home: Path | None, environment: Mapping[str, str]) -> "Places":
        """The given home, or else the environment's, with the environment's overrides."""
        named = home or environment.get("USERPROFILE" if os.name == "nt" else "HOME")
        home = Path(named or Path.home()).absolute()
        overrides = {name: environment[name] for name in OVERRIDES if environment.get(name)}
        for name in overrides.keys() & FOLDER_OVERRIDES:
            path = Path(overrides[name])
            path = home / path.relative_to("~") if path.is_relative_to("~") else path.absolute()
            overrides[name] = str(path)
        try:
            if home.is_dir() or overrides:
                return cls(home, overrides)
        except OSError as error:
            raise InvalidInputError(f"{home} cannot be read: {error.strerror}.") from None
        raise InvalidInputError(f"{home} is not a folder. Give the home that holds the logs.")

    def folder(self, variable: str, default: str) -> Path:
        return Path(self.overrides.get(variable) or self.home / default)
