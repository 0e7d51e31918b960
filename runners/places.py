"""Who is calling, and where their code runs."""

import hashlib
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import MappingProxyType
from urllib.parse import unquote

from django.conf import settings

from journal.errors import InvalidInputError
from runners import routing
from runners.models import Runner
from runners.remote.protocol import DEFAULT_PROFILE as DEFAULT_PROFILE
from runners.remote.protocol import LOCAL_PROFILE as LOCAL_PROFILE

# How the key of a place on runners starts.
ON_RUNNER = "r-"
# Stands for a caller's own environment that is not known, and may differ from the daemon's.
LOST_SHELL: Mapping[str, str] = MappingProxyType({})
_LONGEST_SESSION = 200


@dataclass(frozen=True)
class Place:
    """A project folder, an interpreter and a target profile."""

    folder: Path
    python: str
    profile: str
    # The same in every git worktree of a repository.
    key: str
    # The caller's own environment, if it has one.
    shell: Mapping[str, str] | None = field(default=None, compare=False, repr=False)
    # Those that may run its code, the first choice first. None for the daemon's own machine.
    # The folder is still the caller's, and the runner has a folder and an interpreter of its own.
    runners: tuple[Runner, ...] = ()
    # Once one has been chosen: all that it was chosen from, for tags that it lacks.
    peers: tuple[Runner, ...] = field(default=(), compare=False, repr=False)
    # A run has started here, so a runner that has just lost its connection is waited for.
    under_way: bool = field(default=False, compare=False, repr=False)

    @property
    def runner(self) -> Runner | None:
        return self.runners[0] if self.runners else None

    @property
    def environment(self) -> Mapping[str, str]:
        """For steps that stand in for the caller's own tools. Python always has the daemon's."""
        return self.shell or settings.EMERGE_USER_ENVIRONMENT


@dataclass(frozen=True)
class Caller:
    session: str
    folder: Path
    # The id that the client gave this tool call, if any.
    call_id: str = ""
    # The session that a hook named for this call. A subagent's `session` is that, a slash and its
    # own id. Blank where no hook saw the call, and so none sees the caller's other tools either.
    hooked_session: str = ""
    # The digest of the question to which a person said yes for this call.
    consent: str = ""
    shell: Mapping[str, str] | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of_request(cls, headers: Mapping[str, str], *, call_id: str = "") -> "Caller":
        session = headers.get("x-emerge-session") or settings.EMERGE_SESSION_ID
        if len(session) > _LONGEST_SESSION:
            raise InvalidInputError(f"X-Emerge-Session is over {_LONGEST_SESSION} characters.")
        # Header values arrive as Latin-1, whatever the client meant.
        named = headers.get("x-emerge-project", "").encode("latin-1").decode(errors="replace")
        if not named:
            return cls(session, settings.EMERGE_DEFAULT_PROJECT, call_id)
        # A folder's own name may hold a %, and the client may not have escaped it.
        readings = [Path(unquote(named)), Path(named)]
        return cls(session, next(filter(_is_folder, readings), readings[0]), call_id)

    def place(self, profile: str = DEFAULT_PROFILE) -> Place:
        """The place that a target profile or a runner id leads to."""
        runners = routing.runners_for(profile)
        if not runners:
            return (
                self.here() if profile == DEFAULT_PROFILE else replace(self.here(), profile=profile)
            )
        # What a runner does depends on no folder of the caller's, so all projects share the place.
        shared = runners[0].profile if runners[0].name == profile else profile
        key = ON_RUNNER + hashlib.sha256(shared.encode()).hexdigest()[:12]
        return Place(self.folder, "", profile, key, runners=tuple(runners))

    def here(self) -> Place:
        """The caller's place on the daemon's own machine."""
        if not _is_folder(self.folder):
            raise InvalidInputError(
                f"The project folder {str(self.folder)[:500]!r} does not exist, so nothing ran. "
                "X-Emerge-Project must be the full path of a folder."
            )
        folder = self.folder.resolve()
        main = in_main_worktree(folder)
        # Our own interpreter goes unnamed, so that a place outlives a reinstall.
        shared = _chosen_python(main)
        identity = f"{main}\0{shared}\0{DEFAULT_PROFILE}"
        key = hashlib.sha256(identity.encode(errors="surrogateescape")).hexdigest()[:12]
        # A new worktree has no .venv, and one place has one interpreter.
        python = (main != folder and _chosen_python(folder)) or shared or sys.executable
        return Place(folder, python, DEFAULT_PROFILE, key, self.shell)


def _is_folder(path: Path) -> bool:
    try:
        return path.is_absolute() and path.is_dir()
    except OSError:
        return False


def _chosen_python(folder: Path) -> str:
    if settings.EMERGE_PYTHON:
        return str(settings.EMERGE_PYTHON)
    own = folder / ".venv" / "bin" / "python"
    # A broken one is chosen too, and fails by name, where ours would lack its packages.
    return str(own) if os.path.lexists(own) else ""


def top_of_repository(folder: Path) -> Path | None:
    return next((up for up in (folder, *folder.parents) if (up / ".git").exists()), None)


def in_main_worktree(folder: Path) -> Path:
    """The folder of the main worktree that corresponds to this one."""
    top = top_of_repository(folder)
    if top is None or (top / ".git").is_dir():
        return folder
    try:
        own = top / (top / ".git").read_text().removeprefix("gitdir:").strip()
        common = (own / (own / "commondir").read_text().strip()).resolve()
    except (OSError, ValueError):
        # A submodule has a .git file too, but no common directory.
        return folder
    return (common.parent if common.name == ".git" else common) / folder.relative_to(top)
