"""Only so many kernels live, and each holds only so much memory."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.agent import Agent
from tests.daemon import Daemon, wait_until

HOLD = """
import os, time
open("began-{}", "w").close()
while not os.path.exists("go"):
    time.sleep(0.01)
"""
GREEDY = "import time; hoard = b'x' * 300 * 2**20; time.sleep(600)"


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    caps = {"EMERGE_MAX_KERNELS": 2, "EMERGE_KERNEL_MEMORY_BYTES": 200 * 2**20}
    with Daemon(tmp_path_factory.mktemp("capped"), **caps) as capped:
        yield capped


def test_the_kernel_idle_longest_makes_room_and_its_names_come_back(daemon, agent):
    agent.exec("kept = 5")
    for _ in range(2):
        with Agent(daemon) as other:
            other.exec("1")

    children = psutil.Process(daemon.pid).children()
    assert len([child for child in children if "kernel" in " ".join(child.cmdline())]) == 2
    reply = agent.exec("__result = kept")
    assert (reply["result"], reply["restored"]) == (5, ["kept"])


def test_a_call_is_refused_at_once_while_all_kernels_are_busy(daemon, agent):
    def hold(number):
        with Agent(daemon, agent.project) as other:
            other.exec(HOLD.format(number))

    with ThreadPoolExecutor(2) as callers:
        held = callers.map(hold, range(2))
        wait_until(lambda: len([*agent.project.glob("began-*")]) == 2)
        refusal = agent.fails("icc_exec", code="1")["error"]
        (agent.project / "go").touch()
        list(held)

    assert "All 2 kernels that EMERGE_MAX_KERNELS allows are busy, so nothing ran" in refusal
    assert agent.exec("__result = 1")["result"] == 1


@pytest.mark.parametrize(
    "code", [GREEDY, f"import subprocess, sys; subprocess.run([sys.executable, '-c', {GREEDY!r}])"]
)
def test_code_that_holds_too_much_memory_is_killed_and_the_next_call_works(agent, code):
    agent.exec("kept = 5")

    failure = agent.fails("icc_exec", code=code)

    assert failure["error_class"] == "KernelOutOfMemory"
    assert "EMERGE_KERNEL_MEMORY_BYTES allows 200 MiB" in failure["error_summary"]
    assert agent.exec("__result = kept")["result"] == 5


@pytest.mark.parametrize(
    ("ending", "cause"), [("kill -9 $$", "was killed"), ("exit 1", "needs Python 3.9 or newer")]
)
def test_a_kernel_that_ends_as_it_starts_names_the_cause(start_daemon, tmp_path, ending, cause):
    python = tmp_path / "python"
    python.write_text(f"#!/bin/sh\n{ending}\n")
    python.chmod(0o755)

    with Agent(start_daemon(EMERGE_PYTHON=python)) as agent:
        error = agent.attempt("icc_exec", code="1")["error"]

    assert cause in error and "Nothing ran" in error
