"""Having the span crystallizer make a candidate's steps, and passing them through its gate."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from journal import redaction
from memory.discovery.candidates import Candidate
from memory.discovery.stretches import FEWEST_SESSIONS
from memory.logs import privacy
from pipelines.crystallizer import SMALLEST, NoPipelineError
from pipelines.definitions import Definition
from pipelines.span_crystallizer import Surroundings, ToolCall, Trace, bash_lines, generalise
from policy.signatures import Signature

_UNNAMED = Signature.parse("discovered.read.routine")
_MOST_KINDS = 8


@dataclass(frozen=True)
class Draft:
    # Without the occurrences that the steps would not accept.
    candidate: Candidate
    definition: Definition
    metadata: dict[str, Any]
    # The lines of those that passed the gate, by index, the newest first.
    sample: dict[int, list[str]]


class Drafter:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        secrets = redaction.secrets_of(environment)
        longest_first = sorted(secrets, key=len, reverse=True)
        self._marks = {secret: f"[REDACTED:env:{secrets[secret]}]" for secret in longest_first}
        is_zsh = environment.get("SHELL", "").endswith("zsh")
        self._shell = bash_lines.shell_in(environment) if is_zsh else "bash"

    def draft(self, candidate: Candidate) -> Draft | None:
        for trimmed in (True, False):
            try:
                return self._draft(candidate if trimmed else replace(candidate, trimmed=False))
            except NoPipelineError:
                if not candidate.parameters:
                    break
        return None

    def _draft(self, candidate: Candidate) -> Draft:
        kinds = _kinds(candidate)
        if len(kinds) > _MOST_KINDS:
            kept = sorted(index for kind in kinds[:_MOST_KINDS] for index in kind)
            candidate = replace(candidate, occurrences=[candidate.occurrences[i] for i in kept])
            kinds = _kinds(candidate)
        if len({each[0].session for each in candidate.occurrences}) < FEWEST_SESSIONS:
            raise NoPipelineError("It is in too few sessions.")
        sample = {
            index: [self._hidden(use.entry.line) for use in candidate.occurrences[index]]
            for index in _sample(candidate, kinds)
        }
        traces = [self._trace(candidate, index, lines) for index, lines in sample.items()]
        # The step checks for these when it runs, in a session that may have them.
        needed = {name for line in sample[traces[0].id] for name in bash_lines.variables_in(line)}
        around = Surroundings(environment={**dict.fromkeys(needed, ""), **self._environment})
        definition = generalise(_UNNAMED, traces, around).definition
        metadata = {k: v for k, v in definition.metadata.items() if k != "intent_signature"}
        for schema in metadata["args"]["properties"].values():
            schema.pop("examples", None)
        if privacy.redact_json(metadata["steps"]) != metadata["steps"]:
            raise NoPipelineError("Its fixed text holds a personal detail.")
        if privacy.redact(str(metadata["args"])) != str(metadata["args"]):
            raise NoPipelineError("A parameter's class holds a personal detail.")
        return Draft(candidate, definition, metadata, sample)

    def _hidden(self, line: str) -> str:
        """With the name of its variable for each secret that has one, as spans are stored."""
        for secret, mark in self._marks.items():
            if secret in line and redaction.redact_copies(line, [secret]) != line:
                line = line.replace(secret, mark)
        for (start, end), mark in reversed(redaction.marks_for(line)):
            line = line[:start] + self._marks.get(line[start:end], mark) + line[end:]
        return line

    def _trace(self, candidate: Candidate, index: int, lines: Sequence[str]) -> Trace:
        first = candidate.occurrences[index][0].entry
        calls = [ToolCall("Bash", {"command": line}) for line in lines]
        args, day = candidate.args(index), first.time.date()
        return Trace(index, first.folder, calls, args, day, shell=self._shell, has_results=False)


def _kinds(candidate: Candidate) -> list[list[int]]:
    """Occurrences whose values have the same punctuation, the most common first."""
    narrow = [parameter for parameter in candidate.parameters if not parameter.is_prose]
    marks = [{value: _punctuation(str(value)) for value in set(p.values)} for p in narrow]
    kinds = defaultdict(list)
    for index in range(len(candidate.occurrences)):
        found = zip(narrow, marks, strict=True)
        kinds[tuple(of[parameter.values[index]] for parameter, of in found)].append(index)
    # A kind that adds no punctuation needs no example of its own.
    merged: dict[tuple[frozenset[str], ...], list[int]] = {}
    for kind, indexes in sorted(kinds.items(), key=lambda item: -len(item[1])):
        wider = next((k for k in merged if all(map(frozenset.issubset, kind, k))), kind)
        merged[wider] = indexes + merged.get(wider, [])
    return list(merged.values())


def _punctuation(value: str) -> frozenset[str]:
    # A date has a class of its own.
    if re.fullmatch(r"\d{4}-\d\d(?:-\d\d)?", value):
        return frozenset([f"date {len(value)}"])
    return frozenset([*re.sub(r"\w", "", value), "text"])


def _sample(candidate: Candidate, kinds: Sequence[Sequence[int]]) -> list[int]:
    """One of each kind, and enough for each parameter to vary apart from the others."""
    newest = range(len(candidate.occurrences) - 1, -1, -1)
    chosen = {newest[0], *(kind[-1] for kind in kinds)}
    columns = [parameter.values for parameter in candidate.parameters]
    for number, values in enumerate(columns):
        chosen.add(next(i for i in newest if values[i] != values[newest[0]]))
        for other in columns[:number]:
            chosen.add(next((i for i in newest if values[i] != other[i]), newest[0]))
    chosen.update(
        [i for i in newest[:SMALLEST] if i not in chosen][: max(SMALLEST - len(chosen), 0)]
    )
    return sorted(chosen, reverse=True)
