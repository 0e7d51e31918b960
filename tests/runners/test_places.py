"""Where code runs, under which interpreter, and which files it may be read from."""

import shutil
import subprocess
import sys
import venv

import pytest

from tests.agent import Agent
from tests.conftest import require
from tests.mcp_endpoint import wire

WHERE = "import os, sys; __result = [os.getcwd(), sys.prefix]"


def make_venv(folder):
    venv.create(folder, symlinks=True)
    return folder


def test_a_mistyped_profile_runs_nothing_and_names_the_known_ones(caller):
    reply = caller.fails("icc_exec", code="open('ran', 'w')", target_profile="defualt")

    assert "Known profiles: default" in reply["error"]
    assert not (caller.project / "ran").exists()


def test_code_runs_in_the_project_and_leaves_no_file_there(daemon, tmp_path):
    project = tmp_path / "my project é 100%"
    project.mkdir()
    # Named as modules of the kernel are.
    (project / "values.py").write_text("RATE = 3")
    with Agent(daemon, project) as agent:
        assert agent.exec(WHERE)["result"] == [str(project), sys.prefix]
        for n in range(5):
            code = f"import values\nn = {n}\n__result = [n * values.RATE]"
            agent.exec(code, signature := agent.signature("read.rate"))
        assert agent.run(signature, n=7)["rows"] == [21]
        (project / "values.py").write_text("RATE = 4")
        assert agent.run(signature, n=7)["rows"] == [28]

    assert [path.name for path in project.iterdir()] == ["values.py"]


def test_one_session_has_a_kernel_for_each_folder(caller, tmp_path):
    caller.exec("here = 1")
    with Agent(caller.daemon, tmp_path, session=caller.session) as elsewhere:
        assert elsewhere.fails("icc_exec", code="here")["error_class"] == "NameError"


@pytest.mark.parametrize("folder", ["relative", "/no/such/folder", "/" + "x" * 5000, "/a\0b"])
def test_a_project_that_is_no_folder_is_refused(daemon, folder):
    with Agent(daemon, folder) as agent:
        assert "X-Emerge-Project" in agent.fails("icc_exec", code="1")["error"]


def test_a_replaced_project_folder_is_entered_anew(agent):
    agent.exec("n = 1")
    agent.project.rename(f"{agent.project}-old")
    agent.project.mkdir()

    assert agent.exec("import os; __result = [n, os.getcwd()]")["result"] == [1, str(agent.project)]


def test_the_projects_venv_is_used_from_the_moment_it_exists(agent):
    agent.exec("n = 1")
    own = make_venv(agent.project / ".venv")

    assert agent.exec(f"n += 1; {WHERE}")["result"][1] == str(own)

    shutil.rmtree(own)
    assert agent.exec("__result = n")["result"] == 2


def test_a_broken_venv_is_an_error_and_no_evidence(agent):
    (agent.project / ".venv/bin").mkdir(parents=True)
    (agent.project / ".venv/bin/python").symlink_to(agent.project / "uninstalled")

    reply = agent.fails("icc_exec", code="1", intent_signature=agent.signature("read.x"))

    assert ".venv" in reply["error"]
    assert agent.call("icc_find", query=agent.connector)["pipelines"] == []


def test_a_worktree_uses_the_venv_of_its_repository(daemon, tmp_path):
    git = [require("git"), "-c", "user.name=A", "-c", "user.email=a@example.com"]
    own = make_venv(tmp_path / "main/.venv")
    for words in ("init -q", "commit -q --allow-empty -m first", "worktree add -q ../branch"):
        subprocess.run([*git, *words.split()], cwd=own.parent, env=daemon.env, check=True)

    with Agent(daemon, tmp_path / "branch") as agent:
        assert agent.exec(WHERE)["result"] == [str(tmp_path / "branch"), str(own)]


def test_settings_choose_the_interpreter_the_roots_and_the_session(start_daemon, tmp_path):
    chosen = make_venv(tmp_path / "chosen env")
    daemon = start_daemon(
        EMERGE_PYTHON=chosen / "bin/python", EMERGE_SCRIPT_ROOTS=tmp_path, EMERGE_SESSION_ID="mine"
    )
    make_venv(daemon.project / ".venv")
    for folder in (tmp_path, daemon.project):
        (folder / "where.py").write_text(WHERE)
    wire.call(daemon, "icc_exec", code="unnamed = 1")

    with Agent(daemon, session="mine") as agent:
        assert agent.exec("__result = unnamed")["result"] == 1
        assert agent.exec("", script_ref=str(tmp_path / "where.py"))["result"][1] == str(chosen)
        assert "EMERGE_SCRIPT_ROOTS" in agent.fails("icc_exec", script_ref="where.py")["error"]


@pytest.mark.parametrize(
    "saved",
    [
        "__result = '''é\n'''".encode(),
        "__result = '''é\r\n'''\r\n".encode("utf-8-sig"),
        "# -*- coding: cp1252 -*-\n__result = '''é\n'''".encode("cp1252"),
    ],
)
def test_a_script_is_read_as_python_reads_it(caller, saved):
    (caller.project / "my script.py").write_bytes(saved)

    assert caller.exec("", mode="script_ref", script_ref="my script.py")["result"] == "é\n"


def test_a_script_knows_its_file_its_arguments_and_its_neighbours(agent):
    (folder := agent.project / "tools").mkdir()
    (folder / "beside.py").write_text("RATE = 2")
    (script := folder / "job.py").write_text(
        "import beside\nif __name__ == '__main__':\n"
        "    __result = __file__, beside.RATE / __args['n']"
    )

    assert agent.exec("", script_ref="tools/job.py", script_args={"n": 2})["result"] == [
        str(script),
        1,
    ]
    failure = agent.fails("icc_exec", script_ref=str(script), script_args={"n": 0})
    assert f'File "{script}", line 3' in failure["traceback"]


def test_a_script_outside_the_roots_is_refused_however_it_is_reached(caller, tmp_path):
    (outside := tmp_path / "outside.py").write_text("open('ran', 'w')")
    (caller.project / "link.py").symlink_to(outside)
    (caller.project / "linked").symlink_to(tmp_path)

    for path in (str(outside), f"../{tmp_path.name}/outside.py", "link.py", "linked/outside.py"):
        assert "outside the allowed roots" in caller.fails("icc_exec", script_ref=path)["error"]
    assert not (caller.project / "ran").exists()


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (None, "is not a file"),
        ("x = 'é'".encode("utf-16"), "Save it as UTF-8"),
        ("\n\nx = 'é'".encode("cp1252"), "Save it as UTF-8"),
        (b"# coding: hex\n", "Save it as UTF-8"),
    ],
)
def test_a_script_that_cannot_be_read_says_why(caller, saved, cause):
    if saved:
        (caller.project / "odd.py").write_bytes(saved)

    assert cause in caller.fails("icc_exec", script_ref="odd.py" if saved else ".")["error"]
