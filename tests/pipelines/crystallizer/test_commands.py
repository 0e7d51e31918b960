"""No argument chooses what a command does, however the code puts the command together."""

import shlex

import pytest

from pipelines.crystallizer import NoPipelineError, Sample, generalise
from policy.signatures import Signature
from tests.pipelines.spans.test_choices import CHOICES, VALUES

NAMES = ["alice", "bob", "carol"]


def as_a_line(line, name):
    return f"run({line.replace('<>', name)!r}, shell=True)"


def in_an_f_string(line, name):
    template = line.replace("{", "{{").replace("}", "}}").replace("<>", "{x}")
    return f"x = {name!r}\nrun(f{template!r}, shell=True)"


def added_up(line, name):
    before, after = line.split("<>")
    return f"x = {name!r}\nrun({before!r} + x + {after!r}, shell=True)"


def formatted(line, name):
    return f"run({line.replace('<>', '%s')!r} % {name!r}, shell=True)"


def as_words(line, name):
    return f"run({shlex.split(line.replace('<>', name))!r})"


def as_words_with_a_variable(line, name):
    words = (repr(word).replace("<>", "' + x + '") for word in shlex.split(line))
    return f"x = {name!r}\nrun([{', '.join(words)}])".replace("'' + x + ''", "x")


def cases(lines):
    for line in lines:
        styles = [as_a_line, in_an_f_string, added_up, formatted]
        if not any(shell in line for shell in ("| psql", "<<<", "`")):
            styles.append(as_words)
            if not any("'" in word for word in shlex.split(line)):
                styles.append(as_words_with_a_variable)
        yield from (pytest.param(line, style, id=f"{line}-{style.__name__}") for style in styles)


def learned_from(line, style):
    samples = [
        Sample(run_id=number, code=f"from subprocess import run\n{style(line, name)}")
        for number, name in enumerate(NAMES)
    ]
    return generalise(Signature.parse("shop.write.work"), samples[::-1])


@pytest.mark.parametrize(("line", "style"), list(cases(CHOICES)))
def test_a_statement_a_subcommand_or_a_script_is_never_a_parameter(line, style):
    with pytest.raises(NoPipelineError, match="same code with other values"):
        learned_from(line, style)


@pytest.mark.parametrize(("line", "style"), list(cases(VALUES)))
def test_a_value_beside_or_within_one_still_is(line, style):
    values = [value for case in learned_from(line, style).cases.values() for value in case.values()]

    assert len(values) == len(NAMES)
    assert all(name in value for name, value in zip(NAMES, values, strict=True))
