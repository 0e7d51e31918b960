"""Spans in the real Claude Code: its tool calls become steps that give what its tools give."""

import json
import os
import uuid

import yaml

from pipelines.span_crystallizer import Surroundings, ToolCall, Trace
from pipelines.span_crystallizer.actions import actions_of
from tests.agent import Agent
from tests.conftest import require
from tests.pipelines.spans.worker import DESK, SALES, sh
from tests.plugin.claude import ALLOWED, bash, call, emerge

FILES = {
    "b.txt": "alpha\nbeta\ngamma\n",
    "a.txt": "Alpha beta\r\nx\r\n",
    "src/z.txt": "alpha\nalpha alpha",
    "src/deep/c.py": "a\nbeta\nb\nc\nd\ne\nbeta = 1\n  beta  \n\n",
    "src/deep/.gitignore": "!kept.log\n",
    "src/deep/kept.log": "alpha\n",
    ".hidden/h.txt": "alpha é\n",
    ".svn/entries": "alpha\n",
    ".jj/entries": "alpha\n",
    "built/i.txt": "alpha\n",
    ".gitignore": "built/\n*.log\n",
    "x.log": "alpha\n",
    "empty.txt": "",
    "bom.txt": "\ufeffalpha\n",
    "binary.dat": "alpha\0\n",
    "many.md": "line\n" * 300,
}
CONTENT = {"output_mode": "content"}


def new_signature(rest):
    return f"c{uuid.uuid4().hex[:10]}.{rest}"


def span(signature, work, **args):
    yield emerge("icc_span_open", intent_signature=signature, args=args)
    yield from work(**args)
    yield emerge("icc_span_close", outcome="success")


def test_a_span_of_two_commands_is_repeated_until_one_call_answers_for_new_arguments(claude):
    signature, seen = new_signature("read.sales"), {}
    (claude.project / "sales.csv").write_text(SALES)

    def work(region):
        lines = yield bash(f"grep '^{region},' sales.csv", description=f"Sales in the {region}")
        total = yield bash(
            f"grep {region} '{claude.project}/sales.csv' | awk -F, '{{n += $2}} END {{print n}}'"
        )
        seen[region] = [lines.text, total.text]

    def script():
        for region in ("east", "north", "south", "east", "north"):
            yield from span(signature, work, region=region)
        opened = yield emerge("icc_span_open", intent_signature=signature, args={"region": "west"})
        seen["shortcut"] = opened.json
        yield from work("west")

    claude.run("Sum the sales.", script)

    assert seen["shortcut"]["status"] == "bridged"
    answer = [row["stdout"] for row in seen["shortcut"]["result"]["rows"]]
    assert answer == ["west,20\nwest,7", "27"]
    assert all(map(str.startswith, seen["west"], answer))


def test_work_that_was_sent_together_with_a_bridged_write_is_not_done_again(claude):
    signature, seen = new_signature("write.note"), []

    def script():
        for region in ("east", "north", "south", "east", "north", "west"):
            opening = emerge("icc_span_open", intent_signature=signature, args={"region": region})
            seen[:] = yield [opening, bash(f"echo {region} >> notes")]
            if seen[0].json["status"] == "opened":
                yield emerge("icc_span_close", outcome="success")
        yield bash("echo later >> notes")

    claude.run("Take notes.", script)

    assert (claude.project / "notes").read_text().split()[-3:] == ["north", "west", "later"]
    assert "a pipeline has already run" in seen[1].text


def test_a_zsh_users_side_by_side_commands_are_repeated_in_zsh(claude):
    signature = new_signature("read.uses")
    sh(claude.project, "mkdir -p a/b/c; echo east north south west | tee a/x a/b/x a/b/c/x")

    def work(region):
        yield [bash(f"cat a/**/x | grep -c {region}"), bash("wc -l < a/x")]

    def script():
        for region in ("east", "north", "south", "east", "north"):
            yield from span(signature, work, region=region)
        yield emerge("icc_span_open", intent_signature=signature, args={"region": "west"})

    session = claude.run("Count them.", script, env={"SHELL": require("zsh")})

    assert {row["stdout"] for row in session.results[-1].json["result"]["rows"]} == {"3", "1"}


def test_a_step_calls_a_second_mcp_server_with_the_id_that_it_gave(claude, daemon):
    signature = new_signature("write.ticket")
    folder = daemon.home / "connectors" / signature.partition(".")[0]
    folder.mkdir(parents=True)
    servers = json.dumps({"mcpServers": {"desk": DESK}})
    (folder / "mcp_servers.yaml").write_text(servers)

    def work(title):
        made = yield call("mcp__desk__create", title=title)
        yield call("mcp__desk__show", id=made.json["id"])

    def script():
        for title in ("Paper jam", "No toner", "Slow disk"):
            yield from span(signature, work, title=title)
        yield emerge("icc_crystallize", intent_signature=signature)
        yield emerge("icc_run", intent_signature=signature, args={"title": "Lost badge"})

    options = {"allowed": [*ALLOWED, "mcp__desk"], "flags": ["--mcp-config", servers]}
    session = claude.run("File the tickets.", script, **options)

    made, shown = session.results[-1].json["action_result"]["steps"]
    assert (made["result"], shown["text"]) == ({"id": 104}, "#104: Lost badge")
    assert (claude.project / "tickets.jsonl").read_text().count("\n") == 4


def test_steps_give_what_the_real_tools_give(claude, daemon):
    project = claude.project
    for age, (name, text) in enumerate([*FILES.items(), *((f"t/{n}", "tie") for n in "bB_1a")]):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text, newline="")
        os.utime(project / name, (0, 1e9 + min(age, len(FILES))))
    sh(project, "git init -q; git add -f x.log; ln -s b.txt link.txt; ln -s src linked")

    def read(name, **more):
        return call("Read", file_path=f"{project}/{name}", **more)

    def grep(pattern, more=(), **options):
        return call("Grep", pattern=pattern, **dict(more), **options)

    calls = [
        *map(read, ["a.txt", "src/z.txt", "empty.txt", "bom.txt", "link.txt"]),
        read("b.txt", offset=2, limit=1),
        read("b.txt", offset=3, limit=5),
        read("b.txt", limit=3),
        read("b.txt", offset=9),
        *(
            call("Glob", pattern=pattern)
            for pattern in ("*.txt", "src/*", "src/**", "**/deep/*.{py,log}", "[ab].t?t", "*.no")
        ),
        call("Glob", pattern="deep/*.py", path=f"{project}/src"),
        *map(grep, ["alpha", "tie", r"^\w+ beta$", "nothing"]),
        grep("alpha", {"-i": True} | CONTENT),
        grep("alpha", output_mode="count", path="src"),
        grep("alpha", glob="*.log"),
        grep("alpha", head_limit=2),
        grep("(be|al)(ta|pha)", {"-C": 1} | CONTENT, path="src"),
        grep(r"\bbeta\s*=", {"-B": 2, "-n": False} | CONTENT, path="src/deep/c.py"),
        grep("line", CONTENT, path="many.md"),
        bash("printf '\\n \\n  a \\n'; echo oh >&2; echo {x,y} $GIT_EDITOR; echo"),
        bash("grep nothing b.txt"),
    ]
    session = claude.run("Look around.", calls, plugin=False)
    outputs = [event["tool_use_result"] for event in session.events if "tool_use_result" in event]
    made = [ToolCall(c.name, c.input, out) for c, out in zip(calls, outputs, strict=True)]
    around = Surroundings(environment={"GIT_EDITOR": ""})
    actions = actions_of(Trace(1, str(project), made), around)
    assert [action.obstacle for action in actions if action.obstacle] == []

    steps = [{"type": a.kind, **a.request, "save_as": "it"} for a in actions]
    steps[-1]["exit_codes"] = [1]
    with Agent(daemon, project) as agent:
        file = agent.pipeline_file(signature := agent.signature("read.all"), ".yaml")
        file.parent.mkdir(parents=True)
        file.write_text(yaml.dump({"result_from": "steps", "steps": steps}))
        rows = agent.run(signature)["rows"]

    for row, action in zip(rows, actions, strict=True):
        assert row == {"step": "it", "call": action.request, **action.result}
