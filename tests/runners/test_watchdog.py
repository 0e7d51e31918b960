import base64
import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from runners import distribution
from runners.remote import roles, updating
from runners.remote.home import Home, RunnerError
from tests.daemon import wait_until
from tests.runner import Runner
from tests.runners.machine import Machine, invite, listed, state_of

# Python runs this before any program, so it can make a machine on which a build does not work.
SABOTAGE = """import os, sys
if {condition}:
    print("no such luck", file=sys.stderr, flush=True)
    os._exit(3)
"""


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path / "machine", PYTHONPATH=str(tmp_path)) as made:
        yield made


def deploy(daemon, profile, **more):
    reply = daemon.http.post("/api/runners/deploy", json={"runner": profile, **more}).json()
    (outcome,) = reply["runners"]
    return outcome


def works(agent, profile):
    return agent.attempt("icc_exec", code="__result = 1", target_profile=profile)["ok"]


def replaced(machine, process):
    return wait_until(lambda: next((p for p in machine.processes("run") if p != process), None))


def test_it_restarts_a_runner_that_crashed_or_was_asked_to_but_not_one_that_was_revoked(
    daemon, agent, machine
):
    invitation = invite(daemon)
    machine.install(invitation["bash"])
    first = machine.runner_process()

    first.kill()
    second = replaced(machine, first)
    wait_until(lambda: works(agent, invitation["profile"]))
    assert "exited with code -9. Starting it in 0.5 s" in machine.launcher("logs").stdout

    (machine.home / ".watchdog-restart").touch()
    replaced(machine, second)
    wait_until(lambda: works(agent, invitation["profile"]))
    assert not (machine.home / ".watchdog-restart").exists()

    daemon.http.post("/api/runners/revoke", json={"runner": invitation["profile"]})
    wait_until(lambda: not machine.processes("watchdog"))
    assert not machine.processes("run")
    assert "was revoked" in machine.launcher("status").stdout
    refused = machine.launcher("start")
    assert (refused.returncode, "was revoked" in refused.stderr) == (1, True)

    assert "needs a new line" in machine.paste(invitation["bash"]).stderr
    machine.install(invite(daemon)["bash"])


def test_a_watchdog_that_was_killed_and_started_again_adds_no_second_runner(daemon, machine):
    invitation = invite(daemon)
    machine.install(invitation["bash"])
    runner, (watchdog,) = machine.runner_process(), machine.processes("watchdog")
    assert machine.launcher("start").stdout == "The runner is running already.\n"

    watchdog.kill()
    wait_until(lambda: not machine.processes("watchdog"))
    machine.launcher("start")

    assert "has a runner already" in machine.launcher("run").stderr
    assert machine.runner_process() == runner
    runner.kill()
    replaced(machine, runner)
    assert machine.launcher("stop").stdout == "The runner has stopped.\n"
    assert machine.processes("run") + machine.processes("watchdog") == []
    wait_until(lambda: state_of(daemon, invitation) == "enrolled")


def test_a_deploy_waits_for_running_code_and_then_brings_the_new_build(daemon, agent, machine):
    profile = machine.install_earlier_build(daemon)["profile"]
    work = machine.home / "work"
    code = "import os, time\nopen('begun', 'w')\nwhile not os.path.exists('go'): time.sleep(0.02)"

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(agent.exec, code, target_profile=profile)
        wait_until((work / "begun").exists)
        try:
            done = daemon.cli("runner-deploy", "--target-profile", profile, "--wait", 0)
            assert (done.returncode, "pending" in done.stdout) == (1, True)
        finally:
            (work / "go").touch()
        assert running.result()["ok"]

    build = daemon.http.get("/api/runners").json()["build"]
    wait_until(lambda: build in machine.launcher("status").stdout)
    assert listed(daemon, profile)[0]["build"] == build
    assert works(agent, profile)
    assert deploy(daemon, profile)["state"] == "current"

    machine.launcher("stop")
    wait_until(lambda: not listed(daemon, profile)[0]["connected"])
    reply = daemon.http.post("/api/runners/deploy", json={"runner": profile}).json()
    assert (reply["complete"], reply["runners"][0]["state"]) == (False, "offline")


def test_a_build_that_does_not_load_or_start_leaves_the_earlier_one_running(
    daemon, agent, machine, tmp_path
):
    profile = machine.install_earlier_build(daemon)["profile"]
    sabotage = tmp_path / "sitecustomize.py"

    sabotage.write_text(SABOTAGE.format(condition="'--help' in sys.argv"))
    refused = deploy(daemon, profile)
    assert refused["state"] == "failed"
    assert "it does not load here (no such luck)" in refused["detail"]

    sabotage.write_text(
        SABOTAGE.format(condition="'run' in sys.argv and '/earlier/' not in sys.argv[0]")
    )
    done = daemon.cli("runner-deploy", "--target-profile", profile)
    assert (done.returncode, "rolled_back" in done.stdout) == (1, True)
    assert listed(daemon, profile)[0]["build"] == "earlier"
    assert works(agent, profile)
    assert "no such luck" in machine.launcher("logs").stdout

    sabotage.unlink()
    done = daemon.cli("runner-deploy", "--target-profile", profile, "--json")
    assert (done.returncode, json.loads(done.stdout)["runners"][0]["state"]) == (0, "updated")


def test_a_deploy_changes_nothing_on_a_runner_with_no_watchdog_or_one_offline(daemon, tmp_path):
    with Runner(daemon, tmp_path) as runner:
        assert "has no watchdog" in deploy(daemon, runner.profile)["detail"]

    wait_until(lambda: not runner.entry["connected"])
    assert deploy(daemon, runner.profile)["state"] == "offline"


def test_an_update_with_a_wrong_checksum_is_refused(tmp_path):
    home, archive = Home(tmp_path), base64.b64encode(distribution.current().archive)

    with roles.watchdog(home).held(), pytest.raises(RunnerError, match="SHA-256"):
        updating.update(SimpleNamespace(home=home), {"archive": archive, "sha256": "0" * 64})

    assert not (tmp_path / "releases").exists()
