"""The hub's files at one commit, read as data. None of them is ever checked out."""

import functools
import hashlib
from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePosixPath

from connectors import limits
from connectors.hub.repository import Change, Repository
from journal.errors import InvalidInputError
from pipelines import files
from pipelines.definitions import Text
from pipelines.yaml_text import LARGEST

ROOT = "connectors/"
NOTES, SPANS = "NOTES.md", "spans.json"
# The most bytes that the most characters of a text can take.
_LARGEST_FILE = 4 * LARGEST


def path_of(name: str, suffix: str = "") -> str:
    return f"{ROOT}{name}{suffix}"


class Snapshot:
    def __init__(self, repository: Repository, head: str, connectors: Collection[str]) -> None:
        self.repository, self.head = repository, head
        self.entries = {entry.path: entry for entry in repository.entries(head)}
        # By path. What is refused is not missing: nothing is made of it, and nothing replaces it.
        self.refused: dict[str, str] = {}
        self._stems: dict[str, set[str]] = {connector: set() for connector in connectors}
        wanted = []
        for path, entry in self.entries.items():
            connector, _, name = path.removeprefix(ROOT).partition("/")
            is_pipeline = name.startswith("pipelines/") and name.endswith(files.SUFFIXES)
            if limits.escapes(path):
                self.refused[path] = "its path leads out of its folder"
            elif entry.is_link:
                self.refused[path] = "it is a link"
            elif not path.startswith(ROOT) or connector not in connectors:
                continue
            elif entry.size > _LARGEST_FILE:
                self.refused[path] = f"it is over {_LARGEST_FILE >> 20} MiB"
            elif is_pipeline or name in (NOTES, SPANS):
                wanted.append(entry)
                if is_pipeline:
                    self._stems[connector].add(f"{connector}/{name.rpartition('.')[0]}")
        self._contents = repository.contents(wanted)

    @property
    def connectors(self) -> list[str]:
        paths = (path.split("/") for path in self.entries if path.startswith(ROOT))
        return sorted({parts[1] for parts in paths if len(parts) > 2})

    def stems_of(self, connector: str) -> set[str]:
        return self._stems[connector]

    def text(self, path: str) -> str:
        """With plain line ends. A file that is not there is empty."""
        for part in (path, *map(str, PurePosixPath(path).parents)) if self.refused else ():
            if part in self.refused:
                raise InvalidInputError(f"{part} on the hub is refused: {self.refused[part]}.")
        try:
            text = self._contents.get(path, b"").decode("utf-8-sig")
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            raise InvalidInputError(f"{path} on the hub is not UTF-8 text. Save it as UTF-8.")
        return Text.sent(text, "").source

    def pipeline(self, stem: str) -> Text:
        return Text(*(self.text(path_of(stem, suffix)) for suffix in files.SUFFIXES))

    def last_change(self, paths: Iterable[str]) -> Change | None:
        newest = [changes[0] for path in paths if (changes := self._history.get(path))]
        return max(newest, key=lambda change: change.at, default=None)

    def once_held(self, texts: Mapping[str, str]) -> bool:
        """Whether these texts stood at these paths in earlier commits."""
        return all(
            _blob_id(text) in (change.blob for change in self._history.get(path, []))
            for path, text in texts.items()
            if text
        )

    def check_room_for(self, texts: Mapping[str, str]) -> None:
        """A push past the limits would shut every teammate out."""
        sizes = [entry.size for path, entry in self.entries.items() if path not in texts]
        sizes += [len(text.encode()) for text in texts.values() if text]
        limits.check_size("With this push, the hub", files=len(sizes), size=sum(sizes))

    @functools.cached_property
    def _history(self) -> dict[str, list[Change]]:
        by_path: dict[str, list[Change]] = {}
        for change in self.repository.history(self.head) if self.head else ():
            by_path.setdefault(change.path, []).append(change)
        return by_path


def _blob_id(text: str) -> str:
    data = text.encode()
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()
