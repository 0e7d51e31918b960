"""The agents' files that take the profile, and the text that goes there."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from django.template.loader import render_to_string

from journal.errors import InvalidInputError
from memory import projects
from memory.profile import serving
from runners.places import top_of_repository


class Target(StrEnum):
    CLAUDE = "claude"
    CODEX = "codex"
    CURSOR = "cursor"
    AGENTS = "agents"
    GEMINI = "gemini"
    OPENCODE = "opencode"


_IN_HOME = {
    Target.CLAUDE: "skills/you/SKILL.md",
    Target.CODEX: "skills/you/SKILL.md",
    Target.OPENCODE: "opencode/AGENTS.md",
}
_IN_PROJECT = {
    Target.CURSOR: ".cursor/rules/you.mdc",
    Target.AGENTS: "AGENTS.md",
    Target.GEMINI: "GEMINI.md",
}
_FRONT_MATTER = {
    Target.CLAUDE: "memory/skill.md",
    Target.CODEX: "memory/skill.md",
    Target.CURSOR: "memory/cursor_rule.mdc",
}


@dataclass(frozen=True)
class Destination:
    target: Target
    folder: Path

    @classmethod
    def of(cls, target: Target, folder: str, *, caller: Path) -> "Destination":
        """`folder` is the agent's own or a project's. Blank stands for the caller's project."""
        if not folder and target in _IN_PROJECT:
            folder = str(_checkout_of(caller))
        if not folder.isprintable() or not Path(folder).is_absolute():
            raise InvalidInputError(f"{folder[:200]!r} is not a folder's full, printable path.")
        return cls(target, Path(folder))

    @property
    def path(self) -> Path:
        return self.folder / (_IN_HOME | _IN_PROJECT)[self.target]

    @property
    def in_project(self) -> bool:
        return self.target in _IN_PROJECT

    @property
    def project(self) -> str:
        return projects.project_of(self.folder) if self.in_project else ""


def front_matter_of(target: str) -> bytes:
    """Blank for a file that the person shares with us."""
    template = _FRONT_MATTER.get(Target(target))
    return render_to_string(template).encode() if template else b""


def text_for(project: str) -> str:
    return serving.render(serving.rules_for(project))[0]


def _checkout_of(folder: Path) -> Path:
    """A worktree is its own, since an agent reads the files of the one that it works in."""
    if not projects.project_of(folder):
        raise InvalidInputError(f"{folder} is not in a project. Name one with --repo.")
    top = top_of_repository(folder)
    return top if top and not Path.home().is_relative_to(top) else folder
