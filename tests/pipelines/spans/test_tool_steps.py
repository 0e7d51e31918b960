"""The steps that stand for the agent's tools, written by hand."""

import socket
import subprocess
from contextlib import suppress

import psutil
import pytest

from tests.daemon import wait_until
from tests.emerge_site.processes import wait_until_gone
from tests.pipelines.spans.worker import DESK, printed, sh
from tests.plugin.claude import free_port


def mcp(tool, **more):
    return {"type": "mcp", "server": "desk", "tool": tool, **more}


def test_a_bash_step_is_bash_with_both_streams_and_a_value_stays_one_word(worker):
    line = "printf '\\n  %s\\n' {a,b} {{ word }}; echo oh >&2; [[ -n x ]]; exit {{ code }}"
    worker.write("read.x", {"type": "bash", "run": line, "exit_codes": [0, 1]})

    (row,) = worker.run("read.x", word="c; d", code=1)["rows"]

    assert (row["stdout"], row["exit_code"]) == ("  a\n\n  b\n\n  c; d\noh", 1)
    assert "exited with 2" in worker.run("read.x", word="c", code=2)["error"]


def test_a_python_step_leaves_nothing_behind_for_the_next(worker):
    code = "import os\nos.chdir('/')\nos.environ['LEFT'] = 'x'\n"
    code += "print('hi')\n__result = __args['n'] + 1"
    first = {"type": "python", "code": code, "args": {"n": "{{ n }}"}}
    worker.write("read.x", first, {"type": "bash", "run": "echo {{ step_0.result }} $LEFT; pwd"})

    assert printed(worker.run("read.x", n=1)) == ["hi\n", f"2\n{worker.project}"]


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("__action = {'ok': False}", "did not succeed"),
        ("import os\nos._exit(1)", "is unknown"),
        (
            "import sqlite3\nc = sqlite3.connect('a.db')\nc.execute('create table t (a)')\n"
            "c.execute('insert into t values (1)')",
            "uncommitted",
        ),
    ],
)
def test_a_python_step_that_did_not_do_its_work_stops_the_rest(worker, code, error):
    worker.write("write.x", {"type": "python", "code": code}, {"type": "bash", "run": "touch b"})

    assert error in worker.run("write.x")["error"]
    assert not (worker.project / "b").exists()


def test_a_file_step_refuses_where_it_might_differ_from_the_real_tool(worker):
    sh(worker.project, "mkdir a b; touch a/.ignore b/{1..101}; printf 'caf\\xe9' > latin")
    for number, (step, error) in enumerate(
        [
            ({"type": "grep", "pattern": "x", "path": "a"}, "ignore rules"),
            ({"type": "grep", "pattern": "(?=x)", "path": "b"}, "another engine"),
            ({"type": "grep", "pattern": "caf", "path": "latin"}, "not plain UTF-8"),
            ({"type": "grep", "pattern": "x", "multiline": True}, "takes only"),
            ({"type": "glob", "pattern": "b/*"}, "over 100 files"),
            ({"type": "glob", "pattern": "*", "path": "nowhere"}, "No such file"),
            ({"type": "read_file", "path": "latin"}, "decode"),
            ({"type": "read_file", "path": "latin", "limit": -1}, "whole number"),
        ]
    ):
        worker.write(f"read.x{number}", step)

        assert error in worker.run(f"read.x{number}")["error"]


def test_an_mcp_write_that_times_out_is_unknown_and_leaves_no_process(worker):
    worker.declare(desk=DESK | {"env": {"DESK_USER": "${HOME}"}})
    worker.write("write.x", mcp("whoami"), mcp("stall", timeout_s=0.5))

    reply = worker.run("write.x")

    assert reply["outcome"] == "unknown"
    assert reply["step_results"][0]["result"] == {"result": str(worker.daemon.user_home)}
    for pid in (worker.project / "pids").read_text().split():
        with suppress(psutil.NoSuchProcess):
            wait_until_gone([psutil.Process(int(pid))])
    assert "unknown outcome" in worker.run("write.x")["error"]


def test_over_http_a_tool_is_a_read_only_where_the_declaration_says_so(worker):
    port = free_port()
    desk = {"url": f"http://127.0.0.1:{port}/mcp", "headers": {"X-User": "${NOBODY:-ann}"}}
    worker.declare(desk=desk | {"read_only": ["whoami"]})
    worker.write("read.who", mcp("whoami"))
    worker.write("read.show", mcp("show", args={"id": 1}))
    worker.write("read.typo", mcp("shoe"))
    worker.write("write.crash", mcp("crash"))

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    assert "could not be reached" in worker.run("read.who")["error"]
    argv = [DESK["command"], *DESK["args"], str(port)]
    with subprocess.Popen(argv, cwd=worker.project) as server:
        try:
            wait_until(is_up)
            who = worker.run("read.who")
            assert ("outcome" in who, who["rows"][0]["result"]) == (False, {"result": "ann"})
            assert worker.run("read.show")["outcome"] == "failure"
            assert "has no tool shoe" in worker.run("read.typo")["error"]
            assert worker.run("write.crash")["outcome"] == "unknown"
        finally:
            server.kill()


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "desk is not declared"),
        ("- desk", "must map each server's name"),
        ("desk: desk-mcp", "desk must be a mapping"),
        ("desk: {}", "either a `command` or a `url`"),
        ("desk: {command: a, readonly: [b]}", "readonly: this name is not known"),
        ("desk: {url: desk.example}", "must start with http"),
        ("desk: {command: a, env: {API_TOKEN: hunter2-hunter2}}", "holds a secret"),
        ("desk: {command: a, env: {API_TOKEN: '${UNSET}'}}", "${UNSET}, which the caller's"),
        ("desk:\xa0{command: a}", "Line 1 holds a no-break space"),
        ("desk:\n\tcommand: a", "not valid at line 2"),
    ],
)
def test_no_step_runs_unless_its_server_is_well_declared(worker, text, error):
    worker.write("write.x", {"type": "bash", "run": "touch ran"}, mcp("create"))
    (worker.folder / "mcp_servers.yaml").write_text(text)

    refusal = worker.run("write.x")["error"]

    assert error in refusal
    assert "hunter2" not in refusal
    assert not (worker.project / "ran").exists()
