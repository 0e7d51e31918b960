"""A connector's own pages for the cockpit: `cockpit/<name>.html`, with `<name>.context.md`."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from connectors import folders
from journal import events
from journal.errors import ConflictError, InvalidInputError, NotFoundError
from journal.redaction import redact

_INJECTED = "injected-"
_LARGEST_INJECTED = 64 * 2**10


@dataclass(frozen=True)
class Panel:
    filename: str
    context: str = ""
    # Changes whenever the file does.
    revision: str = ""
    problem: str = ""

    @property
    def injected(self) -> bool:
        return self.filename.startswith(_INJECTED)

    @property
    def title(self) -> str:
        words = Path(self.filename).stem.removeprefix(_INJECTED).replace("-", " ").replace("_", " ")
        return words[:1].upper() + words[1:]


def panels_of(connector: str) -> list[Panel]:
    return [_panel(connector, path) for path in _paths(connector)]


def html_of(connector: str, filename: str) -> str:
    return _text(connector, _path_of(connector, filename))


def inject(connector: str, html: str, *, name: str = "", replace: bool = False, actor: str) -> str:
    """Add a panel, or renew the one of that name. `replace` removes the other injected ones."""
    data = html.encode()
    if len(data) > _LARGEST_INJECTED or "\0" in html:
        raise InvalidInputError("An injected panel must be text of at most 64 KiB.")
    filename = f"{_INJECTED}{name or hashlib.sha256(data).hexdigest()[:8]}.html"
    try:
        folders.replace_file(_folder(connector) / filename, data)
    except OSError as error:
        raise ConflictError(f"{_folder(connector)} cannot be written: {error.strerror}.") from None
    events.record("panel_injected", subject=connector, actor=actor, panel=filename)
    for path in _paths(connector) if replace else ():
        if path.name.startswith(_INJECTED) and path.name != filename:
            remove(connector, path.name, actor=actor)
    return filename


def remove(connector: str, filename: str, *, actor: str) -> None:
    path = _path_of(connector, filename)
    if not filename.startswith(_INJECTED):
        raise ConflictError(f"{path} was not injected. Delete the file yourself.")
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise ConflictError(f"{path} cannot be removed: {error.strerror}.") from None
    events.record("panel_removed", subject=connector, actor=actor, panel=filename)


def count(connector: str) -> int:
    return len(_paths(connector))


def _folder(connector: str) -> Path:
    return folders.folder_of(connector) / "cockpit"


def _paths(connector: str) -> list[Path]:
    return sorted(
        path
        for path in _folder(connector).glob("[!.]*")
        if path.suffix.lower() == ".html" and path.name.isprintable() and path.is_file()
    )


def _path_of(connector: str, filename: str) -> Path:
    for path in _paths(connector):
        if path.name == filename:
            return path
    raise NotFoundError(f"{connector} has no panel {filename[:200]!r}. /api/assets lists them.")


def _panel(connector: str, path: Path) -> Panel:
    try:
        revision = hashlib.sha256(f"{path.name}/{_text(connector, path)}".encode()).hexdigest()
    except InvalidInputError as error:
        return Panel(path.name, problem=str(error))
    try:
        context = redact(_text(connector, path.with_suffix(".context.md")))
    except InvalidInputError as error:
        return Panel(path.name, revision=revision[:12], problem=str(error))
    return Panel(path.name, context, revision[:12])


def _text(connector: str, path: Path) -> str:
    try:
        if not path.resolve().is_relative_to(folders.folder_of(connector).resolve()):
            raise InvalidInputError("It is a link that leaves the connector. Copy the file in.")
        return folders.text_of(path)
    except InvalidInputError as error:
        raise InvalidInputError(f"{path} is not used: {error}") from None
