"""Writing a draft up for the person who will judge it. Nothing leaves here unredacted."""

import hashlib
import json
from collections.abc import Collection, Iterator, Mapping
from itertools import count

from journal.redaction import MARK
from memory.discovery import forms, wording
from memory.discovery.drafting import Draft
from memory.discovery.routines import Example, Routine
from memory.logs.privacy import redact
from pipelines.effects import change_in_shell

_EXAMPLES = 3


def routine_of(draft: Draft, environment: Mapping[str, str]) -> Routine:
    candidate, metadata = draft.candidate, draft.metadata
    steps = [step["run"] for step in metadata["steps"]]
    names, folder = list(metadata["args"]["properties"]), redact(candidate.project)
    seen = (change_in_shell(line) for lines in draft.sample.values() for line in lines)
    change = redact(draft.definition.change or next(filter(None, seen), ""))
    mode = "write" if change else "read"
    signature = f"{wording.connector_of(folder)}.{mode}.{wording.name_of(steps, names)}"
    examples = _examples(draft)
    for name, schema in metadata["args"]["properties"].items():
        shown = (example.args[name] for example in examples)
        if fit := [value for value in shown if not MARK.search(str(value))]:
            schema["examples"] = fit[:1]
    sessions = {occurrence[0].session for occurrence in candidate.occurrences}
    return Routine(
        key=_key(draft),
        signature=signature,
        description=wording.description_of(steps, names),
        folder=folder,
        steps=steps,
        parameters=metadata["args"],
        examples=examples,
        occurrences=len(candidate.occurrences),
        sessions=len(sessions),
        hosts=sorted({session.host for session in sessions}),
        last_seen=candidate.occurrences[-1][-1].entry.time.date(),
        round_trips=candidate.round_trips,
        characters=max(candidate.characters(len(signature)), 0),
        score=round(candidate.score(), 1),
        writes=bool(change),
        change=change,
        cautions=list(_cautions(draft, environment)),
        metadata=metadata,
    )


def unused_signature(signature: str, taken: Collection[str]) -> str:
    numbered = (f"{signature}-{number}" if number > 1 else signature for number in count(1))
    return next(each for each in numbered if each not in taken)


def _key(draft: Draft) -> str:
    """From redacted lines, since a digest would let guesses at a secret be checked."""
    index, lines = next(iter(draft.sample.items()))
    uses = zip(lines, draft.candidate.occurrences[index], strict=True)
    parsed = (forms.parse(line, u.entry.folder, changes=u.parsed.form.changes) for line, u in uses)
    named = [draft.candidate.project, *(each.form for each in parsed)]
    return hashlib.sha256(json.dumps(named).encode()).hexdigest()[:16]


def _examples(draft: Draft) -> list[Example]:
    """The newest, those with other values first."""
    args = {index: draft.candidate.args(index) for index in draft.sample}
    firsts = {json.dumps(each): index for index, each in reversed(args.items())}.values()
    examples = []
    for index in sorted(args, key=lambda index: index not in firsts)[:_EXAMPLES]:
        first, lines = draft.candidate.occurrences[index][0], draft.sample[index]
        calls = [redact(line) for line in lines]
        examples.append(
            Example(
                host=first.session.host,
                session=redact(first.session.id),
                date=first.entry.time.date(),
                args={name: _shown(value, lines, calls) for name, value in args[index].items()},
                calls=calls,
            )
        )
    return examples


def _shown(value: str | int, lines: list[str], calls: list[str]) -> str | int:
    """A value may be telling only where it stood."""
    if (hidden := redact(text := str(value))) != text:
        return hidden
    was_taken_out = "\n".join(calls).count(text) < "\n".join(lines).count(text)
    return "[REDACTED:secret]" if was_taken_out else value


def _cautions(draft: Draft, environment: Mapping[str, str]) -> Iterator[str]:
    occurrences = draft.candidate.occurrences
    changing = [step for step, use in enumerate(occurrences[0]) if use.parsed.form.changes]
    if later := [step + 1 for step in changing if step]:
        yield (
            f"The agent saw the earlier steps' output before {_steps(later)}, which may change "
            "something, and may have judged it. The pipeline goes on unless a step fails."
        )
    for step in changing:
        looks = sum(occurrence[step].follows_a_look for occurrence in occurrences)
        if looks and (step or looks * 2 > len(occurrences)):
            yield (
                f"In {looks} of {len(occurrences)} runs the agent looked around just before step "
                f"{step + 1}, which may change something. The pipeline does not look."
            )
    for parameter in draft.candidate.parameters:
        if parameter.step and not parameter.is_prose:
            yield (
                f"`{parameter.name}` is first used in step {parameter.step + 1}. If the agent read "
                "it from an earlier step's output, a caller cannot know it beforehand."
            )
        if parameter.may_be_a_subcommand and changing:
            yield f"`{parameter.name}` follows a program, so it may choose what that does."
    assert draft.definition.steps
    for name in sorted(draft.definition.steps.variables()):
        lacking = "" if name in environment else ", which is not set here"
        yield f"It needs the environment variable {name}{lacking}."


def _steps(numbers: list[int]) -> str:
    *others, last = map(str, numbers)
    return f"steps {', '.join(others)} and {last}" if others else f"step {last}"
