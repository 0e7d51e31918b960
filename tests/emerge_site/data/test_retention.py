import os
import time

from tests.agent import Agent
from tests.emerge_site.data.homes import OLD_BACKUP, done
from tests.pipelines.shop import PAY, SALES, Shop, rows_of
from tests.waiting import wait_until

LONG_AGO = "2020-01-01 00:00:00"


def ids(daemon, table, condition="TRUE"):
    return {pk for (pk,) in daemon.sql(f"SELECT id FROM {table} WHERE {condition}")}


def prune(daemon, **limits):
    daemon.stop()
    daemon.start(**limits)
    wait_until(lambda: daemon.sql("SELECT 1 FROM journal_event WHERE kind = 'history_pruned'"))


def upload(daemon, name, days_ago):
    (folder := daemon.home / "uploads/1" / name).mkdir(parents=True)
    (folder / "file").write_bytes(bytes(100))
    os.utime(folder, (time.time() - days_ago * 24 * 3600,) * 2)


def test_old_records_go_but_proofs_keys_and_unknown_writes_stay(start_daemon):
    daemon = start_daemon()
    with Agent(daemon) as agent:
        agent.connector = "shop"
        shop = Shop(agent)
        shop.teach_sales()
        cases = ids(daemon, "pipelines_run")
        shop.write("write.pay", PAY)
        assert shop.attempt(shop.pay, key="once", who="carol", amount=7)["ok"]
        assert shop.attempt(shop.pay, who="crash", amount=1)["outcome"] == "unknown"
        agent.exec("__result = 1", "shop.read.rare")
        needed = ids(daemon, "pipelines_run")
        shop.write("read.other", SALES)
        agent.run("shop.read.other", region="nowhere")
        shop.decide("rollback", "shop.read.other")
        for region in ["coast"] * 5 + ["east"] * 2 + ["coast", "nowhere"]:
            agent.run(shop.sales, region=region)
        *_, east, with_rows, _ = sorted(ids(daemon, "pipelines_run"))
        for number in range(8):
            agent.exec(f"{number}")
    newest, attempts = (
        sorted(ids(daemon, "pipelines_run"))[-3:],
        agent.intent(shop.sales)["attempts"],
    )
    last_event = max(ids(daemon, "journal_event"))
    for name, days_ago in [("old", 3), ("newer", 2), ("newest", 0)]:
        upload(daemon, name, days_ago)

    prune(daemon, EMERGE_KEEP_RUNS=3, EMERGE_KEEP_EVENTS=4, EMERGE_KEEP_UPLOAD_BYTES=250)

    assert cases < needed
    assert ids(daemon, "pipelines_run") == {*needed, east, with_rows, *newest}
    assert daemon.sql("SELECT runs FROM cockpit_sessionsummary") == [(len(needed) + 5,)]
    old_events = daemon.sql("SELECT kind FROM journal_event WHERE id <= ?", last_event - 4)
    assert old_events == [("version_rolled_back",)]
    assert {path.name for path in daemon.home.glob("uploads/1/*")} == {"newer", "newest"}
    for page in ("/", "/sessions", f"/intents/{shop.sales}", f"/intents/{shop.pay}"):
        assert daemon.http.get(page, follow_redirects=True).status_code == 200
    assert "Deleted old records" in daemon.http.get("/audit").text
    with Agent(daemon) as agent:
        agent.connector = "shop"
        shop = Shop(agent)
        assert agent.intent(shop.sales)["attempts"] == attempts
        assert agent.run(shop.sales, region="west")["rows"] == rows_of("west")
        assert shop.attempt(shop.pay, key="once", who="carol", amount=7)["replayed"]
        assert "unknown outcome" in shop.attempt(shop.pay, who="crash", amount=1)["error"]
        assert shop.payments == [("carol", 7), ("crash", 1)]
        shop.sql("delete from orders")
        assert "gave rows before" in shop.attempt(shop.sales, region="coast")["error"]


def test_days_bound_spans_and_the_rest_but_not_what_steps_were_learned_from(new_daemon):
    daemon = new_daemon()
    done(daemon, "restore", OLD_BACKUP)
    taught = ids(daemon, "pipelines_span")
    columns = (
        "place_key, folder, python, profile, signature, session, state, args, source, skill_name, "
        "result_summary, opened_at, closed_at, bash_program, obstacle"
    )
    for number in range(25):
        copy = f"SELECT '{number:032x}', {columns} FROM pipelines_span WHERE id = 1"
        daemon.sql(f"INSERT INTO pipelines_span (span_id, {columns}) {copy}")
    latest = sorted(ids(daemon, "pipelines_span"))[-20:]
    for table in ("pipelines_run", "journal_event", "plugin_delta", "plugin_tooluse"):
        daemon.sql(f"UPDATE {table} SET at = ?", LONG_AGO)
    daemon.sql("UPDATE pipelines_span SET opened_at = ?, closed_at = ?", LONG_AGO, LONG_AGO)
    daemon.sql(
        "INSERT INTO cockpit_sessionsummary (session, folder, started_at, seen_at, runs, spans) "
        "VALUES ('empty', '', ?, ?, 0, 0)",
        *(LONG_AGO, LONG_AGO),
    )
    upload(daemon, "old", 8)
    upload(daemon, "new", 6)

    prune(daemon, EMERGE_KEEP_RUNS_DAYS=7, EMERGE_KEEP_EVENTS_DAYS=7, EMERGE_KEEP_UPLOADS_DAYS=7)

    assert ids(daemon, "pipelines_span") == {*taught, *latest}
    assert len(ids(daemon, "pipelines_spancall")) == 3
    assert ids(daemon, "journal_event", "kind = 'code_ran'") == set()
    # The one with an open risk, and each table's newest.
    assert (len(ids(daemon, "plugin_delta")), len(ids(daemon, "plugin_tooluse"))) == (2, 1)
    assert ids(daemon, "cockpit_sessionsummary", "session = 'empty'") == set()
    assert [path.name for path in daemon.home.glob("uploads/1/*")] == ["new"]
