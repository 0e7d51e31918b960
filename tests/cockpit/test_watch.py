import json
import subprocess
import uuid

from tests.cockpit.queueing import Connector, Watching, prompt, queue_prompt, state_of, submit
from tests.cockpit.seeding import seed
from tests.daemon import PATIENCE_S, wait_until


def make_news(connector):
    connector.save_notes(uuid.uuid4().hex, connector.read_notes()["revision"]).raise_for_status()
    return ("notes_changed", connector.name)


def wait_for_delivery(daemon, action_id):
    wait_until(lambda: state_of(daemon, action_id) == "delivered")


def test_a_watcher_prints_actions_and_news_but_not_each_call(daemon, agent):
    shop, text = Connector(daemon), "Two\nlines \u2028 é \x1b[2J \x9b"
    early = queue_prompt(daemon, text)

    with (
        Watching(daemon, "--name", shop.name) as watcher,
        Watching(daemon, "--name", agent.connector, "--all") as verbose,
    ):
        agent.exec("print(1)", agent.signature("read.one"))
        news = make_news(shop)
        wait_until(lambda: news in verbose.news() and watcher.news())
        wait_for_delivery(daemon, early)

    assert watcher.news() == [news]
    assert ("code_ran", agent.signature("read.one")) in verbose.news()
    assert watcher.actions() + verbose.actions() == [{"action_id": early, **prompt(text)}]
    assert (watcher.process.returncode, watcher.errors) == (0, "")
    entry = watcher.entry()
    assert (entry["alive"], entry["events_delivered"]) == (False, len(watcher.lines()))
    assert entry["stopped_at_ms"]


def test_two_watchers_share_the_actions_and_print_none_twice(daemon):
    with Watching(daemon) as one, Watching(daemon) as other:
        ids = [queue_prompt(daemon, str(number)) for number in range(12)]
        for action_id in ids:
            wait_for_delivery(daemon, action_id)

    assert sorted(one.prompts() + other.prompts(), key=int) == [str(n) for n in range(12)]
    assert [each.entry()["watcher_id"] for each in (one, other)] == ["global", "global#2"]


def test_an_action_whose_line_was_not_written_is_not_acknowledged(daemon):
    call = {"type": "core.tool-call", "call": {"tool": "t", "arguments": {"a": "x " * 100_000}}}
    action_id = submit(daemon, call).json()["actions"][0]["action_id"]

    with Watching(daemon, stdout=subprocess.PIPE) as blocked:
        assert blocked.process.stdout.read(10) == b'{"type": "'
        assert state_of(daemon, action_id) == "queued"
        blocked.process.stdout.close()
        blocked.process.wait(PATIENCE_S)

    assert (state_of(daemon, action_id), blocked.entry()["alive"]) == ("queued", False)
    with Watching(daemon) as watcher:
        wait_for_delivery(daemon, action_id)
    assert [line["repeat"] for line in watcher.lines() if "actions" in line] == [True]


def test_local_and_runner_watchers_print_only_their_own_events(daemon):
    with (
        Watching(daemon, "--local") as local,
        Watching(daemon, "--runner-profile", "mill") as runner,
    ):
        action_id = queue_prompt(daemon, "Not for these")
        seed(
            daemon,
            """
            events.record("pattern_observed", subject="other", runner_profile="lathe")
            events.record("pattern_observed", subject="own", runner_profile="mill")
            events.record("local_pattern_observed", subject="here")
            """,
        )
        make_news(Connector(daemon))
        wait_until(lambda: local.lines() and runner.lines())
        daemon.http.post(f"/api/actions/{action_id}/withdraw").raise_for_status()
        second = daemon.cli("watch", "--name", "local")

    assert local.news() == [("local_pattern_observed", "here")]
    assert runner.news() == [("pattern_observed", "own")]
    assert (second.returncode, "already running" in second.stderr) == (1, True)
    assert daemon.cli("watch", "--runner-profile", "../x").returncode == 2


def test_a_watcher_for_once_ends_with_the_news_since_the_last_one_or_with_none(start_daemon):
    daemon = start_daemon()

    def once(seconds):
        return daemon.cli("watch", "--once", str(seconds))

    quiet = once(1)
    news = [make_news(Connector(daemon)) for _ in range(2)]
    told, again = once(3600), once(1)
    daemon.stop()
    away = once(1)

    assert [(each.returncode, each.stdout, each.stderr) for each in (quiet, again)] == [
        (0, "", "")
    ] * 2
    lines = map(json.loads, told.stdout.splitlines())
    assert [(line["type"], line["subject"]) for line in lines] == news
    assert (away.returncode, "could not be watched" in away.stderr) == (1, True)


def test_nothing_is_lost_or_doubled_across_restarts_and_a_death_is_noticed(start_daemon):
    daemon = start_daemon(EMERGE_WATCHER_STALE_S=3, EMERGE_STREAM_LIFETIME_S=1)
    shops = [Connector(daemon) for _ in range(3)]

    def status():
        return daemon.http.get("/api/status").json()

    with Watching(daemon) as first:
        news = [make_news(shops[0])]
        wait_until(lambda: first.entry()["events_delivered"] == 1)
        before = status()
        for _ in range(2):
            heard = first.entry()["updated_at_ms"]
            wait_until(lambda heard=heard: first.entry()["updated_at_ms"] > heard)
        assert (status()["last_event_id"], before["cc_active"]) == (before["last_event_id"], False)
        assert before["watchers_healthy"]
        first.process.kill()
        wait_until(lambda: status()["last_event_id"] > before["last_event_id"])
        assert (status()["watchers_stale_ids"], status()["watchers_healthy"]) == (["global"], False)

    news.append(make_news(shops[1]))
    queue_prompt(daemon, "While nobody watched")
    daemon.http.post("/api/tray", json={"action": prompt("Staged")}).raise_for_status()
    with Watching(daemon, "--local"):
        daemon.kill()
        second = Watching(daemon)
        try:
            wait_until(lambda: "Waiting for Emerge" in second.errors)
        finally:
            daemon.start()
        with second:
            wait_until(lambda: second.news() and second.prompts())
            daemon.kill()
            daemon.start()
            news.append(make_news(shops[2]))
            (staged,) = daemon.http.get("/api/tray").json()["actions"]
            sent = daemon.http.post("/api/tray/submit", json={"ids": [staged["id"]]}).json()
            wait_for_delivery(daemon, sent["actions"][0]["action_id"])
            wait_until(lambda: status()["watchers_alive_count"] == 2)
            wait_until(lambda: len(second.news()) >= 2)

    assert first.news() + second.news() == news
    assert second.prompts() == ["While nobody watched", "Staged"]
    assert "repeat" not in json.dumps(second.lines())
