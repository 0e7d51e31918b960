"""The files that belong with a home's database."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings

from emerge_site.home import Home
from journal.errors import EmergeError

UPLOADS = "uploads"
_IN_THE_HOME = (
    *(UPLOADS, "assets", "profile-backups", "backup-0.3"),
    *("environment.json", "profile-sync.key", "profile-sync.key.age"),
)


def parts_of(home: Home) -> dict[str, Path]:
    """Where each is, by its name in a backup."""
    return {
        "connectors": settings.EMERGE_CONNECTOR_ROOT,
        "settings.json": settings.EMERGE_SETTINGS_PATH,
        "runner-map.json": settings.EMERGE_RUNNER_CONFIG_PATH,
        **{name: home.path / name for name in _IN_THE_HOME},
    }


def refuse_if_tangled(home: Home) -> None:
    if home.path.resolve().is_relative_to(settings.EMERGE_CONNECTOR_ROOT.resolve()):
        raise EmergeError(
            f"The home {home.path} is inside EMERGE_CONNECTOR_ROOT, so the two cannot be told "
            "apart. Give the connectors a folder of their own."
        )


@dataclass(frozen=True)
class Found:
    # In a backup.
    name: str
    path: Path
    status: os.stat_result

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode)

    @property
    def stamp(self) -> tuple[int, int, int]:
        return self.status.st_ino, self.status.st_ctime_ns, self.status.st_size

    @property
    def is_tracked(self) -> bool:
        """Whether the database records what this file holds, and takes a difference for an edit."""
        match self.name.split("/"):
            case ["connectors", _, "NOTES.md"]:
                return not self.is_folder
            case ["connectors", _, "pipelines", *_, last]:
                return last.endswith((".py", ".yaml")) and not self.is_folder
        return False


def walk(
    name: str, path: Path, left_out: list[str], above: tuple[Path, ...] = ()
) -> Iterator[Found]:
    """Each folder before what is in it. Links are followed, since their targets may be lost too."""
    try:
        found = Found(name, path, path.stat())
        children = sorted(path.iterdir()) if found.is_folder else []
    except OSError as error:
        if path.is_symlink() and not isinstance(error, PermissionError):
            left_out.append(f"{path} is a broken link")
        elif not isinstance(error, FileNotFoundError):
            raise
        return
    if name != name.encode(errors="replace").decode():
        left_out.append(f"{str(path)!a} has a name that is not UTF-8")
    elif stat.S_ISREG(found.status.st_mode):
        yield found
    elif not found.is_folder:
        left_out.append(f"{path} is not a file or a folder")
    elif any(folder.is_relative_to(path.resolve()) for folder in above if path.is_symlink()):
        left_out.append(f"{path} is a link to a folder that it is in")
    else:
        yield found
        inside = (*above, path.resolve())
        for child in children:
            if child.name != "__pycache__":
                yield from walk(f"{name}/{child.name}", child, left_out, inside)
