"""A PostgreSQL database belongs with one home, whose files all of its daemons use.

Another folder's pipeline files would pass for hand edits, and its missing notes for deleted ones.
"""

import secrets
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.cache import cache

from emerge_site import databases
from emerge_site.home import Home
from journal import cluster
from journal.cluster.roster import IN_USE
from journal.errors import ConflictError, EmergeError

_MARK, _PROJECT = "home-mark", "agreed-project"
_MY_TURN = int.from_bytes(b"emerge:h")
# No model, since it is read before the settings are, and has no place in a backup.
TABLE = "emerge_home"


def settle(own: Home, url: str) -> None:
    """Find the database's home, and have `own` lead there if that is another folder."""
    databases.chosen(url, own)
    import psycopg

    try:
        with psycopg.connect(url, connect_timeout=5) as database:
            own.share(_home_of(database, own))
    except psycopg.Error as error:
        cause = str(error).partition("\n")[0]
        raise EmergeError(f"The database of EMERGE_DATABASE_URL cannot be used: {cause}") from None


def _home_of(database: Any, own: Home) -> Home:
    database.execute("SELECT pg_advisory_xact_lock(%s)", [_MY_TURN])
    database.execute(f"CREATE TABLE IF NOT EXISTS {TABLE} (path text, mark text)")
    path, mark = database.execute(f"SELECT path, mark FROM {TABLE}").fetchone() or ("", "")
    if mark and _mark_in(Path(path)) == mark:
        return Home(Path(path))
    if mark and _mark_in(own.path) != mark:
        unused = database.execute("SELECT pg_try_advisory_xact_lock(%s)", [IN_USE]).fetchone()[0]
        if not unused or any(own.connectors.iterdir()):
            raise ConflictError(
                f"The database of EMERGE_DATABASE_URL belongs with the home {path}, which is not "
                "there. Mount it on this machine. If it is lost for good, stop every daemon and "
                "start one with an empty EMERGE_HOME."
            )
    mark = secrets.token_hex(16)
    database.execute(f"DELETE FROM {TABLE}")
    database.execute(f"INSERT INTO {TABLE} VALUES (%s, %s)", [str(own.path), mark])
    (own.path / _MARK).write_text(mark, encoding="ascii")
    return own


def agree_on_the_project() -> None:
    """A caller that names no project gets the folder in which the first daemon started."""
    folder, agreed = cache.get(_PROJECT, ("", set()))
    # Others that are alive may have only just started too.
    if agreed := agreed & cluster.alive():
        settings.EMERGE_DEFAULT_PROJECT = Path(folder)
    cache.set(_PROJECT, (str(settings.EMERGE_DEFAULT_PROJECT), {*agreed, cluster.ID}), None)


def refuse_a_copy() -> None:
    """The daemons that are running must see the very folders that this one does."""
    if not cluster.others():
        return
    for folder in (settings.EMERGE_HOME, settings.EMERGE_CONNECTOR_ROOT):
        probe = folder / f".probe-{secrets.token_hex(8)}"
        folder.mkdir(parents=True, exist_ok=True)
        probe.touch()
        try:
            seen = _sees.at_others(probe.name, folder == settings.EMERGE_HOME)
        finally:
            probe.unlink()
        if not all(seen):
            raise ConflictError(
                f"The other daemons do not use {folder}, or have a copy of their own. All need one "
                "home and one EMERGE_CONNECTOR_ROOT, on storage that they share."
            )


@cluster.shared
def _sees(name: str, in_home: bool) -> bool:
    folder: Path = settings.EMERGE_HOME if in_home else settings.EMERGE_CONNECTOR_ROOT
    return (folder / name).exists()


def _mark_in(folder: Path) -> str:
    try:
        return (folder / _MARK).read_text(encoding="ascii")
    except (OSError, ValueError):
        return ""
