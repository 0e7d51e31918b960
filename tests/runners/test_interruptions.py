"""A run that loses its runner is neither repeated, nor undone, nor left halfway without need."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.daemon import wait_until
from tests.pipelines.shop import Shop
from tests.runner import Runner
from tests.runners.relay import Relay
from tests.runners.test_losses import WAITING, WRITE, is_no_evidence, starts

SECOND = "def run_write(metadata, args):\n    open('started', 'a').write('2')\n"
SLOW_VERIFY = f"""{WAITING}
def run_write(metadata, args):
    return {{"ok": True}}

def verify_write(metadata, args, action_result):
    return {{"ok": wait() is None}}

def rollback_write(metadata, args, action_result):
    open("started", "a").write("undone")
"""


@pytest.fixture
def shop(agent):
    return Shop(agent)


@pytest.fixture
def runner(agent, tmp_path):
    with Runner(agent.daemon, tmp_path, tags=[agent.connector]) as started:
        agent.profile = started.profile
        yield started


def stopped_during(shop, signature, *runners):
    """The reply of a call whose runner is stopped once the call has started, and that runner."""
    with ThreadPoolExecutor() as threads:
        call = threads.submit(shop.attempt, signature)
        (busy,) = wait_until(lambda: [runner for runner in runners if starts(runner)])
        busy.stop()
        return call.result(), busy


def restart(runner):
    (runner.work / "go").touch()
    runner.start()


def test_an_unknown_write_is_refused_by_every_route_to_its_machine(shop, runner, tmp_path):
    write = shop.write("write.pay", WRITE, requires=[shop.agent.connector])
    shop.agent.profile = None

    verdict, _ = stopped_during(shop, write, runner)
    restart(runner)

    assert (verdict["outcome"], "was stopped" in verdict["error"]) == ("unknown", True)
    with shop.caller(tmp_path / "other project") as other:
        for other.agent.profile in (None, runner.profile, runner.name):
            bridged = other.agent.fails("icc_exec", code="pass", base_pipeline_id=write)
            assert "unknown outcome" in other.attempt(write)["error"]
            assert "unknown outcome" in bridged["error"]
        assert starts(runner) == "x"
        assert other.attempt(write, key=write)["outcome"] == "success"


def test_a_write_whose_verify_is_cut_off_is_unknown_and_not_undone(shop, runner):
    write = shop.write("write.pay", SLOW_VERIFY, rollback_or_stop_policy="rollback")

    verdict, _ = stopped_during(shop, write, runner)
    restart(runner)

    assert (verdict["outcome"], verdict["rollback_result"]) == ("unknown", None)
    assert "unknown outcome" in shop.attempt(write)["error"]
    assert starts(runner) == "x"
    assert is_no_evidence(shop.agent, write)


def test_a_read_that_may_hide_a_change_is_sent_to_one_runner_only(shop, runner, tmp_path):
    read = shop.write(
        "read.next", "import helper\ndef run_read(metadata, args):\n    helper.wait()"
    )
    with Runner(shop.daemon, tmp_path, profile=runner.profile) as twin:
        for each in (runner, twin):
            (each.work / "helper.py").write_text(WAITING)

        verdict, _ = stopped_during(shop, read, runner, twin)

        assert (verdict["outcome"], "Nothing was changed" in verdict["error"]) == ("unknown", False)
        assert "unknown outcome" in shop.attempt(read)["error"]
        assert starts(runner) + starts(twin) == "x"
        assert is_no_evidence(shop.agent, read)


def in_order(shop, kind, *children):
    if kind == "steps":
        calls = [{"type": "connector_call", "intent": child} for child in children]
        return shop.write("write.steps", steps=calls)
    composite = shop.agent.signature("workflow.all")
    shop.agent.call("icc_compose", intent_signature=composite, children=children)
    return composite


@pytest.mark.parametrize("kind", ["steps", "composite"])
def test_a_dropped_connection_does_not_stop_a_write_between_its_pipelines(shop, tmp_path, kind):
    children = [
        shop.write("write.one", WRITE, stage="canary"),
        shop.write("write.two", SECOND, stage="canary"),
    ]
    both, runner = in_order(shop, kind, *children), Runner(shop.daemon, tmp_path)
    with Relay(shop.daemon.port) as relay, ThreadPoolExecutor() as threads:
        runner.config["team_lead_url"], shop.agent.profile = relay.url, runner.profile
        with runner:
            writing = threads.submit(shop.attempt, both)
            wait_until(lambda: starts(runner))

            with relay.cut():
                wait_until(lambda: not runner.entry["connected"])
                (runner.work / "go").touch()
                wait_until(lambda: [*runner.home.glob("outbox/results/*.json")])

            assert (writing.result()["outcome"], starts(runner)) == ("success", "x2")


def test_a_runner_that_stops_between_two_pipelines_is_no_evidence(shop, runner):
    shop.agent.profile, here = None, shop.agent.project
    far = shop.write("write.two", SECOND, stage="canary", requires=runner.tags)
    both = in_order(shop, "composite", shop.write("write.one", WRITE, stage="canary"), far)
    caller = in_order(shop, "steps", both)
    with ThreadPoolExecutor() as threads:
        writing = threads.submit(shop.attempt, caller)
        wait_until((here / "started").exists)

        runner.stop()
        (here / "go").touch()

    assert (writing.result()["outcome"], writing.result()["error_class"]) == (
        "failure",
        "RunnerLost",
    )
    assert all(is_no_evidence(shop.agent, name) for name in (far, both, caller))
