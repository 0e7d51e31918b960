"""Installing where something is already: a user's files, a runner at work, another's runner."""

import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.daemon import wait_until
from tests.runner import free_port
from tests.runners.machine import Machine, invite, listed, state_of

EVENT = '{"app": "cad", "event_type": "saved"}'


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path / "machine") as made:
        yield made


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")


def files(folder):
    found = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {str(path.relative_to(folder)): path.read_text() for path in found}


def test_a_folder_with_the_users_own_files_under_our_names_is_refused(daemon, machine):
    own = ["releases/v1.0/app.bin", "start.py", "outbox/letter.txt"]
    put(machine.home, *own)
    invitation, program = invite(daemon), machine.unpack(daemon)

    done = machine.paste(invitation["bash"])

    assert (done.returncode, done.stderr[:17]) == (1, "[Install][config]")
    assert "start.py, releases, outbox. Set EMERGE_RUNNER_HOME" in done.stderr
    for command in (["start", "--port", free_port()], ["emit", EVENT]):
        assert "is no runner's home" in machine.run(*program, *command).stderr
    assert "No runner is installed" in machine.run(*program, "uninstall").stdout
    assert files(machine.home) == dict.fromkeys(own, "mine")
    assert state_of(daemon, invitation) == "waiting"


def test_failed_installs_change_nothing_and_the_retry_waits_for_running_code(
    daemon, agent, machine
):
    profile = machine.install_earlier_build(daemon)["profile"]
    line = invite(daemon, profile="", tags=["gpu"])["bash"]
    first, work = machine.runner_process(), machine.home / "work"
    code = "import os, time\nopen('begun', 'w')\nwhile not os.path.exists('go'): time.sleep(0.02)"

    assert "[Install][enrol]" in machine.paste(line, EMERGE_PROFILE="my lab").stderr
    with ThreadPoolExecutor(2) as threads:
        running = threads.submit(agent.exec, code, target_profile=profile)
        try:
            wait_until((work / "begun").exists)
            busy = machine.paste(line, EMERGE_IDLE_WAIT_S=1, EMERGE_AUTOSTART="cron")
            assert busy.stderr.startswith("[Install][start] The runner is still busy after 1 s")
            assert (machine.user_home / "crontab").read_text() == ""
            assert "earlier" in machine.launcher("status").stdout

            (machine.home / "successor.lock").unlink()
            retry = threads.submit(machine.install, line)
            wait_until((machine.home / "successor.lock").exists)
            assert machine.runner_process() == first
        finally:
            (work / "go").touch()
        assert running.result()["ok"]
        assert "is installed and online" in retry.result()

    (entry,) = listed(daemon, profile)
    assert (entry["build"], entry["tags"]) == (
        daemon.http.get("/api/runners").json()["build"],
        ["gpu"],
    )


def test_another_python_or_kept_variable_restarts_the_runner(daemon, agent, machine, tmp_path):
    invitation, python = invite(daemon), tmp_path / "venv/bin/python"
    machine.run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    machine.install(invitation["bash"])

    def seen(expression):
        code = f"import os, sys; __result = {expression}"
        return agent.exec(code, target_profile=invitation["profile"])["result"]

    machine.install(invitation["bash"], EMERGE_PYTHON=python)
    assert seen("sys.executable") == str(python)

    note = json.loads((machine.home / "installation.json").read_text())
    note["environment"]["LICENCE"] = "27000"
    (machine.home / "installation.json").write_text(json.dumps(note))
    machine.install(invitation["bash"], EMERGE_PYTHON=python, LANG="C")
    assert seen("[os.environ['LANG'], os.environ['LICENCE']]") == ["C", "27000"]


def test_another_daemons_line_is_refused_and_an_uninstall_loses_nothing(
    daemon, new_daemon, machine
):
    machine.install(invite(daemon)["bash"])
    machine.launcher("stop")
    machine.launcher("emit", EVENT)
    config, other = machine.config, new_daemon().start()
    invitation = invite(other)

    done = machine.paste(invitation["bash"])

    assert (done.returncode, done.stderr[:17]) == (1, "[Install][config]")
    assert "from another daemon" in done.stderr and "uninstall" in done.stderr
    assert machine.config == config

    (machine.home / "runner-config.json").unlink()
    assert "meant for another daemon" in machine.paste(invitation["bash"]).stderr
    (machine.home / "runner-config.json").write_text("{")
    assert "run `emerge-runner uninstall`" in machine.paste(invitation["bash"]).stderr
    assert state_of(other, invitation) == "waiting"

    own = ["releases/v1.0/app.bin", "runner.logic.py"]
    put(machine.home, *own)
    said = machine.launcher("uninstall").stdout

    assert "The daemon was not told" in said and "never got 1 of its messages" in said
    left = files(machine.home)
    assert [left.pop(name) for name in own] == ["mine", "mine"]
    assert [json.loads(text)["app"] for text in left.values()] == ["cad"]


def test_a_direct_runner_takes_no_port_in_use_and_closes_its_own_when_it_enrols(daemon, machine):
    port, line = free_port(), invite(daemon)["bash"]
    machine.install(line, EMERGE_RUNNER_LISTEN=f"127.0.0.1:{port}")
    assert "already" in machine.install(line, EMERGE_RUNNER_LISTEN=f"127.0.0.1:{port}")

    assert "cannot listen on" in machine.launcher("start", "--port", daemon.port).stderr
    assert f"no longer listens on 127.0.0.1:{port}" in machine.install(line)

    assert machine.config["listen"] == ""
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
