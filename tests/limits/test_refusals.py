"""At a limit a request is served. Past it, the refusal names the limit."""

import json

import pytest

from tests.mcp_endpoint import wire

STEP = "steps: [{type: derive, set: {__rows: [1]}}]\n"


def nested(depth):
    return "[" * depth + "]" * depth


def aliases(first, levels, line="a{n}: &a{n} [{uses}]\n"):
    """Each level stands for nine of the level before."""
    lines = (line.format(n=n, uses=f"*a{n - 1}, " * 9) for n in range(1, levels + 1))
    return f"a0: &a0 {first}\n{''.join(lines)}"


def shell(line):
    return f"steps: [{{type: cli, run: {json.dumps(line)}}}]"


def cases(*rows):
    """Named by what they expect, since their inputs are too long for a name."""
    return [pytest.param(*row, id=row[-1]) for row in rows]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    cases(
        ("settings", f'{{"policy": {nested(201)}}}', "over 200 deep"),
        ("settings", f'{{"policy": {nested(100_000)}}}', "over 200 deep"),
        ("settings", f'{{"policy": {"9" * 5000}}}', "over 4,300 digits"),
        ("runners/enrolments", json.dumps({"tags": [1] * 50_000}), "over 50,000 values"),
        ("runners/enrolments", json.dumps({"tags": [1] * 1000}), "and 980 more"),
        ("control-plane/watchers/forget", r'{"watcher_id": "\ud800"}', "'watcher_id' holds half"),
        ("control-plane/session/export?" + "a=1&" * 1001, "{}", "over 1,000 parameters"),
        (
            "profile/import",
            json.dumps({"files": [{"path": "you.md", "text": "- Test\n" * 20_001}]}),
            "over 20,000 lines",
        ),
        (
            "profile/verify",
            json.dumps({"file": {"path": "you.md", "text": '"a b" ' * 5001}}),
            "over 5,000 quotes",
        ),
    ),
)
def test_the_api_names_the_limit(daemon, path, body, cause):
    reply = daemon.http.post(f"/api/{path}", content=body)

    assert reply.status_code == 400
    assert cause in reply.json()["error"]
    assert len(reply.content) < 2000


def test_mcp_names_the_same_limits(daemon, agent):
    deep = wire.call(daemon, "icc_exec", code="1", script_args={"a": json.loads(nested(201))})
    wide = agent.fails("icc_memory", action="reduce", rules=[1] * 50_000)

    assert "over 200 deep" in deep["error"]["message"]
    assert "over 50,000 values" in wide["error"]


def test_arguments_may_be_as_wide_as_a_request_but_no_deeper_as_text(daemon, agent):
    signature = agent.signature("read.echo")
    file = agent.pipeline_file(signature, ".yaml")
    file.parent.mkdir(parents=True)
    file.write_text(
        "args: {properties: {a: {type: array}}}\nsteps: [{type: derive, set: {__rows: '{{ a }}'}}]"
    )

    def run(text):
        given = {"intent_signature": signature, "text_args": {"a": text}}
        return daemon.http.post("/api/pipelines/run", json=given).json()

    assert len(agent.run(signature, a=[1] * 60_000)["rows"]) == 60_000
    assert run(nested(200))["ok"]
    assert "over 200 deep" in run(nested(600))["error"]


@pytest.mark.parametrize(
    ("metadata", "cause"),
    cases(
        (f"{STEP}a: {nested(100)}", "line 2: it is nested over 100 deep"),
        (f"{STEP}a: &a {nested(60)}\nb: {'[' * 60}*a{']' * 60}", "line 3: it is nested over 100"),
        (STEP + aliases("[1]", 12), "50,000 keys and values"),
        (STEP + aliases("{a: 1}", 12, "a{n}: &a{n} {{<<: [{uses}]}}\n"), "50,000 keys and values"),
        (STEP + aliases("x" * 50_000, 3), "16 MiB"),
        (f"{STEP}a: &a [*a]", "*a contains itself"),
        (f"{STEP}a: 2026-02-30", "line 2: '2026-02-30' is no timestamp"),
        (f"{STEP}a: !!bool perhaps", "'perhaps' is no bool"),
        (f"{STEP}a: 0x{'f' * 5000}", "is no int"),
        (r'steps: [{type: "\ud83d"}]', "half of an emoji"),
        (f"steps: [&s {{type: cli, run: ls}}{', *s' * 2000}]", "over 2,000"),
        (shell("echo" + " {{ a }}" * 1001), "1,000 templates"),
        (shell("echo {{ a }}" + " sh" * 5000), "5,000 words"),
        (shell("echo {{ a }} " + "$(" * 41 + ")" * 41), "the limit is 40"),
        (STEP + "args: {properties: {a: {pattern: 'a{99999999999}'}}}", "a pattern is not valid"),
        ("steps: [{type: take, from: a, save_as: b, pattern: 'a{99999999999}'}]", "too large"),
    ),
)
def test_a_pipeline_names_the_limit(agent, metadata, cause):
    reply = agent.fails(
        "icc_propose", intent_signature=agent.signature("write.a"), metadata=metadata
    )

    assert cause in reply["error"]


def test_a_pipeline_at_the_limit_of_nesting_runs(agent):
    signature = agent.signature("read.deep")
    steps = "[{type: derive, set: {__rows: [1]}}]"
    for _ in range(47):
        steps = f"[{{type: branch, condition: a > 0, when: {steps}}}]"
    file = agent.pipeline_file(signature, ".yaml")
    file.parent.mkdir(parents=True)
    file.write_text(f"steps: {steps}\nmore: {nested(99)}")

    assert agent.run(signature, a=1)["rows"] == [1]


def test_python_that_is_too_deep_to_check_is_refused(agent):
    source = (
        "def run_write(metadata, args): return {}\n"
        f"def verify_write(metadata, args, action_result): return {'1 + ' * 600}1\n"
    )

    reply = agent.fails(
        "icc_propose", intent_signature=agent.signature("write.a"), source=source, metadata={}
    )

    assert "nested too deeply" in reply["error"]


def test_a_text_that_is_built_line_by_line_is_learned_up_to_a_limit(agent):
    def teach(name, lines, titles):
        rows = "".join(f'text += "row {n}"\n' for n in range(lines))
        for title in titles:
            reply = agent.exec(f'text = "{title}"\n{rows}__result = [text]', agent.signature(name))
        return reply

    assert "shortcut" in teach("read.long", 60, "abcde")
    longer = teach("read.longer", 300, "aaaaa")
    assert "over 250,000 steps" in longer["synthesis_skipped_reason"]


def test_a_hook_is_never_refused_for_its_shape(daemon):
    payload = {"hook_event_name": "Probe", "a": [1] * 60_000, "b": json.loads(nested(300))}

    assert daemon.http.post("/api/hook", json=payload).json() == {}


def test_composites_of_composites_cannot_multiply_without_end(agent):
    names = [agent.signature(f"read.level{n}") for n in range(7)]
    file = agent.pipeline_file(names[0], ".yaml")
    file.parent.mkdir(parents=True)
    file.write_text(STEP)
    for below, name in enumerate(names[1:]):
        agent.call("icc_compose", intent_signature=name, children=[names[below]] * 10)

    assert "over 500 pipelines" in agent.fails("icc_run", intent_signature=names[-1])["error"]


def test_a_tool_names_only_the_first_of_many_mistakes(agent):
    assert "and 980 more" in agent.fails("icc_memory", action="reduce", rules=[1] * 1000)["error"]
