"""A connector's files that came from elsewhere and could run something, until a person decides.

They wait under the connector's `_pending/`, where nothing reads them.
"""

import contextlib
import functools
import hashlib
import os
import stat
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from django.conf import settings

from connectors import folders, limits
from journal import events
from journal.errors import ConflictError, NotFoundError
from pipelines import files
from policy.signatures import CONNECTOR, Mode

_ONLY_READ = ("NOTES.md", "spans.json", "synthesis_hints.yaml")


@dataclass(frozen=True)
class Held:
    connector: str
    # Where it belongs, relative to the connector's folder.
    name: str
    size: int
    digest: str

    @property
    def data(self) -> bytes:
        """The bytes that have this digest."""
        try:
            data = path_of(self.connector, self.name).read_bytes()
        except OSError as error:
            raise ConflictError(f"{self.name} cannot be read: {error.strerror}.") from None
        if _digest(data) != self.digest:
            raise _changed(self.name)
        return data


def needs_approval(name: str) -> bool:
    """A watcher profile, an MCP server, a panel and any script that those may start all run."""
    return name not in _ONLY_READ


def folded(name: str) -> list[str]:
    """A path's parts, equal for any two that macOS or Windows would take for the same."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return [part.rstrip(". ") for part in plain.split("/")]


def passes_for_pipeline(name: str) -> bool:
    """Whether a file there could be taken for a person's own pipeline, which serves at once."""
    parts = folded(name)
    among_them = len(parts) > 2 and parts[0] == "pipelines" and parts[1] in tuple(Mode)
    return among_them and parts[-1].endswith((*files.SUFFIXES, ".yml"))


def has_wrong_shape(name: str) -> bool:
    """Whether it is a file where Emerge needs a folder, or lies in what must be a file."""
    parts = folded(name)
    if parts in (["cockpit"], ["pipelines"], *(["pipelines", mode] for mode in Mode)):
        return True
    return len(parts) > 1 and (
        parts[0] in map(str.casefold, _ONLY_READ)
        or any(passes_for_pipeline("/".join(parts[:end])) for end in range(3, len(parts)))
    )


def text_in(data: bytes) -> str | None:
    try:
        return None if b"\0" in data else data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None


def path_of(connector: str, name: str) -> Path:
    return folders.folder_of(connector) / files.PENDING / name


def names(connector: str) -> list[str]:
    return sorted(name for name, _ in _walk(str(path_of(connector, ""))))


def names_by_connector() -> dict[str, list[str]]:
    holders = (path.parent.name for path in settings.EMERGE_CONNECTOR_ROOT.glob("*/_pending"))
    found = {name: names(name) for name in sorted(holders) if CONNECTOR.fullmatch(name)}
    return {connector: held for connector, held in found.items() if held}


def waiting(connector: str) -> list[Held]:
    paths = sorted(_walk(str(path_of(connector, ""))))
    return [found for name, path in paths if (found := _find(connector, name, path))]


def named(connector: str, name: str) -> Held:
    name = PurePosixPath(name).as_posix()
    is_plain = name.isprintable() and not limits.escapes(name)
    if not (found := is_plain and _find(connector, name, str(path_of(connector, name)))):
        raise NotFoundError(f"{connector} has no file {name[:200]!r} that awaits approval.")
    return found


def decide(connector: str, name: str, digest: str, *, approve: bool, actor: str) -> None:
    """Put it in its place, or set it aside. What it replaces is set aside too."""
    with files.lock:
        found, source = named(connector, name), path_of(connector, name)
        if found.digest != digest:
            raise _changed(name)
        try:
            if approve:
                _put_in_place(found)
            else:
                keep(connector, name, found.data)
            source.unlink()
        except OSError as error:
            raise ConflictError(f"{name} cannot be moved: {error.strerror}.") from None
        with contextlib.suppress(OSError):
            for folder in source.parents[: name.count("/") + 1]:
                folder.rmdir()
    events.record(
        "file_approved" if approve else "file_rejected", subject=connector, actor=actor, file=name
    )


def set_aside(connector: str, name: str) -> Path | None:
    """Keep a copy of a file that is about to be replaced or removed, if there is one."""
    path = folders.folder_of(connector) / name
    if not path.is_file():
        return None
    kept = keep(connector, name, path.read_bytes())
    kept.chmod(stat.S_IMODE(path.stat().st_mode))
    return kept


def keep(connector: str, name: str, data: bytes) -> Path:
    """Store bytes under the connector's `_set_aside/`, which is never read or shared."""
    kept = new_path_aside(connector, name)
    folders.replace_file(kept, data)
    return kept


def new_path_aside(connector: str, name: str) -> Path:
    plain = folders.folder_of(connector) / files.SET_ASIDE / name
    return plain.with_name(f"{plain.stem}.{os.urandom(4).hex()}{plain.suffix}")


def is_executable(path: Path) -> bool:
    return bool(path.stat().st_mode & stat.S_IXUSR)


def make_executable(path: Path) -> None:
    path.chmod(path.stat().st_mode | stat.S_IXUSR)


def _put_in_place(found: Held) -> None:
    folder = folders.folder_of(found.connector).resolve()
    target, data = folder / found.name, found.data
    real = target.parent.resolve() / target.name
    if not real.is_relative_to(folder):
        raise ConflictError(
            f"{found.name} would be written through a link, outside the connector. Copy it there "
            "yourself, or reject it."
        )
    if passes_for_pipeline(real.relative_to(folder).as_posix()):
        raise ConflictError(f"{found.name} would serve as a pipeline with no review. Reject it.")
    if has_wrong_shape(found.name):
        raise ConflictError(f"{found.name} would block the connector's own files. Reject it.")
    set_aside(found.connector, found.name)
    folders.replace_file(target, data)
    if is_executable(path_of(found.connector, found.name)):
        make_executable(target)


def _walk(folder: str, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each name with its path. Every page asks, and pathlib would take ten times as long."""
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or not entry.name.isprintable():
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _walk(entry.path, f"{prefix}{entry.name}/")
            elif entry.is_file(follow_symlinks=False):
                yield prefix + entry.name, entry.path


def _find(connector: str, name: str, path: str) -> Held | None:
    with contextlib.suppress(OSError):
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode):
            stamp = (status.st_ino, status.st_ctime_ns, status.st_size)
            return Held(connector, name, status.st_size, _digest_of_file(path, stamp))
    return None


# An open page asks for every one again at each event.
@functools.lru_cache(maxsize=limits.MOST_FILES)
def _digest_of_file(path: str, stamp: tuple[int, int, int]) -> str:
    return _digest(Path(path).read_bytes())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _changed(name: str) -> ConflictError:
    return ConflictError(f"Nothing was done: {name} has changed since it was shown.")
