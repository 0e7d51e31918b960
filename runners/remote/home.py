"""The runner's folder and its settings."""

from __future__ import annotations

import json
import os
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

_RELEASE = Path(__file__).resolve().parent.parent / "release.json"


class RunnerError(Exception):
    """A failure whose message names the cause and, where there is one, the fix."""


@dataclass
class Config:
    # The daemon to dial. A direct runner has none.
    team_lead_url: str = ""
    runner_profile: str = ""
    runner_id: str = ""
    token: str = field(default="", repr=False)
    tags: list[str] = field(default_factory=list)
    # The daemon's own certificate, as PEM, where no authority has signed it.
    certificate: str = ""
    # Where code runs, and its interpreter. By default `work` in the home, and the runner's own.
    folder: str = ""
    python: str = ""
    # host:port, to be called there.
    listen: str = ""


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "runner-config.json"
        self.log = path / "runner.log"
        self.outbox = path / "outbox"
        self.work = path / "work"

    @classmethod
    def from_environment(cls) -> Home:
        named = os.environ.get("EMERGE_RUNNER_HOME") or "~/.emerge/runner"
        return cls(Path(named).expanduser().absolute())

    def load(self) -> Config:
        """The settings, which are all blank while there is no file."""
        try:
            saved = json.loads(self.config.read_bytes())
        except FileNotFoundError:
            return Config()
        except (OSError, ValueError) as error:
            raise self._damaged(f" cannot be read: {error}") from None
        if not isinstance(saved, dict):
            raise self._damaged(" must hold a JSON object")
        blank = asdict(Config())
        for name, value in saved.items():
            if name not in blank:
                raise self._damaged(f": {name!r} is none of {', '.join(blank)}")
            if not isinstance(value, type(blank[name])):
                wanted = "a list" if name == "tags" else "text"
                raise self._damaged(f": {name} must be {wanted}")
        return Config(**saved)

    def save(self, config: Config) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(self.config, json.dumps(asdict(config), indent=2).encode())

    def _damaged(self, how: str) -> RunnerError:
        return RunnerError(
            f"{self.config}{how}. Mend it, or run `emerge-runner uninstall` and paste a new line."
        )


def write_whole(path: Path, content: bytes) -> None:
    """A reader finds all of it or none, and other users find nothing."""
    fd, draft = tempfile.mkstemp(suffix=".draft", dir=path.parent)
    try:
        with os.fdopen(fd, "wb") as file:
            file.write(content)
        Path(draft).replace(path)
    except OSError:
        Path(draft).unlink(missing_ok=True)
        raise


def version() -> str:
    return _release().get("version", "")


def build() -> str:
    """The digest of its code. Blank if it runs from Emerge's own source."""
    return _release().get("build", "")


def _release() -> dict[str, str]:
    return dict(json.loads(_RELEASE.read_bytes())) if _RELEASE.exists() else {}
