"""What a call may borrow from earlier ones, as the crystallizer is told it."""

import pytest

from runners.places import Caller
from runners.process import KernelProcess

STORE = "ITEMS = []\nRATE = 2\ndef put(item): ITEMS.append(item)\ndef count(): return len(ITEMS)"


@pytest.fixture
def last_of(tmp_path):
    """Run each piece of code in one kernel, and give the last reply."""
    (tmp_path / "store.py").write_text(STORE)
    (tmp_path / "noisy.py").write_text("open('log', 'a').close()")
    kernel = KernelProcess(Caller("ledger", tmp_path).place())

    def run(*calls):
        for code in calls:
            reply = kernel.request("exec", code=code, path="", args={}, result_var="", replay=True)
        assert reply.failure is None, reply.failure
        return reply

    yield run
    kernel.close()


@pytest.mark.parametrize(
    ("calls", "prelude"),
    [
        (
            ["import os, json\nA = 2\nB = A * 3\nC = 0", "def f(): return json.dumps(B)", "f()"],
            ["import json", "A = 2", "B = A * 3", "def f():\n    return json.dumps(B)"],
        ),
        (["A = [1]", "A = [1]", "len(A)"], ["A = [1]"]),
        (["A = 1\n1 / 0\nA2 = 2", "A"], ["A = 1"]),
        (["from math import *", "floor(1)"], ["from math import floor"]),
        (["def f(): return n", "n = 1\nf()"], ["def f():\n    return n"]),
        (["n = input", "n = 2\nn"], []),
        (["import store\nstore.count()", "store.RATE"], ["import store"]),
        (["import os\nopen('x', 'w')\nos.remove('x')", "os.sep"], ["import os"]),
        (["import sys\nsys.stdout = sys.stderr", "1"], []),
        (["import decimal\ndecimal.getcontext().prec = 3"] * 2, []),
    ],
)
def test_steady_names_are_lent_in_order(last_of, calls, prelude):
    reply = last_of(*calls)

    assert (reply.obstacle, reply.prelude) == ("", prelude)


@pytest.mark.parametrize(
    ("calls", "reason"),
    [
        (["A = 1", "A = 2", "A"], "`A`"),
        (["A = 1\nB = A", "A = 2", "B"], "`B`"),
        (["def f(): return 1", "def f(): return 2", "f()"], "`f`"),
        (["A = []\nalias = A\nalias.append(1)", "A"], "`A`"),
        (["A = []", "A.append(1)"], "`A`"),
        (["A = 1\ndef f():\n global A\n A = 2", "f()", "A"], "`A`"),
        (["n = 0", "n += 1"], "carries `n`"),
        (["text = open('store.py').read()", "text"], "computed"),
        (["import time\ndef date(): return time.time() // 9e9\nD = date()", "D"], "computed"),
        (["class C: n = 0", "setattr(C, 'n', 1)", "C.n"], "`C`"),
        (["def f(seen=[]): seen.append(1)\nf()", "f"], "`f`"),
        (["import types\nm = types.ModuleType('json')", "m"], "computed"),
        (["import os\nos.chdir('..')", "1"], "folder or environment"),
        (["import os\nos.environ['A'] = '1'", "1"], "folder or environment"),
        (["from sys import path\npath.append('lib')", "1"], "path.append"),
        (["import random\nrandom.seed(1)", "import random\nrandom.random()"], "random.seed"),
        (["import decimal\nc = decimal.getcontext()\nc.prec = 3", "import decimal"], "c.prec"),
        (["import store\nstore.put(1)", "import store\nstore.count()"], "`store`"),
        (["import math\nm = math\nm.pi = 3", "math.pi"], "m.pi"),
        (["import math\nsetattr(math, 'pi', 3)", "math.pi"], "setattr"),
        (["import noisy"] * 2, "importing `noisy`"),
    ],
)
def test_anything_else_keeps_the_call_from_becoming_a_pipeline(last_of, calls, reason):
    assert reason in last_of(*calls).obstacle
