"""The local copy of a remote's branch. It holds nothing that cannot be fetched again."""

import contextlib
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from django.conf import settings

from connectors import limits
from connectors.hub import git
from connectors.hub.git import GitError, GitTimeoutError
from journal.errors import ConflictError

_FETCHED, _OUTGOING = "refs/hub/fetched", "refs/hub/outgoing"
# Far more than the most files that a hub may hold need, with their folders.
_LONGEST_LISTING = 8 * 2**20


class DamagedCopyError(ConflictError):
    """Fetching everything again may cure it."""


@dataclass(frozen=True)
class Entry:
    path: str
    mode: str
    blob: str
    size: int

    @property
    def is_link(self) -> bool:
        return not self.mode.startswith("100")


@dataclass(frozen=True)
class Change:
    path: str
    blob: str
    author: str
    at: datetime


@dataclass(frozen=True)
class Repository:
    remote: str
    branch: str
    folder_name: str = "hub.git"
    # What messages call the remote.
    noun: str = "The hub"

    @property
    def folder(self) -> Path:
        return Path(settings.EMERGE_HOME, self.folder_name)

    @property
    def _ref(self) -> str:
        return f"refs/heads/{self.branch}"

    def remote_head(self) -> str:
        """Blank where the branch does not exist."""
        self._prepare()
        with self._reaching():
            listed = self._git("ls-remote", "--", self.remote, self._ref).decode(errors="replace")
        heads = (line.split("\t") for line in listed.splitlines())
        return next((head for head, name in heads if name == self._ref), "")

    def fetch(self, head: str) -> str:
        """Have this commit or a newer one, and say which."""
        # Only one sync runs at a time, so a lock here is what a killed git left.
        for stale in [*self.folder.glob("*.lock"), *self.folder.glob("refs/hub/*.lock")]:
            stale.unlink(missing_ok=True)
        if head and self.fetched() != head:
            with self._locally():
                self._git("fetch", "-q", "--no-tags", "--", self.remote, f"+{self._ref}:{_FETCHED}")
            return self.fetched()
        return head

    def descends(self, head: str, ancestor: str) -> bool:
        if not head or head == ancestor:
            return head == ancestor
        return self._run("merge-base", "--is-ancestor", ancestor, head).code == 0

    def entries(self, head: str) -> list[Entry]:
        if not head:
            return []
        # With -t even a tree of nothing but folders soon fills the listing, and so ends it.
        listing = self._run("ls-tree", "-r", "-t", "-l", "-z", head, most=_LONGEST_LISTING)
        if listing.cut:
            limits.check_size(self.noun, files=limits.MOST_FILES + 1, size=0)
        if listing.code:
            raise DamagedCopyError(listing.error)
        found = []
        for line in listing.output.decode(errors="backslashreplace").split("\0")[:-1]:
            facts, _, path = line.partition("\t")
            mode, kind, blob, size = facts.split()
            if kind != "tree":
                found.append(Entry(path, mode, blob, int(size) if size.isdigit() else 0))
        limits.check_size(self.noun, files=len(found), size=sum(entry.size for entry in found))
        return found

    def contents(self, entries: Sequence[Entry]) -> dict[str, bytes]:
        wanted = "".join(f"{entry.blob}\n" for entry in entries).encode()
        with self._locally():
            printed = self._git("cat-file", "--batch", given=wanted) if entries else b""
        found, position = {}, 0
        for entry in entries:
            header = f"{entry.blob} blob {entry.size}\n".encode()
            if not printed.startswith(header, position):
                raise DamagedCopyError(f"The copy of {entry.path} is missing.")
            position += len(header) + entry.size + 1
            found[entry.path] = printed[position - entry.size - 1 : position - 1]
        return found

    def history(self, head: str) -> Iterator[Change]:
        """The newest first, as far back as a bounded listing goes."""
        plain = ("--no-renames", "--no-abbrev", "--no-show-signature", "--no-color", "--root")
        form = "--format=%x00%at %an <%ae>"
        log = self._run("log", "--raw", *plain, form, head, "--", most=_LONGEST_LISTING)
        for commit in log.output.decode(errors="replace").split("\0")[1:]:
            header, *lines = commit.split("\n")
            seconds, _, author = header.partition(" ")
            at = datetime.fromtimestamp(int(seconds[:11]) if seconds.isdigit() else 0, UTC)
            for facts, tab, path in (line.partition("\t") for line in lines):
                if tab:
                    yield Change(path, facts.split()[3], author[:200], at)

    def commit(
        self, parent: str, files: Mapping[str, str | bytes], *, author: str, message: str
    ) -> str:
        """On top of `parent`, whose other files stay. An empty text deletes its file."""
        stream = [f"reset {_OUTGOING}\ncommit {_OUTGOING}\n".encode()]
        stream += [f"committer {author} {int(time.time())} +0000\n".encode(), _data(message)]
        stream += [f"from {parent}\n".encode()] if parent else []
        for path, text in files.items():
            change = f"M 100644 inline {path}\n" if text else f"D {path}\n"
            stream += [change.encode(), _data(text) if text else b""]
        with self._locally():
            self._git("fast-import", "--quiet", "--force", given=b"".join(stream))
            return self._git("rev-parse", _OUTGOING).decode().strip()

    def push(self, commit: str) -> None:
        """Never by force, so it fails if somebody else pushed first."""
        with self._reaching("refused the push"):
            self._git("push", "-q", "--no-signed", "--", self.remote, f"{commit}:{self._ref}")

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _prepare(self) -> None:
        whole = all((self.folder / part).exists() for part in ("HEAD", "objects", "refs"))
        if not (whole and (self.folder / "HEAD").read_bytes().startswith(b"ref: ")):
            self.discard()
            git.output(self.folder.parent, "init", "-q", "--bare", "--template=", self.folder.name)

    def fetched(self) -> str:
        return self._run("rev-parse", "-q", "--verify", _FETCHED).output.decode().strip()

    def _git(self, *words: str, given: bytes = b"") -> bytes:
        return git.output(self.folder, *words, given=given, bare=True)

    def _run(self, *words: str, most: int = -1) -> git.Finished:
        return git.run(self.folder, *words, most=most, bare=True)

    @contextlib.contextmanager
    def _reaching(self, failure: str = "cannot be reached") -> Iterator[None]:
        try:
            yield
        except GitError as error:
            raise type(error)(f"{self.noun} {self.remote} {failure}: {error}") from None

    @contextlib.contextmanager
    def _locally(self) -> Iterator[None]:
        try:
            yield
        except GitTimeoutError:
            raise
        except GitError as error:
            raise DamagedCopyError(f"{self.noun} {self.remote} cannot be copied: {error}") from None


def _data(text: str | bytes) -> bytes:
    data = text.encode() if isinstance(text, str) else text
    return b"data %d\n%b\n" % (len(data), data)
