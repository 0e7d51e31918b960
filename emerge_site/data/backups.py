"""Making a backup, whether or not a daemon runs."""

import os
import shutil
import stat
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import msgspec
from django.conf import settings
from django.db import connection

from emerge_site.data import archive, damage, folders, snapshots, storage
from emerge_site.data.folders import Found
from emerge_site.data.snapshots import Tables
from emerge_site.home import Home
from journal.errors import ConflictError, EmergeError, InvalidInputError, NotFoundError

_TRIES = 50

# The text of each tracked file, by its name.
_Tracked = dict[str, tuple[Found, bytes]]


@dataclass(frozen=True)
class Saved:
    file: str
    bytes: int
    database: str
    rows: int
    files: int
    left_out: list[str]


def back_up(home: Home, file: Path, *, overwrite: bool = False) -> Saved:
    storage.refuse_if_half_restored(home)
    storage.refuse_other_vendor(home)
    storage.refuse_other_folders(home)
    if connection.vendor == "sqlite":
        damage.refuse_if_lost(home)
        if not home.database.exists():
            raise _nothing_in(home)
    for folder in folders.parts_of(home).values():
        if file.resolve().is_relative_to(folder.resolve()):
            raise InvalidInputError(f"{folder} is part of the backup. Choose a place outside it.")
    return write(home, file, overwrite=overwrite, uploads=True)


def write(home: Home, file: Path, *, overwrite: bool, uploads: bool) -> Saved:
    folders.refuse_if_tangled(home)
    parts = folders.parts_of(home)
    if not uploads:
        del parts[folders.UPLOADS]
    left_out: list[str] = []
    try:
        with _new_zip(file, overwrite) as packed:
            with _one_moment(home) as (tables, tracked):
                made_at, migrations = datetime.now(UTC), tables.migrations()
                if not migrations:
                    raise _nothing_in(home)
                described = _add_tables(packed, tables)
            files = _add_files(packed, parts, tracked, left_out)
            manifest = archive.Manifest(
                emerge_backup=archive.FORMAT,
                version=version("emerge"),
                made_at=made_at,
                vendor=connection.vendor,
                migrations=migrations,
                tables=described,
                parts=list(parts),
                files=files,
            )
            packed.writestr(archive.MANIFEST, msgspec.json.encode(manifest))
    except snapshots.errors() as error:
        raise snapshots.explained(home, error) from None
    except OSError as error:
        about = f" ({error.filename})" if error.filename else ""
        raise EmergeError(f"The backup {file} was not made: {error.strerror}{about}.") from None
    return Saved(
        file=str(file),
        bytes=file.stat().st_size,
        database=connection.vendor,
        rows=sum(table.rows for table in described.values()),
        files=sum(not each.is_folder for each in files),
        left_out=left_out,
    )


def _nothing_in(home: Home) -> NotFoundError:
    return NotFoundError(
        f"{storage.name_of(home)} holds nothing to back up. "
        "Set EMERGE_HOME and EMERGE_DATABASE_URL as they are for the daemon."
    )


@contextmanager
def _new_zip(file: Path, overwrite: bool) -> Iterator[zipfile.ZipFile]:
    """It takes its name only once it is whole and on the disk."""
    _refuse_if_taken(file, overwrite)
    if not file.parent.is_dir():
        raise InvalidInputError(f"There is no folder {file.parent}. Make it first.")
    handle, name = tempfile.mkstemp(prefix=f".{file.name[:100]}.", suffix=".part", dir=file.parent)
    try:
        with os.fdopen(handle, "wb") as draft:
            with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
                yield packed
            draft.flush()
            os.fsync(handle)
        _refuse_if_taken(file, overwrite)
        Path(name).replace(file)
    finally:
        Path(name).unlink(missing_ok=True)


def _refuse_if_taken(file: Path, overwrite: bool) -> None:
    if not os.path.lexists(file):
        return
    if not file.is_file() or (file.stat().st_size and not archive.is_backup(file)):
        raise ConflictError(f"{file} exists, and is not a backup. Name another file.")
    if not overwrite:
        raise ConflictError(f"{file} exists. Name another file, or give --overwrite.")


@contextmanager
def _one_moment(home: Home) -> Iterator[tuple[Tables, _Tracked]]:
    """The database, and the pipeline files as they were at that same moment.

    A file that is newer than the database would pass for a person's edit, and be active at once.
    """
    texts: _Tracked = {}
    now = _tracked()
    for _ in range(_TRIES):
        texts = {name: texts[name] for name in texts.keys() & now.keys()}
        for name, found in now.items():
            if name not in texts or texts[name][0].stamp != found.stamp:
                with suppress(FileNotFoundError):
                    texts[name] = found, found.path.read_bytes()
        with snapshots.frozen(home) as tables:
            now = _tracked()
            read = {name: found.stamp for name, (found, _) in texts.items()}
            if read == {name: found.stamp for name, found in now.items()}:
                yield tables, texts
                return
    raise ConflictError(
        f"The pipelines in {settings.EMERGE_CONNECTOR_ROOT} kept changing, so no backup was made. "
        "Try again once the sync or import has finished."
    )


def _tracked() -> dict[str, Found]:
    every = folders.walk("connectors", settings.EMERGE_CONNECTOR_ROOT, [])
    return {found.name: found for found in every if found.is_tracked}


def _add_tables(packed: zipfile.ZipFile, tables: Tables) -> dict[str, archive.Table]:
    encoder, last_ids, described = msgspec.json.Encoder(), tables.last_ids(), {}
    for name in tables.saved_names():
        table = archive.Table(list(tables.columns(name)), 0, last_ids.get(name, 0))
        with packed.open(archive.table_member(name), "w", force_zip64=True) as member:
            for rows in tables.rows(name):
                member.write(encoder.encode_lines(rows))
                table.rows += len(rows)
        described[name] = table
    return described


def _add_files(
    packed: zipfile.ZipFile, parts: dict[str, Path], tracked: _Tracked, left_out: list[str]
) -> list[archive.File]:
    added = []
    for part, path in parts.items():
        for found in folders.walk(part, path, left_out):
            if found.is_folder or (not found.is_tracked and _add_file(packed, found)):
                added.append(found)
    for found, text in tracked.values():
        packed.writestr(archive.file_member(found.name), text)
        added.append(found)
    return [
        archive.File(f.name, f.is_folder, stat.S_IMODE(f.status.st_mode), f.status.st_mtime_ns)
        for f in added
    ]


def _add_file(packed: zipfile.ZipFile, found: Found) -> bool:
    """False if it has been deleted since it was found."""
    with ExitStack() as opened:
        try:
            source = opened.enter_context(found.path.open("rb"))
        except FileNotFoundError:
            return False
        with packed.open(archive.file_member(found.name), "w", force_zip64=True) as member:
            shutil.copyfileobj(source, member)
    return True
