"""Filling an empty database from a backup."""

from collections.abc import Iterator, Mapping

from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

from emerge_site.data import archive, snapshots
from emerge_site.data.archive import Backup
from emerge_site.data.snapshots import Conversions, Rows, Tables, quoted

_ORIGINAL: Conversions = {
    "blob": bytes.fromhex,
    "bytea": bytes.fromhex,
    "real": float,
    "double precision": float,
}


def load(backup: Backup, spent_ids: Mapping[str, int]) -> None:
    """Make the tables as they were, fill them, and migrate the rest of the way.

    No id up to `spent_ids` is given out again, since a reader may have seen it.
    """
    _migrate_to(set(backup.manifest.migrations))
    tables = snapshots.in_use()
    here = {name: set(tables.columns(name)) for name in tables.saved_names()}
    if here != {name: set(table.columns) for name, table in backup.manifest.tables.items()}:
        raise archive.unusable(backup.path, "its tables are not those that its migrations make")
    last_ids = {
        name: max(table.last_id, spent_ids.get(name, 0))
        for name, table in backup.manifest.tables.items()
    }
    fill = _fill_sqlite if connection.vendor == "sqlite" else _fill_postgresql
    with connection.constraint_checks_disabled(), transaction.atomic():
        for name, last_id in last_ids.items():
            # A migration may have put rows there, which the backup has too.
            tables.raw.execute(f"DELETE FROM {quoted(name)}")
            columns = backup.manifest.tables[name].columns
            declared = tables.columns(name)
            rows = _rows(backup, name, [declared[column] for column in columns])
            fill(tables, name, columns, rows, last_id)
        connection.check_constraints()
    call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def _migrate_to(wanted: set[str]) -> None:
    executor = MigrationExecutor(connection)
    newest = executor.loader.graph.leaf_nodes()
    plan = [step for step in executor.migration_plan(newest) if str(step[0]) in wanted]
    executor.migrate(newest, plan=plan)


def _rows(backup: Backup, name: str, types: list[str]) -> Iterator[Rows]:
    for rows in backup.rows(name):
        try:
            yield snapshots.converted(rows, types, _ORIGINAL)
        except (TypeError, ValueError) as error:
            raise archive.unusable(backup.path, f"{name} has a bad value ({error})") from None


def _fill_sqlite(
    tables: Tables, name: str, columns: list[str], batches: Iterator[Rows], last_id: int
) -> None:
    # Building an index at the end is several times as fast as keeping it up.
    indexes = tables.raw.execute(
        "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND tbl_name = ? AND sql > ''",
        [name],
    ).fetchall()
    for index, _ in indexes:
        tables.raw.execute(f"DROP INDEX {quoted(index)}")
    if last_id:
        tables.raw.execute("DELETE FROM sqlite_sequence WHERE name = ?", [name])
        tables.raw.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", [name, last_id])
    marks = ", ".join("?" * len(columns))
    for rows in batches:
        tables.raw.executemany(
            f"INSERT INTO {quoted(name)} ({quoted(*columns)}) VALUES ({marks})", rows
        )
    for _, definition in indexes:
        tables.raw.execute(definition)


def _fill_postgresql(
    tables: Tables, name: str, columns: list[str], batches: Iterator[Rows], last_id: int
) -> None:
    with tables.raw.cursor().copy(f"COPY {quoted(name)} ({quoted(*columns)}) FROM STDIN") as copy:
        for rows in batches:
            for row in rows:
                copy.write_row(row)
    if last_id:
        tables.raw.execute(
            "SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", [quoted(name), last_id]
        )
    tables.raw.execute(f"ANALYZE {quoted(name)}")
