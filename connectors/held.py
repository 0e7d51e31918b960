"""A connector's files that came from elsewhere and could run something, until a person decides.

They wait under the connector's `_pending/`, where nothing reads them.
"""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from connectors import folders
from journal import events
from journal.errors import ConflictError, NotFoundError
from pipelines import files

_ONLY_READ = ("NOTES.md", "spans.json", "synthesis_hints.yaml")


@dataclass(frozen=True)
class Held:
    connector: str
    # Where it belongs, relative to the connector's folder.
    name: str
    data: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()[:12]


def needs_approval(name: str) -> bool:
    """A watcher profile, an MCP server, a panel and any script that those may start all run."""
    return name not in _ONLY_READ


def path_of(connector: str, name: str) -> Path:
    return folders.folder_of(connector) / files.PENDING / name


def waiting(connector: str) -> list[Held]:
    root = path_of(connector, "")
    return [
        Held(connector, path.relative_to(root).as_posix(), path.read_bytes())
        for path in sorted(root.rglob("[!.]*"))
        if path.is_file() and not path.is_symlink()
    ]


def decide(connector: str, name: str, digest: str, *, approve: bool, actor: str) -> None:
    """Put it in its place, or set it aside. What it replaces is set aside too."""
    with files.lock:
        found = next((each for each in waiting(connector) if each.name == name), None)
        if found is None:
            raise NotFoundError(f"{connector} has no file {name[:200]!r} that awaits approval.")
        if found.digest != digest:
            raise ConflictError(f"Nothing was done: {name} has changed since it was shown.")
        target = folders.folder_of(connector) / name
        try:
            if approve:
                set_aside(connector, name)
                folders.replace_file(target, found.data)
            else:
                keep(connector, name, found.data)
            path_of(connector, name).unlink()
        except OSError as error:
            raise ConflictError(f"{target} cannot be written: {error.strerror}.") from None
    events.record(
        "file_approved" if approve else "file_rejected", subject=connector, actor=actor, file=name
    )


def set_aside(connector: str, name: str) -> Path | None:
    """Keep a copy of a file that is about to be replaced or removed, if there is one."""
    path = folders.folder_of(connector) / name
    return keep(connector, name, path.read_bytes()) if path.is_file() else None


def keep(connector: str, name: str, data: bytes) -> Path:
    """Store bytes under the connector's `_set_aside/`, which is never read or shared."""
    plain = folders.folder_of(connector) / files.SET_ASIDE / name
    kept = plain.with_name(f"{plain.stem}.{os.urandom(4).hex()}{plain.suffix}")
    folders.replace_file(kept, data)
    return kept
