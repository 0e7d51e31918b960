"""From loaded YAML to steps. Each error names its place, as in `steps[2].when[0].run`."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from journal.errors import InvalidInputError
from pipelines.steps import tools
from pipelines.steps.checks import Expect, Take
from pipelines.steps.conditions import Condition
from pipelines.steps.host import StepError
from pipelines.steps.http_requests import Body, Request, parse_header
from pipelines.steps.kinds import Branch, Call, Cli, CliPoll, Derive, Http, HttpPoll, Step
from pipelines.steps.shell_lines import ShellLine
from pipelines.steps.templates import ENVIRONMENT, Reference, Template, Tree, as_number, as_text
from pipelines.steps.urls import Url
from runners.kernel.operations import SHELLS

_POLL_TIMEOUT_S = 30.0
_METHODS = {"http_get": "GET", "http_poll": "GET", "http_post": "POST", "http_delete": "DELETE"}
# The first field of each is required.
_FILE_FIELDS = {
    "read_file": "path offset limit",
    "glob": "pattern path",
    "grep": "pattern path glob output_mode ignore_case line_numbers before after head_limit",
}
_TYPES = (
    *("branch", "cli", "cli_poll", "connector_call", "derive", "transform", *_METHODS),
    *("bash", *_FILE_FIELDS, "python", "mcp", "take", "expect"),
)

T = TypeVar("T")


def parse_steps(entries: Any, where: str) -> tuple[Step, ...]:
    if entries is None:
        return ()
    if not isinstance(entries, list):
        raise InvalidInputError(
            f"{where}: this must be a list of steps. Start each with `- type:`."
        )
    steps: list[Step] = []
    for index, entry in enumerate(entries):
        if not isinstance(entry, Mapping):
            raise InvalidInputError(f"{where}[{index}]: a step must be a mapping with a `type`.")
        steps += _parse_step(_Keys(entry, f"{where}[{index}]"))
    return tuple(steps)


@dataclass(frozen=True)
class _Keys:
    entry: Mapping[str, Any]
    where: str

    @contextmanager
    def at(self, key: str) -> Iterator[Any]:
        try:
            yield self.entry.get(key)
        except InvalidInputError as error:
            raise InvalidInputError(f"{self.where}.{key}: {error}") from error

    def optional(self, key: str, parse: Callable[[Any], T]) -> T | None:
        with self.at(key) as value:
            return None if value is None else parse(value)

    def text(self, key: str, parse: Callable[[str], T]) -> T:
        with self.at(key) as value:
            if value is None:
                raise InvalidInputError(f"this step needs `{key}`. Add it.")
            return parse(_text(value))

    def mapping(self, key: str, parse: Callable[[str, Any], T]) -> dict[str, T]:
        with self.at(key) as value:
            if not isinstance(value, Mapping | None):
                raise InvalidInputError("this must be a mapping. Write `name: value` lines.")
            return {str(name): parse(str(name), item) for name, item in (value or {}).items()}


def _parse_step(keys: _Keys) -> list[Step]:
    kind = keys.text("type", _kind)
    where = f"{keys.where} ({kind})"
    if kind in {"derive", "transform"}:
        values = keys.mapping("set", _tree) | keys.mapping("mapping", _tree)
        return [Derive(where, name, tree) for name, tree in values.items()]
    if kind == "branch":
        condition = keys.text("condition", Condition.parse)
        when = parse_steps(keys.entry.get("when"), f"{keys.where}.when")
        otherwise = parse_steps(keys.entry.get("otherwise"), f"{keys.where}.otherwise")
        return [Branch(where, condition, when, otherwise)]
    if kind == "connector_call":
        return [_call(keys, where)]
    if kind in {"take", "expect"}:
        return [_take(keys, where) if kind == "take" else _expect(keys, where)]
    if kind in {"bash", "python", "mcp", *_FILE_FIELDS}:
        return [_tool(keys, kind, where)]
    return [_http(keys, kind, where) if kind in _METHODS else _cli(keys, kind, where)]


def _tool(keys: _Keys, kind: str, where: str) -> Step:
    name, timeout_s = keys.optional("save_as", _name), keys.optional("timeout_s", _seconds)
    if kind in _FILE_FIELDS:
        return tools.Files(where, name, kind, _file_fields(keys, _FILE_FIELDS[kind].split()))
    if kind == "bash":
        source, line = keys.text("run", Template.parse), keys.text("run", ShellLine.parse)
        codes = keys.optional("exit_codes", _exit_codes) or (0,)
        needs = keys.optional("needs", _variables) or ()
        shell = keys.optional("shell", _shell) or "bash"
        return tools.Bash(where, name, source, line, shell, codes, needs, timeout_s)
    args = Tree({Template.parse(k): v.root for k, v in keys.mapping("args", _tree).items()})
    if kind == "python":
        return tools.Python(where, name, keys.text("code", _code), args, timeout_s)
    return tools.Mcp(where, name, keys.text("server", str), keys.text("tool", str), args, timeout_s)


def _shell(value: Any) -> str:
    if not isinstance(value, str) or value not in SHELLS:
        raise InvalidInputError(f"this must be {' or '.join(SHELLS)}.")
    return value


def _file_fields(keys: _Keys, names: list[str]) -> Tree:
    keys.text(names[0], str)
    given = {name: keys.entry[name] for name in names if keys.entry.get(name) is not None}
    # An option that was passed over would give the answer to another question.
    for name in keys.entry.keys() - {*names, "type", "save_as", "name", "description"}:
        raise InvalidInputError(f"{keys.where}.{name}: this step takes only {', '.join(names)}.")
    for name in given:
        with keys.at(name) as value:
            try:
                if not Tree.parse(value).references:
                    tools.file_field(name, value)
            except StepError as error:
                raise InvalidInputError(str(error)) from error
    return Tree.parse(given)


def _take(keys: _Keys, where: str) -> Step:
    prefix, suffix = (
        keys.optional(key, lambda value: Template.parse(as_text(value))) or Template.parse("")
        for key in ("prefix", "suffix")
    )
    name, source = keys.text("save_as", _name), keys.text("from", Tree.parse)
    pattern = keys.optional("pattern", _pattern) or re.compile(".+")
    return Take(where, name, source, keys.optional("path", _text) or "", prefix, suffix, pattern)


def _expect(keys: _Keys, where: str) -> Step:
    with keys.at("equals") as wanted:
        if "equals" not in keys.entry:
            raise InvalidInputError("this step needs `equals`. Add it.")
        equals = Tree.parse(wanted)
    return Expect(where, keys.text("value", Tree.parse), equals)


def _cli(keys: _Keys, kind: str, where: str) -> Step:
    line = keys.text("run", ShellLine.parse)
    name, timeout_s = keys.optional("extract_stdout", _text), keys.optional("timeout_s", _seconds)
    if kind == "cli":
        return Cli(where, line, name, timeout_s)
    until = keys.optional("until", lambda value: Template.parse(as_text(value)))
    return CliPoll(where, line, name, timeout_s or _POLL_TIMEOUT_S, until)


def _http(keys: _Keys, kind: str, where: str) -> Step:
    headers = keys.mapping("headers", parse_header)
    declared = "".join(v.source.lower() for k, v in headers.items() if k.lower() == "content-type")
    body = keys.optional("body", lambda v: Body.parse(v, declared)) if kind == "http_post" else None
    request = Request(_METHODS[kind], keys.text("url", Url.parse), headers, body)
    statuses = keys.optional("expect_status", _statuses) or (200,)
    extracts, timeout_s = keys.mapping("extract_json", _path), keys.optional("timeout_s", _seconds)
    if kind != "http_poll":
        return Http(where, request, statuses, extracts, timeout_s)
    value = keys.optional("until_value", Tree.parse)
    key = keys.text("until_key", str) if value else keys.optional("until_key", _text)
    return HttpPoll(where, request, statuses, extracts, timeout_s or _POLL_TIMEOUT_S, key, value)


def _call(keys: _Keys, where: str) -> Step:
    args, extracts = keys.mapping("args", _tree), keys.mapping("extract", _path)
    name = keys.optional("save_as", _name)
    if keys.entry.get("intent") or not {"connector", "pipeline"} <= set(args):
        return Call(where, name, keys.text("intent", Template.parse), args, extracts)
    named = _Keys(keys.entry["args"], f"{keys.where}.args")
    connector, pipeline = named.text("connector", str), named.text("pipeline", str)
    del args["connector"], args["pipeline"]
    mode = keys.optional("mode", _text) or "read"
    with keys.at("mode"):
        return Call(where, name, Template.parse(f"{connector}.{mode}.{pipeline}"), args, extracts)


def _kind(text: str) -> str:
    kind = text.replace("-", "_")
    if kind not in _TYPES:
        raise InvalidInputError(f"`{text}` is not a step type. Use one of {', '.join(_TYPES)}.")
    return kind


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InvalidInputError("this must be text that is not empty. Put it in quotes.")
    return value


def _name(value: Any) -> str:
    if not _text(value).isidentifier():
        raise InvalidInputError("this must be a name of letters, digits and `_`.")
    return str(value)


def _code(text: str) -> str:
    try:
        compile(text, "step", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InvalidInputError(f"this is not valid Python: {error}.") from None
    return text


def _pattern(value: Any) -> re.Pattern[str]:
    try:
        return re.compile(_text(value))
    except (re.error, OverflowError) as error:
        raise InvalidInputError(f"this is not a regular expression: {error}.") from None


def _exit_codes(value: Any) -> tuple[int, ...]:
    if not isinstance(value, list) or not all(type(code) is int for code in value):
        raise InvalidInputError("this must be a list of numbers, such as [0, 1].")
    return tuple(value)


def _variables(value: Any) -> tuple[Reference, ...]:
    if not isinstance(value, list):
        raise InvalidInputError("this must be a list of environment variables' names.")
    return tuple(Reference.parse(f"{ENVIRONMENT}.{_name(name)}") for name in value)


def _tree(_key: str, value: Any) -> Tree:
    return Tree.parse(value)


def _path(name: str, value: Any) -> str:
    if not isinstance(value, str | int) or isinstance(value, bool):
        raise InvalidInputError(f"`{name}` needs a dotted path, such as rows.0.total.")
    return str(value)


def _seconds(value: Any) -> float:
    number = as_number(value)
    if number is None or not 0 < number <= 86_400:
        raise InvalidInputError("this must be a number of seconds, above 0 and at most 86400.")
    return float(number)


def _statuses(value: Any) -> tuple[int, ...]:
    numbers = [as_number(item) for item in (value if isinstance(value, list) else [value])]
    statuses = tuple(int(n) for n in numbers if n is not None and n in range(100, 600))
    if not statuses or len(statuses) < len(numbers):
        raise InvalidInputError("this must be an HTTP status such as 200, or a list of them.")
    return statuses
