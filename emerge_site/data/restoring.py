"""Putting a backup in the place of a home's data. What was there is set aside, never deleted."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from django.conf import settings
from django.db import connection, transaction
from filelock import FileLock, Timeout

from emerge_site import shared_home
from emerge_site.data import archive, backups, damage, folders, loading, schema, snapshots, storage
from emerge_site.data.archive import Backup
from emerge_site.home import Home
from journal.cluster.roster import IN_USE
from journal.errors import ConflictError, EmergeError


@dataclass(frozen=True)
class Restored:
    home: str
    database: str
    made_at: str
    rows: int
    files: int
    # The folder that holds what was replaced, if anything was.
    set_aside: str | None


def restore(home: Home, file: Path) -> Restored:
    storage.refuse_other_folders(home)
    folders.refuse_if_tangled(home)
    with archive.checked(file) as backup:
        manifest = backup.manifest
        schema.refuse_if_newer(manifest.migrations, f"The backup {file}")
        if unknown := set(manifest.parts) - folders.parts_of(home).keys():
            raise ConflictError(
                f"The backup {file} is from a newer Emerge: this one has no place for its "
                f"{min(unknown)!r}. Nothing was changed. Upgrade Emerge."
            )
        home.prepare()
        with _without_daemons(home):
            aside = _replace_everything(home, backup)
    return Restored(
        home=str(home.path),
        database=connection.vendor,
        made_at=manifest.made_at.isoformat(timespec="seconds"),
        rows=sum(table.rows for table in manifest.tables.values()),
        files=sum(not each.is_folder for each in manifest.files),
        set_aside=str(aside) if aside else None,
    )


@contextmanager
def _without_daemons(home: Home) -> Iterator[None]:
    with ExitStack() as held:
        try:
            held.enter_context(home.locked())
            for seat in home.path.glob("daemon-*.lock"):
                held.enter_context(FileLock(seat, blocking=False))
        except (ConflictError, Timeout):
            raise ConflictError(
                f"Emerge is running on {home.path}. Nothing was changed. Run `emerge stop` first."
            ) from None
        yield


def _replace_everything(home: Home, backup: Backup) -> Path | None:
    staged, replaced = home.path / "restoring", home.path / "replaced"
    failures: tuple[type[Exception], ...] = (*snapshots.errors(), OSError)
    aside = None
    try:
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir()
        replaced.mkdir(exist_ok=True)
        aside = Path(tempfile.mkdtemp(prefix=f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-", dir=replaced))
        _unpack(backup, staged)
        into = _into_sqlite if connection.vendor == "sqlite" else _into_postgresql
        into(home, backup, staged, aside)
        storage.note_use(home)
        damage.clear_suspicion(home)
        storage.unfinished_restore(home).unlink()
    except failures as error:
        cause = " ".join(str(error).split()).rstrip(".")
        unfinished = storage.unfinished_restore(home).exists()
        state = (
            f"Run it again. What was there is in {replaced}"
            if unfinished
            else "Nothing was changed"
        )
        raise EmergeError(f"{backup.path} was not restored: {cause}. {state}.") from None
    finally:
        connection.close()
        shutil.rmtree(staged, ignore_errors=True)
        for folder in filter(None, [aside, replaced]):
            with suppress(OSError):
                folder.rmdir()
    return aside if aside.exists() else None


def _unpack(backup: Backup, staged: Path) -> None:
    for file in backup.manifest.files:
        path = staged / file.name
        (path if file.is_folder else path.parent).mkdir(parents=True, exist_ok=True)
        if not file.is_folder:
            with backup.content_of(file) as content, path.open("wb") as copy:
                shutil.copyfileobj(content, copy)
    # Making a file changes its folder's time, by which an upload's age is told.
    for file in backup.manifest.files:
        (staged / file.name).chmod(file.mode & 0o777 | (0o700 if file.is_folder else 0))
        os.utime(staged / file.name, ns=(file.modified_ns, file.modified_ns))


def _into_sqlite(home: Home, backup: Backup, staged: Path, aside: Path) -> None:
    spent_ids: dict[str, int] = {}
    # The file may be the damaged one that this restore is for.
    with suppress(sqlite3.Error, damage.DamagedError):
        damage.refuse_if_lost(home)
        with snapshots.frozen(home) as tables:
            spent_ids = tables.last_ids()
    connection.close()
    connection.settings_dict["NAME"] = staged / home.database.name
    # With a write-ahead log, every page would be written twice.
    connection.settings_dict["OPTIONS"]["init_command"] = "PRAGMA secure_delete=ON"
    loading.load(backup, spent_ids)
    connection.cursor().execute("PRAGMA journal_mode=WAL")
    connection.close()
    _swap_files(home, backup, staged, aside)


def _into_postgresql(home: Home, backup: Backup, staged: Path, aside: Path) -> None:
    tables, earlier = snapshots.in_use(), aside / "postgresql.zip"
    if not tables.raw.execute("SELECT pg_try_advisory_lock(%s)", [IN_USE]).fetchone()[0]:
        raise ConflictError(
            f"{storage.name_of(home)} is in use by a daemon, on this machine or another. "
            "Nothing was changed. Stop them all first."
        )
    tables.raw.execute("SET idle_in_transaction_session_timeout = 0; SET statement_timeout = 0")
    schema.refuse_if_foreign(tables.migrations(), storage.name_of(home))
    if tables.migrations():
        backups.write(home, earlier, overwrite=False, uploads=False)
    with transaction.atomic():
        try:
            spent_ids = tables.last_ids()
            doomed = snapshots.quoted(shared_home.TABLE, *tables.names())
            tables.raw.execute(f"DROP TABLE IF EXISTS {doomed}")
            loading.load(backup, spent_ids)
            _swap_files(home, backup, staged, aside)
        except BaseException:
            earlier.unlink(missing_ok=True)
            raise
    # Whichever home the database had, its files are in this one now.
    shared_home.settle(home, settings.EMERGE_DATABASE_URL)


def _swap_files(home: Home, backup: Backup, staged: Path, aside: Path) -> None:
    """All of them or none. From here until the restore is done, no daemon starts."""
    parts, unfinished = folders.parts_of(home), storage.unfinished_restore(home)
    places = {name: parts[name] for name in backup.manifest.parts}
    # On a move to PostgreSQL too, so that nothing starts on the old file by mistake.
    for name in (f"{home.database.name}{ending}" for ending in ("-wal", "-shm", "")):
        places[name] = home.path / name
    moves = [move for name, place in places.items() for move in _moves(place, aside / name)]
    moves += [move for name, place in places.items() for move in _moves(staged / name, place)]
    was_whole, made = not unfinished.exists(), []
    try:
        unfinished.touch()
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source, target)
            made.append((source, target))
    except BaseException:
        for source, target in reversed(made):
            shutil.move(target, source)
        if was_whole:
            unfinished.unlink(missing_ok=True)
        raise


def _moves(source: Path, target: Path) -> list[tuple[Path, Path]]:
    """A folder itself stays, since it may be a link or a mount."""
    if source.is_dir():
        return [(child, target / child.name) for child in sorted(source.iterdir())]
    return [(source, target)] if os.path.lexists(source) else []
