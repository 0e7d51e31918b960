"""Kernels that crash, hang, idle, or lose their daemon."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from tests.agent import Agent
from tests.daemon import wait_until
from tests.mcp_endpoint import wire

# A plain child, one that left the session, one with no environment, an orphan of each kind, and
# a child that did both.
FAMILY = """
import os, subprocess
pids = [os.getpid()]
for options in ({}, {"start_new_session": True}, {"env": {}}):
    pids.append(subprocess.Popen(["sleep", "300"], **options).pid)
    line = "sleep 300 >/dev/null & echo $!"
    pids.append(int(subprocess.check_output(line, shell=True, **options)))
pids.append(subprocess.Popen(["sleep", "300"], env={}, start_new_session=True).pid)
__result = pids
"""


def family_of(agent):
    return [psutil.Process(pid) for pid in agent.exec(FAMILY)["result"]]


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def wait_until_gone(processes):
    wait_until(lambda: all(map(is_gone, processes)))


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import sys; sys.exit(3)", "SystemExit: 3"),
        ("import os; os._exit(0)", "exited with code 0"),
        ("import ctypes; ctypes.string_at(0)", "Segmentation fault"),
    ],
)
def test_code_that_ends_its_process_fails_and_the_next_call_works(caller, code, cause):
    caller.exec("kept = 7")

    reply = caller.fails("icc_exec", code=f"print('before')\n{code}")

    assert cause in reply["error_summary"]
    assert reply["stdout"] == "before\n"
    assert caller.exec("__result = kept")["result"] == 7


def test_a_forked_child_does_not_answer_for_the_kernel(caller):
    code = "import os\nif pid := os.fork(): os.waitpid(pid, 0)\n__result = bool(pid)"

    assert caller.exec(code)["result"] is True
    assert caller.exec("__result = 2")["result"] == 2


def test_two_callers_at_once_are_kept_apart(daemon, tmp_path):
    meeting = """
import pathlib, time
me = __args["me"]
print(me)
pathlib.Path(me).touch()
while len(list(pathlib.Path().iterdir())) < 2:
    time.sleep(0.01)
print(me)
__result = me
"""
    with Agent(daemon, tmp_path) as a, Agent(daemon, tmp_path) as b, ThreadPoolExecutor() as pool:
        calls = [pool.submit(x.exec, meeting, script_args={"me": x.session}) for x in (a, b)]

        for agent, call in zip((a, b), calls, strict=True):
            assert call.result()["stdout"] == f"{agent.session}\n" * 2
            assert agent.exec("__result = me")["result"] == agent.session
        a.call("icc_span_open", intent_signature=a.signature("read.x"))
        assert "No span is open" in b.fails("icc_span_close", outcome="success")["error"]


@pytest.mark.usefixtures("anywhere")
def test_calls_of_one_caller_take_turns(agent):
    agent.exec("import time; n = 0")
    step = "was = n; time.sleep(0.01); n = was + 1; print(n); __result = n"

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(agent.exec, [step] * 8))

    assert sorted(reply["result"] for reply in replies) == list(range(1, 9))
    assert all(reply["stdout"] == f"{reply['result']}\n" for reply in replies)


def test_rebinding_a_variable_lets_go_of_what_it_held(agent):
    agent.exec("log = open('log', 'w'); log.write('unflushed')")

    assert agent.exec("log = None; __result = open('log').read()")["result"] == "unflushed"


def test_a_time_out_and_idleness_each_end_the_whole_tree(start_daemon):
    daemon = start_daemon(EMERGE_EXEC_TIMEOUT_S=2, EMERGE_SESSION_IDLE_TTL_S=2)
    with Agent(daemon) as busy, Agent(daemon) as idle:
        idle.exec("log = open('log', 'w'); log.write('flushed')")
        families = [*family_of(idle), *family_of(busy)]

        reply = busy.fails("icc_exec", code="print('started')\nwhile True: pass")

        assert (reply["timed_out"], reply["stdout"]) == (True, "started\n")
        assert "EMERGE_EXEC_TIMEOUT_S" in reply["error_summary"]
        wait_until_gone(families)
        assert (daemon.project / "log").read_text() == "flushed"
        assert busy.exec("__result = len(pids)")["result"] == 8
        assert idle.exec("__result = len(pids)")["lost"] == ["log"]


def test_a_killed_daemon_leaves_no_orphan_repeats_nothing_and_serves_the_same_client(start_daemon):
    daemon = start_daemon()
    with Agent(daemon) as agent, Agent(daemon, mode="legacy") as busy, ThreadPoolExecutor() as pool:
        agent.exec(
            "import json, sqlite3\ndef double(n): return 2 * n\nprices = {'a': (1, None)}\n"
            "con = sqlite3.connect(':memory:')\nprint('once', file=open('log', 'a'))"
        )
        with Agent(daemon) as doomed:
            family = [*family_of(agent), *family_of(doomed)]
        pool.submit(
            wire.call,
            daemon,
            "icc_exec",
            headers={"X-Emerge-Session": doomed.session},
            code="open('hanging', 'a').write('x')\nwhile True: pass",
        )
        wait_until(lambda: [path.read_text() for path in daemon.project.glob("hanging")] == ["x"])
        family += psutil.Process(daemon.pid).children(recursive=True)

        daemon.kill()
        wait_until_gone(family)
        daemon.start(command=(*daemon.process.args[:-1], str(daemon.port)))

        reply = agent.exec("__result = json.dumps(double(prices['a']))")
        assert reply["result"] == "[1, null, 1, null]"
        assert reply["lost"] == ["con"]
        assert "con" in reply["warnings"][0]
        assert busy.exec("__result = 1")["result"] == 1
    with Agent(daemon, session=doomed.session) as resumed:
        assert resumed.exec("__result = len(pids)")["result"] == 8
    assert (daemon.project / "log").read_text() == "once\n"
    assert (daemon.project / "hanging").read_text() == "x"
