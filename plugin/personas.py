"""A Claude Code subagent that does one connector's work through its stable pipelines alone."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from django.template.loader import render_to_string
from pydantic import BaseModel

from connectors import folders, search
from journal.errors import InvalidInputError, NotFoundError
from journal.redaction import holds_secret, redact, redact_json
from pipelines import edits, plans
from pipelines.models import ANYWHERE, Run, RunKind
from pipelines.versions import intents_served_in
from plugin.hooks.payloads import PLUGIN_PREFIX
from plugin.models import Delta, Reconciled
from plugin.prose import clipped, listed
from policy.lifecycle import Stage
from policy.signatures import Signature
from runners.places import Place

# With the template and the longest of names, these come to under 10,000 characters.
_LONGEST_PIPELINES, _LONGEST_EXAMPLES, _LONGEST_NOTES = 4500, 1200, 1500
_LONGEST_ENTRY, _LONGEST_DESCRIPTION, _LONGEST_ARGS, _LONGEST_RESULT = 1500, 200, 200, 200
_MOST_EXAMPLES, _RUNS_TRIED = 3, 10
_LONGEST_FENCE = 10
_READ_RESOURCE = "ReadMcpResourceTool"
_VALUE_KEYWORDS = {"const", "default", "enum", "examples"}


class Persona(BaseModel):
    name: str
    # The whole file.
    text: str
    pipelines: list[str]
    tools: list[str]
    # Whether every pipeline that it lists runs in other projects too.
    portable: bool
    examples: int
    warnings: list[str]


def persona_of(connector: str, place: Place, *, with_examples: bool = True) -> Persona:
    # A hand edit costs an intent its stage, so those come first.
    edits.take_up_all()
    connector = folders.existing(connector)
    matches, entries, more = _listing(connector, place)
    if not matches:
        raise NotFoundError(
            f"{connector} has no stable pipeline that runs in {place.folder}, so it gets no "
            f"persona yet. `emerge intents --connector {connector}` shows how far each has come."
        )
    chosen = [plans.plan_for(Signature.parse(m.intent_signature), place) for m in matches]
    examples = _examples(chosen, place) if with_examples else []
    notes, warnings = _notes(connector)
    shown = _start_of(notes)
    tools = [f"{PLUGIN_PREFIX}icc_run"]
    tools += [f"{PLUGIN_PREFIX}icc_find"] if more or any(map(_is_too_long, matches)) else []
    # For these, icc_find only names a resource.
    tools += [_READ_RESOURCE] if any(match.details for match in matches) else []
    name = f"emerge-{connector}"
    context = {
        "name": _scalar(name),
        "description": _scalar(_description(connector, matches, more)),
        "tools": tools,
        "connector": connector,
        "entries": entries,
        "more": more,
        "examples": examples,
        "notes": shown,
        "notes_cut": shown != notes,
        "fence": "`" * max(3, 1 + max(map(len, re.findall("`+", shown)), default=0)),
    }
    versions = [leaf.version for plan in chosen for leaf in plan.leaves() if leaf.version]
    return Persona(
        name=name,
        text=render_to_string("plugin/persona.md", context).strip() + "\n",
        pipelines=[match.intent_signature for match in matches],
        tools=tools,
        portable=all(version.place_key == ANYWHERE for version in versions),
        examples=len(examples),
        warnings=warnings,
    )


def _listing(connector: str, place: Place) -> tuple[list[search.Match], list[str], bool]:
    """The most used that fit, their entries, and whether any was left out."""
    serving = intents_served_in(place.key).filter(connector=connector, stage=Stage.STABLE)
    matches: list[search.Match] = []
    entries: list[str] = []
    for intent in serving.order_by("-attempts", "signature"):
        if (match := search.match_of(intent, place)).runnable:
            entry = _entry(match)
            if sum(len(each) + 2 for each in [*entries, entry]) > _LONGEST_PIPELINES:
                return matches, entries, True
            matches.append(match)
            entries.append(entry)
    return matches, entries, False


def _entry(match: search.Match) -> str:
    lines = [f"{match.intent_signature} ({'WRITES' if match.writes else 'reads'})"]
    if match.description:
        lines.append(f"does: {_json(clipped(redact(match.description), _LONGEST_DESCRIPTION))}")
    if _is_too_long(match):
        # Arguments and fixed values are given whole or not at all, since a part would mislead.
        lines.append("args and fixed: look them up with icc_find")
    else:
        lines += _contract(match)
    return "\n- ".join(lines)


def _is_too_long(match: search.Match) -> bool:
    return bool(match.details) or sum(map(len, _contract(match))) > _LONGEST_ENTRY


def _contract(match: search.Match) -> list[str]:
    schema = {k: v for k, v in match.args.items() if k not in ("type", "additionalProperties")}
    lines = [f"args: {_json(_without_secrets(schema)) if schema.get('properties') else 'none'}"]
    if match.fixed:
        lines.append(f"fixed: {_json(redact_json(match.fixed))}")
    if match.children:
        lines.append(f"runs in order: {', '.join(match.children)}")
    return lines


def _without_secrets(schema: Any, name: str = "") -> Any:
    """A default or an example is judged under its property's name, which may say `password`."""
    if isinstance(schema, list):
        return [_without_secrets(item, name) for item in schema]
    if not isinstance(schema, dict):
        return redact_json(schema)
    clean = {}
    for key, value in schema.items():
        if key == "properties" and isinstance(value, dict):
            clean[key] = {inner: _without_secrets(part, inner) for inner, part in value.items()}
        elif key in _VALUE_KEYWORDS:
            (clean[key],) = redact_json({name: value}).values()
        else:
            clean[key] = _without_secrets(value, name)
    return clean


def _examples(chosen: Iterable[plans.Plan], place: Place) -> list[str]:
    """One for each of the most used pipelines."""
    lines: list[str] = []
    for plan in chosen:
        line = next(_examples_of(plan, place), "")
        if line and sum(map(len, [*lines, line])) <= _LONGEST_EXAMPLES:
            lines.append(line)
        if len(lines) == _MOST_EXAMPLES:
            break
    return lines


def _examples_of(plan: plans.Plan, place: Place) -> Iterator[str]:
    """Of this very version and this project, from sessions in which it was not found wrong."""
    signature = plan.intent.signature
    doubts = Delta.objects.filter(
        signature=signature, reconcile_outcome__in=[Reconciled.CORRECT, Reconciled.RETRACT]
    )
    runs = (
        Run.objects.successful()
        .filter(intent=plan.intent, version=plan.version, place_key=place.key, args__isnull=False)
        .exclude(kind=RunKind.SHADOW)
        .exclude(session__in=doubts.values("agent"))
    )
    for run in runs.order_by("-pk")[:_RUNS_TRIED]:
        args = _json(redact_json(run.args))
        # A secret among the arguments may have come back in the result, under any name.
        if len(args) > _LONGEST_ARGS or holds_secret(args) or not _accepts(plan, run.args):
            continue
        result = clipped(_result_of(run), _LONGEST_RESULT)
        yield _printable(f"- {signature} with {args}{f' gave {result}' if result else ''}")


def _result_of(run: Run) -> str:
    if run.result in ("", "null"):
        return redact(run.stdout)
    try:
        return _json(redact_json(json.loads(run.result)))
    except ValueError:
        # Only its start was kept.
        return redact(run.result)


def _accepts(plan: plans.Plan, args: Any) -> bool:
    try:
        plan.check(args)
    except InvalidInputError:
        return False
    return True


def _notes(connector: str) -> tuple[str, list[str]]:
    try:
        notes = folders.notes_of(connector)
    except InvalidInputError as error:
        return "", [str(error)]
    # The fence around them has to be longer than any inside.
    notes = re.sub(f"`{{{_LONGEST_FENCE},}}", "`" * (_LONGEST_FENCE - 1), notes)
    return "\n".join(map(_printable, notes.strip().expandtabs(4).splitlines())), []


def _start_of(notes: str) -> str:
    """Whole lines where there are any, since half a rule can say the opposite."""
    if len(notes) <= _LONGEST_NOTES:
        return notes
    start = notes[:_LONGEST_NOTES]
    lines = start.rpartition("\n")[0]
    return lines if len(lines) > _LONGEST_NOTES // 2 else f"{start}…"


def _description(connector: str, matches: list[search.Match], more: bool) -> str:
    """Every session pays for this, so it only names them."""
    names = [match.intent_signature.partition(".")[2] for match in matches]
    heading = f"Does routine {connector} tasks through proven pipelines. Give it every value. Has:"
    return listed(
        heading,
        names,
        len(heading) + 220,
        total=len(names) + more,
        rest=lambda _: "and more",
        separator=", ",
    )


def _scalar(text: str) -> str:
    """A quoted YAML scalar, without the three dashes that end front matter."""
    return json.dumps(text).replace("--", r"-\u002d")


def _json(value: Any) -> str:
    return _printable(json.dumps(value, ensure_ascii=False))


def _printable(line: str) -> str:
    """What is invisible is spelled out, so that a person who reads the file sees all of it."""
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in line)
