"""The runner program as one archive. The same source always gives the same bytes."""

import functools
import gzip
import hashlib
import io
import json
import tarfile
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

_SOURCE = Path(__file__).parent
_PATTERNS = ("kernel/**/*.py", "remote/**/*.py", "remote/templates/*.*")
ARCHIVE_NAME = "runner.tar.gz"


@dataclass(frozen=True)
class Release:
    version: str
    # A digest of the files.
    build: str
    archive: bytes = field(repr=False)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.archive).hexdigest()


@functools.cache
def current() -> Release:
    files = {"__init__.py": b""}
    for path in sorted(path for pattern in _PATTERNS for path in _SOURCE.glob(pattern)):
        files[path.relative_to(_SOURCE).as_posix()] = path.read_bytes()
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    build = hashlib.sha256(json.dumps([version("emerge"), digests]).encode()).hexdigest()[:12]
    files["release.json"] = json.dumps({"version": version("emerge"), "build": build}).encode()

    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"emerge_runner/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return Release(version("emerge"), build, gzip.compress(packed.getvalue(), mtime=0))
