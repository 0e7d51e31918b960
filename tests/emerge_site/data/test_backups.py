import json
import os
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from django.apps import apps

from tests.agent import Agent
from tests.emerge_site.data.homes import (
    OLD_BACKUP,
    changed_copy,
    data_in,
    done,
    members_of,
    refusal,
    stored_home,
    tables_of,
)
from tests.pipelines.shop import SALES, Shop, rows_of
from tests.waiting import wait_until

ODD = "NUL \0, \uffff0, \\N, a\ttab\r\n, \u2028 and \U0001f600"
ODD_JSON = '{"z": 1, "a": 123456789012345678901234567890, "nul": "\\u0000", "half": "\\ud800"}'


def test_a_backup_made_amid_calls_and_edits_is_of_one_moment(start_daemon, tmp_path):
    daemon, backup, enough = start_daemon(), tmp_path / "amid.zip", threading.Event()

    def work():
        with Agent(daemon) as agent:
            agent.connector, calls = "shop", 0
            while not enough.is_set():
                if calls % 10 == 0:
                    Shop(agent).write("read.sales", f"{SALES}# {calls}\n")
                calls += 1
                assert agent.run("shop.read.sales", region="west")["rows"] == rows_of("west")

    with ThreadPoolExecutor() as pool:
        working = pool.submit(work)
        try:
            wait_until(lambda: working.done() or daemon.sql("SELECT 1 FROM pipelines_run"))
            saved = done(daemon, "backup", backup)
            assert "Emerge is running" in refusal(daemon, "restore", backup)
        finally:
            enough.set()
        working.result()

    tables = tables_of(backup)
    ran = [event for event in tables["journal_event"] if event["kind"] == "pipeline_ran"]
    assert len(tables["pipelines_run"]) == len(ran) == tables["policy_intent"][0]["attempts"]
    every = {model._meta.db_table for model in apps.get_models(include_auto_created=True)}
    assert tables.keys() == every - {"django_session"}
    assert (saved["bytes"], stat.S_IMODE(backup.stat().st_mode)) == (backup.stat().st_size, 0o600)
    assert not any(daemon.token.encode() in data for data in members_of(backup).values())

    daemon.stop()
    (spent,) = daemon.sql("SELECT MAX(id) FROM journal_event")[0]
    aside = Path(done(daemon, "restore", backup)["set_aside"])

    assert daemon.sql("SELECT COUNT(*) FROM pipelines_run") == [(len(ran),)]
    assert (aside / "connectors/shop/pipelines/read/sales.py").exists()
    assert {"emerge.sqlite3", "postgresql.zip"} & {path.name for path in aside.iterdir()}
    assert next_event_id(daemon) == spent + 1


def next_event_id(daemon):
    return daemon.sql(
        "INSERT INTO journal_event (at, kind, actor, subject, data) "
        "VALUES ('2030-01-01 00:00:00', 'note', '', '', '{}') RETURNING id"
    )[0][0]


def test_values_files_and_spent_ids_survive_postgresql(new_daemon, postgresql, tmp_path):
    first = stored_home(new_daemon)
    first.sql(
        "UPDATE pipelines_run SET code = ?, args = ?, duration_ms = ?, at = ? WHERE id = 1",
        *(ODD, ODD_JSON, 0.1 + 0.2, "0001-01-01 00:00:00.000001"),
    )
    first.sql("UPDATE pipelines_run SET duration_ms = 9e999 WHERE id = 2")
    first.sql("UPDATE pipelines_tally SET saved_characters = ?, with_model = ?", -(2**63), 2**62)
    first.sql(
        "INSERT INTO memory_installation (target, path, file, project, digests, problem, made_file,"
        " made_folders, made_front_matter, gap, displaced) "
        "VALUES ('', '', '', '', '[]', '', 1, '[]', 0, 0, ?)",
        bytes(range(256)),
    )
    first.sql("UPDATE sqlite_sequence SET seq = 5000000000 WHERE name = 'journal_event'")
    (upload := first.home / "uploads/1/abc/bild ä.png").parent.mkdir(parents=True)
    upload.write_bytes(os.urandom(100))
    os.utime(upload.parent, (1e9, 1e9))
    (first.home / "profile-sync.key").touch(0o600)
    (first.home / "connectors/shop/loop").symlink_to("..")
    (first.home / "connectors/shop/broken").symlink_to("nowhere")
    os.mkfifo(first.home / "connectors/shop/pipe")
    there, back, root = tmp_path / "there.zip", tmp_path / "back.zip", tmp_path / "elsewhere"
    second = new_daemon(EMERGE_DATABASE_URL=postgresql.new_database(), EMERGE_CONNECTOR_ROOT=root)
    third = new_daemon(EMERGE_DATABASE_URL="")

    assert len(done(first, "backup", there)["left_out"]) == 3
    assert done(second, "restore", there)["set_aside"] is None
    assert "EMERGE_CONNECTOR_ROOT=" in refusal(second, "backup", back, EMERGE_CONNECTOR_ROOT="")
    done(second, "backup", back)
    done(third, "restore", back)

    for table, rows in tables_of(there).items():
        if rows:
            query = f"SELECT [{'], ['.join(rows[0])}] FROM {table}"
            assert set(first.sql(query)) <= set(third.sql(query)), table
    assert (next_event_id(second), next_event_id(third)) == (5000000001, 5000000001)
    assert (root / "shop/NOTES.md").exists()
    files = [data_in(daemon.home) for daemon in (first, third)]
    assert {name for name, _ in files[0].items() ^ files[1].items()} == {
        *("emerge.sqlite3", "storage.json")
    }
    assert (third.home / "uploads/1/abc").stat().st_mtime == 1e9
    assert stat.S_IMODE((third.home / "profile-sync.key").stat().st_mode) == 0o600


def test_a_backup_replaces_only_a_backup_and_only_when_told_to(new_daemon, tmp_path):
    daemon, file = stored_home(new_daemon), tmp_path / "copy.zip"
    file.write_bytes(OLD_BACKUP.read_bytes())

    assert "--overwrite" in refusal(daemon, "backup", file)
    assert "is not a backup" in refusal(
        daemon, "backup", daemon.home / "emerge.sqlite3", "--overwrite"
    )
    package = changed_copy(OLD_BACKUP, daemon.project / "shop.zip", lambda found: found.clear())
    assert "is not a backup" in refusal(daemon, "backup", package, "--overwrite")
    assert "is part of the backup" in refusal(daemon, "backup", daemon.home / "connectors/a.zip")
    assert "nothing to back up" in refusal(new_daemon(EMERGE_DATABASE_URL=""), "backup", file)
    with (daemon.home / "emerge.sqlite3").open("r+b") as database:
        database.truncate(100_000)
    assert "is damaged" in refusal(daemon, "backup", file, "--overwrite")
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], OLD_BACKUP.read_bytes())


def test_a_bad_backup_is_refused_before_anything_changes(new_daemon, tmp_path):
    daemon, whole = stored_home(new_daemon), OLD_BACKUP.read_bytes()
    before = data_in(daemon.home)
    (cut := tmp_path / "cut").write_bytes(whole[:-1000])
    (flipped := tmp_path / "flipped").write_bytes(whole[:9000] + bytes(40) + whole[9040:])
    stray = {"name": "connectors/../../stray", "is_folder": True, "mode": 0, "modified_ns": 0}
    newer = changed_copy(OLD_BACKUP, tmp_path / "1", lambda m: m["migrations"].append("a.0099"))
    astray = changed_copy(OLD_BACKUP, tmp_path / "2", lambda m: m["files"].append(stray))

    for file, cause in [
        (cut, "cut short"),
        (flipped, "is damaged"),
        (newer, "from a newer Emerge"),
        (astray, "outside the home"),
    ]:
        assert cause in refusal(daemon, "restore", file)
    assert data_in(daemon.home) == before


def test_a_restore_that_fails_midway_leaves_postgresql_as_it_was(new_daemon, postgresql, tmp_path):
    daemon = new_daemon(EMERGE_DATABASE_URL=postgresql.new_database())
    done(daemon, "restore", OLD_BACKUP)
    daemon.sql("UPDATE policy_intent SET description = 'since then'")
    before = data_in(daemon.home)
    short = changed_copy(OLD_BACKUP, tmp_path / "1", **{"tables/runners_session.jsonl": ""})

    failed = daemon.cli("restore", short, "--json")

    assert "runners_session has 0 rows" in json.loads(failed.stdout)["error"]
    assert daemon.sql("SELECT DISTINCT description FROM policy_intent") == [("since then",)]
    assert data_in(daemon.home) == before
