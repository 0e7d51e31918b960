"""What comes back from icc_exec: values, output and tracebacks."""

import pytest

IMPORTS = "import collections, dataclasses, datetime, decimal, enum, pathlib, sqlite3\n"
ROWS = "c = sqlite3.connect(':memory:'); c.row_factory = sqlite3.Row\n"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("__result = None", None),
        ("__result = (1, None, (True, 2.5))", [1, None, [True, 2.5]]),
        ("__result = {3, 10, 2}", [2, 3, 10]),
        ("__result = datetime.date(2026, 1, 2)", "2026-01-02"),
        ("__result = datetime.datetime(2026, 1, 2, 3, 4)", "2026-01-02T03:04:00"),
        ("__result = decimal.Decimal('0.10')", "0.10"),
        (r"__result = b'\xff\x00'", {"base64": "/wA="}),
        ("__result = [float('nan'), -float('inf')]", ["NaN", "-Infinity"]),
        ("__result = [2**70, 10**5000]", [2**70, "1" + "0" * 5000]),
        ("__result = {1: 'a', None: 'b', (1, 2): 'c'}", {"1": "a", "null": "b", "[1, 2]": "c"}),
        (r"__result = 'é\0\udc80'", "é\0\\udc80"),
        ("__result = pathlib.Path('a b')", "a b"),
        ("__result = enum.Enum('E', {'A': 'a'}).A", "a"),
        ("__result = collections.namedtuple('P', 'x')(1)", {"x": 1}),
        ("__result = dataclasses.make_dataclass('P', ['x'])(1)", {"x": 1}),
        ("__result = {'n': map(abs, [-1])}", {"n": [1]}),
        (ROWS + "__result = c.execute('select 1 as a')", [{"a": 1}]),
        (ROWS + "__result = c.execute('select 1 as a, 2 as a').fetchall()", [[1, 2]]),
        ("__result = [type('Shy', (), {'__repr__': lambda s: 1 / 0})()]", ["<unprintable Shy>"]),
        ("__result = " + "+".join(["1"] * 600), 600),
        ("import sys\n__result = 1\nsys.exit(0)\n__result = 2", 1),
        ("__action = {'ok': True}", {"ok": True}),
    ],
    ids=lambda value: repr(value)[-40:],
)
def test_a_result_comes_back_as_json(caller, code, expected):
    assert caller.exec(IMPORTS + code)["result"] == expected


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("loop = []; loop += [loop, loop]; __result = loop", "contains itself"),
        ("__result = 'x' * 2**25", "over 16 MiB"),
        ("import itertools; __result = itertools.repeat('x' * 1000)", "over 16 MiB"),
        ("__result = {1: 'a', '1': 'b'}", "two keys"),
    ],
)
def test_a_result_that_cannot_be_sent_says_that_the_code_ran(caller, code, cause):
    summary = caller.fails("icc_exec", code=code)["error_summary"]

    assert summary.startswith("ResultError: The code ran to its end")
    assert cause in summary


def test_an_earlier_result_never_passes_for_this_one(caller):
    caller.exec("__result = 1; __action = {'ok': True}; total = 5")

    assert caller.exec("print('hi')")["result"] is None
    assert caller.exec("if False: __result = 2")["result"] is None
    assert caller.exec("for _ in []: __result += 1")["result"] is None
    assert caller.exec("__result = 1")["result"] == 1
    unset = caller.fails("icc_exec", code="if False: total = 6", result_var="total")
    assert "did not set `total`" in unset["error_summary"]
    assert caller.exec("pass", result_var="total")["result"] == 5


def test_an_earlier_function_still_sees_the_result_variable(caller):
    caller.exec("count = 1\ndef following(): return count + 1")

    assert caller.exec("count = following()", result_var="count")["result"] == 2


def test_an_action_that_is_not_ok_is_a_failure(caller):
    assert caller.fails("icc_exec", code="__action = {'ok': False}")["result"] == {"ok": False}


def test_script_args_belong_to_one_call(caller):
    args = {"n": None, "names": ["é'\""]}

    assert caller.exec("__result = __args", script_args=args)["result"] == args
    assert caller.exec("__result = __args")["result"] == {}


def test_a_subprocess_prints_in_order_with_the_code(caller):
    reply = caller.exec(
        "import os\nprint('a')\nos.system('echo b; echo oops >&2')\nos.write(1, b'\\xff')\n"
        "print('c', end='')"
    )

    assert (reply["stdout"], reply["stderr"]) == ("a\nb\n\ufffdc", "oops\n")


@pytest.mark.parametrize(
    "meddling",
    [
        "sys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding='utf-8')",
        "sys.stdout = io.TextIOWrapper(sys.stdout.detach())",
        "sys.stdout = os.fdopen(1, 'w')",
        "sys.stdout = io.StringIO()",
        "sys.stdout.close()",
        "os.close(1)",
        "os.set_blocking(1, False)",
        "exit()",
        "sys.setrecursionlimit(60)",
    ],
)
def test_the_next_call_prints_whatever_the_last_did_to_its_streams(caller, meddling):
    caller.exec(f"import io, os, sys\n{meddling}")

    reply = caller.exec("sys.setrecursionlimit(1000); print('x' * 100_000, sys.stdin.read())")

    assert reply["stdout"] == "x" * 100_000 + " \n"
    assert "restored" not in reply


def test_output_is_capped_between_characters_and_says_so(caller):
    reply = caller.exec("import sys\nprint('€' * 400_000)\nsys.stderr.write('e' * 70_000)")

    assert reply["stdout"] == "€" * (256 * 1024 // 3)
    assert reply["truncation"] == {
        "stdout_bytes": 1_200_001,
        "stderr_bytes": 70_000,
        "stdout_limit": 256 * 1024,
        "stderr_limit": 64 * 1024,
    }
    assert caller.exec("print('next')")["stdout"] == "next\n"


def test_input_fails_at_once_with_a_way_out(caller):
    assert "script_args" in caller.fails("icc_exec", code="input('Name? ')")["error_summary"]


def test_a_traceback_holds_the_callers_lines_alone(caller):
    caller.exec("def share(n):\n    return 10 / n")

    reply = caller.fails("icc_exec", code="print('before')  # \u2028\n\nshare(0)")

    assert reply["error_summary"] == "ZeroDivisionError: division by zero"
    assert (reply["failed_line"], reply["stdout"]) == (3, "before\n")
    assert reply["traceback"].count("File ") == 2
    assert "    share(0)\n" in reply["traceback"]
    assert "    return 10 / n\n" in reply["traceback"]


@pytest.mark.parametrize(
    ("code", "summary"),
    [
        ("e = ValueError('cause'); e.__notes__ = ['aside']; raise e", "ValueError: cause"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("raise type('Odd', (Exception,), {'__str__': lambda e: 1 / 0})", "Odd: <"),
        (r"raise OSError('\udc80')", r"OSError: \udc80"),
        ("def again(): again()\nagain()", "RecursionError"),
    ],
)
def test_any_exception_is_summed_up(caller, code, summary):
    assert caller.fails("icc_exec", code=code)["error_summary"].startswith(summary)


@pytest.mark.parametrize("broken", ["if x", "return 1", "  y = 2"])
def test_a_syntax_error_names_its_line_runs_nothing_and_is_no_evidence(caller, broken):
    signature = caller.signature("read.typo")
    caller.exec("pass", signature)
    attempts = caller.intent(signature)["attempts"]

    reply = caller.fails("icc_exec", code=f"print('ran')\n{broken}", intent_signature=signature)

    assert reply["error_class"] in ("SyntaxError", "IndentationError")
    assert (reply["failed_line"], reply["stdout"]) == (2, "")
    assert reply["traceback"].count("File ") == 1
    assert caller.intent(signature)["attempts"] == attempts


def test_a_program_with_a_name_that_is_not_text_can_be_run(caller):
    code = r"import subprocess; subprocess.run([b'echo', b'\xff'])"

    assert caller.exec(code, caller.signature("read.bytes"))["stdout"] == "\ufffd\n"
