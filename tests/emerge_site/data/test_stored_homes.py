"""Every release opens what each earlier one stored."""

import pytest

from tests.agent import Agent
from tests.emerge_site.data.homes import (
    RELEASES,
    done,
    members_of,
    refusal,
    stored_home,
    tables_of,
)
from tests.emerge_site.data.storing import NOTE, STORED
from tests.pipelines.shop import Shop, rows_of
from tests.runner import Runner


def assert_whole(daemon, release):
    def get(route, **query):
        return daemon.http.get(route, params=query).raise_for_status()

    for table, rows in tables_of(STORED / f"{release}-backup.zip").items():
        assert daemon.sql(f"SELECT COUNT(*) FROM {table}")[0][0] >= len(rows), table
    intents = {each["key"]: each for each in get("/api/policy").json()["intents"]}
    assert intents["shop.read.sales"]["stage"] == "stable"
    # No file passed for a hand edit.
    assert [len(each["versions"]) for each in intents.values()] == [1, 1, 1, 1]
    assert daemon.sql("SELECT COUNT(*) FROM connectors_search") == [(4,)]
    assert "ada" in get("/api/users").text
    assert "Never mock the database." in get("/api/profile/rules").text
    assert NOTE in get("/notes").text
    assert "Ada <ada@example.com>" in get("/api/hub").text
    assert '"window_size": 30' in get("/api/settings").text
    assert "Regions are lower case" in get("/connectors/shop").text
    for page in ("/", "/audit", "/sessions", "/monitors", *(f"/intents/{key}" for key in intents)):
        assert daemon.http.get(page, follow_redirects=True).status_code == 200, page

    with Agent(daemon) as agent, Runner(daemon, daemon.folder, profile="till") as runner:
        agent.connector = "shop"
        shop = Shop(agent)
        assert agent.run("shop.read.totals", region="west")["rows"] == rows_of("west")
        again = shop.attempt(shop.pay, key="paid-once", who="carol", amount=7)
        assert "already used" in again["error"]
        assert shop.payments == []
        runner.stand_in(agent.project)
        agent.profile = "till"
        assert agent.run(shop.sales, region="coast")["rows"] == rows_of("coast")


@pytest.mark.parametrize("release", RELEASES)
def test_a_stored_home_opens_whole_after_a_backup_that_forgetting_removes(new_daemon, release):
    daemon = stored_home(new_daemon, release, EMERGE_KEEP_BACKUPS=2)
    (folder := daemon.home / "backups").mkdir()
    earlier = [folder / f"before-migration-200{n}0101T000000Z-{n}.zip" for n in (1, 2)]
    for path in (*earlier, own := folder / "my own.zip"):
        path.touch()
    # As if this release had added a table, whether or not it has.
    daemon.sql("DROP TABLE django_session")
    daemon.sql("DELETE FROM django_migrations WHERE app = 'sessions'")

    assert_whole(daemon.start(), release)

    kept, made = sorted(folder.glob("before-*"))
    assert kept == earlier[1]
    assert tables_of(made) == tables_of(STORED / f"{release}-backup.zip")
    assert "files/connectors/shop/pipelines/read/sales.py" in members_of(made)

    daemon.http.post("/api/profile/forget", json={"session": "nobody's"}).raise_for_status()
    assert made.exists()
    daemon.http.post("/api/profile/forget", json={"session": "s-jan"}).raise_for_status()
    assert list(folder.iterdir()) == [own]
    assert "Deleted the automatic backups" in daemon.http.get("/audit").text


@pytest.mark.parametrize("release", RELEASES)
def test_a_stored_backup_moves_a_home_to_postgresql(new_daemon, postgresql, release):
    daemon, url = stored_home(new_daemon, release), postgresql.new_database()
    backup = STORED / f"{release}-backup.zip"
    assert "keeps its data in SQLite" in refusal(daemon, "serve", EMERGE_DATABASE_URL=url)

    restored = done(daemon, "restore", backup, EMERGE_DATABASE_URL=url)

    assert restored["database"] == "postgresql"
    assert not (daemon.home / "emerge.sqlite3").exists()
    assert "keeps its data in PostgreSQL" in refusal(daemon, "serve")
    assert_whole(daemon.start(EMERGE_DATABASE_URL=url), release)
    elsewhere = new_daemon(EMERGE_DATABASE_URL=url)
    assert "in use by a daemon" in refusal(elsewhere, "restore", backup)
    assert not any((elsewhere.home / "connectors").iterdir())
