"""Where a value in a call may have come from: an argument, or one exact spot of a result."""

import contextlib
import json
import os.path
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any

from journal.redaction import MARK
from pipelines.crystallizer import labels, schemas
from pipelines.crystallizer.pieces import PUNCTUATION, Kind
from pipelines.steps.checks import ONLY
from pipelines.steps.templates import as_text

# No agent writes one of these from its own knowledge.
IDENTIFIER = re.compile(r"(?<![^\W_])(?=[a-f]*[0-9])(?:[0-9a-f]{7,}|[0-9]{5,})(?![^\W_])")
_HASH_FIRST = re.compile(r"([0-9a-f]{7,64}) .*")
_LEAD = re.compile(r"\.?/|\.(?=\w)|")
_MOST_LEAVES = 500
_DEEPEST = 8


class Origin(IntEnum):
    """Of two that explain a value equally well, the lower is taken."""

    ARGUMENT = 0
    PROJECT = 1
    # Picked out by a `take` step.
    PART = 2
    # A step's whole result, which may only be handed on whole.
    WHOLE = 3


@dataclass(eq=False)
class Source:
    origin: Origin
    # What a template calls it. A part's is only a wish until it is used.
    name: str
    # One for each span.
    values: Sequence[Any]
    # Of a part: the step that it comes from, and the keys of its `take` step.
    step: int = -1
    take: dict[str, str] = field(default_factory=dict)

    @cached_property
    def texts(self) -> list[str] | None:
        """None unless each value could stand inside a longer text."""
        if self.origin is Origin.WHOLE or any(
            type(v) not in (str, int, float) for v in self.values
        ):
            return None
        texts = [as_text(value) for value in self.values]
        return texts if self.origin is Origin.PROJECT or all(map(is_plain, texts)) else None

    @cached_property
    def prose(self) -> list[str] | None:
        """The same for a spot that nothing parses, where an argument may be any text."""
        is_text = all(isinstance(value, str) and value for value in self.values)
        return list(self.values) if is_text and self.origin is Origin.ARGUMENT else self.texts

    @cached_property
    def varies(self) -> bool:
        return not all_equal(self.values)

    def narrow_class(self, kind: Kind) -> str:
        assert self.texts
        # A path from the root must stay in the folder that all of them were in.
        shared = os.path.commonprefix(self.texts)  # noqa: RUF071 - it is cut at a slash below
        lead = shared[: shared.rfind("/") + 1 or 1] if shared.startswith(("/", ".")) else ""
        rests = [text[len(lead) :] for text in self.texts]
        if self.origin is Origin.PART and all(re.fullmatch("[0-9]+", rest) for rest in rests):
            return f"{schemas.escaped(lead)}[0-9]+"
        return schemas.escaped(lead) + schemas.class_of(kind, rests)


def all_equal(values: Sequence[Any]) -> bool:
    """Unlike `==`, this tells 1 from 1.0 and from true."""
    return len({json.dumps(value, sort_keys=True) for value in values}) == 1


def is_plain(text: str) -> bool:
    return bool(schemas.PLAIN.fullmatch(without_lead(text)))


def without_lead(text: str) -> str:
    return _LEAD.sub("", text, count=1)


def occurs(word: str, text: str) -> bool:
    return word in text and bool(re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", text))


def why_not_plain(args: Mapping[str, Any]) -> str:
    """Which of these arguments could not stand inside a command or a path, and why."""
    for name, value in args.items():
        text = as_text(value)
        if not is_nameable(name):
            return f"The argument `{name[:80]}` needs a name of letters, digits and `_`."
        if type(value) not in (str, int, float):
            return (
                f"The argument `{name}` is {text[:60]}, and only a text or a number can stand "
                "inside a command or a path. Give each value an argument of its own."
            )
        if not is_plain(text) and not MARK.search(text):
            return (
                f"The argument `{name}` is {text[:60]!r}. Inside a command or a path, a value must "
                f"start with a letter or a digit, and may hold only those, `_` and "
                f"`{PUNCTUATION}`. Leave the rest out of it, or propose a pipeline."
            )
    return ""


def arguments_in(text: str, args: Mapping[str, Any]) -> dict[str, Any]:
    """Those whose value, or a part of it, stands in the text."""
    return {
        name: value
        for name, value in args.items()
        if any(part and part in text for part in (flattened(value) or as_text(value)).split("\n"))
    }


def is_nameable(name: str) -> bool:
    """Whether a template can read an argument of this name."""
    return bool(re.fullmatch(r"[^\W\d_]\w*", name))


def flattened(value: Any) -> str:
    """The text and numbers in a JSON value, without its keys."""
    if isinstance(value, Mapping | list):
        return "\n".join(map(flattened, value.values() if isinstance(value, Mapping) else value))
    return "" if value is None or isinstance(value, bool) else str(value)


def in_results(
    step: int, name: str, results: Sequence[Mapping[str, Any] | None], arguments: Sequence[Source]
) -> Iterator[Source]:
    """Each value that can be had from this step's result with no choice between candidates."""
    known = [result for result in results if result is not None]
    if len(known) < len(results):
        return
    for key in known[0].keys() - {"exit_code", "truncated"}:
        values = [result.get(key) for result in known]
        if not all(value in ("", [], {}, None) for value in values):
            yield Source(Origin.WHOLE, f"{name}.{key}", values, step)
        for path, found in [*_leaves(values, ()), *_leaves(_as_json(values), ())][:_MOST_LEAVES]:
            where = {"from": f"{{{{ {name}.{key} }}}}"} | ({"path": ".".join(path)} if path else {})
            named = [part for part in path if part != ONLY]
            wish = labels.identifier(named[-1]) if named else f"{name}_value"
            found = [
                value.strip() if isinstance(value, str) and not path else value for value in found
            ]
            for parts, how in [(found, {}), *_parts_of_lines(found, arguments)]:
                source = Source(Origin.PART, wish, parts, step, where | how)
                if source.texts and not MARK.search(flattened(list(found))):
                    yield source


def _as_json(values: Sequence[Any]) -> Sequence[Any]:
    with contextlib.suppress(TypeError, ValueError, RecursionError):
        parsed = [json.loads(value) for value in values]
        if all(isinstance(value, dict | list) for value in parsed):
            return parsed
    return [None]


def _leaves(
    values: Sequence[Any], path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Sequence[Any]]]:
    if len(path) > _DEEPEST:
        return
    if all(isinstance(value, dict) for value in values):
        for key in values[0]:
            if re.fullmatch(r"[\w-]+", key) and all(key in value for value in values):
                yield from _leaves([value[key] for value in values], (*path, key))
    elif all(isinstance(value, list) and len(value) == 1 for value in values):
        yield from _leaves([value[0] for value in values], (*path, ONLY))
    elif all(type(value) in (str, int, float) for value in values):
        yield path, values


def _parts_of_lines(
    lines: Sequence[Any], arguments: Sequence[Source]
) -> Iterator[tuple[list[str], dict[str, str]]]:
    """The one thing that varies in a line, as in `Created ticket 17 for bob`."""
    if not all(isinstance(line, str) and not re.search(r"\n|\{\{", line) for line in lines):
        return
    if all(map(_HASH_FIRST.fullmatch, lines)):
        yield [line.split()[0] for line in lines], {"pattern": _HASH_FIRST.pattern}
        return
    marked = [_with_arguments_marked(line, arguments, index) for index, line in enumerate(lines)]
    for word in (r"\S", r"[^\W_]"):
        if all_equal(marked):
            found = [m for m in re.finditer(f"{word}+", marked[0]) if IDENTIFIER.search(m[0])]
            if len(found) != 1:
                continue
            prefix, suffix = marked[0][: found[0].start()], marked[0][found[0].end() :]
        else:
            prefix = re.sub(f"{word}+$", "", os.path.commonprefix(marked))  # noqa: RUF071
            ends = [line[len(prefix) :][::-1] for line in marked]
            suffix = re.sub(f"^{word}+", "", os.path.commonprefix(ends)[::-1])  # noqa: RUF071
        middles = [line[len(prefix) : len(line) - len(suffix)] for line in marked]
        # Beside a bare number, nothing says that this one is meant and not the other.
        labelled = re.search(r"[^\W\d_]", prefix + suffix)
        if labelled and all(re.fullmatch(r"[^\s{}]+", middle) for middle in middles):
            around = {"prefix": prefix, "suffix": suffix}
            yield middles, {key: text for key, text in around.items() if text}


def _with_arguments_marked(line: str, arguments: Sequence[Source], index: int) -> str:
    names = {source.texts[index]: source.name for source in arguments if source.texts}
    if not names:
        return line
    either = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(rf"(?<![^\W_])(?:{either})(?![^\W_])", lambda m: f"{{{{ {names[m[0]]} }}}}", line)
