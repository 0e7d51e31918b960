"""The span crystallizer on plain data: what it wires, and each reason that it gives."""

import json
from dataclasses import replace
from datetime import date

import pytest

from pipelines.crystallizer import NoPipelineError
from pipelines.span_crystallizer import Ending, Surroundings, ToolCall, Trace, generalise
from pipelines.span_crystallizer.sources import flattened
from policy.signatures import Signature

AROUND = Surroundings({"desk": frozenset({"find"})}, environment={"PATH": "", "STAGE": "dev"})
NAMES = ("ann", "bob", "cyd")


def bash(command, stdout="", **output):
    return ToolCall("Bash", {"command": command}, {"stdout": stdout, **output})


def desk(tool, output, **args):
    return ToolCall(f"mcp__desk__{tool}", args, json.dumps(output))


def learn(calls, args=lambda who, n: {"who": who}, *, more=(), **trace):
    """`calls` gives each span's calls from a name and a number, neither of which repeats."""
    traces = [
        Trace(n, "/shop", calls(who, n), args(who, n), date(2026, 3, 14), **trace)
        for n, who in enumerate(NAMES, 11)
    ]
    traces = sorted([*traces, *more], key=lambda each: -each.id)
    return generalise(Signature.parse("shop.write.task"), traces, AROUND).definition


WIRED = {
    "part of a path": (
        lambda who, n: [bash(f"cat /shop/people/{who}_v2.txt")],
        "cat {{ __project }}/people/{{ who }}_v2.txt",
    ),
    "SQL": (
        lambda who, n: [bash(f"sqlite3 a.db \"select * from t where who = '{who}' limit 5\"")],
        "sqlite3 a.db \"select * from t where who = '{{ who }}' limit 5\"",
    ),
    "a URL": (
        lambda who, n: [bash(f"curl 'https://shop.example/users/{who}?env='$STAGE")],
        "curl 'https://shop.example/users/{{ who }}?env='$STAGE",
    ),
    "the one thing that varies in a line": (
        lambda who, n: [bash(f"add {who}", f"Created ticket {n} for {who}."), bash(f"cat t/{n}")],
        "cat t/{{ add_value }}",
    ),
    "a field of printed JSON": (
        lambda who, n: [bash(f"add {who}", json.dumps([{"id": n}], indent=1)), bash(f"cat {n}")],
        "cat {{ id }}",
    ),
    "the hash that starts a line": (
        lambda who, n: [bash(f"git log -1 {who}", "a1b2c3d Fix it"), bash("git show a1b2c3d")],
        "git show {{ git_log_value }}",
    ),
    "the only file found": (
        lambda who, n: [
            ToolCall("Glob", {"pattern": f"{who}*"}, {"filenames": [f"in/{who}-{n}.csv"]}),
            bash(f"cat in/{who}-{n}.csv"),
        ],
        "cat {{ glob_value }}",
    ),
    "variables that the line sets itself": (
        lambda who, n: [bash(f'for f in {who}/*; do x=1; echo "$f" $x; done 2>&1')],
        'for f in {{ who }}/*; do x=1; echo "$f" $x; done 2>&1',
    ),
    "a here-document": (
        lambda who, n: [bash(f"git commit -m \"$(cat <<'EOF'\n{who}: fix it\nEOF\n)\"")],
        "git commit -m \"$(cat <<'EOF'\n{{ who }}: fix it\nEOF\n)\"",
    ),
    "an argument of a script on standard input": (
        lambda who, n: [bash(f"python3 - {who} <<'EOF'\nprint(1)\nEOF")],
        "python3 - {{ who }} <<'EOF'\nprint(1)\nEOF",
    ),
    "a line that no call had shown": (
        lambda who, n: [bash(f"sed -n '12,20p' {who}", "a 12"), bash(f"tail -n +2 {who}")],
        "tail -n +2 {{ who }}",
    ),
    "a path that only ends like the project's": (
        lambda who, n: [bash(f"cat ~/shop/{who} /shops")],
        "cat ~/shop/{{ who }} /shops",
    ),
    "find in a known order": (
        lambda who, n: [bash(f"find {who} -name '*.py' | sort")],
        "find {{ who }} -name '*.py' | sort",
    ),
}


@pytest.mark.parametrize(("calls", "line"), WIRED.values(), ids=WIRED)
def test_a_value_is_wired_to_where_it_came_from(calls, line):
    assert learn(calls).metadata["steps"][-1]["run"] == line


def one(call):
    return lambda who, n: [bash(f"echo {who}"), call]


def after(shown, call):
    return lambda who, n: [bash(f"look {who}", shown), call]


FILE = {"content": ""}
REASONS = {
    "neither in the span's `args`": lambda who, n: [bash(f"echo {who} {n}")],
    "neither in the span's `args` nor": lambda who, n: [
        bash(f"ls {who}", f"a\n{n}"),
        bash(f"cat {n}"),
    ],
    "nor all that an earlier call gave": lambda who, n: [
        desk("find", {"ids": [n, 99]}, who=who),
        desk("close", {}, id=n),
    ],
    "'b.log', which an earlier call showed": lambda who, n: [
        bash(f"ls -t {who}", "b.log\na.log"),
        bash("cat logs/b.log"),
    ],
    "'a1b2c3d', which an earlier": lambda who, n: [
        bash(f"git rev-parse {who}", "a1b2c3d4e5f6"),
        bash("git show a1b2c3d"),
    ],
    "'7', which an earlier": lambda who, n: [
        desk("find", {"ids": [7, 8]}, who=who),
        desk("close", {}, id=7),
    ],
    "'1.2.3', which an earlier": after("version = 1.2.3\nname = shop", bash("cp app-1.2.3.tgz a")),
    "'0.4', which an earlier": after("0.4", bash("git log v0.4..HEAD")),
    "'q2.sh', which an earlier": after("q1.sh\nq2.sh", bash('sort "$PWD/q2.sh"')),
    "'b.txt', which an earlier": after(
        "a.txt\nb.txt",
        ToolCall("icc_exec", {"code": "print(open('r/b.txt').read())"}, '{"result":1,"stdout":""}'),
    ),
    "goes to line 10": after(
        "12:def main():",
        ToolCall("Read", {"file_path": "/a", "offset": 10}, {"type": "text", "file": FILE}),
    ),
    "goes to line 12": after("12:def main():", bash("sed -n '12,13p' app.py")),
    "goes to line 13": after("12:def main():", bash("tail -n +13 app.py")),
    "goes to line 14": after("12:def main():", bash("awk 'NR>=14' app.py")),
    "goes to line 15": after("12:def main():", bash("git blame -L 15,20 app.py")),
    "`who` varied but reaches no call": lambda who, n: [bash("cat sales.csv")],
    "the same calls with other values": lambda who, n: [bash(f"git {who}")],
    "diverge at call 2": lambda who, n: [bash(f"ls {who}"), bash("true" if n > 11 else "false")],
    "where its value would be run": lambda who, n: [bash(f"awk '/{who}/' log")],
    "Pass it in `args` as plain text": lambda who, n: [bash(f"echo {{a,{who}}}")],
    "hold no tool call": lambda who, n: [ToolCall("ToolSearch", {}, {})],
    "2026-03-14, which was the date": one(bash("cat log-2026-03-14.txt")),
    "2026-03, which was the date": one(bash("cat 2026-03.csv")),
    "Mar 14, which was the date": one(bash("grep 'Mar 14' syslog")),
    "14/Mar/2026, which was the date": one(bash("grep 14/Mar/2026 access")),
    "3/14/2026, which was the date": one(bash("grep 3/14/2026 sales")),
    "2026/03, which was the date": one(bash("ls logs/2026/03")),
    "an edit": one(ToolCall("Write", {"file_path": "a", "content": "b"}, {})),
    "a subagent": one(ToolCall("Agent", {}, {})),
    "asks the user": one(ToolCall("AskUserQuestion", {}, {})),
    "no step can repeat": one(ToolCall("WebSearch", {}, {})),
    "failed": one(replace(bash("ls x"), ending=Ending.FAILED)),
    "denied or never finished": one(ToolCall("Bash", {"command": "rm x"}, None, Ending.UNSEEN)),
    "server mail, which is not declared": one(ToolCall("mcp__mail__send", {}, [])),
    "an image": one(ToolCall("mcp__desk__shot", {}, [{"type": "image"}])),
    "holds a secret": one(bash("curl -u me:[REDACTED:secret] https://shop.example")),
    "after a `cd`": one(replace(bash("ls"), folder="/shop/src")),
    "`run_in_background`": one(ToolCall("Bash", {"command": "ls", "run_in_background": True}, {})),
    "running with `&`": one(bash("sleep 9 &")),
    "interrupted": one(bash("make", interrupted=True)),
    "printed more than was shown": one(bash("seq 99999", persistedOutputPath="/x")),
    "CLAUDE_PROJECT_DIR": one(bash("ls $CLAUDE_PROJECT_DIR")),
    "$TARGET, which the session's environment lacks": one(bash('rm -r "$TARGET/"')),
    "`grep -r`": one(bash("grep -rn todo .")),
    "own grep reads in another way": one(bash(r"grep -E 'id \d+' log")),
    "`find`": one(bash("find . -name '*.py' | head -1")),
    "`rg`": one(bash("rg todo")),
    "`type`": one(ToolCall("Grep", {"pattern": "a", "type": "py"}, {})),
    "another engine": one(ToolCall("Grep", {"pattern": "[[:alpha:]]"}, {})),
    "not UTF-8 text": one(ToolCall("Read", {"file_path": "/a.png"}, {"type": "image"})),
    "not recorded": lambda who, n: [ToolCall("Read", {"file_path": "/a"}), bash(f"echo {who}")],
    "a form that is not known": one(ToolCall("Bash", {"command": 7}, [])),
    "do not give back the calls": one(bash("echo '{{ other }}'")),
    "its own pipeline": one(
        ToolCall("icc_run", {"intent_signature": "shop.write.task"}, '{"rows": []}')
    ),
}


@pytest.mark.parametrize(("reason", "calls"), REASONS.items(), ids=REASONS)
def test_what_cannot_be_repeated_exactly_gives_a_reason(reason, calls):
    with pytest.raises(NoPipelineError) as refusal:
        learn(calls)

    assert reason in str(refusal.value)


def test_spans_with_a_gap_teach_nothing():
    with pytest.raises(NoPipelineError, match="a person typed"):
        learn(one(bash("ls")), gap="a person typed")


def deploy(who, n=0):
    return [bash(f"cat {who}", str(n)), bash("touch deployed")]


@pytest.mark.parametrize(
    ("calls", "succeeded"),
    [
        (deploy("dan")[:1], False),
        (deploy("dan")[:1], True),
        ([bash("touch backup"), *deploy("dan")], True),
        ([*deploy("dan"), ToolCall("Edit", {}, {})], True),
        ([deploy("dan")[0], replace(deploy("dan")[1], ending=Ending.UNSEEN)], False),
    ],
    ids=["gave up", "stopped early", "did more first", "then edited", "was denied"],
)
def test_one_span_that_shared_a_call_and_went_another_way_outweighs_the_rest(calls, succeeded):
    with pytest.raises(NoPipelineError, match=r"diverge|denied"):
        learn(deploy, more=[Trace(1, "/shop", calls, {"who": "dan"}, succeeded=succeeded)])


@pytest.mark.parametrize(
    ("calls", "args"),
    [
        ([bash("ls"), *deploy("dan")], {"who": "dan"}),
        ([replace(deploy("dan")[0], ending=Ending.FAILED), bash("ls")], {"who": "dan"}),
        (deploy("dan")[:1], {"who": "dan", "dry_run": True}),
    ],
    ids=["looked around at first", "met a failure", "had arguments that are refused"],
)
def test_a_span_that_the_steps_would_not_have_got_wrong_is_left_out(calls, args):
    assert learn(deploy, more=[Trace(1, "/shop", calls, args)]).steps


def test_a_span_that_a_guard_would_have_stopped_too_is_left_out():
    def calls(who, n):
        return [bash("git status --short"), bash(f"git tag {who}")]

    gave_up = Trace(20, "/shop", [bash("git status --short", " M a")], {"who": "dan"})

    assert learn(calls, more=[gave_up]).steps


@pytest.mark.parametrize("calls", [[bash("rsync a prod")], []], ids=["another way", "refused"])
def test_a_write_whose_arguments_once_went_wholly_another_way_waits_until_they_do_not(calls):
    def copy(who, n):
        return [bash(f"cp a {who}")]

    with pytest.raises(NoPipelineError, match="diverge at call 1"):
        learn(copy, more=[Trace(1, "/shop", calls, {"who": "prod"})])
    assert learn(copy, more=[Trace(1, "/shop", calls, {"who": "bob"})]).steps


def test_a_read_forgives_another_way_only_before_the_agent_had_found_its_own():
    def read(who, n):
        return [bash(f"cat {who}")]

    assert learn(read, more=[Trace(1, "/shop", [bash("ls")], {"who": "dan"})]).steps
    with pytest.raises(NoPipelineError, match="diverge at call 1"):
        learn(read, more=[Trace(20, "/shop", [bash("ls")], {"who": "dan"})])


def test_a_name_that_only_the_first_span_looked_up_is_not_frozen():
    def calls(who, n=0):
        return [bash(f"grep {who} logs/run-07.log")]

    first = [bash("ls logs | tail -1", "run-07.log"), *calls("dan")]

    with pytest.raises(NoPipelineError, match="a call of an earlier span showed"):
        learn(calls, more=[Trace(1, "/shop", first, {"who": "dan"})])


def test_calls_that_only_read_may_come_in_any_order():
    def calls(who, n):
        return [bash(f"cat {who}.a"), bash(f"cat {who}.b"), bash("ls")][:: 1 if n % 2 else -1]

    lines = [step["run"] for step in learn(calls).metadata["steps"]]

    assert lines == ["cat {{ who }}.a", "cat {{ who }}.b", "ls"]


def test_changes_in_another_order_are_another_way():
    with pytest.raises(NoPipelineError):
        learn(lambda who, n: [bash(f"touch {who}"), bash(f"rm {who}")][:: 1 if n % 2 else -1])


def test_a_script_that_always_gave_one_verdict_guards_the_change_after_it():
    steps = learn(lambda who, n: [bash("python3 check.py", "OK"), bash(f"touch {who}")]).metadata

    assert (steps["steps"][1]["type"], steps["steps"][1]["equals"]) == ("expect", "OK")


def test_an_argument_keeps_a_start_that_fixed_text_may_have_been_made_from():
    learned = learn(
        lambda who, n: [bash(f"grep 2025-01-{n} logs/2025-01.log")],
        lambda who, n: {"day": f"2025-01-{n}"},
    )

    assert not learned.parameters.problems({"day": "2025-01-31"})
    assert learned.parameters.problems({"day": "2025-02-01"})


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("n", lambda n: -n, "`n` is '-1"),
        ("path", lambda n: f"r ({n}).md", "Inside a command or a path, a value must"),
        ("files", lambda n: [f"a{n}"], "only a text or a number"),
        ("file-name", lambda n: f"a{n}", "`file-name` needs a name"),
    ],
)
def test_an_argument_that_cannot_stand_in_a_command_is_named(name, value, reason):
    with pytest.raises(NoPipelineError) as refusal:
        learn(lambda who, n: [bash(f"cat '{flattened(value(n))}'")], lambda _, n: {name: value(n)})

    assert reason in str(refusal.value)


def test_a_word_that_was_written_before_it_was_shown_is_still_held_to():
    def calls(who, n):
        shown = bash("git branch --show-current", "main")
        return [bash("git fetch main"), shown, bash(f"git log main {who}")]

    assert learn(calls).metadata["steps"][2]["pattern"] == "main"


def test_a_word_that_may_have_been_printed_by_chance_is_held_to_that_word():
    steps = learn(lambda who, n: [bash("git branch", "main"), bash(f"git log main {who}")]).metadata

    assert steps["steps"][1]["pattern"] == "main"


def test_an_argument_that_a_result_also_held_must_agree_with_it():
    def calls(who, n):
        return [desk("find", {"login": who}, who=who), desk("close", {}, login=who)]

    check = {"type": "expect", "value": "{{ login }}", "equals": "{{ who }}"}
    assert check in learn(calls).metadata["steps"]


def test_a_whole_field_keeps_its_type_and_may_be_any_text_once_that_was_seen():
    def args(who, n):
        return {"title": f"It's {who}", "tags": [who] * (n - 10), "id": str(n)}

    learned = learn(lambda who, n: [desk("add", {}, **args(who, n) | {"id": n})], args)

    wired = {"title": "{{ title }}", "tags": "{{ tags }}", "id": "{{ id | int }}"}
    assert learned.metadata["steps"][0]["args"] == wired
    assert not learned.parameters.problems({"title": "$(a); b", "tags": [], "id": "4"})
    assert learned.parameters.problems({"title": "a", "tags": [], "id": "4.5"})
