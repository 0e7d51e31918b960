"""Turning spans of the same tool calls with other values into steps. Nothing here runs any.

Each call is read as an action (actions, bash_lines), with the places where a value may stand
(line_values). In the largest family of like spans (families), every value is
traced to an argument or an earlier result (sources, texts, frozen, wiring). The steps are then
written out (drafting), and must give each span back (replay).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from journal.errors import InvalidInputError
from pipelines import definitions
from pipelines.crystallizer import NoPipelineError
from pipelines.definitions import Definition, Text
from pipelines.flaws import flaws_of
from pipelines.span_crystallizer import families, replay
from pipelines.span_crystallizer.actions import BOOKKEEPING, actions_of
from pipelines.span_crystallizer.drafting import draft_of
from pipelines.span_crystallizer.families import Reading
from pipelines.span_crystallizer.traces import DivergedError, Ending, Surroundings, ToolCall, Trace
from pipelines.yaml_text import dump_metadata
from policy.signatures import Signature

__all__ = [
    "BOOKKEEPING",
    "Crystal",
    "DivergedError",
    "Ending",
    "Surroundings",
    "ToolCall",
    "Trace",
    "generalise",
]

_HEADER = (
    "# Learned from the agent's tool calls. Edit it freely: a saved change serves at once, and\n"
    "# Emerge never overwrites it.\n"
)


@dataclass(frozen=True)
class Crystal:
    text: Text
    definition: Definition
    # What each call gave in each span of the family, by the span's id.
    cases: dict[int, list[Mapping[str, Any] | None]]
    findings: list[str]


def generalise(
    signature: Signature,
    traces: Sequence[Trace],
    around: Surroundings,
    *,
    earlier: Sequence[Trace] = (),
    description: str = "",
) -> Crystal:
    """Steps that have passed their gate. `traces` come newest first. Raises NoPipelineError."""
    distinct = {trace.id: trace for trace in [*traces, *earlier]}.values()
    by_id = families.in_one_order([Reading(t, actions_of(t, around)) for t in distinct])
    readings, older = ([by_id[trace.id] for trace in each] for each in (traces, earlier))
    family = families.largest(readings, older)
    draft = draft_of(family, families.seen_before(family, readings))
    metadata: dict[str, Any] = {"intent_signature": str(signature)}
    metadata |= {"description": description} if description else {}
    metadata |= {"args": draft.args, "result_from": "steps", "steps": draft.steps}
    text = Text("", _HEADER + dump_metadata(metadata))
    try:
        definition = definitions.load(signature, text)
    except InvalidInputError as error:
        raise NoPipelineError(f"Its calls do not work as steps. {error}") from None
    is_held_back = partial(replay.is_held_back, definition, family[0].outline)
    families.refuse_if_contradicted(family, readings, definition.parameters, is_held_back)
    for index, reading in enumerate(family):
        replay.check(definition, reading, [requests[index] for requests in draft.requests])
    assert definition.steps
    if str(signature) in definition.steps.calls():
        raise NoPipelineError(
            "Its spans call its own pipeline. Give them a signature of their own."
        )
    texts = [text, *(Text(code, "") for code in definition.steps.code())]
    if flaws := [flaw for each in texts for flaw in flaws_of(each, defined=["__args"])]:
        raise NoPipelineError(" ".join(flaws))
    return Crystal(
        text,
        definition,
        {reading.trace.id: [action.result for action in reading.actions] for reading in family},
        [
            f"Filled with their values, its steps give back the calls of {len(family)} spans.",
            "Each value that varied has a source in an argument or an earlier step.",
        ],
    )
