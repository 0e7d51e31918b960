"""Pipelines share warm processes, and nothing else."""

import textwrap

import pytest


def write_read(agent, name, body):
    signature = agent.signature(f"read.{name}")
    source = agent.pipeline_file(signature, ".py")
    source.parent.mkdir(parents=True, exist_ok=True)
    source.write_text(
        "import decimal, json, os, sys\nRUNS = []\ndef run_read(metadata, args):\n"
        + textwrap.indent(body, "    ")
    )
    source.with_suffix(".yaml").write_text(f"intent_signature: {signature}\n")
    return signature


@pytest.mark.usefixtures("anywhere")
def test_a_warm_worker_starts_each_pipeline_afresh(agent):
    meddler = write_read(
        agent,
        "meddle",
        "RUNS.append(1)\nos.chdir('..')\nos.environ['LEFT'] = '1'\nsys.path.append('left')\n"
        "context = decimal.getcontext()\ncontext.prec = 2\nreturn [os.getpid(), len(RUNS)]",
    )
    witness = write_read(
        agent,
        "witness",
        "return [os.getpid(), os.getcwd(), os.getenv('LEFT'), 'left' in sys.path,"
        " decimal.getcontext().prec]",
    )

    pid, _ = agent.run(meddler)["rows"]

    assert agent.run(meddler)["rows"] == [pid, 1]
    assert agent.run(witness)["rows"] == [pid, str(agent.project), None, False, 28]
    assert pid not in (agent.daemon.pid, agent.exec("import os; __result = os.getpid()")["result"])


@pytest.mark.parametrize(
    "mark",
    [
        "json.loads = None",
        "os.system('sleep 5 &')",
        "import threading; threading.Timer(5, int).start()",
    ],
)
@pytest.mark.usefixtures("anywhere")
def test_a_worker_that_a_pipeline_has_marked_runs_no_other(agent, mark):
    marking = write_read(agent, "mark", f"{mark}\nreturn [os.getpid()]")
    witness = write_read(agent, "witness", "return [os.getpid()]")

    assert agent.run(marking)["rows"] != agent.run(witness)["rows"]
