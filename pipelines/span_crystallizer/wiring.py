"""Turning a family's calls into templates, in which each value is read from where it came."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from journal.redaction import ENVIRONMENT_MARK
from pipelines.crystallizer import NoPipelineError, command_text, labels, pieces, schemas
from pipelines.crystallizer.pieces import Kind
from pipelines.span_crystallizer import bash_lines, sources, texts
from pipelines.span_crystallizer.families import Reading
from pipelines.span_crystallizer.frozen import COUNTS, Knowledge
from pipelines.span_crystallizer.sources import IDENTIFIER, Origin, Source, all_equal, flattened
from pipelines.span_crystallizer.texts import Text, Use
from pipelines.span_crystallizer.traces import DivergedError
from pipelines.steps.templates import ENVIRONMENT, PROJECT, as_text

_FILTERS = {int: " | int", float: " | float", str: " | text"}


class Wiring:
    """Goes through the steps in order. The arguments in `pinned` are not looked for."""

    def __init__(self, family: Sequence[Reading], pinned: Collection[str], remembered: str) -> None:
        traces = [reading.trace for reading in family]
        self.arguments = [
            Source(Origin.ARGUMENT, name, [trace.args[name] for trace in traces])
            for name in traces[0].args
        ]
        self._wired = [source for source in self.arguments if source.name not in pinned]
        project = Source(Origin.PROJECT, PROJECT, [trace.folder for trace in traces])
        self._sources = [*self._wired, project]
        self._names = set(traces[0].args)
        self._args = [trace.args for trace in traces]
        self._given, days = flattened(traces[0].args), [trace.day for trace in traces]
        self._known = Knowledge(days, self._given, [""] * len(traces), remembered)
        self._taken: dict[Source, dict[str, Any]] = {}
        self._compared: set[frozenset[Source]] = set()
        self.uses: dict[Source, list[Use]] = defaultdict(list)
        # What each argument must meet, beyond its type.
        self.limits: dict[str, schemas.Schema] = defaultdict(dict)
        # All the text that stays as it is.
        self.fixed: list[str] = []
        # The `take` and `expect` steps that follow each step.
        self.checks: dict[int, list[dict[str, Any]]] = defaultdict(list)

    def new_name(self, wish: str) -> str:
        self._names.add(name := labels.unused(wish, self._names))
        return name

    def finish_step(
        self, step: int, name: str, request: Any, results: Sequence[Mapping[str, Any] | None]
    ) -> None:
        """From here on, later steps may draw on what this one gave."""
        known = self._known
        known.written += f"\n{flattened(request)}"
        known.shown = [f"{a}\n{flattened(b)}" for a, b in zip(known.shown, results, strict=True)]
        for source in sources.in_results(step, name, results, self._wired):
            # A constant argument that a call only echoed did not come from here.
            if source.varies or not sources.occurs(flattened(source.values[0]), self._given):
                self._sources.append(source)

    def line(self, lines: Sequence[str], where: str) -> str:
        found = [Text(line, bash_lines.tokens_of(line), shell=True) for line in lines]
        return self._template(found, where)

    def code(self, template: str, constants: Sequence[Any], where: str) -> None:
        """Code takes its values as arguments, so the rest of it can only be checked."""
        self.fixed.append(template)
        self._known.check_fixed(template, where)
        steady = (s for s in self._sources if s.origin is Origin.PART and not s.varies)
        if given := {as_text(s.values[0]) for s in steady} & set(map(as_text, constants)):
            raise NoPipelineError(
                f"{where} has {min(given)!r} in its code, which an earlier call gave. "
                "Pass it in script_args."
            )

    def value(
        self, values: Sequence[Any], key: str, where: str, schema: schemas.Schema | None = None
    ) -> Any:
        """The YAML for one field of each span's call. Given a schema, it must keep to that."""
        first = values[0]
        if whole := self._whole(values, schema):
            return whole
        if all(isinstance(value, str) for value in values):
            return self._template([_text(value, key) for value in values], where)
        if all(isinstance(v, dict) and v.keys() == first.keys() for v in values):
            self._known.check_fixed("\n".join(first), where)
            return {
                name: self.value([v[name] for v in values], name, where, schema) for name in first
            }
        if all(isinstance(v, list) and len(v) == len(first) for v in values):
            return [self.value(column, key, where, schema) for column in zip(*values, strict=True)]
        if not all_equal(values):
            raise self._unexplained(where, [as_text(value) for value in values])
        if key == "offset" and first != 1:
            self._known.check_line(as_text(first), where)
        if key not in COUNTS:
            self._known.check_value(flattened(first), where)
        self.fixed.append(flattened(first))
        return first

    def _whole(self, values: Sequence[Any], schema: schemas.Schema | None) -> str:
        """A template for the field, if all of it is one source's value."""
        types = {type(value) for value in values}
        for source in sorted(self._sources, key=lambda source: source.origin):
            same = all(map(all_equal, zip(values, source.values, strict=True)))
            converted = len(types) == 1 and source.texts == [as_text(v) for v in values]
            if source.origin is Origin.WHOLE and (schema is not None or not source.varies):
                continue
            if not same and not (converted and types <= _FILTERS.keys()):
                continue
            kind = Kind.TEXT if same or types == {str} else Kind.NUMBER
            self._note(Use(source, 0, 0, kind, True))
            if source.origin is Origin.ARGUMENT and same and schema:
                self._limit(source, schema)
            elif source.origin is Origin.ARGUMENT and not same and types == {int}:
                self._limit(source, {"pattern": "^(?:0|[1-9][0-9]*)$"})
            return f"{{{{ {source.name}{'' if same else _FILTERS[types.pop()]} }}}}"
        return ""

    def _template(self, found: Sequence[Text], where: str) -> str:
        uses, text = texts.explain(found, self._sources), found[0].text
        if isinstance(uses, int):
            start = len(re.sub(r"\S*$", "", text[:uses]))
            raise self._unexplained(where, [each.text for each in found], start)
        self._known.check_text(found[0], uses, where)
        parts, position = [], 0
        for use in uses:
            self._note(use)
            self.fixed.append(text[position : use.start])
            parts += [text[position : use.start], f"{{{{ {use.source.name} }}}}"]
            position = use.end
        self.fixed.append(text[position:])
        template = "".join([*parts, text[position:]])
        return ENVIRONMENT_MARK.sub(rf"{{{{ {ENVIRONMENT}.\1 }}}}", template)

    def _note(self, use: Use) -> None:
        source = use.source
        self.uses[source].append(use)
        if source.origin is Origin.PART:
            self._take(source, use.kind)
        elif use.kind is Kind.FREE:
            self._limit(source, {"minLength": 1})
        elif source.origin is Origin.ARGUMENT and source.texts:
            limit = schemas.of_values(source.values, in_text=True)
            if any(isinstance(value, str) for value in source.values):
                limit["pattern"] = f"^{source.narrow_class(use.kind)}$"
            self._limit(source, limit)
        if source.origin in (Origin.ARGUMENT, Origin.PART) and source.texts:
            self._compare_with_twins(source)

    def _limit(self, source: Source, limit: schemas.Schema) -> None:
        self.limits[source.name] = schemas.narrowest(self.limits[source.name], limit)

    def _take(self, source: Source, kind: Kind) -> None:
        assert source.texts
        if source not in self._taken:
            source.name = self.new_name(source.name)
            self._taken[source] = {"type": "take", **source.take}
            self.checks[source.step].append(self._taken[source])
        elif kind is not Kind.NUMBER:
            return
        # A word or a small number may be the same by chance, until it is seen to change.
        sure = source.varies or IDENTIFIER.search(source.texts[0])
        pattern = source.narrow_class(kind) if sure else schemas.escaped(source.texts[0])
        self._taken[source] |= {"pattern": source.take.get("pattern", pattern)}
        self._taken[source] |= {"save_as": source.name}

    def _compare_with_twins(self, source: Source) -> None:
        """Where a result held the same value each time, either may be what the agent used."""
        for twin in self._sources:
            pair = frozenset([source, twin])
            is_twin = twin.origin is Origin.PART and twin.texts == source.texts
            elsewhere = any(twin.take.get(k) != source.take.get(k) for k in ("from", "path"))
            if is_twin and elsewhere and pair not in self._compared:
                self._compared.add(pair)
                self._take(twin, Kind.TEXT)
                value, wanted = (f"{{{{ {each.name} }}}}" for each in (twin, source))
                check = {"type": "expect", "value": value, "equals": wanted}
                self.checks[max(source.step, twin.step)].append(check)

    def _unexplained(self, where: str, values: Sequence[str], start: int = 0) -> DivergedError:
        rests = dict.fromkeys(value[start:] for value in values)
        shown = " and ".join(repr(rest[:60]) for rest in list(rests)[:2])
        for args, value in zip(self._args, values, strict=True):
            if reason := sources.why_not_plain(sources.arguments_in(value, args)):
                return DivergedError(f"{where} varies, as in {shown}. {reason}")
        return DivergedError(
            f"{where} varies, as in {shown}, and that value is neither in the span's `args` nor "
            "all that an earlier call gave. Pass it in `args` as plain text, outside any quotes "
            "around a `$`, or make an earlier call print only that. A word that chooses what is "
            "done, such as `start` or `delete`, is no value: give each its own signature."
        )


def _text(value: str, key: str) -> Text:
    if key in ("path", "pattern", "glob"):
        return Text(value, pieces.split(value, pieces.PUNCTUATION, Kind.PATH))
    return Text(value, command_text.word_tokens(value))
