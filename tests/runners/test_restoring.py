"""What a new kernel gets back, and what is never stored."""

import pytest

from tests.agent import Agent


def restart(agent):
    agent.fails("icc_exec", code="__import__('os')._exit(1)")


@pytest.mark.usefixtures("anywhere")
def test_imports_definitions_and_plain_values_come_back(agent):
    agent.exec("""
import os.path, re, dataclasses, enum
from math import *
try:
    from json import dumps as show
except ImportError:
    pass
WORD = re.compile(r"\\w+")
@dataclasses.dataclass
class Point:
    x: int = 0
    tags: list = dataclasses.field(default_factory=list)
class Colour(enum.Enum):
    RED = 1
class Report:
    columns = ["a"]
half = lambda n: n / 2
seen, gone = [], 1
def see(item): seen.append(item)
""")
    agent.exec("see((1, b'x')); del gone")
    agent.exec("globals()['seen'].append({2})")
    restart(agent)

    reply = agent.exec(
        "__result = [show(floor(half(5))), WORD.findall('a b'), Point(1), Colour(1), repr(seen),"
        " Report.columns, dataclasses.fields(Point)[0].type is int]"
    )

    point = {"x": 1, "tags": []}
    assert reply["result"] == ["2", ["a", "b"], point, 1, "[(1, b'x'), {2}]", ["a"], True]
    assert reply["lost"] == []
    assert "gone" not in reply["restored"]
    assert "restored" not in agent.exec("pass")


@pytest.mark.usefixtures("anywhere")
def test_nothing_with_an_effect_runs_again_and_each_loss_is_named(agent):
    (agent.project / "migrate.py").write_text("print('import', file=open('log', 'a'))")
    agent.exec("""
import decimal, migrate, os
def date(*what):
    print(*what, file=open("log", "a"))
    return object()
def cache(function):
    date("decorator")
    return function
stamp = date("constant")
def default(when=date("default")): pass
def annotated(when: date("annotation")): pass
@cache
def decorated(): pass
class Base:
    def __init_subclass__(cls): date("subclass")
class Child(Base): pass
class Counter:
    n = 0
    @classmethod
    def bump(cls): cls.n += 1
Counter.bump()
decimal.getcontext().prec = 3
os.environ["MODE"] = "test"
""")
    agent.exec("import csv\nnumber = 4", no_replay=True)
    log = (agent.project / "log").read_text()
    restart(agent)

    reply = agent.exec("__result = number")

    assert (agent.project / "log").read_text() == log
    assert reply["result"] == 4
    assert set(reply["lost"]) == {
        *("migrate", "stamp", "default", "annotated", "decorated", "Child", "Counter", "csv"),
        "(the changed folder or environment)",
        "(the setting decimal.getcontext().prec)",
    }


@pytest.mark.usefixtures("anywhere")
def test_an_import_that_now_kills_the_kernel_does_not_end_the_session(agent):
    (agent.project / "driver.py").write_text("")
    agent.exec("import driver")
    (agent.project / "driver.py").write_text("import os; os._exit(1)")
    restart(agent)

    assert agent.exec("pass")["lost"] == ["driver"]


def test_secrets_are_never_stored(start_daemon):
    secrets = ["hunter2-x9k", "ghp_" + "a1B2" * 9, "from-args-77x", "from-environment-5"]
    daemon = start_daemon(SHOP_PASSWORD=secrets[3])
    with Agent(daemon) as agent:
        agent.exec(
            f"import os\npassword = {secrets[0]!r}\ndef headers(): return {secrets[1]!r}\n"
            "given = __args['api_key']\nlogin = os.environ['SHOP_PASSWORD']\nplain = 1",
            agent.signature("read.secret"),
            script_args={"api_key": secrets[2]},
        )
        assert agent.exec("pair = ('bob', password); print(pair)")["stdout"].count(secrets[0]) == 1
        assert agent.exec("pass", result_var="given")["result"] == secrets[2]
        agent.fails("icc_exec", code="int(password)")
        restart(agent)

        reply = agent.exec("__result = len(login)")

    assert reply["lost"] == ["given", "headers", "pair", "password"]
    assert reply["result"] == len(secrets[3])
    stored = daemon.stored().decode(errors="replace") + daemon.output
    assert "plain" in stored
    assert [secret for secret in secrets if secret in stored] == []
