"""A database that cannot be trusted is refused with advice, and left as it is."""

import pytest

from emerge_site.data.damage import CHECKED_AT_START_BYTES
from tests.emerge_site.data.homes import OLD_BACKUP, data_in, done, refusal, stored_home


def cut_short(daemon, file):
    file.write_bytes(file.read_bytes()[:-100])


def emptied(daemon, file):
    file.write_bytes(b"")


def deleted(daemon, file):
    (daemon.home / "storage.json").write_text('{"vendor": "sqlite", "variables": {}}')
    file.unlink()


def one_page_overwritten(daemon, file):
    ((page,),) = daemon.sql("SELECT rootpage FROM sqlite_master WHERE name = 'one_write_per_key'")
    with file.open("r+b") as opened:
        opened.seek((page - 1) * 4096)
        opened.write(b"\xff" * 4096)


def from_a_newer_release(daemon, file):
    daemon.sql("INSERT INTO django_migrations VALUES (NULL, 'policy', '0099_next', '2030-01-01')")


def half_restored(daemon, file):
    (daemon.home / "restore-unfinished").touch()


@pytest.mark.parametrize(
    ("harm", "cause", "advice"),
    [
        (cut_short, "cut short", "emerge restore"),
        (emptied, "is empty", "emerge restore"),
        (deleted, "is missing", "emerge restore"),
        (one_page_overwritten, "is damaged", "emerge restore"),
        (from_a_newer_release, "policy.0099_next", "Upgrade Emerge"),
        (half_restored, "cut short", "emerge restore"),
    ],
)
def test_it_is_refused_untouched(new_daemon, harm, cause, advice):
    daemon = stored_home(new_daemon)
    harm(daemon, daemon.home / "emerge.sqlite3")
    before = data_in(daemon.home)

    line = refusal(daemon, "serve")

    assert cause in line and advice in line
    assert data_in(daemon.home) == before


def test_damage_deep_in_a_large_file_stops_the_daemon_until_a_restore(new_daemon):
    daemon = new_daemon(EMERGE_DATABASE_URL="")
    done(daemon, "restore", OLD_BACKUP)
    file = daemon.home / "emerge.sqlite3"
    daemon.sql("UPDATE pipelines_run SET stdout = ? WHERE id = 5", "x" * CHECKED_AT_START_BYTES)
    with file.open("r+b") as opened:
        opened.seek(CHECKED_AT_START_BYTES // 2)
        opened.write(bytes(4096))

    assert "Emerge is stopping" in daemon.cli("serve").stderr
    assert "is damaged" in refusal(daemon, "serve")

    damaged = file.read_bytes()
    done(daemon, "restore", OLD_BACKUP)
    assert next(daemon.home.glob("replaced/*/emerge.sqlite3")).read_bytes() == damaged
    assert daemon.sql("PRAGMA quick_check") == [("ok",)]


def test_after_a_clean_stop_the_one_file_holds_everything(new_daemon):
    daemon = new_daemon(EMERGE_DATABASE_URL="")
    with daemon:
        done(daemon, "threshold-set", "promote_min_attempts=7")
        changed = done(daemon, "thresholds")
    for log in daemon.home.glob("emerge.sqlite3-*"):
        log.unlink()

    with daemon:
        assert done(daemon, "thresholds") == changed
