"""Programs are put together from random statements, and filled with random values."""

import contextlib
import io
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines import crystallizer, definitions
from policy.signatures import Signature

SIGNATURE = Signature.parse("shop.read.anything")
PREAMBLE = "import json, shlex, sqlite3\nfrom pathlib import PurePosixPath\nOUT = []\n"

words = st.from_regex(r"[a-zé][a-z0-9_]{0,5}", fullmatch=True)
texts = st.text(st.characters(exclude_categories=["Cs"]), max_size=8) | words
numbers = st.integers(0, 9) | st.integers(0, 10**6)
floats = st.floats(-1e6, 1e6)
# Each statement, with what may stand at its <1> and <2>. NAME is a variable of the run's choosing.
STATEMENTS = {
    "NAME = <1!r>\nOUT.append(NAME)": [texts | numbers | floats | st.booleans() | st.none()],
    "OUT.append(f'{<1>:>8}|' + <2!r>)": [numbers, texts],
    "OUT.append('<1> and <2>, then <1>')": [words, numbers],
    "NAME = <1!r>\nNAME.append('end')\nOUT.append(NAME)": [st.lists(texts, max_size=3)],
    "OUT.extend(sorted(x * <2> for x in <1!r>))": [st.lists(numbers, max_size=3), floats],
    "NAME = <1!r>\nOUT.append(json.dumps(NAME))": [st.dictionaries(st.sampled_from("ab"), numbers)],
    "def NAME(a, b=<1!r>):\n    return [a, b]\nOUT.append(NAME(<2!r>))": [numbers, texts],
    "OUT.append(str(PurePosixPath('data/<1>/part_<2>.csv')))": [words, numbers],
    "OUT.append(shlex.split(\"grep -n <2> '<1>' log\"))": [words, numbers],
    "OUT += sqlite3.connect('').execute(\"select '<1>', 1 where 5 < <2>\")": [words, numbers],
    "NAME = <1!r>\nOUT += sqlite3.connect('').execute(f\"select '{NAME}'\")": [words],
    "if <1!r>:\n    OUT.append(<2!r>)": [st.booleans(), texts],
    "print(<1!r>, '{<2>}')": [texts, words],
}
NAMES = ["value", "item", "args", "metadata", "result", "id", "x"]


@st.composite
def programs(draw):
    """Several runs of one program: other values, names and comments each time."""
    statements = draw(st.lists(st.sampled_from(list(STATEMENTS)), min_size=1, max_size=4))
    runs = []
    for _ in range(draw(st.integers(4, 6))):
        code, names = PREAMBLE, draw(st.permutations(NAMES))
        for statement, name in zip(statements, names, strict=False):
            filled = statement.replace("NAME", name).replace("{", "{{").replace("}", "}}")
            for index in "12":
                filled = filled.replace(f"<{index}>", f"{{{index}}}")
                filled = filled.replace(f"<{index}!r>", f"{{{index}!r}}")
            code += filled.format(None, *map(draw, STATEMENTS[statement]))
            code += draw(st.sampled_from(["\n", "\n\n", "  # a comment\n"]))
        runs.append(code + "__result = OUT\n")
    return [crystallizer.Sample(code, run_id=index) for index, code in enumerate(runs, 1)]


def outcome(run):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        return json.dumps(run()), printed.getvalue()


def names_after(source):
    exec(source, namespace := {})
    return namespace


@settings(max_examples=60)
@given(programs())
def test_a_template_filled_with_a_runs_values_gives_back_that_run(samples):
    pattern = crystallizer.generalise(SIGNATURE, samples[::-1])

    assert len(pattern.samples) == len(samples)
    for sample in samples:
        args = pattern.cases[sample.run_id]
        assert crystallizer.gives_back(pattern.template, args, sample)
        for other in samples:
            if json.dumps(pattern.cases[other.run_id]) != json.dumps(args):
                assert not crystallizer.gives_back(pattern.template, args, other)


@settings(max_examples=60)
@given(programs())
def test_the_pipelines_result_equals_the_direct_runs(samples):
    unseen, *taught = samples[::-1]
    crystal = crystallizer.generalise(SIGNATURE, taught).crystal()
    parameters = definitions.load(SIGNATURE, crystal.text).parameters
    cases = [(sample, crystal.cases[sample.run_id]) for sample in taught]
    assert not any(parameters.problems(args) for _, args in cases)
    args = crystallizer.fit(crystal.template, unseen)
    if args is not None and not parameters.problems(args):
        cases.append((unseen, args))

    for sample, args in cases:
        run_read = names_after(crystal.text.source)["run_read"]
        direct = outcome(lambda: names_after(sample.code)["__result"])  # noqa: B023
        assert outcome(lambda: run_read({}, json.loads(json.dumps(args)))) == direct  # noqa: B023
