"""When a daemon, Redis or PostgreSQL goes, what is left goes on."""

import json
import zlib
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests import services
from tests.agent import Agent
from tests.daemon import wait_until
from tests.mcp_endpoint import wire
from tests.pipelines.shop import PAY, SALES, rows_of
from tests.plugin.session import Session
from tests.runner import DirectRunner, Runner
from tests.runners.operators.desk import Desk
from tests.runners.relay import Relay
from tests.servers.pair import Pair, is_whole
from tests.servers.test_as_one import COUNTER, NEXT, is_online

WAIT = "import pathlib, time\npathlib.Path('began').touch()\nwhile True: time.sleep(0.01)"


@pytest.fixture
def pair(tmp_path_factory, postgresql, redis):
    with Pair(tmp_path_factory.mktemp("pair"), postgresql, redis) as both:
        yield both


def test_when_one_dies_the_other_has_its_sessions_and_never_repeats_its_write(pair, shops):
    a, b = shops
    a.write("write.pay", PAY)
    a.agent.exec(f"{COUNTER}; kept = 41")
    assert a.span(f"{a.agent.connector}x.read.open")["status"] == "opened"
    slow = {"idempotency_key": "k", "args": {"who": "slow", "amount": 1}}
    with ThreadPoolExecutor(3) as callers:
        callers.submit(a.post, "/api/pipelines/run", intent_signature=a.pay, **slow)
        forwarded = callers.submit(b.agent.fails, "icc_exec", code=WAIT)
        wait_until(lambda: a.payments and (a.agent.project / "began").exists())
        repeat = callers.submit(b.attempt, a.pay, key="k", who="slow", amount=1)

        pair.a.kill()

    assert "may have run" in forwarded.result()["error_summary"]
    assert repeat.result()["outcome"] == "unknown"
    assert "unknown outcome" in b.attempt(a.pay, who="slow", amount=1)["error"]
    assert a.payments == [("slow", 1)]
    resumed = b.agent.exec("__result = kept + 1")
    assert (resumed["result"], resumed["lost"]) == (42, ["turns"])
    assert b.close()["outcome"] == "success"
    assert json.loads(pair.b.cli("status", "--json").stdout)["url"] == pair.b.url


def test_a_daemon_that_starts_leaves_the_others_write_alone(pair, shops):
    a, _ = shops
    a.write("write.pay", PAY)
    with ThreadPoolExecutor(1) as caller:
        paying = caller.submit(a.attempt, a.pay, who="slow", amount=1)
        wait_until(lambda: a.payments)
        pair.b.kill()
        pair.b.start()
        (a.agent.project / "go").touch()

    assert paying.result()["verification_state"] == "verified"
    assert pair.b.cli("stop").returncode == 0
    assert [daemon.process.wait() for daemon in pair] == [0, 0]


def test_two_that_start_together_know_that_nobody_served_meanwhile(pair, tmp_path):
    session = Session(pair.a, tmp_path)
    session.call("icc_span_open", intent_signature=session.signature("read.open"))
    for daemon in pair:
        daemon.process.kill()
    for daemon in pair:
        daemon.kill()
        daemon.project = tmp_path.resolve()

    migrating = int.from_bytes(b"emrk"), zlib.crc32(b"migrating") >> 1
    waiting = (
        "SELECT count(*) FROM pg_stat_activity "
        "WHERE datname = current_database() AND wait_event = 'advisory'"
    )
    with ThreadPoolExecutor(2) as starting:
        with psycopg.connect(pair.a.database_url) as holder:
            holder.execute("SELECT pg_advisory_lock(%s::int, %s::int)", migrating)
            starts = [starting.submit(daemon.start) for daemon in pair]
            wait_until(lambda: pair.a.sql(waiting) == [(2,)])
        for start in starts:
            start.result()

    ran = wire.call(pair.b, "icc_exec", code="import os; __result = os.getcwd()")["result"]
    ((obstacle,),) = pair.a.sql("SELECT obstacle FROM pipelines_span")
    assert "restarted" in obstacle
    assert ran["structuredContent"]["result"] == str(tmp_path.resolve())


def test_runners_and_jobs_go_on_when_the_lead_dies(pair, tmp_path):
    with Relay(pair.b.port, pair.a.port) as balancer, DirectRunner(tmp_path) as direct:
        routes = {"map": {direct.profile: direct.url}, "token": direct.token}
        (pair.a.home / "runner-map.json").write_text(json.dumps(routes))
        enrolled = Runner(pair.b, tmp_path)
        enrolled.config["team_lead_url"] = balancer.url
        with enrolled, Agent(pair.b) as agent:
            for runner in (enrolled, direct):
                agent.exec(COUNTER, target_profile=runner.profile)
            name = pair.a.http.get("/api/status").json()["daemon"]
            (daemon,) = pair.a.sql(
                "SELECT objid::bigint FROM pg_locks JOIN pg_stat_activity USING (pid) "
                "WHERE application_name = ? AND objsubid = 2 AND objid <> 0",
                name,
            )[0]
            pair.a.sql(
                "INSERT INTO journal_job (kind, key, payload, state, attempts, max_attempts, due, "
                "error, created_at, daemon) "
                "VALUES ('hub_sync', 'hub', '{}', 'running', 1, 3, '2999-01-01', '', now(), ?)",
                daemon,
            )

            pair.a.kill()

            wait_until(lambda: is_whole(pair.b, 1) and is_online(pair.b, enrolled))
            for runner in (enrolled, direct):
                reply = wait_until(lambda runner=runner: answer_from(runner, agent))
                assert reply["result"] == 0
            state = "SELECT state, attempts FROM journal_job WHERE kind = 'hub_sync'"
            wait_until(lambda: pair.b.sql(state) == [("done", 2)])


def answer_from(runner, agent):
    reply = agent.attempt("icc_exec", code=NEXT, target_profile=runner.profile)
    assert reply["ok"] or "nothing ran" in reply.get("error", ""), reply
    return reply["ok"] and reply


def test_without_redis_each_serves_what_it_has_and_then_all_again(tmp_path, postgresql):
    with (
        services.Redis() as redis,
        Pair(tmp_path, postgresql, redis) as pair,
        pair.shops(tmp_path) as (a, b),
        Runner(pair.a, tmp_path) as runner,
    ):
        a.write("read.sales", SALES)
        a.agent.exec(COUNTER)
        redis.stop()

        wait_until(lambda: "Redis" in pair.b.cli("status").stdout)
        assert "nothing ran" in b.agent.fails("icc_exec", code=NEXT)["error"]
        assert a.agent.exec(NEXT)["result"] == 0
        assert b.agent.run(a.sales, region="west")["rows"] == rows_of("west")
        wait_until(lambda: not is_online(pair.b, runner))

        redis.start()
        pair.wait_until_whole()
        assert b.agent.exec(NEXT)["result"] == 1
        assert b.agent.exec("__result = 7", target_profile=runner.profile)["result"] == 7


@pytest.fixture(scope="module")
def parted(tmp_path_factory, postgresql):
    """A pair that has lost Redis. The session `held` has its kernel on `a`."""
    with (
        services.Redis() as redis,
        Pair(tmp_path_factory.mktemp("parted"), postgresql, redis) as pair,
    ):
        with Agent(pair.a, session="held") as agent:
            agent.exec("kept = 1")
        redis.stop()
        for daemon in pair:
            wait_until(lambda daemon=daemon: "Redis" in daemon.cli("status").stdout)
        yield pair


def test_without_redis_an_edit_that_is_undone_is_not_served(parted, tmp_path):
    with parted.shops(tmp_path) as (a, b):
        a.write("write.pay", PAY)
        first = b.agent.run(a.pay, who="ann", amount=1)["version"]
        a.edit(a.pay, '"row": row', '"row": -row')
        assert a.agent.run(a.pay, who="ann", amount=2)["version"] != first

        a.edit(a.pay, '"row": -row', '"row": row')

        assert b.agent.run(a.pay, who="ann", amount=3)["version"] == first


def test_without_redis_a_trigger_that_the_other_activated_fires(parted):
    here = Desk(parted.b)
    there = Desk(parted.a, here.app)
    here.do("paid", payload={"order": 0})
    there.automate("stable")
    there.do("paid", payload={"order": 1})
    there.states(1)

    here.do("paid", payload={"order": 2})

    assert len(here.reactions()) == 2
    assert (here.states(2), there.shipped()) == (["ran", "ran"], ["1", "2"])


def test_without_redis_a_reset_that_is_refused_forgets_nothing(parted):
    reset = parted.b.http.post(
        "/api/control-plane/session/reset", json={"session_id": "held", "confirm": "RESET"}
    )

    assert reset.status_code == 409, reset.text
    assert parted.a.sql("SELECT name FROM runners_savedname") == [("kept",)]


def test_a_write_that_loses_postgresql_ends_unknown_and_all_goes_on_after(tmp_path, redis):
    with (
        services.PostgreSQL() as postgresql,
        Pair(tmp_path, postgresql, redis) as pair,
        pair.shops(tmp_path) as (a, b),
        ThreadPoolExecutor(1) as caller,
    ):
        a.write("write.pay", PAY)
        a.agent.exec(COUNTER)
        paying = caller.submit(a.attempt, a.pay, key="k", who="slow", amount=1)
        wait_until(lambda: a.payments)
        postgresql.stop()
        (tmp_path / "go").touch()

        assert "may have run" in paying.result()["error"]
        assert "database" in b.attempt(a.pay, who="bob", amount=2)["error"]
        assert [pair.b.http.get(path).status_code for path in ("/api/policy", "/")] == [503, 503]

        postgresql.start()
        pair.wait_until_whole()
        assert b.attempt(a.pay, key="k", who="slow", amount=1)["outcome"] == "unknown"
        assert b.attempt(a.pay, who="bob", amount=2)["ok"]
        assert a.payments == [("slow", 1), ("bob", 2)]
        assert b.agent.exec(NEXT)["result"] == 0
