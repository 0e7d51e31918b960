"""The runner's code in its home: a folder for each build, and two files that name one each.

A folder is replaced only if it is damaged, so an update cannot disturb code that is running.
"""

from __future__ import annotations

import contextlib
import filecmp
import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .bootstrap import program_in
from .home import Home, RunnerError, write_whole
from .protocol import is_name

OWN_PACKAGE = Path(__file__).resolve().parent.parent
_DRAFT = ".draft-"


class Releases:
    def __init__(self, home: Home) -> None:
        self.folder = home.path / "releases"

    @property
    def proven(self) -> str:
        """The build that was installed, or has since been seen to work."""
        return self._read("proven")

    @property
    def wanted(self) -> str:
        return self._read("wanted") or self.proven

    def prove(self, build: str) -> None:
        write_whole(self.folder / "proven", build.encode())

    def want(self, build: str) -> None:
        write_whole(self.folder / "wanted", build.encode())

    def go_back(self) -> None:
        (self.folder / "wanted").unlink(missing_ok=True)

    def program(self, build: str) -> Path:
        """With no build, the program that is running now."""
        return program_in(self.folder / build) if build else OWN_PACKAGE / "remote" / "__main__.py"

    @contextlib.contextmanager
    def draft(self) -> Iterator[Path]:
        """An empty folder to put `emerge_runner` in, and then to `keep`."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=_DRAFT, dir=self.folder))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def keep(self, draft: Path) -> str:
        try:
            build = json.loads((draft / "emerge_runner" / "release.json").read_bytes())["build"]
        except (OSError, ValueError, LookupError, TypeError):
            build = ""
        if not (is_name(build) and build.isalnum()):
            raise RunnerError("The release.json of this release names no build.")
        if not _holds_all(self.folder / build, of=draft):
            shutil.rmtree(self.folder / build, ignore_errors=True)
            draft.rename(self.folder / build)
        return str(build)

    def prune(self) -> None:
        self._remove_builds(but={self.proven, self.wanted, OWN_PACKAGE.parent.name})

    def remove(self) -> None:
        self._remove_builds(but=set())
        for name in ("proven", "wanted"):
            (self.folder / name).unlink(missing_ok=True)

    def _remove_builds(self, *, but: set[str]) -> None:
        """Anything else in the folder is its user's."""
        for entry in list(self.folder.glob("*")):
            ours = entry.name.startswith(_DRAFT) or (entry / "emerge_runner").is_dir()
            if ours and entry.name not in but:
                shutil.rmtree(entry, ignore_errors=True)

    def _read(self, name: str) -> str:
        try:
            return (self.folder / name).read_text(encoding="ascii").strip()
        except FileNotFoundError:
            return ""


def _holds_all(folder: Path, *, of: Path) -> bool:
    files = [path for path in of.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    names = [str(path.relative_to(of)) for path in files]
    same, _, _ = filecmp.cmpfiles(of, folder, names, shallow=False)
    return len(same) == len(names)
