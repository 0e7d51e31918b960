"""Writing a family's steps and the schema of their arguments."""

import ast
import os.path
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

from journal.redaction import MARK
from pipelines import crystallizer
from pipelines.crystallizer import NoPipelineError, command_text, labels, schemas
from pipelines.span_crystallizer import bash_lines
from pipelines.span_crystallizer.actions import ANY_CODE, Action, sample_in
from pipelines.span_crystallizer.families import Reading
from pipelines.span_crystallizer.sources import Source, all_equal, flattened, is_nameable, occurs
from pipelines.span_crystallizer.traces import DivergedError, Trace
from pipelines.span_crystallizer.wiring import Wiring
from pipelines.steps.templates import PROJECT, as_number

_LONGEST_EXAMPLE = 60
_LONGEST_EXPECTED = 300
_SMALL = 1000
_IN_PROJECT = f"{{{{ {PROJECT} }}}}/"


@dataclass
class Draft:
    args: schemas.Schema = field(default_factory=dict)
    steps: list[dict[str, Any]] = field(default_factory=list)
    # For each call, what its step must ask for in each span.
    requests: list[list[Any]] = field(default_factory=list)


def draft_of(family: Sequence[Reading], remembered: str) -> Draft:
    columns = list(zip(*(reading.actions for reading in family), strict=True))
    patterns = {
        i: _pattern(actions) for i, actions in enumerate(columns) if actions[0].kind == "python"
    }
    pinned = {name for name in family[0].trace.args if not is_nameable(name)}
    while True:
        wiring = Wiring(family, pinned, remembered)
        draft = _draft(columns, patterns, wiring, family[0].trace)
        if not (doubtful := set(_doubtful(wiring)) - pinned):
            break
        pinned |= doubtful
    properties = {source.name: _schema(source, wiring, pinned) for source in wiring.arguments}
    draft.args = {"type": "object", "properties": properties, "required": list(properties)}
    draft.args["additionalProperties"] = False
    return draft


def _pattern(actions: Sequence[Action]) -> crystallizer.Pattern:
    samples = [replace(sample_in(a.call), run_id=i) for i, a in enumerate(actions)]
    pattern = crystallizer.generalise(ANY_CODE, samples[::-1])
    for sample in samples:
        args = pattern.cases.get(sample.run_id)
        if args is None or not crystallizer.gives_back(pattern.template, args, sample):
            raise NoPipelineError("One template does not give back the code of all its spans.")
    return pattern


def _draft(
    columns: Sequence[Sequence[Action]],
    patterns: dict[int, crystallizer.Pattern],
    wiring: Wiring,
    trace: Trace,
) -> Draft:
    folder, shell = trace.folder, trace.shell
    draft, names, steps = Draft(), [], []
    for index, actions in enumerate(columns):
        first, where = actions[0], f"Call {index + 1} of its spans, {actions[0]},"
        requests: list[Any] = [action.request for action in actions]
        if first.kind == "bash":
            fields = _bash(actions, wiring, where) | ({} if shell == "bash" else {"shell": shell})
        elif pattern := patterns.get(index):
            requests = [{"args": pattern.cases[number]} for number in range(len(actions))]
            fields = _python(pattern, wiring, where)
        else:
            fields = _fields(requests, wiring, where)
        names.append(wiring.new_name(_name_for(first)))
        steps.append({"type": first.kind, **fields, "save_as": names[-1]})
        draft.requests.append(requests)
        if index + 1 < len(columns):
            wiring.finish_step(index, names[-1], requests[0], [a.result for a in actions])
    for index, actions in enumerate(columns):
        draft.steps += [steps[index], *wiring.checks[index]]
        precedes_a_change = any(later[0].changes for later in columns[index + 1 :])
        used = any(source.step == index for source in wiring.uses)
        # A script that prints a verdict may be a check, though it is not known to only read.
        has_a_say = not actions[0].changes or flattened(actions[0].result).strip()
        if precedes_a_change and has_a_say and not used:
            draft.steps += _expectations(names[index], actions, folder)
    return draft


def _bash(actions: Sequence[Action], wiring: Wiring, where: str) -> dict[str, Any]:
    lines = [action.request["run"] for action in actions]
    fields: dict[str, Any] = {"run": wiring.line(lines, where)}
    codes = sorted({(action.result or {}).get("exit_code", 0) for action in actions})
    fields |= {"exit_codes": codes} if codes != [0] else {}
    needs = sorted(bash_lines.variables_in(lines[0]))
    return fields | ({"needs": needs} if needs else {})


def _python(pattern: crystallizer.Pattern, wiring: Wiring, where: str) -> dict[str, Any]:
    code = pattern.step_code()
    constants = [n.value for n in ast.walk(ast.parse(code)) if isinstance(n, ast.Constant)]
    wiring.code(code, constants, where)
    cases = [pattern.cases[number] for number in sorted(pattern.cases)]
    args = {
        name: wiring.value([case[name] for case in cases], name, where, schema)
        for name, schema in pattern.schemas.items()
    }
    return {"code": code} | ({"args": args} if args else {})


def _fields(requests: Sequence[Any], wiring: Wiring, where: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, first in requests[0].items():
        values = [request[key] for request in requests]
        if key == "args":
            fields[key] = {n: wiring.value([v[n] for v in values], n, where) for n in first}
        elif key in ("server", "tool", "intent", "output_mode") or isinstance(first, bool):
            fields[key] = first
        else:
            fields[key] = wiring.value(values, key, where)
    if "path" in fields:
        fields["path"] = fields["path"].removeprefix(_IN_PROJECT)
    return fields


def _name_for(action: Action) -> str:
    request = action.request
    if action.kind == "bash":
        words = re.split(r"[|&;\n]", re.sub(r"^\(?cd \S+ && ", "", request["run"]))[0].split()
        chosen = [PurePosixPath(words[i]).name for i in sorted(command_text.fixed_words(words))]
        return labels.identifier("_".join(chosen[:2]))
    named = request.get("tool") or request.get("intent", "").rpartition(".")[2]
    return labels.identifier(named or action.kind)


def _expectations(name: str, actions: Sequence[Action], folder: str) -> Iterator[dict[str, Any]]:
    """A call that gave the same brief answer each time may be what allowed the change after it."""
    results = [action.result for action in actions]
    text = flattened(results[0])
    brief = len(text) <= _LONGEST_EXPECTED and not MARK.search(text)
    if results[0] and all_equal(results) and brief and folder not in text and "{{" not in text:
        shown = {key: value for key, value in results[0].items() if key != "exit_code"}
        for key, value in shown.items():
            yield {"type": "expect", "value": f"{{{{ {name}.{key} }}}}", "equals": value}


def _doubtful(wiring: Wiring) -> Iterator[str]:
    """The arguments that never varied, and whose place in the steps is therefore a guess."""
    fixed = "\n".join(wiring.fixed).casefold()
    for source in wiring.arguments:
        if source.varies:
            continue
        uses, text = wiring.uses.get(source, []), flattened(source.values[0]).casefold()
        number = as_number(text)
        telling = len(text) > 1 and (number is None or abs(number) >= _SMALL)
        rivals = (flattened(o.values[0]).casefold() for o in wiring.arguments if o is not source)
        elsewhere = occurs(text, fixed) or text in rivals
        if not (len(uses) == 1 and uses[0].whole and telling) or elsewhere:
            yield source.name


def _schema(source: Source, wiring: Wiring, pinned: Collection[str]) -> schemas.Schema:
    name, example = source.name, source.values[0]
    if MARK.search(flattened(list(source.values))):
        raise NoPipelineError(
            f"The argument `{name}` holds a secret. Put that in the environment where Emerge "
            "starts, and leave it out of `args`."
        )
    if source.varies and source not in wiring.uses:
        raise DivergedError(
            f"The argument `{name}` varied but reaches no call, so the steps would give one "
            "answer for all its values. Use it in a call as it is, under a name of letters, "
            "digits and `_`, or leave it out of `args`."
        )
    schema = schemas.of_values(source.values, in_text=False)
    if name in pinned:
        return schema | {"const": example}
    schema = schemas.narrowest(schema, wiring.limits[name])
    if start := _start_that_is_also_fixed(source, wiring):
        schema = schemas.narrowest(
            schema, {"pattern": rf"^{schemas.escaped(start)}(?![A-Za-z0-9])"}
        )
    return schema | ({"examples": [example]} if len(str(example)) <= _LONGEST_EXAMPLE else {})


def _start_that_is_also_fixed(source: Source, wiring: Wiring) -> str:
    """Fixed text may have been made from it, as `logs/2025-01.log` is from a day in January."""
    if not all(isinstance(value, str) for value in source.values):
        return ""
    words = [list(re.finditer(r"[^\W_]+", value)) for value in source.values]
    shared = len(os.path.commonprefix(list(source.values)))  # noqa: RUF071 - by character
    fixed, end = "\n".join(wiring.fixed).casefold(), 0
    for alike in zip(*words, strict=False):
        word = alike[0][0].casefold()
        if all(each.end() <= shared for each in alike) and len(word) > 1 and occurs(word, fixed):
            end = alike[0].end()
    return str(source.values[0][:end])
