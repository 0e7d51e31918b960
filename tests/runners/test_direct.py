"""Runners that listen, and the map by which the daemon finds them."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.agent import Agent
from tests.daemon import Daemon, wait_until
from tests.pipelines.shop import Shop
from tests.runner import DirectRunner, free_port
from tests.runners.test_losses import WRITE, late_results, messages, starts
from tests.runners.test_routing import CWD, WHERE

NAMES = [f"team-{letter}" for letter in "abcdefghijkl"]


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with ExitStack() as stack:
        folder = tmp_path_factory.mktemp("pool")
        yield [stack.enter_context(DirectRunner(folder)) for _ in range(3)]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("daemon")
    with Daemon(folder, EMERGE_RUNNER_TOKEN="direct-token", EMERGE_RUNNER_TIMEOUT_S=3) as private:
        yield private


def save_map(daemon, **routes):
    (daemon.home / "runner-map.json").write_text(json.dumps(routes))


def run(runner, **arguments):
    return runner.http.post("/run", json={"tool_name": "icc_exec", "arguments": arguments}).json()


def test_run_answers_as_emerge_0_3_did(pool):
    first = run(pool[0], code="n = __args['n']; print(n)", script_args={"n": 2})
    second = run(pool[0], code="out = (n, None)", result_var="out")["result"]
    failed = run(pool[0], code="\n1 / 0")["result"]

    assert first == {"ok": True, "result": {"content": [{"type": "text", "text": "stdout:\n2\n"}]}}
    assert (second["result_var_name"], second["result_var_value"]) == ("out", [2, None])
    assert (failed["isError"], failed["error_class"]) == (True, "ZeroDivisionError")
    assert failed["failed_line"] == 2


def test_run_says_that_it_cut_the_output(pool):
    (content,) = run(pool[0], code="print('x' * 300_000)")["result"]["content"]

    assert content["text"].endswith("Its stdout of 300001 bytes was cut to 262144.")


def test_what_run_emits_reaches_the_daemon(daemon, pool):
    save_map(daemon, map={"a": pool[0].url})
    event = {"type": "operator_message", "text": pool[0].profile}

    told = run(pool[0], code=f"from emerge import emit_event as e; e({event}); e({{}})")

    assert "emit_event: " in told["result"]["content"][0]["text"]
    with Agent(daemon) as agent:
        agent.exec(CWD, target_profile="a")
    assert len(wait_until(lambda: messages(daemon, pool[0]))) == 1


def test_status_and_logs_describe_the_process(pool):
    assert pool[0].http.get("/status").json()["pid"] == pool[0].process.pid
    assert pool[0].http.get("/logs?n=1").text == pool[0].log.splitlines(keepends=True)[-1]


@pytest.mark.parametrize("route", ["/run", "/status", "/logs", "/operator-event", "/link/poll"])
@pytest.mark.parametrize("authorization", ["", "Bearer wrong"])
def test_only_health_answers_without_the_token(pool, route, authorization):
    headers = {"Authorization": authorization}
    method = "GET" if route in ("/status", "/logs") else "POST"

    refusal = pool[0].http.request(method, route, headers=headers)

    assert (refusal.status_code, "token" in refusal.json()["error"]) == (401, True)
    assert pool[0].http.get("/health", headers=headers).json()["status"] == "ready"


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("/run", b"{", "not valid JSON"),
        ("/run", b'{"tool_name": "icc_run", "arguments": {}}', "icc_exec"),
        ("/run", b'{"tool_name": "icc_exec", "arguments": {"code": 1}}', "`code` must be text"),
        ("/operator-event", b"[]", "JSON object"),
        ("/operator-event", b'{"app": "cad"}', "event_type"),
        ("/operator-event", b'{"app": "cad", "event_type": "x", "n": NaN}', "n is NaN"),
    ],
)
def test_a_malformed_request_is_refused_with_its_cause(pool, route, body, cause):
    refusal = pool[0].http.post(route, content=body)

    assert (refusal.status_code, cause in refusal.json()["error"]) == (400, True)


def test_a_host_that_leaves_the_pool_moves_only_its_own_profiles(shop, pool):
    read = shop.write("read.where", WHERE)

    def hosts(runners):
        save_map(shop.daemon, pool=[runner.url for runner in runners])
        given = [{"intent_signature": read, "target_profile": name} for name in NAMES]
        return [shop.agent.call("icc_run", **each)["rows"][0] for each in given]

    before = hosts(pool)
    left = next(runner for runner in pool if str(runner.work) == before[0])
    after = hosts([runner for runner in reversed(pool) if runner is not left])

    assert len(set(before)) > 1
    assert [was == now for was, now in zip(before, after, strict=True)] == [
        was != before[0] for was in before
    ]


def test_the_map_comes_first_and_a_slip_does_not_fall_into_the_pool(agent, pool):
    save_map(agent.daemon, map={"cad-win": pool[0].url + "/"}, default_url=pool[1].url)

    assert agent.exec(CWD, target_profile="cad-win")["result"] == str(pool[0].work)
    assert agent.exec(CWD)["result"] == str(pool[1].work)
    assert agent.exec(CWD, target_profile="local")["result"] == str(agent.project)
    assert "cad-win" in agent.fails("icc_exec", code=CWD, target_profile="cad-wim")["error"]
    runner_id = agent.daemon.http.get("/api/runners").json()["runners"][0]["runner_id"]
    for slip in ("Local", "LOCAL", "locl", "localhost", runner_id[:-1]):
        assert "nothing ran" in agent.fails("icc_exec", code=CWD, target_profile=slip)["error"]


def test_a_map_entry_named_local_gets_a_warning(daemon, pool):
    save_map(daemon, map={"local": pool[0].url})

    assert "`local` is never used" in daemon.http.get("/api/runners").json()["problems"][0]


def test_a_runners_second_url_is_refused_and_takes_no_results(shop, pool):
    read, urls = shop.write("read.where", WHERE), {"first": pool[1].url}
    save_map(shop.daemon, map=urls)
    shop.agent.profile = "first"
    shop.agent.run(read)
    save_map(shop.daemon, map=urls | {"other": pool[1].url.replace("127.0.0.1", "localhost")})

    refusal = shop.agent.fails("icc_exec", code=CWD, target_profile="other")

    assert f"same runner as {pool[1].url}" in refusal["error"]
    assert [shop.agent.run(read)["rows"] for _ in range(3)] == [[str(pool[1].work)]] * 3
    assert not late_results(shop.daemon, read)


def test_a_stopped_runner_says_so_and_its_write_is_not_repeated_by_an_alias(shop, tmp_path):
    write = shop.write("write.pay", WRITE)
    with DirectRunner(tmp_path) as runner, ThreadPoolExecutor() as threads:
        save_map(shop.daemon, map={"cad-win": runner.url}, pool=[runner.url])
        shop.agent.profile = "cad-win"
        writing = threads.submit(shop.attempt, write)
        wait_until(lambda: starts(runner))

        runner.stop()

        assert "was stopped" in writing.result()["error"]
        (runner.work / "go").touch()
        runner.start()
        shop.agent.profile = None
        assert "unknown outcome" in shop.attempt(write)["error"]
        save_map(shop.daemon, pool=[runner.url.replace("127.0.0.1", "localhost")])
        assert "unknown outcome" in shop.attempt(write)["error"]
        assert starts(runner) == "x"


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "not valid JSON"), ('{"maps": {}}', "maps"), ('{"pool": ["host:1"]}', "pool.0")],
)
def test_a_broken_map_runs_nothing_on_the_wrong_machine(agent, text, cause):
    (agent.daemon.home / "runner-map.json").write_text(text)

    error = agent.fails("icc_exec", code=CWD)["error"]

    assert "runner-map.json" in error
    assert cause in error


def test_among_many_profiles_the_error_names_the_one_that_was_meant(agent, pool):
    profiles = [*(f"desk-{number}" for number in range(40)), "workshop"]
    save_map(agent.daemon, map=dict.fromkeys(profiles, pool[0].url))

    error = agent.fails("icc_exec", code=CWD, target_profile="wrokshop")["error"]

    assert "workshop, local, and 11 more." in error


def test_a_wrong_token_or_a_dead_address_is_named(agent, pool):
    dead = f"http://127.0.0.1:{free_port()}"
    save_map(agent.daemon, map={"a": pool[2].url, "b": dead}, tokens={pool[2].url: "other"})
    status = agent.daemon.http.get

    assert "not this runner's token" in agent.fails("icc_exec", code=CWD, runner_id="a")["error"]
    assert dead in agent.fails("icc_exec", code=CWD, runner_id="b")["error"]
    endpoints = status("/api/runners").json()["endpoints"]
    assert [(each["name"], each["reachable"]) for each in endpoints] == [
        ("map:a", False),
        ("map:b", False),
    ]


def test_events_are_fetched_and_a_killed_runners_write_is_not_repeated(shop, tmp_path):
    write = shop.write("write.pay", WRITE)
    with DirectRunner(tmp_path) as runner, ThreadPoolExecutor() as threads:
        runner.http.post(
            "/operator-event", json={"type": "operator_message", "text": runner.profile}
        )
        save_map(shop.daemon, map={runner.profile: runner.url})
        shop.agent.profile = runner.profile
        writing = threads.submit(shop.attempt, write)
        wait_until(lambda: starts(runner))

        runner.kill()
        runner.start()

        assert writing.result()["outcome"] == "unknown"
        assert shop.agent.exec("__result = 1")["result"] == 1
        assert (starts(runner), len(messages(shop.daemon, runner))) == ("x", 1)


def test_the_variables_route_and_a_runner_serves_one_daemon(daemon, pool, start_daemon, tmp_path):
    save_map(daemon, map={"taken": pool[0].url})
    with Agent(daemon) as agent:
        agent.exec(CWD, target_profile="taken")
    with DirectRunner(tmp_path) as mapped, DirectRunner(tmp_path) as pooled:
        other = start_daemon(
            EMERGE_RUNNER_TOKEN="direct-token",
            EMERGE_RUNNER_MAP=json.dumps({"mapped": mapped.url, "taken": pool[0].url}),
            EMERGE_RUNNER_URLS=f"{pooled.url}, http://127.0.0.1:{free_port()}",
            EMERGE_RUNNER_URL=mapped.url,
        )
        with Agent(other) as agent:
            assert agent.exec(CWD, target_profile="mapped")["result"] == str(mapped.work)
            assert agent.exec(CWD)["result"] == str(pooled.work)
            refusal = agent.fails("icc_exec", code=CWD, target_profile="taken")
    assert "serves another daemon" in refusal["error"]


@pytest.fixture
def shop(agent):
    return Shop(agent)
