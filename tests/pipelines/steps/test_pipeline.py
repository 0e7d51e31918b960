import pytest
import yaml

from journal.errors import InvalidInputError
from pipelines.steps import Inputs, StepError, StepPipeline, action_result_of, rows_of
from tests.pipelines.steps.hosts import parse

SHOP = """
steps:
  - {type: cli, run: "echo {{ who }}", extract_stdout: out, _annotation: ignored}
  - type: branch
    condition: "{{ amount > 10 }}"
    when: [{type: derive, set: {big: "yes"}}]
    otherwise: [{type: derive, set: {big: "no"}}]
  - type: connector-call
    intent: shop.read.by-region
    args: {region: west}
    extract: {__rows: rows, total: rows.0.total}
"""


def derive(**values):
    return {"type": "derive", "set": values}


def cli(line, **keys):
    return {"type": "cli", "run": line, **keys}


def branch(condition, when=(), otherwise=()):
    return {"type": "branch", "condition": condition, "when": [*when], "otherwise": [*otherwise]}


def test_a_pipeline_gives_its_rows_and_its_action_result(host):
    host.replies["shop.read.by-region"] = {"rows": [{"total": 5}]}
    pipeline = StepPipeline.parse(yaml.safe_load(SHOP))
    args = {"who": "bob", "amount": 10.5}
    context = pipeline.run(args, host)
    assert rows_of(context) == [{"total": 5}]
    assert action_result_of(context) == {**args, "out": "bob", "big": "yes", "total": 5, "ok": True}
    assert args == {"who": "bob", "amount": 10.5}


def test_ok_as_the_text_false_is_not_success():
    assert action_result_of({"ok": "false"}) == {"ok": False}


@pytest.mark.parametrize(
    ("condition", "a", "expected"),
    [
        ("{{ a > 10 }}", 10.5, True),
        ("a > 10", "10.5", True),
        ("{{ a }} > {{ ten }}", "9", False),
        ("{{ a | int > 10 }}", "10.5", False),
        ("a <= ten", -1, True),
        ("a == 10", "10.0", True),
        ("a == 0.1", 0.1, True),
        ("a == '1.1'", "1.10", False),
        ("a != 'x > y'", "x > y", False),
        ("{{ a | lower }} == open", "OPEN", True),
        ("a == true", True, True),
        ("a.0.b == null", [{"b": None}], True),
        ("a < '2025-02-01'", "2025-01-31", True),
    ],
)
def test_a_condition_compares_values_as_what_they_are(host, condition, a, expected):
    pipeline = parse(branch(condition, [derive(held=True)], [derive(held=False)]))
    assert pipeline.run({"a": a, "ten": 10}, host)["held"] is expected


def test_a_number_from_stdout_is_compared_as_a_number(host):
    pipeline = parse(cli("echo 10.5", extract_stdout="n"), branch("n > 10", [derive(big=True)]))
    assert pipeline.run({}, host)["big"]


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (derive(x="{{ absent }}"), "`absent` is not set"),
        (derive(x="{{ word | int }}"), "`word` is not a number"),
        (derive(x="{{ word.a }}"), "nothing at `a`"),
        (branch("word > 1"), "left side .* is not a number"),
        (branch("word == 0"), "is not a number"),
        (branch("1 < 2", [cli("false")]), r"^steps\[0\]\.when\[0\] \(cli\): the command"),
    ],
)
def test_a_missing_name_or_a_bad_number_is_an_error(host, step, cause):
    with pytest.raises(StepError, match=cause):
        parse(step).run({"word": "ten"}, host)


def test_a_whole_template_keeps_its_type_and_is_expanded_once(host):
    values = {
        "n": "{{ __prev_result.rows.0.total }}",
        "text": "{{ n }} {{ odd }}",
        "l": ["{{ n }}"],
    }
    args = {"__prev_result": {"rows": [{"total": 5}]}, "odd": "{{ n }}"}
    context = parse({"type": "transform", "mapping": values}).run(args, host)
    assert [context[name] for name in values] == [5, "5 {{ n }}", [5]]


def test_a_call_says_which_arguments_templating_made_as_text(host):
    host.replies["shop.read.sales"] = {}
    args = {"n": "{{ n }}", "t": "{{ t }}", "joined": "{{ n }}0", "fixed": "1"}
    named = {"connector": "shop", "pipeline": "sales"}
    parse({"type": "connector_call", "args": args | named}).run({"n": 1, "t": "2"}, host)
    sent = {"n": 1, "t": "2", "joined": "10", "fixed": "1"}
    assert host.calls == [("shop.read.sales", sent, {"t", "joined"})]


def test_calls_are_listed_but_are_not_a_change():
    pipeline = parse(
        {"type": "connector_call", "intent": "shop.write.pay"},
        branch("a > 1", [{"type": "connector_call", "intent": "shop.read.{{ name }}"}]),
    )
    assert (pipeline.calls(), pipeline.change()) == (["shop.write.pay", None], "")


def test_a_change_is_sought_in_branches_and_verify_but_not_in_rollback():
    assert parse(cli("git -C {{ repo }} log"), rollback=[cli("rm x")]).change() == ""
    assert "`rm`" in parse(branch("a > 1", otherwise=[cli("rm {{ a }}")])).change()
    assert "POST" in parse(cli("ls"), verify=[{"type": "http_post", "url": "{{ u }}"}]).change()


def test_inputs_are_the_names_read_before_any_step_sets_them():
    pipeline = parse(
        derive(a="{{ a.x }}", b="{{ a }}"),
        branch("c > 1", [derive(both="{{ d }}", one=1)], [derive(both="{{ c }}")]),
        cli("echo {{ b }} {{ both }} {{ one }}", extract_stdout="id"),
        verify=[cli("test {{ id }} = {{ e }}")],
        rollback=[cli("rm {{ id }} {{ f }}")],
    )
    assert pipeline.inputs() == Inputs(frozenset("acef"), frozenset({"d", "one"}))


def test_verify_and_rollback_see_what_the_steps_set(host):
    pipeline = parse(
        cli("touch {{ name }}.txt; echo {{ name }}.txt", extract_stdout="file"),
        verify=[cli("test -f {{ file }}")],
        rollback=[cli("rm {{ file }}")],
    )
    context = pipeline.run({"name": "a b"}, host)
    assert (pipeline.has_verify, pipeline.has_rollback) == (True, True)
    assert pipeline.verify(context, host) == pipeline.roll_back(context, host) == {"ok": True}
    why = "verify[0] (cli): the command exited with 1."
    assert pipeline.verify(context, host) == {"ok": False, "why": why}
    assert pipeline.roll_back(context, host)["error"].startswith("rollback[0] (cli): ")


def test_verify_may_give_its_verdict_through_a_branch(host):
    pipeline = parse(
        cli("ls"), verify=[branch("n > 9", [derive(ok=False, why="{{ n }} is a lot")])]
    )
    assert pipeline.has_verify
    assert pipeline.verify({"n": 1}, host) == {"ok": True}
    assert pipeline.verify({"n": 10}, host) == {"ok": False, "why": "10 is a lot"}


@pytest.mark.parametrize("idle", [{"type": "derive", "from": "steps"}, derive(a=1), cli("true")])
def test_steps_that_do_nothing_are_no_verify_and_no_rollback(host, idle):
    pipeline = parse(cli("ls"), verify=[idle], rollback=[idle])
    assert (pipeline.has_verify, pipeline.has_rollback) == (False, False)
    assert pipeline.roll_back({}, host)["ok"] is False


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("[]", "steps: there are none"),
        ("echo", "steps: this must be a list"),
        ("[echo]", "steps[0]: a step must be a mapping"),
        ("[{run: ls}]", "steps[0].type: this step needs `type`"),
        ("[{type: branch, condition: a > 1, when: [{type: x}]}]", "steps[0].when[0].type: `x` is"),
        ("[{type: branch, condition: a > 1 and b > 2}]", "steps[0].condition: `a > 1 and"),
        ("[{type: cli, run: true}]", "steps[0].run: this must be text"),
        ("[{type: cli, run: ls, timeout_s: soon}]", "steps[0].timeout_s: this must be a number"),
        ("[{type: derive, set: [a]}]", "steps[0].set: this must be a mapping"),
        ("[{type: derive, set: {a: '{{ b | trim }}'}}]", "steps[0].set: `trim` is not a filter"),
        ("[{type: connector_call}]", "steps[0].intent: this step needs `intent`"),
        ("&s [{type: branch, condition: a > 1, when: *s}]", "steps: they are nested too deeply"),
    ],
)
def test_a_malformed_step_is_refused_with_its_place_and_cause(steps, message):
    with pytest.raises(InvalidInputError) as refusal:
        StepPipeline.parse({"steps": yaml.safe_load(steps)})
    assert str(refusal.value).startswith(message)
