"""Runners and daemons that are killed, frozen or cut off in the middle of their work."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.agent import Agent
from tests.daemon import Daemon, wait_until
from tests.mcp_endpoint import wire
from tests.pipelines.shop import Shop
from tests.runner import Runner
from tests.runners.relay import Relay
from tests.runners.test_lifetimes import family_of, wait_until_gone

LEASE_S = 2
# Each notes that it has started, and waits for the file `go`.
WAITING = """
import os, time

def wait():
    with open("started", "a") as log:
        log.write("x")
    while not os.path.exists("go"):
        time.sleep(0.01)
"""
WRITE = WAITING + "def run_write(metadata, args):\n    wait()\n    return {'ok': True, 'paid': 7}\n"
# A read changes nothing, so it shows that it has started by opening a FIFO to read.
READ = """
import os

def run_read(metadata, args):
    if os.path.exists("gate"):
        open("gate").read()
    return [os.getcwd()]
"""


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("daemon")
    with Daemon(folder, EMERGE_RUNNER_TIMEOUT_S=LEASE_S, EMERGE_EXEC_TIMEOUT_S=20) as private:
        yield private


@pytest.fixture
def shop(agent):
    return Shop(agent)


@pytest.fixture
def runner(agent, tmp_path):
    with Runner(agent.daemon, tmp_path) as started:
        agent.profile = started.profile
        yield started


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as threads:
        yield threads


def starts(runner):
    return "".join(path.read_text() for path in runner.work.glob("started"))


def close_the_gate(runner):
    """Gives the function that waits until a read stands at it, and returns the open gate."""
    os.mkfifo(runner.work / "gate")
    return lambda: (runner.work / "gate").open("w")


def late_results(daemon, signature):
    listed = daemon.http.get("/api/audit", params={"kind": "runner_result_late"}).json()["events"]
    return [event["data"] for event in listed if event["subject"] == signature]


def is_no_evidence(agent, signature):
    against_the_version = {"subject": signature, "kind": "version_failed"}
    failures = agent.daemon.http.get("/api/audit", params=against_the_version).json()["events"]
    return agent.intent(signature)["attempts"] == 0 and not failures


def test_a_read_goes_on_to_the_next_runner_and_a_write_never_does(shop, runner, tmp_path, pool):
    read, write = shop.write("read.where", READ), shop.write("write.pay", WRITE)
    with Runner(shop.daemon, tmp_path, profile=runner.profile) as twin:
        by_folder = {str(each.work): each for each in (runner, twin)}
        first = by_folder.pop(shop.agent.run(read)["rows"][0])
        (second,) = by_folder.values()
        arrival = close_the_gate(first)
        reading, writing = pool.submit(shop.attempt, read), pool.submit(shop.attempt, write)
        wait_until(lambda: starts(first))

        with arrival():
            first.kill()
            assert reading.result()["rows"] == [str(second.work)]

        assert first.name in reading.result()["warnings"][0]
        assert (writing.result()["outcome"], starts(second)) == ("unknown", "")
        assert "unknown outcome" in shop.attempt(write)["error"]
        assert (shop.agent.intent(read)["attempts"], shop.agent.intent(read)["successes"]) == (2, 2)
        assert is_no_evidence(shop.agent, write)


def test_a_killed_runner_leaves_no_orphan_and_its_successor_repeats_nothing(shop, runner, pool):
    read, write = shop.write("read.where", READ), shop.write("write.pay", WRITE)
    family, arrival = family_of(shop.agent), close_the_gate(runner)
    code = {"code": WAITING + "wait()", "intent_signature": shop.agent.signature("read.code")}
    calls = [pool.submit(shop.attempt, name) for name in (read, write)]
    calls.append(pool.submit(shop.agent.attempt, "icc_exec", **code))
    wait_until(lambda: starts(runner) == "xx")

    with arrival():
        runner.kill()
        runner.start(wait=False)
        reading, writing, running = (call.result() for call in calls)

    wait_until_gone(family)
    assert "Nothing was changed" in reading["error"]
    assert (writing["outcome"], writing["error_class"]) == ("unknown", "RunnerLost")
    assert "may have run" in running["error_summary"]
    assert is_no_evidence(shop.agent, read)
    wait_until(lambda: runner.entry["connected"])
    assert shop.agent.exec("__result = len(pids)")["result"] == 8
    assert starts(runner) == "xx"
    report = shop.daemon.http.get("/api/policy", params={"connector": shop.agent.connector}).json()
    assert code["intent_signature"] not in [entry["key"] for entry in report["intents"]]


def test_a_dropped_connection_loses_no_result_or_event_and_repeats_none(shop, tmp_path, pool):
    write, runner = shop.write("write.pay", WRITE), Runner(shop.daemon, tmp_path)
    with Relay(shop.daemon.port) as relay:
        runner.config["team_lead_url"] = relay.url
        with runner:
            shop.agent.profile = runner.profile
            shop.agent.exec("import sqlite3; con = sqlite3.connect(':memory:')")
            writing = pool.submit(shop.attempt, write)
            wait_until(lambda: starts(runner))

            # The daemon gets what is posted, and the runner never learns that it did.
            with relay.losing_replies():
                runner.emit({"type": "operator_message", "text": runner.profile})
                wait_until(lambda: messages(shop.daemon, runner))
            with relay.cut():
                (runner.work / "go").touch()
                wait_until(lambda: [*runner.home.glob("outbox/results/*.json")])

            assert writing.result()["action_result"] == {"ok": True, "paid": 7}
            wait_until(lambda: not [*runner.home.glob("outbox/*/*.json")])
            assert (starts(runner), len(messages(shop.daemon, runner))) == ("x", 1)
            assert shop.agent.intent(write)["attempts"] == 1
            assert "restored" not in shop.agent.exec("con.execute('select 1')")


def messages(daemon, runner):
    listed = daemon.http.get("/api/audit", params={"kind": "operator_message"}).json()["events"]
    return [event for event in listed if event["data"]["text"] == runner.profile]


def test_a_late_result_is_recorded_with_its_events_and_the_verdict_stands(shop, runner, pool):
    event = {"type": "operator_message", "text": runner.profile}
    emitting = f"import emerge; emerge.emit_event({event})\n    wait()"
    write = shop.write("write.pay", WRITE.replace("wait()\n", f"{emitting}\n"))
    writing = pool.submit(shop.attempt, write, key=write)
    wait_until(lambda: starts(runner))

    runner.process.send_signal(signal.SIGSTOP)
    verdict = writing.result()
    (runner.work / "go").touch()
    runner.process.send_signal(signal.SIGCONT)

    assert (verdict["outcome"], "silent for 2 s" in verdict["error"]) == ("unknown", True)
    (late,) = wait_until(lambda: late_results(shop.daemon, write))
    assert (late["run_id"], late["part"], late["ok"]) == (verdict["run_id"], "run_write", True)
    assert len(messages(shop.daemon, runner)) == 1
    assert late["summary"] == '{"ok": true, "paid": 7}'
    assert shop.attempt(write, key=write) == verdict | {"replayed": True}
    assert is_no_evidence(shop.agent, write)


def test_code_that_a_frozen_runner_finds_after_its_lease_never_runs(agent, runner):
    agent.exec("import pathlib")

    runner.process.send_signal(signal.SIGSTOP)
    verdict = agent.fails("icc_exec", code="pathlib.Path('started').write_text('x')")
    runner.process.send_signal(signal.SIGCONT)

    assert verdict["error_class"] == "RunnerLost"
    wait_until(lambda: runner.log.count("Connected to") == 2 and runner.entry["connected"])
    assert agent.exec("__result = pathlib.Path('started').exists()")["result"] is False


def test_heartbeats_keep_a_call_alive_past_its_lease(agent, runner):
    assert agent.exec(f"import time; time.sleep({LEASE_S * 1.5}); __result = 1")["result"] == 1


def test_a_kernel_that_died_between_calls_is_replaced_before_the_code_runs(agent, runner):
    kernel = psutil.Process(agent.exec("import os; kept = 7; __result = os.getpid()")["result"])
    kernel.kill()
    wait_until_gone([kernel])

    reply = agent.exec("__result = kept")

    assert (reply["result"], "kept" in reply["restored"]) == (7, True)


def test_a_killed_daemon_gets_the_writes_result_late_and_repeats_nothing(start_daemon, pool):
    daemon = start_daemon()
    with Agent(daemon) as agent, Runner(daemon, daemon.folder) as runner:
        shop, agent.profile = Shop(agent), runner.profile
        read, write = shop.write("read.where", READ), shop.write("write.pay", WRITE)
        family, arrival = family_of(agent), close_the_gate(runner)
        for name in (read, write):
            given = {"intent_signature": name, "target_profile": runner.profile}
            pool.submit(wire.call, daemon, "icc_run", **given)
        wait_until(lambda: starts(runner))

        with arrival():
            daemon.kill()
            (runner.work / "gate").unlink()
        (runner.work / "go").touch()
        daemon.start(command=(*daemon.process.args[:-1], str(daemon.port)), EMERGE_EXEC_TIMEOUT_S=1)

        (late,) = wait_until(lambda: late_results(daemon, write))
        wait_until_gone(family)
        assert (late["ok"], starts(runner)) == (True, "x")
        assert f"(run {late['run_id']}) has an unknown outcome" in shop.attempt(write)["error"]
        assert is_no_evidence(agent, read)
        assert agent.run(read)["rows"] == [str(runner.work)]

        family = family_of(agent)
        assert agent.fails("icc_exec", code="while True: pass")["timed_out"]
        wait_until_gone(family)
