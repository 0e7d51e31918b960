import json
import subprocess

import psutil
import pytest

from tests.agent import Agent
from tests.daemon import EMERGE, PATIENCE_S, wait_until
from tests.emerge_site.processes import is_alive, wait_until_gone

# The shell ends at once, so `sleep` is nobody's child and has a session of its own.
DETACH = """
import subprocess
line = "sleep 600 >/dev/null 2>&1 & echo $!"
__result = int(subprocess.check_output(line, shell=True, start_new_session=True))
"""
SPIN = """
def run_write(metadata, args):
    open("started", "w").close()
    while True:
        pass

def verify_write(metadata, args, action_result):
    return {"ok": True}
"""
METADATA = {"rollback_or_stop_policy": "stop", "write_steps": ["run"], "verify_steps": ["verify"]}


@pytest.mark.parametrize("ending", ["stop", "kill -9"])
def test_no_kernel_worker_or_stray_outlives_the_daemon(start_daemon, ending):
    daemon, spin = start_daemon(), "shop.write.spin"
    with Agent(daemon) as agent:
        stray = psutil.Process(agent.exec(DETACH)["result"])
        agent.call("icc_propose", intent_signature=spin, source=SPIN, metadata=METADATA)
    daemon.http.post("/api/pipelines/approve", json={"intent_signature": spin}).raise_for_status()
    with subprocess.Popen(
        [EMERGE, "run", spin, "--json"], cwd=daemon.project, env=daemon.env, stdout=subprocess.PIPE
    ) as write:
        wait_until((daemon.project / "started").exists)
        family = [stray, *psutil.Process(daemon.pid).children(recursive=True)]

        if ending == "stop":
            assert daemon.cli("stop").returncode == 0
            assert daemon.process.wait(PATIENCE_S) == 0
            assert [process for process in family if is_alive(process)] == []
        else:
            daemon.kill()
            wait_until_gone(family)

        error = json.loads(write.communicate(timeout=PATIENCE_S)[0])["error"]
    assert "may have" in error
