"""The commands for intents and pipelines, as subprocesses against a real daemon."""

import json
import signal
import subprocess

import pytest
import yaml

from tests.daemon import EMERGE, PATIENCE_S, wait_until

ECHO = "def run_read(metadata, args):\n    return [{n: args[n] for n in ('code', 'top', 'tags')}]\n"
ECHO_ARGS = {"code": {"type": "string"}, "top": {"type": "number"}, "tags": {"type": "array"}}
PAY = """
import os, time

def run_write(metadata, args):
    with open("ledger", "a") as ledger:
        ledger.write(f"{args['amount']}\\n")
    if os.path.exists("crash"):
        os._exit(1)
    while os.path.exists("hold"):
        time.sleep(0.01)
    return {"ok": True, "paid": args["amount"]}

def verify_write(metadata, args, action_result):
    return {"ok": args["amount"] > 0, "why": "Nothing\\nwas paid"}
"""
PAY_ARGS = {"amount": {"type": "integer"}}


class Terminal:
    """A person in the agent's project folder."""

    def __init__(self, agent):
        self.agent = agent

    def attempt(self, *words):
        return self.agent.daemon.cli(*words, cwd=self.agent.project)

    def __call__(self, *words):
        finished = self.attempt(*words)
        assert finished.returncode == 0, finished.stderr
        return finished.stdout

    def json(self, *words):
        return json.loads(self(*words, "--json"))

    def fails(self, *words):
        finished = self.attempt(*words)
        assert (finished.returncode != 0, finished.stdout) == (True, "")
        (line,) = finished.stderr.splitlines()
        return line


@pytest.fixture
def emerge(agent):
    return Terminal(agent)


def metadata_of(signature, properties):
    return {
        "intent_signature": signature,
        "rollback_or_stop_policy": "stop",
        f"{signature.split('.')[1]}_steps": ["run"],
        "verify_steps": ["verify"],
        "args": {"type": "object", "properties": properties, "required": list(properties)},
    }


def write_by_hand(agent, name, source, properties):
    signature = agent.signature(name)
    path = agent.pipeline_file(signature, ".py")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(source)
    path.with_suffix(".yaml").write_text(yaml.safe_dump(metadata_of(signature, properties)))
    return signature


def returning(value):
    return f"def run_read(metadata, args):\n    return {value!r}\n"


def ledger(agent):
    return (agent.project / "ledger").read_text().split()


def test_a_learned_pipeline_is_listed_and_runs_only_in_its_own_folder(agent, emerge):
    cube = agent.signature("read.cube")
    for side in range(2, 7):
        agent.exec(f"side = {side}\n__result = [{{'side': side, 'volume': side ** 3}}]", cube)

    header, row = emerge("intents", "--connector", agent.connector).splitlines()
    assert header.split() == ["INTENT", "STAGE", "RUNS", "PIPELINE"]
    assert row.split()[:4] + row.split()[-1:] == [cube, "canary", "5", "active", "(side)"]
    assert emerge("run", cube.upper(), "--arg", "side=11") == "side  volume\n  11    1331\n"
    assert str(agent.project) in agent.daemon.cli("run", cube, "--arg", "side=11").stderr
    assert emerge.json("intents", "--connector", agent.connector)["intents"][0]["attempts"] == 6


def test_text_is_typed_by_the_schema_and_the_reply_is_the_one_that_mcp_gives(agent, emerge):
    echo = write_by_hand(agent, "read.echo", ECHO, ECHO_ARGS)

    reply = emerge.json("run", echo, "--arg", "code=10", "--arg=top=10", "--args", '{"tags": [1]}')

    assert reply["rows"] == [{"code": "10", "top": 10, "tags": [1]}]
    assert reply == agent.run(echo, code="10", top=10, tags=[1])


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["--arg", "top=many"], "`top`"),
        (["--arg", "top=NaN"], "NaN"),
        ([], "`top` is missing"),
        (["--arg", "top"], "NAME=VALUE"),
        (["--arg", "code=b"], "`code` was given twice"),
        (["--args", '{"code": "b"}'], "`code` was given twice"),
        (["--args", "{top: 1}"], "not valid JSON"),
        (["--arg", "top=1", "--target-profile", "mars"], "Known profiles"),
    ],
)
def test_bad_arguments_are_refused_in_one_line_and_are_no_evidence(agent, emerge, words, named):
    echo = write_by_hand(agent, "read.echo", ECHO, ECHO_ARGS)

    assert named in emerge.fails("run", echo, "--arg", "code=a", "--arg", "tags=[]", *words)
    assert agent.intent(echo)["attempts"] == 0


@pytest.mark.parametrize(
    ("value", "printed"),
    [
        (
            [{"a": "東京", "b": 1}, {"a": "x\x1b[2J\n"}],
            "a           b\n東京        1\nx\\x1b[2J\\n\n",
        ),
        ([["a", 10], ["b", None]], "1     2\na    10\nb  null\n"),
        ([{"stdout": "one\ttwo\nthree\n"}], "one\ttwo\nthree\n"),
        ({"total": 3}, '{\n  "total": 3\n}\n'),
        ([], "No rows.\n"),
    ],
)
def test_any_result_is_printed_readably_and_stays_text(agent, emerge, value, printed):
    assert emerge("run", write_by_hand(agent, "read.any", returning(value), {})) == printed


def test_a_key_makes_a_write_happen_once_even_after_its_pipeline_is_withdrawn(agent, emerge):
    pay = write_by_hand(agent, "write.pay", PAY, PAY_ARGS)
    command = ("run", pay, "--arg", "amount=7", "--idempotency-key", agent.session)

    assert json.loads(emerge(*command)) == {"ok": True, "paid": 7}
    assert "no earlier one" in emerge("rollback", pay)

    assert emerge.json(*command)["replayed"]
    assert ledger(agent) == ["7"]


def test_with_json_a_failure_is_one_object_and_one_line(agent, emerge):
    pay = write_by_hand(agent, "write.pay", PAY, PAY_ARGS)

    for words, named in [(["amount=0"], "was paid"), (["sum=1"], "`sum`"), (["x"], "NAME=VALUE")]:
        failed = emerge.attempt("run", pay, "--arg", *words, "--json")

        reply, (line,) = json.loads(failed.stdout), failed.stderr.splitlines()
        assert (failed.returncode != 0, reply["ok"]) == (True, False)
        assert named in reply["error"]
        assert named in line
    assert ledger(agent) == ["0"]


def test_a_write_of_unknown_outcome_runs_again_only_once_it_is_resolved(agent, emerge):
    pay = write_by_hand(agent, "write.pay", PAY, PAY_ARGS)
    (agent.project / "crash").touch()
    assert "unknown" in emerge.fails("run", pay, "--arg", "amount=7")
    (agent.project / "crash").unlink()
    (lost,) = agent.intent(pay)["unknown_writes"]

    assert f"emerge resolve {pay}" in emerge.fails("run", pay, "--arg", "amount=7")
    assert f"emerge resolve {pay} --run {lost}" in emerge("intents", "--connector", agent.connector)
    assert "no such write" in emerge.fails("resolve", pay, "--run", lost + 1)
    assert emerge.json("resolve", pay, "--run", lost)["run_ids"] == [lost]

    emerge("run", pay, "--arg", "amount=7")
    assert ledger(agent) == ["7", "7"]


def test_an_interrupted_command_says_that_its_write_goes_on(agent):
    pay = write_by_hand(agent, "write.pay", PAY, PAY_ARGS)
    (agent.project / "hold").touch()
    with subprocess.Popen(
        [EMERGE, "run", pay, "--arg", "amount=7"],
        cwd=agent.project,
        env=agent.daemon.env,
        stderr=subprocess.PIPE,
        text=True,
    ) as command:
        wait_until((agent.project / "ledger").exists)
        command.send_signal(signal.SIGINT)
        assert "may have run" in command.communicate(timeout=PATIENCE_S)[1]
    (agent.project / "hold").unlink()

    wait_until(lambda: agent.intent(pay)["successes"] == 1)
    assert ledger(agent) == ["7"]


def test_an_agents_write_runs_only_after_a_person_approves_it(agent, emerge):
    pay = agent.signature("write.pay")

    def propose(source):
        metadata = metadata_of(pay, PAY_ARGS)
        return agent.call("icc_propose", intent_signature=pay, source=source, metadata=metadata)

    first = propose(PAY + "# First\n")["version"]
    assert emerge("reject", pay) == f"Version {first} of {pay} is rejected.\n"
    assert "no version that awaits approval" in emerge.fails("approve", pay)
    second = propose(PAY)["version"]
    assert f"emerge approve {pay}" in emerge.fails("run", pay, "--arg", "amount=7")

    assert str(agent.pipeline_file(pay, ".py")) in emerge("approve", pay)
    assert agent.run(pay, amount=7)["version"] == second


def test_a_hand_edit_is_rolled_back_and_can_be_approved_again(agent, emerge):
    answer = write_by_hand(agent, "read.answer", returning("old"), {})
    old = agent.run(answer)["version"]
    agent.pipeline_file(answer, ".py").write_text(returning("new"))

    withdrawn = emerge.json("rollback", answer)

    assert [version["version"] for version in withdrawn["restored"]] == [old]
    assert agent.run(answer)["rows"] == "old"
    assert agent.pipeline_file(answer, ".py").read_text() == returning("old")
    emerge("approve", answer, "--version", withdrawn["version"][:6])
    assert agent.run(answer)["rows"] == "new"


def test_a_suspended_pipeline_comes_back_by_the_command_that_its_error_names(agent, emerge):
    source = "def run_read(metadata, args):\n    return open('note').read()\n"
    note = write_by_hand(agent, "read.note", source, {})
    for _ in range(2):
        agent.fails("icc_run", intent_signature=note)
    (agent.project / "note").write_text("mended")

    assert f"`emerge approve {note}`" in emerge.fails("run", note)
    emerge("approve", note)

    assert agent.run(note)["rows"] == "mended"


def test_an_intent_is_moved_and_frozen_by_hand(agent, emerge):
    ping = agent.signature("read.ping")
    agent.exec("__result = 1", ping)
    command = ("intent-set", "--intent-key", ping)

    assert emerge(*command, "--stage", "stable", "--freeze") == f"{ping} is stable, frozen.\n"
    assert "Unfreeze" in emerge.fails(*command, "--stage", "canary")
    assert emerge(*command, "--stage", "canary", "--unfreeze") == f"{ping} is canary.\n"
    assert "--stage" in emerge.fails(*command)


def test_a_deleted_intent_stays_gone_and_its_files_are_kept(agent, emerge):
    answer = write_by_hand(agent, "read.answer", returning("precious"), {})

    assert emerge.json("intent-delete", "--intent-key", answer) == {"ok": True, "key": answer}

    assert "has no intents" in emerge("intents", "--connector", agent.connector)
    assert "no intent" in emerge.fails("intent-delete", "--intent-key", answer)
    kept = (agent.daemon.home / "connectors" / agent.connector).rglob("*.py")
    assert [path.read_text() for path in kept] == [returning("precious")]


def test_with_no_daemon_a_command_says_how_to_start_one(new_daemon):
    failed = new_daemon().cli("intents", "--json")

    assert failed.returncode == 1
    assert "emerge serve" in json.loads(failed.stdout)["error"]


def test_a_composite_is_typed_by_its_children_and_shows_each_answer(agent, emerge):
    children = [
        write_by_hand(agent, "read.balance", returning([{"balance": 9}]), {}),
        write_by_hand(agent, "write.pay", PAY, PAY_ARGS),
    ]
    both = agent.signature("workflow.both")
    agent.call("icc_compose", intent_signature=both, children=children)

    printed = emerge("run", both, "--arg", "amount=7")

    assert printed == 'balance\n      9\n{\n  "ok": true,\n  "paid": 7\n}\n'
