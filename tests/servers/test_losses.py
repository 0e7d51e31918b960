"""When a daemon, Redis or PostgreSQL goes, what is left goes on."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import services
from tests.agent import Agent
from tests.daemon import wait_until
from tests.pipelines.shop import PAY, SALES, rows_of
from tests.runner import DirectRunner, Runner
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
