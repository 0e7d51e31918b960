import sqlite3
from contextlib import closing

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from journal.errors import InvalidInputError
from pipelines.steps import StepError
from tests.pipelines.steps.hosts import parse


def output(host, line, **args):
    return parse({"type": "cli", "run": line, "extract_stdout": "out"}).run(args, host)["out"]


def test_a_value_with_a_second_command_stays_one_word(host):
    assert output(host, "echo {{ who }}", who="bob; echo x") == "bob; echo x"


@pytest.mark.parametrize(
    "line",
    [
        "printf '<%s>' {{ v }}",
        "printf '<%s>' '{{ v }}'",
        "printf '<%s>' \"{{v}}\"",
        "printf %s \"$(printf '<%s>' {{ v }})\"",
        "printf %s \"$(case a in a) printf '<%s>' '{{ v }}';; esac)\"",
        "# it's {{ unused }}\nx={{ v }}; printf '<%s>' \"$x\"",
        'sh -c \'printf "<%s>" "$1"\' sh {{ v }}',
        "cat <<EOF\n<{{ v }}>\nEOF",
        "cat <<-'EOF'\n\t<{{ v }}>\n\tEOF",
    ],
)
@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(text=st.text(st.characters(codec="utf-8", exclude_characters="\0")))
@example(text="a  b '\" \\ * $HOME $(echo x) `echo y` {{ v }}\nEOF\n; echo z")
def test_any_text_arrives_unchanged_as_one_word(host, line, text):
    assert output(host, line, v=text) == f"<{text}>"


def test_the_text_around_a_value_keeps_its_meaning(host):
    assert output(host, 'echo "${{ n }}" ${{ n }}', n=5) == "$5 $5"
    assert output(host, "cat <<'EOF'\n$HOME `a` \\ ${{ n }}\\\nEOF", n=5) == "$HOME `a` \\ $5\\"


def test_braces_that_are_not_ours_stay_untouched(host):
    theirs = "{{.Names}} {{json .}} {{range .Ports}}{{.}}{{end}}"
    assert output(host, f"echo '{theirs}' {{{{ n }}}}", n=1) == f"{theirs} 1"


@pytest.mark.parametrize(
    "line",
    [
        "echo $(( {{ v }} + 1 ))",
        "echo `echo {{ v }}`",
        "echo ${x:-{{ v }}}",
        "echo \\{{ v }}",
        "cat <<{{ v }}\na",
        "{{ v }} a",
        "env A=1 {{ v }}",
        "eval echo {{ v }}",
        'x={{ v }}; eval "$x"',
        "sh -c 'echo {{ v }}'",
        'bash -ec "$(echo {{ v }})"',
        "find . -exec sh -c 'echo {{ v }}' \\;",
        "echo {{ v }} | sh",
        "sh <<EOF\necho {{ v }}\nEOF",
        "python3 -c 'print(\"{{ v }}\")'",
        "awk '{ print {{ v }} }'",
        "ssh box echo {{ v }}",
        "echo '{{ v }}",
    ],
)
def test_a_place_that_cannot_be_made_safe_is_refused_when_parsed(line):
    with pytest.raises(InvalidInputError, match=r"^steps\[0\]\.run: "):
        parse({"type": "cli", "run": line})


@pytest.mark.parametrize(
    "line",
    [
        "python3 tool.py --name {{ v }}",
        "python3 -c 'import sys; print(sys.argv[1])' {{ v }}",
        "echo {{ v }} | python3 -m json.tool",
        "awk -v name={{ v }} '$1 == name' {{ v }}",
        "grep python {{ v }}",
        "cd {{ v }} && $PYTHON tool.py",
        "{{ v }}/bin/tool",
    ],
)
def test_a_value_may_be_an_argument_to_a_script(line):
    assert parse({"type": "cli", "run": line}).inputs().required == {"v"}


def test_a_value_cannot_turn_a_read_into_a_change(host):
    (host.folder / "kept").touch()
    with pytest.raises(StepError, match="-delete"):
        output(host, "find . {{ test }}", test="-delete")
    assert (host.folder / "kept").exists()


def test_a_value_in_sql_stays_a_value(host):
    program = host.folder / "bin" / "sqlite3"
    program.parent.mkdir()
    program.write_text('#!/bin/sh\nprintf %s "$2"')
    program.chmod(0o700)
    line = f"'{program}' shop.db \"select '{{{{ name }}}}' limit {{{{ n }}}}\""
    name = "O'Brien' or '1'='1"
    with closing(sqlite3.connect(":memory:")) as database:
        assert database.execute(output(host, line, name=name, n=1)).fetchall() == [(name,)]
    with pytest.raises(StepError, match="must be a number or a name"):
        output(host, line, name="a", n="1 offset 1")


@pytest.mark.parametrize(
    ("value", "cause"), [("a\0b", "NUL"), (None, "null"), ("\ud800", "Unicode")]
)
def test_a_value_that_no_command_can_take_is_an_error(host, value, cause):
    with pytest.raises(StepError, match=cause):
        output(host, "echo {{ v }}", v=value)


def test_a_failed_command_names_its_step_and_keeps_what_was_set(host):
    pipeline = parse(
        {"type": "cli", "run": "echo 7", "extract_stdout": "id"},
        {"type": "cli", "run": "echo broken >&2; exit 3"},
        {"type": "cli", "run": "touch never"},
    )
    with pytest.raises(StepError) as failure:
        pipeline.run({"a": 1}, host)
    assert str(failure.value) == "steps[1] (cli): the command exited with 3: broken"
    assert failure.value.context == {"a": 1, "id": "7"}
    assert not (host.folder / "never").exists()


def test_a_time_out_in_the_host_names_its_step(host):
    with pytest.raises(StepError, match=r"^steps\[0\] \(cli\): the command timed out"):
        parse({"type": "cli", "run": "exec sleep 30", "timeout_s": 0.05}).run({}, host)


def test_a_poll_repeats_until_the_output_shows_the_text(host):
    step = {"type": "cli-poll", "run": "echo >>n; wc -l <n", "until": 3, "extract_stdout": "n"}
    assert parse(step).run({}, host) == {"n": "3"}
    assert host.pauses == [0.5, 0.5]


def test_a_poll_gives_up_and_says_what_it_last_saw(host):
    with pytest.raises(StepError, match=r"after 1 s.*exited with 1: busy"):
        parse({"type": "cli_poll", "run": "echo busy; false", "timeout_s": 1}).run({}, host)
