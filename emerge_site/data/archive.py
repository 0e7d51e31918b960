"""A backup's file: a zip of `manifest.json`, `tables/<table>.jsonl` and `files/<name>`."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import msgspec

from emerge_site.data.snapshots import Rows
from journal.errors import InvalidInputError

FORMAT = 1
MANIFEST = "manifest.json"
_CHUNK_BYTES = 2**20
# What zipfile raises about bytes that are not what they should be.
_BROKEN = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError, OSError)


class Table(msgspec.Struct):
    columns: list[str]
    rows: int
    last_id: int


class File(msgspec.Struct):
    name: str
    is_folder: bool
    mode: int
    modified_ns: int


class _Versioned(msgspec.Struct):
    emerge_backup: int


class Manifest(_Versioned):
    version: str
    made_at: datetime
    vendor: str
    migrations: list[str]
    tables: dict[str, Table]
    # Those of the home that it stands for, even by holding nothing of them.
    parts: list[str]
    files: list[File]


def table_member(table: str) -> str:
    return f"tables/{table}.jsonl"


def file_member(name: str) -> str:
    return f"files/{name}"


class Backup:
    def __init__(self, path: Path, packed: zipfile.ZipFile) -> None:
        self.path, self._packed = path, packed
        if MANIFEST not in packed.namelist():
            raise unusable(path, f"it has no {MANIFEST}")
        text = packed.read(MANIFEST)
        if msgspec.json.decode(text, type=_Versioned).emerge_backup > FORMAT:
            raise InvalidInputError(
                f"The backup {path} is from a newer Emerge. Nothing was changed. Upgrade Emerge."
            )
        self.manifest = msgspec.json.decode(text, type=Manifest)

    def check(self) -> None:
        for file in self.manifest.files:
            name = Path(file.name)
            if name.anchor or ".." in name.parts or not {*name.parts[:1]} & {*self.manifest.parts}:
                raise unusable(self.path, f"it names a file outside the home, {file.name!r}")
        files = [file_member(file.name) for file in self.manifest.files if not file.is_folder]
        for member in (*map(table_member, self.manifest.tables), *files):
            with self._packed.open(member) as content:
                # Its checksum is compared at its end.
                while content.read(_CHUNK_BYTES):
                    pass

    def rows(self, table: str) -> Iterator[Rows]:
        decoder, count = msgspec.json.Decoder(list[Any]), 0
        described = self.manifest.tables[table]
        with self._packed.open(table_member(table)) as content:
            while chunk := content.read(_CHUNK_BYTES) + content.readline():
                try:
                    rows = decoder.decode_lines(chunk)
                except msgspec.DecodeError as error:
                    raise unusable(self.path, f"{table} has a bad row ({error})") from None
                if any(len(row) != len(described.columns) for row in rows):
                    raise unusable(self.path, f"{table} has a row of the wrong length")
                count += len(rows)
                yield rows
        if count != described.rows:
            raise unusable(self.path, f"{table} has {count} rows, and should have {described.rows}")

    def content_of(self, file: File) -> IO[bytes]:
        return self._packed.open(file_member(file.name))


@contextmanager
def checked(path: Path) -> Iterator[Backup]:
    """Open a backup, once every byte of it has been read and found whole."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be read: {error.strerror}.") from None
    with file:
        try:
            backup = Backup(path, zipfile.ZipFile(file))
            backup.check()
        except (*_BROKEN, msgspec.DecodeError) as error:
            raise unusable(path, str(error)) from None
        yield backup


def unusable(path: Path, cause: str) -> InvalidInputError:
    return InvalidInputError(
        f"{path} is damaged, cut short, or not made by `emerge backup`: {cause}. "
        "Nothing was changed. Try another copy."
    )


def is_backup(path: Path) -> bool:
    """Of any release."""
    try:
        with zipfile.ZipFile(path) as packed:
            msgspec.json.decode(packed.read(MANIFEST), type=_Versioned)
    except (*_BROKEN, msgspec.DecodeError):
        return False
    return True
