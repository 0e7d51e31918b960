"""What the installer leaves in a home beside the code: its launchers, and a note of its choices."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from .home import Home, RunnerError, write_whole

LAUNCHER = "emerge-runner.cmd" if sys.platform == "win32" else "emerge-runner"
STARTER = "start.py"
NOTE = "installation.json"
_TEMPLATES = Path(__file__).parent / "templates"


@dataclass(frozen=True)
class Installation:
    start_mode: str = "none"
    # What the installing shell had and an autostart would lack, for the code that runs here.
    environment: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, home: Home) -> Installation:
        try:
            noted = json.loads((home.path / NOTE).read_bytes())
            return cls(str(noted["start_mode"]), dict(noted["environment"]))
        except FileNotFoundError:
            return cls()
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise RunnerError(
                f"{home.path / NOTE} cannot be read: {error}. Delete it, and install again."
            ) from None

    def save(self, home: Home) -> None:
        write_whole(home.path / NOTE, json.dumps(vars(self), indent=2).encode())


def write_launchers(home: Home) -> None:
    starter, launcher = home.path / STARTER, home.path / LAUNCHER
    write_whole(starter, render("start.py.txt"))
    if sys.platform == "win32":
        template, quote = "launcher.cmd", for_cmd
    else:
        template, quote = "launcher.sh", shlex.quote
    write_whole(launcher, render(template, python=quote(sys.executable), start=quote(str(starter))))
    launcher.chmod(0o700)


def render(name: str, **values: str) -> bytes:
    text = Template((_TEMPLATES / name).read_text(encoding="utf-8")).substitute(values)
    if name.endswith(".cmd"):
        text = text.replace("\n", "\r\n")
    return text.encode(errors="surrogateescape")


def for_cmd(word: str) -> str:
    return '"{}"'.format(word.replace("%", "%%"))
